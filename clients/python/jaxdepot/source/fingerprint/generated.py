"""Methods that nobody wrote, since they follow from a class's fields."""

import types
from typing import Any

from jaxdepot.source.fingerprint.code_origin import module_of

GENERATED = {
    f"__{name}__"
    for name in ("init", "new", "repr", "eq", "lt", "le", "gt", "ge", "hash", "setattr", "delattr")
} | {"__create_fn__"}
_GENERATORS = {"collections", "dataclasses", "enum", "typing", "reprlib"}


def is_generated(code: types.CodeType) -> bool:
    """Did `dataclasses` or `namedtuple` write this method?"""
    return code.co_filename == "<string>" and code.co_name in GENERATED


def is_python_written(function: Any) -> bool:
    """Return whether `dataclasses`, `enum` or their like made this method."""
    if type(function) is types.FunctionType and module_of(function) in _GENERATORS:
        function = vars(function).get("__wrapped__", function)  # a `__repr__` has a guard around it
    if type(function) is not types.FunctionType:
        return False
    module = module_of(function)
    in_python = module in _GENERATORS or module.startswith("namedtuple_")
    return in_python or is_generated(function.__code__)


def is_salted(code: types.CodeType) -> bool:
    """Is this a `__hash__` from attrs, which holds a number that differs by process?"""
    return code.co_name == "__hash__" and code.co_filename.startswith("<attrs generated")
