"""Whose code is this? The user's is hashed, a library's is required, and the rest is trusted."""

import enum
import functools
import os
import re
import sys
import types
from collections.abc import Iterable, Mapping
from typing import Any

from jaxdepot.runtimes.jax import jax_private


class Origin(enum.Enum):
    """Whose a piece of code is."""

    USER = enum.auto()
    LIBRARY = enum.auto()
    NUMERIC = enum.auto()  # NumPy and SciPy, which count by version
    JAX = enum.auto()  # counts through the target
    PYTHON = enum.auto()
    DEPOT = enum.auto()


WATCHED = Origin.USER, Origin.LIBRARY  # whose code the audit follows

_KNOWN = {
    **dict.fromkeys(("jax", "jaxlib", "jax_plugins", "ml_dtypes", "opt_einsum"), Origin.JAX),
    **dict.fromkeys(("numpy", "scipy"), Origin.NUMERIC),
    **dict.fromkeys(("builtins", "typing_extensions"), Origin.PYTHON),
    "jaxdepot": Origin.DEPOT,
    "__main__": Origin.USER,
}

# A function's own package is the user's. These are never taken for it, so that a program may be
# `mjx.step` itself, or a bare `nnx.Linear`.
FRAMEWORKS = {
    *("brax", "chex", "diffrax", "equinox", "flax", "haiku", "jaxtyping", "lineax", "mujoco"),
    *("optax", "optimistix"),
}
_STANDARD_LIBRARY = os.path.dirname(os.__file__)
_INSTALLED = {"site-packages", "dist-packages"}


def package_of(module: str) -> str:
    """Return a module's top-level package."""
    return module.partition(".")[0]


def without_site(text: str) -> str:
    """Cut from a path into an installed package the part that differs between machines."""
    is_installed = text.startswith("/") and "-packages/" in text
    return re.sub("^/.*/(site|dist)-packages/", "<installed>/", text) if is_installed else text


def definition_of(value: object) -> object:
    """Return a function or a class as it is, and the class of anything else."""
    return value if issubclass(type(value), type | types.FunctionType) else type(value)


def module_of(definition: Any) -> str:
    """Return where a function was written, whatever `functools.wraps` says, or a class."""
    if type(definition) is types.FunctionType:
        return name_in(definition.__globals__)
    name = getattr(definition, "__module__", None)
    return name if isinstance(name, str) else ""


def name_in(namespace: Mapping[str, Any]) -> str:
    """Return the name of the module with these globals.

    A file that is loaded by path can take any name, such as `signal`. It stays the user's.
    """
    name, path = namespace.get("__name__"), namespace.get("__file__")
    if not isinstance(name, str):
        return ""
    return f"<{name}>" if isinstance(path, str) and _is_impostor(name, path) else name


@functools.lru_cache(maxsize=4096)
def _is_impostor(module: str, path: str) -> bool:
    package = package_of(module)
    if package == "__main__" or not (package in _KNOWN or package in sys.stdlib_module_names):
        return False
    home = _location(package)
    if home and os.path.basename(home).startswith("__init__."):
        home = os.path.dirname(home)
    is_installed = not _INSTALLED.isdisjoint(path.split(os.sep))
    return not is_installed and not path.startswith((_STANDARD_LIBRARY, home or _STANDARD_LIBRARY))


def namespace_of(module: str) -> Mapping[str, Any]:
    """Return an imported module's globals, without waking a lazy one."""
    try:
        namespace: Mapping[str, Any] = object.__getattribute__(sys.modules[module], "__dict__")
    except (KeyError, AttributeError):
        return {}
    return namespace


class Origins:
    """Tells owners by package. What is not installed is the user's, and so is `own`."""

    def __init__(self, own: Iterable[str] = ()) -> None:
        self._own = frozenset(own) - FRAMEWORKS
        self._known: dict[str, Origin] = {}
        self._by_id: dict[int, tuple[Origin, object]] = {}  # of a class, or a function's globals

    @classmethod
    def around(cls, fn: object) -> "Origins":
        """Take the packages that define a callable, under any wrappers, for the user's own."""
        layers = [fn]
        for layer in layers:
            if len(layers) < 64:
                layers += _wrapped_by(layer)
        return cls(
            package_of(module_of(layer if type(layer) is types.FunctionType else type(layer)))
            for layer in layers
        )

    def of(self, definition: object) -> Origin:
        """Return the origin of a function or class."""
        home = definition.__globals__ if type(definition) is types.FunctionType else definition
        if not (known := self._by_id.get(id(home))):
            known = self._by_id[id(home)] = self.of_module(module_of(definition)), home
        return known[0]

    def of_module(self, module: str, path: str | None = None) -> Origin:
        """Return a module's origin. `path` locates a package that has not been imported."""
        if origin := self._known.get(module):
            return origin
        package = package_of(module)
        path = path or _location(module) or _location(package)
        installed = bool(path and _INSTALLED.intersection(path.split(os.sep)))
        standard = not installed and (not path or path.startswith(_STANDARD_LIBRARY))
        if package in _KNOWN:
            origin = _KNOWN[package]
        elif standard and (path or package in sys.stdlib_module_names):
            origin = Origin.PYTHON
        elif package in FRAMEWORKS or (installed and not self._is_own(package, path or "")):
            origin = Origin.LIBRARY
        else:
            origin = Origin.USER
        self._known[module] = origin
        return origin

    def _is_own(self, package: str, path: str) -> bool:
        """Is an installed package the function's own, or a sibling in a colcon workspace?"""
        prefix = re.split(r"/(?:local/)?lib(?:64)?/python", path)[0]
        return package in self._own or _is_workspace(prefix)


def library_of(value: object, origins: Origins) -> str:
    """Return the library that defines a function, a class or an object's class, or ""."""
    maker = definition_of(value)
    return package_of(module_of(maker)) if origins.of(maker) is Origin.LIBRARY else ""


@functools.cache
def _is_workspace(prefix: str) -> bool:
    return os.path.isdir(f"{prefix}/share/colcon-core")


def _location(module: str) -> str | None:
    namespace = namespace_of(module)
    path = namespace.get("__file__") or next(iter(namespace.get("__path__") or ()), None)
    return path if isinstance(path, str) else None


def _wrapped_by(fn: Any) -> list[object]:
    if type(fn) is types.MethodType:
        return [fn.__func__, fn.__self__]
    if issubclass(type(fn), functools.partial):
        return [fn.func]
    if parts := jax_private.jit_parts(fn):
        return [parts[0]]
    try:
        attributes = object.__getattribute__(fn, "__dict__")
    except AttributeError:
        return []
    return [attributes["__wrapped__"]] if "__wrapped__" in attributes else []
