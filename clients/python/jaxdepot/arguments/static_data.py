"""Comparing what is static in a call: static arguments, and the metadata of a tree's classes.

`digest` is stored in artifacts, so its encoding is frozen: data counts by value, and code by name,
since a program that is loaded by name brings its own code.
"""

import collections
import dataclasses
import enum
import functools
import hashlib
import sys
import types
from collections.abc import Iterator
from typing import Any

import numpy as np

_ATOMS = (type(None), bool, int, str, bytes)
_NUMBERS = (float, complex, np.generic)
_COLLECTIONS = tuple, list, set, frozenset, bytearray, collections.deque
_DATA = *_ATOMS, *_NUMBERS, *_COLLECTIONS, dict, np.ndarray
_OPAQUE_PACKAGES = {*sys.stdlib_module_names, "jax", "jaxlib", "numpy"}
# The built-in types whose whole content `_parts` reads.
_READABLE = {object, tuple, list, dict, set, frozenset, functools.partial, types.SimpleNamespace}


def digest(value: object) -> str | None:
    """Hash static data, alike in every process. Return None if part of it cannot be read."""
    known: dict[int, tuple[str, object]] = {}

    def encode(part: Any) -> str:
        if type(part) in (*_ATOMS, float, complex, range) or part is ...:
            return ascii(part)
        if id(part) not in known:
            texts = [encode(inner) for inner in _parts(part)]
            texts = sorted(texts) if isinstance(part, set | frozenset) else texts
            known[id(part)] = hashlib.sha256(",".join(texts).encode()).hexdigest(), part
        return known[id(part)][0]

    try:
        return encode([value])
    except (TypeError, ValueError, RecursionError):  # hidden state, an empty cell or a cycle
        return None


def _parts(value: Any) -> Iterator[object]:
    """Yield all that stands for a value. Raises `TypeError` if it keeps state in C."""
    kind = type(value)
    if isinstance(value, type):
        yield f"{_package(value)}:{value.__name__}"
        for base in () if _package(value) else value.__mro__:
            members = sorted(vars(base).items())
            yield [pair for pair in members if pair[0][0] != "_" and isinstance(pair[1], _DATA)]
    elif isinstance(value, types.ModuleType) or _is_importable(value):
        yield f"{_package(value)}:{value.__name__}"
    elif kind is types.FunctionType:  # a lambda or a closure, whose name says too little
        cells = (cell.cell_contents for cell in value.__closure__ or ())
        yield from (value.__code__, value.__defaults__, value.__kwdefaults__, *cells)
    elif kind is types.CodeType:
        yield from (value.co_code, value.co_names, *value.co_consts)
    elif isinstance(value, enum.Enum):
        yield from (kind.__name__, value.name, value.value)
    elif isinstance(value, np.dtype):
        yield f"dtype {value}"
    elif isinstance(value, np.ndarray | np.generic) or kind.__name__ == "ArrayImpl":
        array = np.asarray(value)
        yield from (array.dtype, array.shape, getattr(value, "weak_type", False))
        yield array.tolist() if array.dtype.hasobject else array.tobytes()
    elif kind.__name__ == "PyTreeDef":
        yield from (value.node_data(), *value.children())
    elif kind in (tuple, list, set, frozenset, dict, types.MethodType):
        yield from (kind.__name__, *_members(value))
    elif not any(map(_has_hidden_state, kind.__mro__)):
        yield from (kind, *_members(value))
    else:
        raise TypeError(f"a {kind.__name__} cannot be read")


def _is_importable(value: Any) -> bool:
    found = sys.modules.get(getattr(value, "__module__", None) or "") if callable(value) else None
    return found is not None and getattr(found, getattr(value, "__name__", ""), None) is value


def _package(definition: Any) -> str:
    """Return the installed package that defines something. The user's file may be `__main__`."""
    package = getattr(definition, "__module__", "").partition(".")[0]
    return package if "-packages/" in str(getattr(sys.modules.get(package), "__file__", "")) else ""


def _has_hidden_state(base: type) -> bool:
    return base not in _READABLE and type(vars(base).get("__new__")) is types.BuiltinFunctionType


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
        if _is_opaque(part):
            return id(part), part  # equal only to itself, and keeps its id its own
        is_mutable |= not _is_frozen(part)
        numbers[id(part)] = len(numbers)
        return kind, [copy(member) for member in _members(part)]

    state = copy(value)
    return state if is_mutable else None


def _is_opaque(value: Any) -> bool:
    """Return whether this is code, or such a thing as a lock or a logger."""
    kind = type(value)
    if isinstance(value, (dict, types.MethodType, functools.partial, *_COLLECTIONS)):
        return False
    is_theirs = kind.__module__.partition(".")[0] in _OPAQUE_PACKAGES
    return isinstance(value, type | enum.Enum) or (is_theirs and "Namespace" not in kind.__name__)


def _members(value: Any) -> list[Any]:
    """Return what a value holds: its items, and then its attributes with their names."""
    kind = type(value)
    if kind is types.MethodType:
        return [value.__func__, value.__self__]
    items = list(value) if isinstance(value, _COLLECTIONS) else []
    pairs = list(value.items()) if isinstance(value, dict) else []
    held = dict(getattr(value, "__dict__", {}))
    for base in kind.__mro__[:-1]:
        for name, member in vars(base).items():
            if isinstance(member, types.MemberDescriptorType) and name[:2] != "__":
                held[name] = getattr(value, name, None)
            elif isinstance(member, functools.cached_property):  # fills in by itself
                held.pop(name, None)
    return items + [part for pair in (*pairs, *sorted(held.items())) for part in pair]


def _is_frozen(value: Any) -> bool:
    if dataclasses.is_dataclass(value):
        return bool(value.__dataclass_params__.frozen)  # type: ignore[union-attr]
    return isinstance(value, tuple | frozenset | types.MethodType | functools.partial)
