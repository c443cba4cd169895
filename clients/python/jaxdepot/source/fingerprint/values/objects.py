"""Describing any object: telling which kind it is, and so what stands for it in the hash."""

import contextvars
import enum
import functools
import inspect
import io
import logging
import pathlib
import sys
import threading
import types
import typing
import weakref
from typing import Any

import jax
import numpy as np

from jaxdepot.source.fingerprint import impurity
from jaxdepot.source.fingerprint.code_origin import Origin, module_of, package_of, without_site
from jaxdepot.source.fingerprint.graph import AnalysisState, Node, Walk, atom, shorten
from jaxdepot.source.fingerprint.memos import LRU_CACHE, function_memo
from jaxdepot.source.fingerprint.names import (
    attributes_of,
    is_class,
    is_compiled,
    is_module,
    name_of_module,
    public_name,
)
from jaxdepot.source.fingerprint.values import jax_objects
from jaxdepot.source.fingerprint.values.classes import (
    describe_class,
    describe_module,
    users_registration,
)
from jaxdepot.source.fingerprint.values.functions import describe_function, why_impure
from jaxdepot.source.fingerprint.values.instances import (
    BUILT_IN_STATE,
    add_attributes,
    add_content,
    add_set,
    describe_instance,
)

# Nothing that these hold can shape a program.
_INERT = type(threading.Lock()), type(threading.RLock()), threading.Condition
# Of a logger, these say where its messages go.
_LOG_PLUMBING = {"name", "parent", "handlers", "filters", "manager", "propagate", "_cache"}
_PYBIND = "pybind11_", "PyCapsule"  # what its functions are bound to
_VIEWS = {type({}.keys()), type({}.values()), type({}.items())}


def new_walk(analysis: AnalysisState) -> Walk:
    """Return a walk that describes objects as this module does."""
    return Walk(analysis, inline_text, describe)


def inline_text(value: Any, analysis: AnalysisState) -> str | None:
    """Return the text of a value that has no state or identity to speak of."""
    kind = type(value)
    if kind in (list, dict, np.ndarray):
        return None
    if issubclass(kind, np.dtype):
        return f"dtype {jax_objects.dtype_name(value)}{value.metadata or ''}"
    if issubclass(kind, np.generic) and not value.dtype.hasobject:
        return shorten(f"{jax_objects.dtype_name(value.dtype)}({value}) {value.tobytes().hex()}")
    if issubclass(kind, pathlib.PurePath) and module_of(kind).startswith("pathlib"):
        return f"path {atom(without_site(str(value)))}"
    if issubclass(kind, _INERT) or _is_console(value) or module_of(kind) in impurity.LOGGERS:
        return "<inert>"
    is_built_in = kind is types.BuiltinFunctionType
    is_pybind = is_built_in and type(value.__self__).__name__.startswith(_PYBIND)
    if is_pybind and not analysis.once(public_name, value):  # the audit sees any call of it
        return f"compiled {value.__module__} {value.__name__}"
    if kind.__name__ == "FlaxId":  # Linen counts its modules off, and only compares the numbers
        return f"flax id {analysis.serials.setdefault(value.id, len(analysis.serials))}"
    name = name_of_module(value) if is_module(value) else analysis.once(public_name, value)
    if name is None or why_impure(value, analysis):
        return None
    package = package_of(name)
    origin = analysis.origins.of_module(name if is_module(value) else package)
    if origin is Origin.LIBRARY or impurity.is_reflective(name):
        analysis.reflectors.add(package)
    analysis.names.update(impurity.READS_BY_ITSELF.get(name, ()))
    if origin is Origin.USER or is_module(value):
        return None
    if origin is Origin.LIBRARY and not _is_stateless(value):
        return None
    if is_class(value) and users_registration(value, analysis.origins):
        return None
    if package == "decimal":
        context = sys.modules["decimal"].getcontext()
        return f"<{name}> to {context.prec} digits, {context.rounding}"
    if origin is Origin.LIBRARY:
        analysis.definitions.append(value)
    elif origin is Origin.NUMERIC and not is_class(value):
        analysis.libraries.add(package)
    return f"<{name}>"


def _is_console(value: object) -> bool:
    consoles = sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__
    return any(value is console for console in consoles) or (
        type(value) is io.TextIOWrapper and value.name in ("<stdout>", "<stderr>")
    )


def _is_stateless(value: object) -> bool:
    """Is it a function, decorated or not, as against a class or an object with settings?"""
    decorated = "__wrapped__" in attributes_of(value) and type(value) is not LRU_CACHE
    is_function = type(value) is types.FunctionType or is_compiled(value)
    return is_function or (decorated and not is_class(value))


def _is_unstarted(manager: Any) -> bool:
    """Has this context manager never been entered, as when it decorates a function?"""
    return hasattr(manager, "func") and inspect.getgeneratorstate(manager.gen) == "GEN_CREATED"


def describe(node: Node) -> None:
    """Fill in a node, by the kind of its object."""
    value, analysis = node.value, node.walk.analysis
    kind = type(value)
    if kind is list or kind is dict:
        node.note("", kind.__name__)
        add_content(node, kind)
    elif kind is np.ndarray:
        jax_objects.describe_array(node)
    elif kind is np.memmap:
        jax_objects.describe_array(node)
        node.add_if_named("filename", value.filename)
    elif problem := why_impure(value, analysis):
        node.doubt(problem)
    elif kind is types.FunctionType:
        if (inner := jax_objects.without_error_filter(value)) is not value:
            node.add("", inner)
            jax_objects.add_labels(node)
        else:
            describe_function(node)
    elif is_class(value):
        describe_class(node)
    elif is_module(value):
        describe_module(node)
    elif kind is LRU_CACHE:
        node.note("", f"cached {value.cache_parameters()['typed']}")
        node.add(".__wrapped__", value.__wrapped__)
        jax_objects.add_labels(node)
        analysis.memos.append(function_memo(node.label(), value))
    elif not _describe_special(node):
        describe_instance(node)


def _describe_special(node: Node) -> bool:
    value, analysis = node.value, node.walk.analysis
    kind: Any = type(value)
    origin = analysis.origins.of(kind)
    if origin is Origin.JAX and isinstance(value, jax.Array | jax.core.Tracer):
        jax_objects.describe_array(node)
    elif issubclass(kind, enum.Enum):
        node.add(" type", kind)
        node.add("", (value._name_ if value._name_ in kind.__members__ else None, value._value_))
        if origin in (Origin.USER, Origin.LIBRARY):
            add_attributes(node, {n: v for n, v in vars(value).items() if n[0] + n[-1] != "__"})
    elif kind is functools.cached_property:
        node.add(" cached", value.func)
    elif kind is contextvars.ContextVar:
        try:
            node.add(".get()", (value.get(),))
        except LookupError:
            node.note(".get()", "unset")
    elif issubclass(kind, logging.Logger | logging.LoggerAdapter):
        node.note("", "logger")
        for name in sorted(vars(value).keys() - _LOG_PLUMBING):
            node.add_if_named(name, vars(value)[name])
    elif kind is threading.Event:
        node.note("", "event")
        for name in ("is_set", "wait"):
            node.add_if_named(name, value.is_set())
    elif kind in _VIEWS:
        node.add(f" {kind.__name__}", tuple(value))
    elif kind is memoryview:
        node.add(" memory", (value.format, value.shape, value.tobytes()))
    elif kind is weakref.ReferenceType:
        node.add("()", value())
    elif kind is inspect.Signature:
        for name, parameter in value.parameters.items():
            default = () if parameter.default is parameter.empty else (parameter.default,)
            node.add(f".{name}", (parameter.kind.name, default))
            node.add_if_named("annotation", parameter.annotation)
        node.add_if_named("return_annotation", value.return_annotation)
    elif kind.__name__ == "_GeneratorContextManager" and _is_unstarted(value):
        node.add(" context", (value.func, value.args, value.kwds))
    elif kind is typing.NewType:
        node.add(" new type", (value.__name__, value.__supertype__))
    elif origin is Origin.PYTHON and kind not in BUILT_IN_STATE and why_impure(kind, analysis):
        node.note("", kind.__name__)
        node.doubt(f"is a {kind.__name__}, which leads outside the program")
    elif kind is types.MappingProxyType:
        node.add(" items", tuple(value.items()))
    elif kind in (weakref.WeakKeyDictionary, weakref.WeakValueDictionary):
        # `singledispatch` keeps its memo in one.
        is_memo = node.edges[0] == ".dispatch_cache"
        node.add(" weak items", () if is_memo else tuple(value.items()))
    elif kind is weakref.WeakSet:
        add_set(node, list(value))
    elif module_of(kind) == "typing":
        arguments = typing.get_args(value)
        node.add(" typing", (typing.get_origin(value), arguments) if arguments else repr(value))
    elif origin in (Origin.JAX, Origin.DEPOT):
        return jax_objects.describe_jitted(node) or jax_objects.describe_jax_object(node)
    else:
        return False
    return True
