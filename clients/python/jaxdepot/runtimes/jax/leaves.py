"""The leaves and nodes of an argument, as `jax.jit` sees them."""

import contextlib
from collections.abc import Iterator
from typing import Any

import jax
import jax.experimental
import numpy as np

from jaxdepot.arguments.arrays import LeafType
from jaxdepot.runtimes.jax import jax_private

_NAMES: dict[Any, str] = {}  # NumPy takes microseconds to spell a dtype


def leaf_type(leaf: Any) -> LeafType:
    """Return the type that jit gives an array, a scalar, a key or a shape, or raise `TypeError`."""
    dtype: Any
    if type(leaf) is np.ndarray and leaf.dtype.kind in "biufc" and leaf.dtype in _NAMES:
        shape, dtype, weak = leaf.shape, jax.dtypes.canonicalize_dtype(leaf.dtype), False
    elif isinstance(leaf, jax.ShapeDtypeStruct):
        dtype = jax.dtypes.canonicalize_dtype(leaf.dtype, allow_extended_dtype=True)
        shape, weak = leaf.shape, leaf.weak_type
    else:
        try:
            aval = jax.typeof(leaf)
            shape, dtype, weak = aval.shape, aval.dtype, aval.weak_type
        except (TypeError, ValueError, AttributeError, OverflowError) as error:
            raise TypeError(f"a {type(leaf).__name__} is not a JAX array or scalar") from error
    name = _NAMES.get(dtype) or _NAMES.setdefault(dtype, str(dtype))
    is_ref = isinstance(leaf, jax_private.REF_TYPES)
    return LeafType(shape, f"ref<{name}>" if is_ref else name, bool(weak))


def class_nodes(structure: Any) -> Iterator[tuple[type, object]]:
    """Yield the class and static data of each node that is no tuple, list or dict."""
    stack = [structure]  # the order is stored in artifacts
    while stack:
        if node := (structure := stack.pop()).node_data():
            yield from [] if node[0] in (tuple, list, dict) else [node]
            stack.extend(structure.children())


def key_generator(kind: LeafType) -> Any:
    """Return the PRNG implementation behind a typed key."""
    return jax_private.key_generator(kind.dtype, list(_NAMES))


def has_x64() -> bool:
    """Whether 64-bit types are on, in this thread."""
    config: Any = jax.config
    return bool(config.jax_enable_x64)


def x64(enabled: bool) -> contextlib.AbstractContextManager[None]:
    """Return a context in which this thread has 64-bit types on or off."""
    home: Any = jax if hasattr(jax, "enable_x64") else jax.experimental
    context: contextlib.AbstractContextManager[None] = home.enable_x64(enabled)
    return context


def default_device(backend: str | None = None) -> Any:
    """Return the device on which jit runs NumPy arguments, as `jax.default_device` has it."""
    config: Any = jax.config
    chosen = config.jax_default_device  # a device, a platform's name or None
    if chosen is None or isinstance(chosen, str):
        return jax.local_devices(backend=backend or chosen)[0]
    devices = jax.local_devices(backend=backend or chosen.platform)
    return chosen if chosen in devices else devices[0]


def placement(leaf: Any) -> Any:
    """Return a leaf's sharding, or None where jit compiles as it does for a NumPy array."""
    if isinstance(leaf, jax.core.Tracer) or not isinstance(leaf, jax.Array | jax.ShapeDtypeStruct):
        return None
    sharding = leaf.sharding
    if type(sharding).__name__ != "SingleDeviceSharding":  # jax 0.12 deprecates the class's name
        return sharding
    device: Any = next(iter(sharding.device_set))
    if sharding.memory_kind not in (None, "device", device.default_memory().kind):
        return sharding
    if isinstance(leaf, jax.Array) and not leaf.committed:
        return None
    return None if device == default_device() else sharding
