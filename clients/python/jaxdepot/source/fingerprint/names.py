"""The names by which other people's functions and classes count."""

import functools
import sys
import types
from collections.abc import Sequence
from typing import Any

from jaxdepot.source.fingerprint.code_origin import (
    Origin,
    Origins,
    module_of,
    name_in,
    namespace_of,
    package_of,
)

MISSING: Any = object()
# The globals that the import system gives every module.
MODULE_PLUMBING = {
    f"__{name}__"
    for name in ("name", "doc", "file", "path", "cached", "package", "spec", "loader", "builtins")
} | {"__annotations__", "__warningregistry__"}

# Where things are defined changes from version to version. Where they are exported does not.
_EXPORTS = {
    "jax": [
        f"jax{suffix}"
        for suffix in (
            *("", ".numpy", ".lax", ".nn", ".random", ".tree", ".tree_util", ".numpy.linalg"),
            *(".numpy.fft", ".lax.linalg", ".nn.initializers", ".sharding", ".typing", ".debug"),
            *(".dtypes", ".image", ".ops", ".errors", ".core", ".custom_derivatives"),
            *(".flatten_util", ".scipy.linalg", ".scipy.special", ".scipy.signal"),
            *(".scipy.ndimage", ".scipy.optimize", ".scipy.spatial.transform", ".experimental"),
        )
    ],
    "numpy": ["numpy", "numpy.linalg", "numpy.fft", "numpy.random"],
    "ufunc": ["numpy", "scipy.special"],
}
_EXPORTS["jaxlib"] = _EXPORTS["jax"]


def attributes_of(value: object) -> dict[str, Any]:
    """Return an object's `__dict__`, past any `__getattribute__` of its own."""
    try:
        attributes = object.__getattribute__(value, "__dict__")
    except AttributeError:
        return {}
    return attributes if type(attributes) is dict else dict(attributes)


def class_attribute(cls: type, name: str) -> Any:
    """Look a name up in a class and its bases, without running a descriptor."""
    return next((vars(base)[name] for base in cls.__mro__ if name in vars(base)), MISSING)


def is_module(value: object) -> bool:
    """Return whether it is a module, without asking it."""
    return issubclass(type(value), types.ModuleType)


def is_class(value: object) -> bool:
    """Return whether it is a class, without asking it."""
    return issubclass(type(value), type)


def is_compiled(value: object) -> bool:
    """Return whether it is a function that is written in C, Cython or C++."""
    kind = type(value)
    generated = kind.__name__.startswith(("nb_func", "cython_", "fused_cython_"))
    return generated or kind is types.BuiltinFunctionType


def name_of_module(module: object) -> str:
    """Return a module's name, without waking a lazy one."""
    return name_in(attributes_of(module))


def follow(value: Any, attributes: Sequence[str]) -> tuple[Any, int]:
    """Take attributes for as long as they are a module's. Return the end, and how many it took."""
    for taken, attribute in enumerate(attributes):
        if not is_module(value) or attribute not in attributes_of(value):
            return value, taken
        if type(value) is not types.ModuleType and hasattr(type(value), attribute):
            return value, taken  # a property of its class comes first
        value = attributes_of(value)[attribute]
    return value, len(attributes)


def public_name(value: Any, origins: Origins) -> str | None:
    """Return the name under which a package that is not the user's holds this very object."""
    return _defined_name(value, origins) or _singleton_name(value, origins)


def _singleton_name(value: object, origins: Origins) -> str | None:
    """Find an object with no name of its own, such as `np.r_` or `jax.default_device`."""
    kind = type(value)
    if origins.of(kind) not in (Origin.JAX, Origin.NUMERIC) or hasattr(kind, "__array__"):
        return None
    name = _exported(len(sys.modules)).get(id(value))
    return name and (".".join(name) if namespace_of(name[0]).get(name[1]) is value else None)


@functools.lru_cache(maxsize=1)
def _exported(modules_loaded: int) -> dict[int, tuple[str, str]]:
    exporters = *_EXPORTS["jax"], *_EXPORTS["numpy"], "scipy.stats"
    return {
        id(value): (exporter, name)
        for exporter in reversed(exporters)
        for name, value in list(namespace_of(exporter).items())
        if name[0] != "_"
    }


def _defined_name(value: Any, origins: Origins) -> str | None:
    kind = type(value)
    is_definition = kind is types.FunctionType or is_class(value) or is_compiled(value)
    if not is_definition and not callable(value):
        return None
    if (not is_definition and origins.of(kind) is Origin.USER) or _wraps_user_code(value, origins):
        return None
    if kind is types.FunctionType or is_class(value):
        module, name, path = value.__module__, value.__name__, value.__qualname__
    else:
        module, name, path = (_label(value, f"__{n}__") for n in ("module", "name", "qualname"))
        module = "ufunc" if kind.__name__ == "ufunc" and not module else module
    if not isinstance(module, str) or not isinstance(name, str):
        return None
    name = name.rpartition(".")[2]  # `jax.Array` goes by a dotted one
    for exporter in _EXPORTS.get(package_of(module), ()):
        if namespace_of(exporter).get(name) is value:
            return f"{exporter}.{name}"
    if origins.of_module(module) is Origin.USER:
        return None
    found: Any = sys.modules.get(module)
    path = name if is_compiled(value) and attributes_of(found).get(name) is value else path
    for part in (path or name).split("."):
        found = attributes_of(found).get(part)
    if found is value or (is_class(value) and not value.__flags__ & _HEAP_TYPE):
        return f"{module}.{path or name}"
    return None


_HEAP_TYPE = 1 << 9


def _label(value: object, name: str) -> str | None:
    try:
        label = object.__getattribute__(value, name)
    except AttributeError:
        return None
    return label if isinstance(label, str) else None


def _wraps_user_code(value: Any, origins: Origins) -> bool:
    """Is this the user's function, even if `functools.wraps` gave it another's name?"""
    for _ in range(16):
        if type(value) is types.FunctionType and origins.of_module(module_of(value)) is Origin.USER:
            return True
        if is_class(value) or (value := attributes_of(value).get("__wrapped__")) is None:
            break
    return False
