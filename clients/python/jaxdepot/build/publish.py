"""A push, from a `Program` to the registry."""

import dataclasses
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from jaxdepot.build import check, key_check
from jaxdepot.build.advice import advise
from jaxdepot.build.bundle import Bundle, bundle, compile_for, refuse_unserializable
from jaxdepot.build.goal import Goal
from jaxdepot.build.provenance import provenance
from jaxdepot.build.trace import Trace, trace
from jaxdepot.calling import portable
from jaxdepot.errors import BuildError, Error, InvalidError
from jaxdepot.identity.key import identify
from jaxdepot.normal_form import Call
from jaxdepot.program import Program
from jaxdepot.protocol import limits
from jaxdepot.protocol.compression import compressed, stored_as_is
from jaxdepot.protocol.documents import encode, one_line
from jaxdepot.protocol.manifest import Blob, artifact_id, parse_manifest
from jaxdepot.protocol.names import release_label
from jaxdepot.protocol.outline import Outline
from jaxdepot.remote.pushing import cosign, send
from jaxdepot.remote.registry import Registry
from jaxdepot.results import Pushed
from jaxdepot.settings import Settings

_EXAMPLE_BYTES = 32 * limits.MIB


@dataclass(frozen=True)
class Build:
    """A program that was compiled and checked, and is ready to upload."""

    bundle: Bundle
    own_examples: Blob | None  # the stored examples, where they are the user's and not made up
    warnings: tuple[str, ...]
    advice: tuple[str, ...]
    trace_seconds: float
    compile_seconds: float
    outline: Outline
    place: str  # the file and line of its function
    unstable: tuple[str, ...] = ()  # why its key is another in a fresh process
    unchecked: str = ""  # why that is not known

    @property
    def needs_trace(self) -> tuple[str, ...]:
        """Why robots must trace it."""
        return self.bundle.manifest.needs_trace + self.unstable


class Publisher:
    """Checks its settings when it is made, so that a mistake in them costs no compile."""

    def __init__(self, settings: Settings, release: str | None = None, latest: bool = True) -> None:
        key_check.refuse_nested_push()
        self._registry = Registry(settings)
        self._key = settings.read_signing_key()
        self._trusted = {*settings.trusted_keys, self._key.public}
        self._release = None if release is None else release_label(release)
        self._latest = latest

    def publish(self, built: Build) -> Pushed:
        manifest = dataclasses.replace(
            built.bundle.manifest, release=self._release, provenance=provenance()
        )
        receipt = send(self._registry, manifest, built.bundle.blobs, self._key, self._latest)
        warnings = [f"robots must trace it, since {reason}" for reason in built.needs_trace]
        if receipt.gap:
            warnings.append(
                f"its key is also that of different code, in artifact {receipt.gap[0][:12]}, so "
                "something outside the function hash shapes the trace. Robots must trace both."
            )
        warnings += [one_line(warning, 500) for warning in receipt.warnings]
        warnings += built.warnings
        if built.own_examples not in (None, parse_manifest(receipt.stored.manifest).examples):
            warnings.append(
                f"its example values were not stored: version {receipt.stored.version} has this "
                "build already, and keeps the examples that it has. To ship new weights, close "
                "over them, or push with a new --release."
            )
        if receipt.yanked:
            warnings.append(f"version {receipt.stored.version} is yanked, so robots do not load it")
        if why := cosign(self._registry, receipt.stored, self._key, self._trusted):
            warnings.append(why)
        return Pushed(
            name=manifest.name,
            version=receipt.stored.version,
            artifact=artifact_id(receipt.stored.manifest),
            created=receipt.created,
            repaired=receipt.repaired,
            inputs=manifest.inputs,
            target=str(manifest.target),
            needs_trace=bool(built.needs_trace or receipt.gap),
            warnings=tuple(warnings),
            advice=built.advice + ((built.unchecked,) if built.unchecked else ()),
            trace_seconds=built.trace_seconds,
            compile_seconds=built.compile_seconds,
            size=sum(blob.size for blob in (manifest.executable, *manifest.constants)),
        )


def build(
    program: Program,
    goal: Goal,
    check_seconds: float = check.RUN_SECONDS,
    assume_pure: Collection[str] = (),
) -> Build:
    """Trace, audit, compile and check a program.

    Raises:
        BuildError: it cannot be stored, exceeds the goal's CPU, or failed the check.
    """
    if not isinstance(program, Program):
        raise InvalidError(f"push takes a jaxdepot.Program, not a {type(program).__name__}")
    call = Call.of(program)
    identity = identify(call)
    outline = identity.outline()
    traced = trace(call, identity, assume_pure)
    try:
        return _build_traced(traced, outline, goal, check_seconds)
    except Error:
        raise
    except Exception as error:
        raise BuildError(
            f"{call.name} cannot be stored: {one_line(repr(error), 400)}. Check that jax.jit runs "
            "it on these examples. If it does, a robot can still compile it: load the Program."
        ) from error


def with_keys_checked(
    builds: Sequence[Build],
    find: Callable[[], key_check.Recreate],
    assume_pure: Collection[str] = (),
) -> list[Build]:
    """Note in each build whether a fresh process works out the same key for its program."""
    if all(built.needs_trace for built in builds):
        return list(builds)
    try:
        expected = [(built.bundle.manifest, built.outline) for built in builds]
        verdicts = key_check.check_keys(find(), expected, assume_pure)
    except LookupError as error:
        why = f"its key was not checked in a fresh process, since {one_line(str(error), 400)}"
        return [dataclasses.replace(built, unchecked=why) for built in builds]
    return list(map(_with_verdict, builds, verdicts))


def _with_verdict(built: Build, verdict: key_check.Verdict) -> Build:
    manifest = dataclasses.replace(built.bundle.manifest, requirements=verdict.requirements)
    built = dataclasses.replace(built, bundle=dataclasses.replace(built.bundle, manifest=manifest))
    if built.needs_trace or not verdict.difference:
        return built
    reason = f"{built.place}: a fresh process works out another key: {verdict.difference}"
    return dataclasses.replace(built, unstable=(one_line(reason, 800),))


def _build_traced(traced: Trace, outline: Outline, goal: Goal, check_seconds: float) -> Build:
    staged = traced.staged
    refuse_unserializable(staged)
    compiled = compile_for(goal, staged.lowered)
    made = bundle(traced, compiled.executable, goal, for_others=True)
    made = made.with_blob("outline", stored_as_is(encode(outline)))
    advice = list(advise(made))
    try:
        exported = portable.export(
            staged.flat_function, made.interface, compiled.executable, made.manifest.target.backend
        )
        made = made.with_blob("portable", compressed(exported))
    except Exception as error:  # noqa: BLE001 - `jax.export` refuses in many ways; all are reported
        why = one_line(str(error), 200)
        advice.append(f"it has no portable form, so another jaxlib needs the source: {why}")
    checked = check.check(made, staged, compiled.executable, check_seconds)
    warnings = checked.warnings
    if made.manifest.portable and checked.why_not_portable:
        made = dataclasses.replace(made, manifest=dataclasses.replace(made.manifest, portable=None))
        warnings.append(
            "its portable form failed the check and was left out, so another jaxlib needs the "
            f"source: {checked.why_not_portable}"
        )
    if checked.examples is None:
        advice.append(
            "it loads, but did not finish on made-up inputs, so its result is unchecked and robots "
            "can warm it only on their own. Give the Program real example arguments."
        )
    elif len(checked.examples) > _EXAMPLE_BYTES:
        warnings.append(
            "its examples are too large to store: by name, it has no example_args(), and is warmed "
            "only on the args= that the robot passes."
        )
    else:
        made = made.with_blob("examples", compressed(checked.examples))
    own_examples = made.manifest.examples if checked.is_real else None
    seconds = traced.seconds, compiled.seconds
    return Build(
        made, own_examples, tuple(warnings), tuple(advice), *seconds, outline, traced.identity.place
    )
