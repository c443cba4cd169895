"""Every use of a private JAX name.

Each function here may break with a new jax. Callers treat any exception from one as a miss, so
the robot compiles and says why. Imports are inside the functions for the same reason.
"""

import contextlib
import copy
import functools
import importlib
import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any

import jax

_PLATFORMS = "cpu", "cuda", "rocm", "tpu"

# `dispatcher` and `fast_path` hand C++ what it does not check, so a change there could be silent.
TESTED_DISPATCHERS = frozenset({"0.6.2", "0.10.2", "0.12.1"})

REF_TYPES: tuple[type, ...] = (jax.Ref,) if hasattr(jax, "Ref") else ()


def jit_parts(fn: object) -> tuple[Callable[..., Any], dict[str, Any]] | None:
    """Take a jitted function apart into the plain function and the options that were given."""
    fn = getattr(type(fn), "__jaxdepot_jit__", lambda fn: fn)(fn)
    if type(fn).__name__ != "PjitFunction":
        return None
    jitted: Any = fn
    info = jitted._jit_info
    plain = ("static_argnums", "static_argnames", "donate_argnums", "donate_argnames")
    options = {name: getattr(info, name) for name in (*plain, "keep_unused", "device", "backend")}
    options["compiler_options"] = dict(info.compiler_options_kvs)
    for side in ("in", "out"):
        shardings = getattr(info, f"{side}_shardings_leaves")
        layouts = getattr(info, f"{side}_layouts_leaves")
        if any(layout is not None for layout in layouts):
            from jax.experimental.layout import Format

            shardings = [Format(*pair) for pair in zip(layouts, shardings, strict=True)]
        shardings = [None if type(s).__name__ == "UnspecifiedValue" else s for s in shardings]
        if any(sharding is not None for sharding in shardings):
            tree = getattr(info, f"{side}_shardings_treedef")
            options[f"{side}_shardings"] = jax.tree.unflatten(tree, shardings)
    return jitted._fun, {name: value for name, value in options.items() if value}


def xla_options() -> dict[str, str]:
    """Return the options that XLA compiles with. It reads `XLA_FLAGS` now, if it has not yet."""
    from jaxlib import xla_client

    options = xla_client.CompileOptions()  # must outlive the part that is printed
    text = repr(options.executable_build_options.debug_options)
    values: dict[str, dict[str, None]] = {}
    for name, value in re.findall(r'^(xla_\w+): "?(.*?)"?$', text, re.MULTILINE):
        values.setdefault(name, {})[value] = None
    return {name: ",".join(listed) for name, listed in values.items()}


def cuda_driver_version() -> int:
    """Return the newest CUDA that the driver supports: 12030 for 12.3."""
    from jax._src import lib

    versions: Any = lib.cuda_versions
    return int(versions.cuda_driver_get_version())


def has_started_backend() -> bool:
    """Return whether XLA has started. It takes no lock, so it is safe right after a fork."""
    from jax._src import xla_bridge

    return bool(xla_bridge._backends)


# --- Building


@contextlib.contextmanager
def serializable_compiles() -> Iterator[None]:
    """Make lowering and compiling inside give an executable that survives serialization."""
    from jax._src import compilation_cache, config

    with contextlib.ExitStack() as stack:
        # An executable from JAX's own cache serializes and loads, and then fails when called.
        # JAX remembers whether its cache is on, and must be made to look again on both sides.
        stack.callback(compilation_cache.reset_cache)
        stack.enter_context(config.enable_compilation_cache(False))
        compilation_cache.reset_cache()
        # With this on, constants become hidden arguments, which `serialize` refuses.
        if getattr(jax.config, "jax_use_simplified_jaxpr_constants", False):
            stack.enter_context(config.use_simplified_jaxpr_constants(False))
        yield


def eval_jaxpr(jaxpr: Any, consts: Sequence[Any], *args: Any) -> list[Any]:
    """Evaluate an open jaxpr."""
    from jax._src import core

    return core.eval_jaxpr(jaxpr, consts, *args)


def source_lines(equation: Any) -> list[tuple[str, int]]:
    """Return the files and lines that made an equation, innermost first."""
    traceback = equation.source_info.traceback
    return [(frame.file_name, frame.line_num) for frame in traceback.frames] if traceback else []


def weaken(value: Any) -> Any:
    """Make a traced value weakly typed."""
    from jax._src.lax import lax

    return lax._convert_element_type(value, value.dtype, weak_type=True)


def compile_on(lowered: Any, described: list[Any]) -> jax.stages.Compiled:
    """Compile for described devices, and keep the result callable here."""
    from jax.experimental import serialize_executable

    attached = lowered._lowering._device_list
    by_id = {device.id: device for device in described}
    lowered = copy.copy(lowered)
    lowered._lowering = computation = copy.copy(lowered._lowering)
    computation._executable = None
    computation._device_list = type(attached)(tuple(by_id[d.id] for d in attached))
    computation.compile_args = computation.compile_args | {"backend": described[0].client}
    unloaded = lowered.compile()
    payload, inputs, outputs = serialize_executable.serialize(unloaded)
    compiled: Any = serialize_executable.deserialize_and_load(
        payload, inputs, outputs, backend="cpu", execution_devices=list(attached)
    )
    # What was itself loaded serializes without its code, so hand on the original.
    compiled._executable._unloaded_executable = unloaded._executable._unloaded_executable
    result: jax.stages.Compiled = compiled
    return result


# --- Loading


def executable_devices(compiled: jax.stages.Compiled) -> list[Any]:
    """Return the devices that an executable runs on, in its order."""
    executable: Any = compiled.runtime_executable()
    return list(executable.local_devices())


def initialize_lapack() -> None:
    """Give jaxlib its LAPACK kernels."""
    from jaxlib.cpu import _lapack

    _lapack.initialize()


def initialize_hybrid_kernels() -> None:
    """Give LAPACK to the GPU kernels that run it on the host, such as `eig` and pivoted QR."""
    from jaxlib import gpu_solver

    gpu_solver.initialize_hybrid_kernels()  # type: ignore[no-untyped-call]


def key_generator(dtype: str, seen: Iterable[Any]) -> Any:
    """Return the generator of a key dtype such as "key<fry>": one that was `seen`, or JAX's own."""
    try:
        from jax._src.random import prng
    except ImportError:
        prng = importlib.import_module("jax._src.prng")

    known = [kind._impl for kind in seen if isinstance(kind, prng.KeyTy)]
    return {f"key<{impl.tag}>": impl for impl in (*prng.prngs.values(), *known)}[dtype]


def weak_array(value: Any) -> jax.Array:
    """Put a NumPy array on the default device, weakly typed, without compiling."""
    from jax._src.interpreters import pxla

    strong = jax.device_put(value)
    aval = strong.aval.update(weak_type=True)
    weak: jax.Array = pxla.batched_device_put(
        aval, strong.sharding, [value], list(strong.devices()), committed=False
    )
    return weak


# --- Calling


def is_transforming() -> bool:
    """Whether the caller is inside `jit`, `grad`, `vmap` or their like."""
    from jax._src import core

    return not core.trace_state_clean()


def trace_context() -> Hashable:
    """Return the settings in force that `jax.jit` would trace again for."""
    from jax._src import config

    context: Hashable = config.trace_context()
    return context


@functools.cache
def cache_epochs() -> Callable[[], object]:
    """Return a function whose result stays the same until `jax.clear_caches()`."""
    from jax._src import util

    epoch: Callable[[], object] = util.cache(trace_context_in_key=False)(lambda: object())
    return epoch


def dispatcher(
    name: str,
    miss: Callable[..., tuple[Any, Any]],
    static_numbers: Sequence[int],
    static_names: Sequence[str],
) -> Callable[..., Any]:
    """Return the C++ dispatcher behind `jax.jit`, with `miss` in place of tracing.

    It flattens the arguments and looks up their tree, types and static values. For a combination
    that is new it calls `miss`, which returns the result and a fast path from `fast_path`.
    Given one, it runs equal calls from then on with no Python at all.
    """
    from jax._src import tree_util
    from jax._src.interpreters import pxla
    from jaxlib import _jax

    def make(miss: Callable[..., tuple[Any, Any]]) -> Any:
        return _jax.pjit(
            name,
            None,
            lambda *args, **kwargs: (*miss(*args, **kwargs), False),
            list(static_numbers),
            list(static_names),
            pxla.JitGlobalCppCacheKeys(),
            tree_util.dispatch_registry,
            pxla.cc_shard_arg,
        )

    # Learn now, and not in a control loop, whether this jax still speaks the same protocol.
    make(lambda: (None, None))()
    call: Callable[..., Any] = make(miss)
    return call


def fast_path_recorder(compiled: Any) -> Callable[..., Any] | None:
    """Return a function that calls `compiled` and also gives JAX's own fast-path record."""
    params, create = compiled._params, compiled._executable.create_cpp_call
    if hasattr(params, "const_args"):
        call = create(params)
    else:
        call = create(params.no_kwargs, params.in_tree, params.out_tree)
    return None if call is None else call._cache_miss


def fast_path(record: Any, fixed: Sequence[Any], result: Any) -> Any:
    """Adapt a fast-path record to a caller who omits the `fixed` leaves and gets `result` back.

    Returns None where this jax cannot pass fixed leaves by itself, as 0.6 cannot.
    """
    from jax._src.tree_util import dispatch_registry

    if record is None or (fixed and "const_args" not in record._fields):
        return None
    changes: dict[str, Any] = {"out_pytree_def": dispatch_registry.flatten(result, None)[1]}
    if fixed:
        changes["const_args"] = [*record.const_args, *dispatch_registry.flatten(list(fixed))[0]]
    return record._replace(**changes)


def pytree_registry() -> dict[type, Any]:
    """Return JAX's table of registered classes."""
    from jax._src.tree_util import _registry

    table: dict[type, Any] = _registry
    return table


def pytree_functions(cls: type) -> tuple[Callable[..., Any], Callable[..., Any]] | None:
    """Return how a registered class is flattened and rebuilt."""
    return (entry.to_iter, entry.from_iter) if (entry := pytree_registry().get(cls)) else None


def primitive_rules(primitive: Any) -> tuple[object, ...]:
    """Return all that JAX's tables hold for a primitive: its derivatives, batching and lowering."""
    from jax._src.interpreters import ad, batching, mlir

    tables: list[Any] = [ad.primitive_jvps, ad.primitive_transposes, mlir._lowerings]
    tables += (mlir._platform_specific_lowerings.get(platform) for platform in _PLATFORMS)
    tables += batching.fancy_primitive_batchers, batching.primitive_batchers
    tables = [table for table in tables if type(table) is dict]
    return *vars(primitive).values(), *(table.get(primitive) for table in tables)


def key_bits(keys: Any) -> Any:
    """Return the bits of typed PRNG keys. `jax.random.key_data` would go through dispatch."""
    return keys._base_array


def retracing(serial: int) -> Any:
    """Return a context in which this thread finds nothing that JAX traced under another serial.

    The setting is part of the key of JAX's tracing caches, and only the compiler reads it.
    """
    from jax._src import config

    return config.jax_xla_profile_version(-serial)
