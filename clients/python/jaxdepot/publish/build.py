"""Building a program into a checked bundle."""

import dataclasses
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass

from jaxdepot.errors import BuildError, Error, InvalidError
from jaxdepot.program import Program
from jaxdepot.protocol import limits
from jaxdepot.protocol.compression import compressed, stored_as_is
from jaxdepot.protocol.documents import encode, one_line
from jaxdepot.protocol.manifest import Blob
from jaxdepot.protocol.outline import Outline
from jaxdepot.publish.build_target import BuildTarget
from jaxdepot.publish.lints import advise
from jaxdepot.publish.verify import lookup_key, results
from jaxdepot.publish.verify.reference import Comparison
from jaxdepot.publish.x86.isa_scan import without_feature_claims
from jaxdepot.runtimes.jax import portable
from jaxdepot.runtimes.jax.jax_private import serializable_compiles
from jaxdepot.source.bundle import Bundle, bundle, serialized
from jaxdepot.source.canonical import CanonicalProgram
from jaxdepot.source.fingerprint.identity import identify
from jaxdepot.source.specs import how_it_failed, users_frames
from jaxdepot.source.tracing.trace import Staged, Trace, trace
from jaxdepot.source.tracing.unsupported import refuse_unserializable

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
    staged: Staged
    comparison: Comparison | None  # None when it did not finish on made-up inputs
    call_seconds: tuple[float, float] | None = None  # of a native build, and of its executable
    was_run: bool = True
    unstable: tuple[str, ...] = ()  # why its key is another in a fresh process
    unchecked: str = ""  # why that is not known

    @property
    def needs_trace(self) -> tuple[str, ...]:
        """Why robots must trace it."""
        return self.bundle.manifest.needs_trace + self.unstable


def build(
    program: Program,
    build_target: BuildTarget,
    check_seconds: float = results.RUN_SECONDS,
    assume_pure: Collection[str] = (),
) -> Build:
    """Trace, audit, compile and check a program. Raises `BuildError` if it is not fit to store."""
    if not isinstance(program, Program):
        raise InvalidError(f"push takes a jaxdepot.Program, not a {type(program).__name__}")
    try:
        identity = identify(CanonicalProgram.of(program))
        outline = identity.outline()  # before the trace can change it
        traced = trace(identity.program, identity, assume_pure)
        return _build_traced(traced, outline, build_target, check_seconds)
    except Error:
        raise
    except Exception as error:
        if users_frames(error):
            raise  # their own function failed, as it would under jax.jit
        raise BuildError(
            f"building {program.name} {one_line(how_it_failed(error), 800)}. Check that jax.jit "
            "runs it on these examples. If so, a robot can compile it: load the Program."
        ) from error


def with_keys_checked(builds: list[Build], find: Callable[[], lookup_key.Recreate]) -> list[Build]:
    """Note in each build whether a fresh process works out the same key for its program."""
    if all(built.needs_trace for built in builds):
        return builds
    try:
        expected = [(built.bundle.manifest, built.outline) for built in builds]
        differences = lookup_key.check_keys(find(), expected)
    except LookupError as error:
        why = f"its key was not checked in a fresh process, since {one_line(str(error), 400)}"
        return [dataclasses.replace(built, unchecked=why) for built in builds]
    return list(map(_with_difference, builds, differences))


def _with_difference(built: Build, difference: str | None) -> Build:
    if built.needs_trace or not difference:
        return built
    reason = f"{built.place}: a fresh process works out another key: {difference}"
    return dataclasses.replace(built, unstable=(one_line(reason, 800),))


def _build_traced(
    traced: Trace, outline: Outline, build_target: BuildTarget, check_seconds: float
) -> Build:
    staged = traced.staged
    refuse_unserializable(staged)
    started = time.perf_counter()
    with serializable_compiles():
        compiled = build_target.compile(staged.lowered)
    seconds = traced.seconds, time.perf_counter() - started
    payload = without_feature_claims(serialized(staged, compiled))
    made = bundle(traced, compiled, payload)
    made = made.changed(target=build_target.built_for(payload, made.manifest.target))
    made = made.with_blob("outline", stored_as_is(encode(outline)))
    advice = list(advise(made))
    try:
        backend = made.manifest.target.backend
        exported = portable.export(staged.flat_function, made.interface, compiled, backend)
        made = made.with_blob("portable", compressed(exported))
    except Exception as error:  # noqa: BLE001 - `jax.export` refuses in many ways; all are reported
        why = one_line(str(error), 200)
        advice.append(f"it has no portable form, so another jaxlib needs the source: {why}")
    checked = results.check(made, staged, compiled, check_seconds)
    warnings = checked.warnings
    if made.manifest.portable and checked.why_not_portable:
        made = made.changed(portable=None)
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
    notes, place = (tuple(warnings), tuple(advice)), traced.identity.place
    return Build(made, own_examples, *notes, *seconds, outline, place, staged, checked.comparison)
