"""Comparing what is static in a call: static arguments, and the metadata of a tree's classes.

`digest` is stored in artifacts, so its encoding is frozen: data counts by value, and code by name,
since a program that is loaded by name brings its own code.
"""

import collections
import dataclasses
import enum
import functools
import hashlib
import inspect
import sys
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

_ATOMS = (type(None), bool, int, str, bytes)
_NUMBERS = (float, complex, np.generic)
_COLLECTIONS = tuple, list, set, frozenset, bytearray, collections.deque
_OPAQUE_PACKAGES = {*sys.stdlib_module_names, "jax", "jaxlib", "numpy"}
# The built-in types whose whole content `_parts` reads.
_READABLE = {object, tuple, list, dict, set, frozenset, functools.partial, types.SimpleNamespace}
_READABLE |= {collections.OrderedDict, collections.defaultdict}
_HEAP_TYPE = 1 << 9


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
        yield _full_name(value)
        yield [_class_data(base) for base in value.__mro__ if _is_users(base)]
    elif isinstance(value, types.ModuleType):
        yield f"module {value.__name__}"
    elif _is_importable(value):
        yield _full_name(value)
        yield from _defaults(inspect.unwrap(value)) if _is_users(value) else ()
    elif kind is types.FunctionType:  # a lambda or a closure, whose name says too little
        yield from (value.__code__, *_defaults(value))
        yield [cell.cell_contents for cell in value.__closure__ or ()]
        used = [value.__globals__.get(name) for name in _names_in(value.__code__)]
        # What a library's closure calls is that library's code, which the names above stand for.
        yield [each for each in used if _is_users(value) or not callable(each)]
    elif kind is types.CodeType:
        yield from (value.co_code, value.co_names, *value.co_consts)
    elif isinstance(value, enum.Enum):
        yield from (kind.__name__, value.name, value.value)
    elif isinstance(value, np.dtype):
        yield f"dtype {value}"
    elif kind is np.ndarray or isinstance(value, np.generic) or kind.__name__ == "ArrayImpl":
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


def _is_users(definition: Any) -> bool:
    path = getattr(sys.modules.get(definition.__module__), "__file__", None) or ""
    return "-packages/" not in path and definition.__module__ not in sys.stdlib_module_names


def _full_name(definition: Any) -> str:
    """Name a class or function alike whether its file is run or imported."""
    module = definition.__module__
    if module == "__main__":
        module = Path(getattr(sys.modules[module], "__file__", module)).stem
    return f"{module}:{getattr(definition, '__qualname__', definition.__name__)}"


def _class_data(cls: type) -> list[tuple[str, object]]:
    """Return a class's attributes, less its methods and what Python keeps there."""
    members = ((name, getattr(member, "__func__", member)) for name, member in vars(cls).items())
    return sorted(
        (name, member)
        for name, member in members
        if not name.startswith(("__", "_abc_")) and not inspect.isdatadescriptor(member)
        if getattr(getattr(member, "func", member), "__name__", "") != name
    )


def _defaults(function: Any) -> list[object]:
    return [getattr(function, name, None) for name in ("__defaults__", "__kwdefaults__")]


def _names_in(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        yield from _names_in(inner) if isinstance(inner, types.CodeType) else ()


def _has_hidden_state(base: type) -> bool:
    is_in_c = not base.__flags__ & _HEAP_TYPE or inspect.isbuiltin(vars(base).get("__new__"))
    return is_in_c and base not in _READABLE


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
