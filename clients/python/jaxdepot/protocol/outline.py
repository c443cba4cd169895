"""What went into a key, part by part, so that two keys can be compared in words."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from jaxdepot.protocol.manifest import Manifest
from jaxdepot.protocol.target import Target


@dataclass(frozen=True)
class Outline:
    """Each part maps a label to a short value or hash. It informs people, and decides nothing."""

    code: dict[str, str] = field(default_factory=dict)  # "robot.ilqr.DT": "0.04"
    inputs: dict[str, str] = field(default_factory=dict)  # "args[1]['u']": "float32[50,4]"


@dataclass(frozen=True)
class Difference:
    """One part that differs between two builds."""

    section: str  # "code", "inputs", "requirements" or "target"
    label: str
    before: str | None  # None where the part is absent
    after: str | None


def compare_outlines(before: Outline, after: Outline) -> list[Difference]:
    """Return the parts of the code and the inputs that differ."""
    code = _compare("code", before.code, after.code)
    return [*code, *_compare("inputs", before.inputs, after.inputs)]


def compare_manifests(before: Manifest, after: Manifest) -> list[Difference]:
    """Compare what lies outside the key: requirements and target."""
    required = [{r.name: r.value for r in side.requirements} for side in (before, after)]
    return [
        *_compare("requirements", *required),
        *_compare("target", _parts(before.target), _parts(after.target)),
    ]


def _parts(target: Target) -> dict[str, str]:
    plain = {name: str(v) for name, v in vars(target).items() if isinstance(v, str | int)}
    return plain | target.plugins | target.settings


def _compare(section: str, a: Mapping[str, str], b: Mapping[str, str]) -> Iterator[Difference]:
    for label in sorted(a.keys() | b.keys()):
        if a.get(label) != b.get(label):
            yield Difference(section, label, a.get(label), b.get(label))
