"""Copying what a static argument holds, so that a later change in place can be seen."""

import collections
import dataclasses
import enum
import functools
import sys
import types
from typing import Any

import numpy as np

_ATOMS = (type(None), bool, int, str, bytes)
_NUMBERS = (float, complex, np.generic)
_OPAQUE_PACKAGES = {*sys.stdlib_module_names, "jax", "jaxlib", "numpy"}


def mutable_state(value: object) -> object | None:
    """Return a copy of a value's state, to compare with `==`. None when it cannot change."""
    numbers: dict[int, int] = {}
    is_mutable = False

    def copy(part: Any) -> object:
        nonlocal is_mutable
        kind = type(part)
        if kind in _ATOMS:
            return kind, part
        if isinstance(part, _NUMBERS):
            return kind, repr(part)
        if isinstance(part, np.ndarray):
            is_mutable |= part.flags.writeable
            return part.dtype, part.shape, part.tobytes()
        if id(part) in numbers:  # a cycle
            return numbers[id(part)]
        members = _members(part)
        if members is None:
            return id(part), part  # equal only to itself, and keeps its id its own
        is_mutable |= not _is_frozen(part)
        numbers[id(part)] = len(numbers)
        return kind, [copy(member) for member in members]

    state = copy(value)
    return state if is_mutable else None


def _members(value: Any) -> list[Any] | None:
    """Return what a value holds, or None for code and for such things as locks and loggers."""
    kind = type(value)
    if isinstance(value, dict):
        return [part for pair in list(value.items()) for part in pair]
    if isinstance(value, tuple | list | set | frozenset | bytearray | collections.deque):
        return list(value)
    if kind is types.MethodType:
        return [value.__func__, value.__self__]
    if kind is functools.partial:
        return [value.func, *value.args, *value.keywords, *value.keywords.values()]
    is_opaque = kind.__module__.partition(".")[0] in _OPAQUE_PACKAGES
    if isinstance(value, type | enum.Enum) or (
        is_opaque and not kind.__name__.endswith("Namespace")
    ):
        return None
    held = dict(getattr(value, "__dict__", {}))
    for base in kind.__mro__[:-1]:
        for name, member in vars(base).items():
            if isinstance(member, types.MemberDescriptorType):
                held[name] = getattr(value, name, None)
            elif isinstance(member, functools.cached_property):  # fills in by itself
                held.pop(name, None)
    return [part for pair in held.items() for part in pair]


def _is_frozen(value: Any) -> bool:
    if dataclasses.is_dataclass(value):
        return bool(value.__dataclass_params__.frozen)  # type: ignore[union-attr]
    return isinstance(value, tuple | frozenset | types.MethodType | functools.partial)
