"""What a push builds for: this machine, a baseline CPU, or another machine's target."""

import codecs
import contextlib
import dataclasses
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import jax

from jaxdepot import jax_private
from jaxdepot.errors import BuildError, InvalidError
from jaxdepot.identity import flags
from jaxdepot.identity.cpu import BASELINES
from jaxdepot.identity.machine import this_host, this_machine
from jaxdepot.protocol import limits
from jaxdepot.protocol.documents import decode
from jaxdepot.protocol.errors import excerpt
from jaxdepot.protocol.target import UNLISTED, Mismatch, Target, runner_needed, why_unfit

_CAPS = {"x86-64-v2": "SSE4_2", "x86-64-v3": "AVX2", "x86-64-v4": "AVX512"}
_REREAD = "xla_flags_reset"  # makes XLA read XLA_FLAGS at each compile, as `narrowing` needs
_PLAIN_FLAG = re.compile(r"xla_(?!.*(_extra_options|_file|_path|_dir|_from|_to)$)[a-z0-9_]+")
_PLAIN_VALUE = re.compile(r"[\w.,+-]*", re.ASCII)


@dataclass(frozen=True)
class Goal:
    """What to build for. Making one for a CPU starts no backend, so JAX's flags stay open.

    Attributes:
        machine: the machine that must be able to run the result; None for this one.
        environment: what must be in `os.environ` before jax starts, for the goal to be met.
    """

    machine: Target | None = None
    environment: dict[str, str] = field(default_factory=dict)

    @classmethod
    def native(cls) -> "Goal":
        return cls()

    @classmethod
    def for_cpu(cls, name: str) -> "Goal":
        """Build for a baseline such as "x86-64-v3", with this process's settings.

        Raises:
            InvalidError: there is no such baseline.
            BuildError: this machine's CPU is not up to it.
        """
        level = name.strip().lower().replace("_", "-")
        if level not in BASELINES:
            raise InvalidError(
                f"unknown CPU {excerpt(name)}. Choose from {', '.join(BASELINES)}, or pass "
                "--target with a file that `jaxdepot target` wrote on the robot."
            )
        host = this_host()
        if missing := BASELINES[level] - {*host.cpu_features}:
            raise BuildError(
                f"{level} needs an x86_64 runner with {' '.join(sorted(missing))}, "
                f"and this one is {host.cpu}."
            )
        machine = dataclasses.replace(host, cpu=level, cpu_features=(*sorted(BASELINES[level]),))
        xla = flags.xla_flags() | _cap_for(machine)
        return cls(machine, {"JAX_PLATFORMS": "cpu", "XLA_FLAGS": flags.format_xla_flags(xla)})

    @classmethod
    def for_target(cls, target: Target) -> "Goal":
        """Build for the machine that `target` describes, with that machine's settings.

        Raises:
            BuildError: it takes another runner or environment, which the message describes.
        """
        features = {*target.cpu_features, *BASELINES.get(target.cpu, ())}
        target = dataclasses.replace(target, cpu_features=(*sorted(features),))
        if mismatch := _why_not_buildable(target):
            raise BuildError(
                f"This runner cannot build for {target}: {mismatch.what} is {mismatch.here} there "
                f"and {mismatch.built} here. It needs {runner_needed(target)}."
            )
        return cls(target, _environment_for(target))

    @contextlib.contextmanager
    def flags_kept(self) -> Iterator[None]:
        """Keep this goal's XLA flags in force, though a module in here replaces `XLA_FLAGS`."""
        ours = flags.xla_flags(self.environment.get("XLA_FLAGS", ""))
        if _REREAD not in ours:
            yield
            return
        # XLA reads ours now. From then on it reads the variable anew, and adds what it finds.
        jax_private.xla_options()
        yield
        capped = {name: ours[name] for name in (flags.ISA_CAP, _REREAD) if name in ours}
        os.environ["XLA_FLAGS"] = flags.format_xla_flags(ours | flags.xla_flags() | capped)

    def compile(self, lowered: jax.stages.Lowered) -> jax.stages.Compiled:
        if self.machine is None or (self.machine.backend, self.machine.arch) != ("cpu", "x86_64"):
            return lowered.compile()
        from jaxdepot.build.narrowing import compile_within

        return compile_within(lowered, frozenset(self.machine.cpu_features))

    def built_for(self, payload: bytes, backend: str | None, devices: int) -> Target:
        """Return what a serialized executable needs.

        Raises:
            BuildError: the goal's machine could not run it.
        """
        here = this_machine(backend)
        used = _features_used(payload, here)
        built = dataclasses.replace(here, cpu_features=(*sorted(used),), devices=devices)
        if self.machine is None:
            # A build under a cap is another build, and must not lose its place to the first.
            cap = flags.xla_flags().get(flags.ISA_CAP, "").lower()[:16]
            return (
                dataclasses.replace(built, cpu=f"{here.cpu}-{cap}") if cap and here.cpu else built
            )
        if problem := _why_unmet(built, used, self.machine):
            changed = [key for key, value in self.environment.items() if os.getenv(key) != value]
            if changed:
                problem += f" Does the program's module overwrite {' and '.join(changed)}?"
            raise BuildError(problem)
        return dataclasses.replace(built, cpu=self.machine.cpu)


def read_target(text: str | bytes) -> Target:
    """Parse what `jaxdepot target` printed, however it was saved.

    Raises:
        InvalidError: it is not a target.
    """
    data = text.encode(errors="replace") if isinstance(text, str) else text
    try:
        # Windows PowerShell's `>` writes UTF-16.
        wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        if wide and len(data) <= limits.MANIFEST_BYTES:
            data = data.decode("utf-16", errors="replace").encode()
        data = data.removeprefix(codecs.BOM_UTF8)
        if not data.strip():
            raise InvalidError("the target file is empty")
        target = decode(data, Target, "the target file", limits.MANIFEST_BYTES)
    except InvalidError as error:
        raise InvalidError(
            f"{error}. Write one on the robot with `jaxdepot target > robot.json`."
        ) from None
    words = ("backend", "jaxlib", "jax", "os", "arch", "cpu")
    tidied: dict[str, Any] = {name: getattr(target, name).strip().lower() for name in words}
    features = sorted({name.strip().lower() for name in target.cpu_features})
    return dataclasses.replace(target, cpu_features=(*features,), **tidied)


def _features_used(payload: bytes, here: Target) -> dict[str, str]:
    """Return each CPU feature that the payload needs, with the reason."""
    from jaxdepot.build.machine_code import UNKNOWN, object_files  # slow to import

    files = object_files(payload)
    used = {name: user for file in reversed(files) for name, user in file.features.items()}
    if here.backend == "cpu" and not files and not _is_plain(payload, here):
        used[UNKNOWN] = "a payload that cannot be decoded"
    # The builder ran this code, so a feature that it seems to lack is one that was misread.
    if doubts := sorted(used.keys() - {*here.cpu_features}):
        return {name: f"{used[doubts[0]]} may need {name}" for name in here.cpu_features}
    return {name: f"{user} needs {name}" for name, user in used.items()}


def _is_plain(payload: bytes, here: Target) -> bool:
    """Whether object files would have shown. A program that only calls libraries has none."""
    # Since 0.10 XLA's feature list lies beside them, and would be compressed along with them.
    legible = jax.__version_info__ < (0, 10) or b"+sse2," in payload
    return legible and (here.os, here.arch) == ("linux", "x86_64")


def _why_unmet(built: Target, used: dict[str, str], machine: Target) -> str | None:
    if extra := sorted(used.keys() - {*machine.cpu_features}):
        return (
            f"The code exceeds {machine.cpu or machine.arch}: {used[extra[0]]}"
            + (f" (also in use: {' '.join(extra[1:])})" if extra[1:] else "")
            + ". Build on a runner whose CPU is like the robots'."
        )
    # What the program's module sets for itself, it will set on the robot too.
    robot = dataclasses.replace(
        machine,
        devices=max(machine.devices, built.devices),
        settings=built.settings | machine.settings,
    )
    if mismatch := why_unfit(built, robot):
        return (
            f"The build does not fit {machine}: {mismatch.what} is {mismatch.here} there "
            f"and {mismatch.built} here."
        )
    return None


def _why_not_buildable(target: Target) -> Mismatch | None:
    """Return why this runner's builds would not fit, whatever environment it were given."""
    try:
        runner = this_host() if target.backend == "cpu" else this_machine(target.backend)
    except RuntimeError:  # JAX has no such backend here
        return Mismatch("backend", "absent", target.backend)
    # x86 code can be held down to another CPU. Elsewhere it needs all of the runner's features.
    is_decoded = (runner.os, runner.arch) == ("linux", "x86_64") or runner.backend != "cpu"
    features = () if is_decoded else runner.cpu_features
    built = dataclasses.replace(runner, cpu_features=features, devices=1, settings=target.settings)
    return why_unfit(built, target)


def _environment_for(target: Target) -> dict[str, str]:
    """Give this runner the target's settings, and undo those of its own environment."""
    defaults = flags.jax_defaults(jax.__version_info__)
    environment = {
        name.upper(): value for name, value in defaults.items() if name.upper() in os.environ
    }
    own = flags.xla_flags()
    counted = flags.xla_settings(own, target.backend)
    xla = {
        name: value
        for name, value in own.items()
        if name not in counted or counted[name] == target.settings.get(name)
    }
    # A target may come from any robot's report, and this process holds the signing key. So it sets
    # only what changes results, and never a path. The runner must have the rest of its own accord.
    settable = defaults.keys() | flags.jax_settings(jax.config.values, jax.__version_info__).keys()
    for name, value in target.settings.items():
        if not _PLAIN_VALUE.fullmatch(value):
            continue
        if name in settable:
            environment[name.removeprefix(UNLISTED).upper()] = value
        elif _PLAIN_FLAG.fullmatch(name) and target.backend != "tpu":  # libtpu has its own flags
            xla |= flags.xla_settings({name: value}, target.backend)
    if stuck := [name for name, value in environment.items() if value == "None"]:
        # No value of the variable stands for this default.
        raise BuildError(f"{target} has no {stuck[0].lower()}. Unset {stuck[0]} on this runner.")
    if target.backend == "cpu":
        xla |= _cap_for(target)
        environment["JAX_PLATFORMS"] = "cpu"
        if target.devices > 1:
            environment["JAX_NUM_CPU_DEVICES"] = str(target.devices)
    return environment | {"XLA_FLAGS": flags.format_xla_flags(xla)}


def _cap_for(machine: Target) -> dict[str, str]:
    features = {*machine.cpu_features}
    if machine.arch != "x86_64" or features >= {*this_host().cpu_features}:
        return {}
    levels = [name for name, needed in BASELINES.items() if needed <= features]
    cap = _CAPS[max(levels, default=min(BASELINES))]
    if cap == "SSE4_2" and "avx" in features:  # Sandy Bridge lies between two baselines
        cap = "AVX"
    return {flags.ISA_CAP: cap, _REREAD: "true"}
