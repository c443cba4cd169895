"""Having XLA compile a function, and taking its schedule and its kernels' LLVM IR."""

import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from jaxdepot.publish.native.reader import read_schedule
from jaxdepot.publish.native.schema import parse_executable
from jaxdepot.publish.native.thunks import Schedule, UnsupportedError

_OPTIONS: dict[str, Any] = {
    # Keep work in kernels and plain thunks, and out of the libraries that jaxlib links.
    "xla_cpu_experimental_ynn_fusion_type": "",
    "xla_cpu_use_xnnpack": False,
    "xla_cpu_use_onednn": False,
    # Keep the IR free of this machine's instructions. clang optimises it for the target.
    "xla_cpu_enable_platform_dependent_math": False,
    "xla_backend_optimization_level": 0,
    "xla_dump_emitter_re": "llvm",
}
_DISABLED_PASSES = (
    "cpu-parallel-task-assigner",  # a call uses one thread
    "small-while-loop-hoisting",  # its kernels reach past their buffers, and clang inlines anyway
    "cse_barrier_expander",  # it would remove barriers before they keep kernels apart
)
_TRIGONOMETRY = ("stablehlo.sine", "stablehlo.cosine", "stablehlo.tan")
# Elsewhere, as in a reduction's body, an operation is a part of one kernel already.
_SEQUENCES = ("func.func", "stablehlo.while", "stablehlo.case", "stablehlo.if")


def compile_with_xla(
    function: Callable[..., Any], parameters: Sequence[Any], options: Mapping[str, Any]
) -> tuple[Schedule, list[str]]:
    """Return the schedule and the LLVM modules of a function of arrays.

    It is lowered afresh, so that no argument is dropped or donated. JAX's persistent cache must
    be off, since an executable from there comes with no IR.

    Raises:
        UnsupportedError: the program needs more than one CPU core's own code.
    """
    with jax.default_device(jax.local_devices(backend="cpu")[0]):
        lowered = jax.jit(lambda *flat: function(*flat), keep_unused=True).lower(*parameters)
    if "_callback" in "".join(_custom_calls(lowered.as_text())):
        raise UnsupportedError("a callback into Python")
    _compute_trigonometry_once(lowered.compiler_ir())
    passes = [*_DISABLED_PASSES, *filter(None, [options.get("xla_disable_hlo_passes")])]
    with tempfile.TemporaryDirectory(prefix="jaxdepot-") as dump:
        ours = {"xla_dump_to": dump, "xla_disable_hlo_passes": ",".join(passes)}
        executable: Any = lowered.compile({**options, **_OPTIONS, **ours}).runtime_executable()
        modules = [path.read_text() for path in sorted(Path(dump).glob("*.ir-with-opt.ll"))]
    if len(executable.local_devices()) > 1:
        raise UnsupportedError("several devices")
    result = parse_executable(executable.client.serialize_executable(executable))
    return read_schedule(result), modules


def _compute_trigonometry_once(module: Any) -> None:
    """Put a barrier after each sine and cosine, which XLA would repeat in every kernel."""
    found = []

    def collect(operation: Any) -> Any:
        if operation.name in _TRIGONOMETRY and operation.parent.name in _SEQUENCES:
            found.append(operation)
        return ir.WalkResult.ADVANCE

    module.operation.walk(collect)
    for operation in found:
        with module.context, operation.location, ir.InsertionPoint.after(operation):
            barrier = stablehlo.OptimizationBarrierOp([operation.result])
        operation.result.replace_all_uses_except(barrier.results[0], barrier.operation)


def _custom_calls(text: str) -> list[str]:
    return [part.partition("(")[0] for part in text.split("custom_call @")[1:]]
