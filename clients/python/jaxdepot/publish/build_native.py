"""Making a checked native build of a program whose executable has been built."""

import dataclasses
import re
import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from jax.extend.core import jaxpr_as_fun

from jaxdepot.arguments.checks import InterfaceChecker
from jaxdepot.errors import BuildError, Error
from jaxdepot.protocol.compression import compressed, decompress
from jaxdepot.protocol.documents import one_line
from jaxdepot.protocol.target import as_native
from jaxdepot.publish.build import Build
from jaxdepot.publish.native import why_unavailable
from jaxdepot.publish.verify.reference import output_name
from jaxdepot.publish.verify.signs import Signs
from jaxdepot.runtimes.jax import arrays
from jaxdepot.runtimes.jax.jax_private import serializable_compiles
from jaxdepot.runtimes.jax.pytrees import PYTREES
from jaxdepot.runtimes.native.cpus import Cpu
from jaxdepot.runtimes.native.image import Image
from jaxdepot.runtimes.protocol import open_runtime
from jaxdepot.source.bundle import Bundle
from jaxdepot.source.tracing.constants import Constants
from jaxdepot.source.tracing.trace import Staged

_TIMING_SECONDS, _LEAST_CALLS = 0.2, 5
_SIGNS = (
    "it uses an SVD or eigenvectors. The sign of each vector is arbitrary, and a native build may "
    "choose the opposite of jax's. Only the example shows that no other result depends on it"
)


@dataclass(frozen=True)
class NativeTarget:
    """What to make native builds for. Making one checks that this machine can, before any trace."""

    cpu: Cpu
    may_skip_check: bool = False  # where this machine cannot run them

    def __post_init__(self) -> None:
        if why := why_unavailable():
            raise BuildError(f"{why}.")
        self.launcher()

    def launcher(self) -> list[str] | None:
        """Return what runs its builds here: nothing more, or qemu. None stands for no check."""
        from jaxdepot.publish.native.execution import launcher_for

        try:
            return launcher_for(self.cpu)
        except BuildError:
            if self.may_skip_check:
                return None
            raise


def build_native(built: Build, target: NativeTarget, check_seconds: float) -> Build:
    """Compile, check and time a native build. Raises `BuildError` if it is not fit to store."""
    manifest, started = built.bundle.manifest, time.perf_counter()
    image = _compile(built.staged, built.bundle, target.cpu)
    seconds = time.perf_counter() - started
    built_for = dataclasses.replace(target.cpu.target, settings=as_native(manifest.target).settings)
    made = built.bundle.changed(target=built_for, portable=None)
    made = made.with_blob("executable", compressed(image.encode()))

    has_signs = any(re.search("gesdd|gesvd|syevd", name) for name in built.staged.custom_calls)
    signs = _check_signs(built) if has_signs else None
    launcher, call_seconds = target.launcher(), None
    if launcher is None:
        warnings = [f"its native build for {target.cpu.name} was never run, and so is unchecked"]
    else:
        warnings = _check(built, image, target.cpu, check_seconds, signs)
    if launcher == [] and manifest.examples:
        call_seconds = _call_seconds(made), _call_seconds(built.bundle)
        if call_seconds[0] > call_seconds[1]:
            warnings.append(
                f"its native build takes {call_seconds[0] / call_seconds[1]:.1f} times as long as "
                "its executable here. A native call uses one thread."
            )
    return dataclasses.replace(
        built,
        bundle=made,
        warnings=tuple(warnings),
        advice=(_SIGNS,) * has_signs,
        compile_seconds=seconds,
        call_seconds=call_seconds,
        was_run=launcher is not None,
    )


def _compile(staged: Staged, bundle: Bundle, cpu: Cpu) -> Image:
    from jaxdepot.publish.native.compiler import FlatProgram, compile_image

    name, jaxpr, interface = staged.program.name, staged.traced.jaxpr, bundle.interface
    kinds = [kind for parameter in interface.parameters for kind in parameter.leaves]
    lacking = {
        "side effects, or a jax.Ref": staged.has_effects,
        "several devices": len(interface.devices) > 1,
        "an integer's gradient": any(map(arrays.is_float0, (*kinds, *staged.output_leaves))),
    }
    for what in filter(lacking.get, lacking):
        raise BuildError(f"{name} has no native build: it uses {what}. Push it without --native.")

    # From the user's own trace, since packing is of no use to a library.
    constants, count = Constants(jaxpr) if staged.constants else None, len(staged.constants)

    def function(*flat: Any) -> Sequence[Any]:
        if constants:
            return constants.evaluate(flat[:count], flat[count:])
        results: Sequence[Any] = jaxpr_as_fun(jaxpr)(*flat)
        return results

    input_paths = [
        f"{parameter.name or parameter.label}{path}"
        for parameter in interface.parameters
        if not parameter.static
        for path in _paths(parameter.tree, len(parameter.leaves))
    ]
    program = FlatProgram(
        name,
        function,
        [arrays.abstract(constant.type) for constant in staged.constants],
        list(map(arrays.abstract, kinds)),
        input_paths,
        [_result_path(path) for path in _paths(interface.outputs, len(staged.output_leaves))],
        staged.program.options.get("compiler_options") or {},
    )
    try:
        with serializable_compiles():
            return compile_image(program, cpu)
    except Error:
        raise
    except Exception as error:
        why = one_line(f"{type(error).__name__}: {error}", 600)
        raise BuildError(f"{name} has no native build: compiling it failed with {why}") from error


def _paths(tree: Any, count: int) -> list[str]:
    return [
        path for path, _ in PYTREES.leaves_with_paths(PYTREES.rebuild(tree, iter(range(count))))
    ]


def _result_path(path: str) -> str:
    """Put "result" before a path that does not start with a name."""
    return path.lstrip(".") if path.startswith((".", "['")) else f"result{path}"


def _check_signs(built: Build) -> Signs | None:
    """Raise `BuildError` if a result is computed from a vector's arbitrary sign."""
    if built.comparison is None:
        return None
    signs = Signs(built.staged, built.comparison.inputs)
    if (index := signs.first_dependent()) is not None:
        raise BuildError(
            f"{built.bundle.manifest.name} has no native build: its "
            f"{output_name(built.staged, index)} depends on the sign of a singular vector or an "
            "eigenvector, and a native build may choose the opposite of jax's. Fix each vector's "
            "sign before using it, as in `v * jnp.sign(v[jnp.abs(v).argmax()])`, or push it "
            "without --native."
        )
    return signs


def _check(built: Build, image: Image, cpu: Cpu, seconds: float, signs: Signs | None) -> list[str]:
    """Run a build in a fresh process, and return warnings. Raises `BuildError` if it is wrong."""
    from jaxdepot.publish.native.execution import run_once

    name, comparison = built.bundle.manifest.name, built.comparison
    if comparison is None:
        raise BuildError(
            f"{name} did not finish on made-up inputs, so its native build cannot be checked. "
            "Give the Program real example arguments."
        )
    constants = [built.bundle.blobs[blob.digest] for blob in built.bundle.manifest.constants]
    got = run_once(image, constants, comparison.inputs, cpu, seconds)
    comparison = comparison.for_native_build()
    if signs and comparison.expected:
        got = signs.matched(got, comparison.expected)
    if (index := comparison.first_difference(got)) is not None:
        raise BuildError(
            f"{name}'s native build for {cpu.name} gives another result than jax.jit, first at "
            f"{output_name(built.staged, index)}, so nothing was uploaded."
        )
    return comparison.warnings


def _call_seconds(bundle: Bundle) -> float:
    """Return the median time of a call on the examples, as a robot would make it."""
    manifest, interface = bundle.manifest, bundle.interface
    assert manifest.examples
    code, stored = (
        decompress(b, bundle.blobs[b.digest]) for b in (manifest.executable, manifest.examples)
    )
    constants = [memoryview(bundle.blobs[blob.digest]) for blob in manifest.constants]
    runtime = open_runtime(manifest.target.runtime)
    checker = InterfaceChecker(manifest.name, interface, runtime.trees, lambda _: None)
    checker.takes_numpy_forms = manifest.target.runtime == "native"
    runner = runtime.load(code, constants, interface, checker, manifest.target.backend)
    args, kwargs = runtime.examples(stored, interface, checker)()
    examples = checker.own_examples(args, kwargs)
    assert examples
    times: list[float] = []
    while len(times) < _LEAST_CALLS or (sum(times) < _TIMING_SECONDS and len(times) < 200):
        args, kwargs = examples()
        started = time.perf_counter()
        runtime.wait(runner.call(*args, **kwargs))
        times.append(time.perf_counter() - started)
    return statistics.median(times)
