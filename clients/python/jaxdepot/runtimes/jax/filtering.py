"""`equinox.filter_jit`'s rule, that a leaf which is no array is static, in terms of plain trees.

Each such leaf is wrapped in a node with no children, so that it becomes part of the structure.
"""

import contextlib
import copy
import dataclasses
import functools
import types
from typing import Any

import jax
import numpy as np

from jaxdepot.runtimes.jax.jax_private import REF_TYPES
from jaxdepot.runtimes.jax.leaves import class_nodes

_TRACED = (jax.Array, np.ndarray, np.generic, jax.ShapeDtypeStruct, *REF_TYPES)


@dataclasses.dataclass(frozen=True)
class StaticLeaf:
    """A node with no children, which holds a leaf that is no array."""

    kind: str  # the name of the value's type, since 1, 1.0 and True are equal
    value: Any
    contents: Any  # a copy where one can be made, so that a change in place shows


jax.tree_util.register_dataclass(StaticLeaf, (), ("kind", "value", "contents"))


def is_filter_jit(fn: object) -> bool:
    """Whether `fn` is filter-jitted: itself, or behind a method, a partial or a `__call__`."""
    for kind in type(fn), type(type(fn).__call__):
        if kind.__name__ == "_JitWrapper" and kind.__module__.startswith("equinox."):
            return True
    held = getattr(fn, "__dict__", {})
    inner = fn.func if isinstance(fn, functools.partial) else held.get("func", held.get("__func__"))
    return inner is not None and inner is not fn and is_filter_jit(inner)


def wrap(tree: Any) -> Any:
    """Make each leaf that is no array static. A tree of arrays is returned as it is."""
    leaves, structure = jax.tree.flatten(tree)
    if all(isinstance(leaf, _TRACED) for leaf in leaves):
        return tree
    return structure.unflatten(
        leaf if isinstance(leaf, _TRACED) else StaticLeaf(type(leaf).__name__, leaf, _copy(leaf))
        for leaf in leaves
    )


def unwrap(tree: Any) -> Any:
    """Undo `wrap`. By name, a stand-in whose value did not travel stays as it is."""
    leaves, structure = jax.tree.flatten(tree, is_leaf=_is_wrapped)
    if not any(map(_is_wrapped, leaves)):
        return tree
    return structure.unflatten(getattr(x, "value", x) if _is_wrapped(x) else x for x in leaves)


def has_static_leaves(structure: Any) -> bool:
    """Return whether `wrap` changed the tree that has this structure."""
    return any(kind is StaticLeaf for kind, _ in class_nodes(structure))


def _copy(leaf: Any) -> Any:
    """Return an equal copy of an object that is hashed by its contents, or else None."""
    kind: Any = type(leaf)
    if kind.__hash__ is not object.__hash__ and kind is not types.MethodType:
        with contextlib.suppress(Exception):  # it may hold a lock, or compare in its own way
            if (twin := copy.deepcopy(leaf)) is not leaf and twin == leaf:
                return twin
    return None


def _is_wrapped(node: object) -> bool:
    return type(node).__name__ == StaticLeaf.__name__
