"""Describing arrays, and the objects of JAX's whose insides differ from version to version."""

import functools
import hashlib
import types
from typing import Any

import jax
import numpy as np

from jaxdepot.protocol.limits import KIB, MIB
from jaxdepot.runtimes.jax import jax_private
from jaxdepot.runtimes.jax.leaves import leaf_type, placement
from jaxdepot.source.fingerprint.code_origin import module_of
from jaxdepot.source.fingerprint.graph import Node
from jaxdepot.source.fingerprint.names import attributes_of
from jaxdepot.source.fingerprint.values.functions import cells_of

LARGE_ARRAY = 256 * KIB
TRACER = "is a tracer left over from another trace"

_CUSTOM_DERIVATIVE = "fun", "nondiff_argnums", "jvp", "fwd", "bwd", "symbolic_zeros"
_PUBLIC_STATE = {
    "Device": ("platform", "id"),
    "Mesh": ("axis_names", "axis_types", "devices"),
    "AbstractMesh": ("axis_names", "axis_types", "axis_sizes"),
    "NamedSharding": ("mesh", "spec", "memory_kind"),
    "SingleDeviceSharding": ("device_set", "memory_kind"),
    "ShapeDtypeStruct": ("shape", "dtype", "weak_type", "sharding"),
    "ShapedArray": ("shape", "dtype", "weak_type"),
    "Format": ("layout", "sharding"),
    "Layout": ("major_to_minor", "tiling"),
    "DictKey": ("key",),
    "GetAttrKey": ("name",),
    "SequenceKey": ("idx",),
    "FlattenedIndexKey": ("key",),
    "custom_jvp": _CUSTOM_DERIVATIVE,
    "custom_vjp": (*_CUSTOM_DERIVATIVE, "optimize_remat"),
}


@functools.lru_cache(maxsize=256)  # NumPy takes microseconds to spell one
def dtype_name(dtype: Any) -> str:
    """Return a dtype in words."""
    return str(dtype.descr) if dtype.names else str(dtype)


def describe_array(node: Node) -> None:
    """Describe an array by its type and its bytes."""
    array = node.value
    if isinstance(array, jax.core.Tracer):
        node.doubt(TRACER)
        return
    if isinstance(array, np.ndarray):
        host = np.ndarray.view(array, np.ndarray)
        # The order in memory shows through `ravel("K")` and the like.
        order = "" if host.flags.c_contiguous else f" strides {host.strides}"
        kind = f"numpy {dtype_name(host.dtype)}{list(host.shape)}{order}"
        node.add_if_named("writeable", host.flags.writeable)
        if isinstance(array.base, np.ndarray) and array.base.size > array.size:
            node.add_if_named("base", array.base)
        _note_shared_memory(node, array)
    else:
        is_key = jax.numpy.issubdtype(array.dtype, jax.dtypes.prng_key)
        host = np.asarray(jax_private.key_bits(array) if is_key else array)
        kind = f"jax {leaf_type(array)}"
        if sharding := placement(array):
            node.add(".sharding", sharding)
    if host.dtype.hasobject:
        node.note("", kind)
        node.add(".flat", tuple(host.ravel().tolist()))
        return
    digest = array_digest(host)
    node.note("", f"{kind} #{digest}")
    if host.nbytes >= LARGE_ARRAY:
        node.walk.analysis.arrays.setdefault(digest, array)


def _note_shared_memory(node: Node, array: Any) -> None:
    """Note which earlier array shares this one's memory, since a write shows in both."""
    origin, buffers = array, node.walk.analysis.buffers
    while isinstance(origin.base, np.ndarray):
        origin = origin.base
    number, first = buffers.setdefault(id(origin), (len(buffers), array))
    if first is not array:
        offset = array.__array_interface__["data"][0] - first.__array_interface__["data"][0]
        node.note(" shares", f"buffer {number} at {offset}, strides {array.strides}")


def array_digest(array: Any) -> str:
    """Return the SHA-256 of an array's bytes in C order, copying at most a slice at a time."""
    if array.nbytes < 16 * KIB:
        return hashlib.sha256(array.tobytes()).hexdigest()
    digest = hashlib.sha256()
    if array.flags.c_contiguous:
        pieces = [array]
    else:
        rows = max(1, 4 * MIB * len(array) // array.nbytes)
        pieces = [array[start : start + rows] for start in range(0, len(array), rows)]
    for piece in pieces:
        digest.update(np.ascontiguousarray(piece).reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


def describe_jax_object(node: Node) -> bool:
    """Describe one of JAX's objects by its public state. Return False for an unknown kind."""
    value = node.value
    kind = type(value).__name__
    if kind == "PyTreeDef":
        add_tree(node, value)
    elif kind in ("PartitionSpec", "P"):
        reduced = (sorted(getattr(value, name, ())) for name in ("unreduced", "reduced"))
        node.add("", ("PartitionSpec", tuple(value), *map(tuple, reduced)))
    elif kind in _PUBLIC_STATE:
        node.note("", f"jax {kind}")
        for name in _PUBLIC_STATE[kind]:
            node.add(f".{name}", getattr(value, name, None))
        if callable(value):
            add_labels(node)
    elif kind == "OpaqueTraceState":  # nnx's guard against mutation from another trace
        node.note("", kind)
    elif kind == "Primitive":
        node.note("", f"primitive {value.name}")
        if not any(value is known for known in vars(jax.lax).values()):
            node.doubt("is a primitive, whose rules are kept in JAX's tables")
    else:
        return False
    return True


def add_tree(node: Node, tree: Any, edge: str = "") -> None:
    """Add a tree's structure, with each node's class and metadata."""
    pending, shape = [(tree, edge)], []
    while pending:
        tree, path = pending.pop()
        if (data := tree.node_data()) is None:
            shape.append("*")
            continue
        (cls, metadata), children = data, tree.children()
        shape.append(str(len(children)))
        if cls is dict:
            node.add(f"{path} keys", tuple(metadata))
        else:
            node.add(f"{path} type", cls)
            if metadata is not None and metadata is not cls:
                node.add(f"{path} metadata", metadata)
        keys = metadata if cls is dict else range(len(children))
        steps = (f"[{key!a}]" if type(key) in (str, int) else "[key]" for key in keys)
        pending += reversed([(c, path[:200] + s) for c, s in zip(children, steps, strict=True)])
    node.add(f"{edge} structure", " ".join(shape))


def describe_jitted(node: Node) -> bool:
    """Describe a jitted function by its options. Return False for anything else."""
    if not (parts := jax_private.jit_parts(node.value)):
        return False
    node.has_identity = True
    node.note("", "jit")
    node.add(".__wrapped__", parts[0])
    node.add(" options", tuple(sorted(parts[1].items())))
    add_labels(node)
    return True


def add_labels(node: Node) -> None:
    """Add the attributes of a decorated function: its name, and any that were set on it."""
    for name, value in attributes_of(node.value).items():
        node.add_if_named(name, value)


def without_error_filter(function: Any) -> Any:
    """Unwrap the function with which JAX's transformations tidy tracebacks."""
    while type(function) is types.FunctionType and module_of(function).endswith("traceback_util"):
        if (inner := cells_of(function).get("fun")) is None:
            break
        function = inner
    return function
