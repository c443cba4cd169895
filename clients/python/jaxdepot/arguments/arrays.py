"""The types of arrays, as compiled code sees them."""

from typing import Any, NamedTuple

import numpy as np

_PYTHON_NUMBERS = {bool: "bool", int: "int64", float: "float64", complex: "complex128"}
_NARROWED = {"int64": "int32", "uint64": "uint32", "float64": "float32", "complex128": "complex64"}
_KEY_WORDS = {"key<fry>": 2, "key<rbg>": 4, "key<urbg>": 4}


class LeafType(NamedTuple):
    """An array's type. A weak one, as of a Python number, takes its dtype from what it meets."""

    shape: tuple[int, ...]
    dtype: str
    weak: bool

    def __str__(self) -> str:
        return f"{'weak ' if self.weak else ''}{self.dtype}[{','.join(map(str, self.shape))}]"


def type_of(leaf: Any, x64: bool) -> LeafType | None:
    """Return the type that JAX gives a NumPy value or a Python number, and else None."""
    if dtype := _PYTHON_NUMBERS.get(type(leaf)):
        kind = LeafType((), dtype, dtype != "bool")
    elif isinstance(leaf, np.ndarray | np.generic) and leaf.dtype.kind in "biufcV":
        kind = LeafType(leaf.shape, str(leaf.dtype), False)
    else:
        return None
    return kind if x64 else kind._replace(dtype=_NARROWED.get(kind.dtype, kind.dtype))


def is_numpy_form(leaf: Any, wanted: LeafType) -> bool:
    """Return whether an array is what NumPy has for a weak array, or for a typed PRNG key."""
    if type(leaf) is not np.ndarray:
        return False
    if words := _KEY_WORDS.get(wanted.dtype):
        return (leaf.shape, leaf.dtype.name) == ((*wanted.shape, words), "uint32")
    return wanted.weak and (leaf.shape, leaf.dtype.name) == (wanted.shape, wanted.dtype)
