"""Could an object ever be handed to code that reads attributes without naming them?

A controller often holds sockets, threads and start times beside its gains. If every use of it
has the form `controller.name`, no library ever sees it, and the rest need not be in the key.
"""

import functools
import types
from typing import Any

from jaxdepot.runtimes.jax import jax_private
from jaxdepot.source.fingerprint.code_origin import Origin
from jaxdepot.source.fingerprint.generated import GENERATED, is_python_written
from jaxdepot.source.fingerprint.graph import Node
from jaxdepot.source.fingerprint.names import class_attribute, is_class, is_module

_FUNCTION_IN = {property: "fget", classmethod: "__func__", functools.cached_property: "func"}
_WAYS_TO_A_CLASS = {"__class__", "__replace__", "replace", "clone"}
_OF_DATACLASSES = {*GENERATED, "__getstate__", "__setstate__", "__replace__"}


def never_escapes(node: Node, depth: int = 0) -> bool:
    """Return whether code only ever takes this object's attributes by name."""
    if is_module(node.value) or depth > 8:
        return False
    ways = zip(node.holders, node.edges, strict=True)
    if is_class(node.value):
        types_of = " type", " bases"
        return all(
            edge == ".__class__"
            or (edge.startswith(types_of) and holder and never_escapes(holder, depth + 1))
            for holder, edge in ways
        )
    analysis = node.walk.analysis
    if jax_private.pytree_functions(type(node.value)):  # a jitted method would flatten it
        return False
    if sum(id(node.value) in walk.numbers for walk in analysis.walks) > 1:
        return False
    if not all(holder and _keeps(holder, edge, depth) for holder, edge in ways):
        return False
    for base in type(node.value).__mro__[:-1]:
        for name, member in vars(base).items():
            if name in _OF_DATACLASSES and is_python_written(member):
                if name in analysis.names:  # perhaps through `super()`
                    return False
            elif not _keeps_self(member, node):
                return False
    return True


def may_be_called(cls: Node, depth: int = 0) -> bool:
    """Could a trace make an instance of this class? The audit would see it, if this is wrong."""
    analysis = cls.walk.analysis
    members = (item for base in cls.value.__mro__ for item in vars(base).items())
    ways = _WAYS_TO_A_CLASS | {name for name, member in members if type(member) is classmethod}
    if depth > 8 or not analysis.names.isdisjoint(ways):
        return True
    for holder, edge in zip(cls.holders, cls.edges, strict=True):
        if holder and edge.startswith(" bases"):
            is_harmless = not may_be_called(holder, depth + 1)
        elif holder and type(holder.value) is types.MethodType:  # as in a model's registration
            is_harmless = analysis.origins.of(holder.value.__func__) is Origin.LIBRARY
        else:
            is_harmless = edge == ".__class__" or edge.endswith(" type")
        if not is_harmless:
            return True
    return False


def _keeps(holder: Node, edge: str, depth: int) -> bool:
    """Is what lies along this edge only ever used to take attributes by name?"""
    analysis, kind, name = holder.walk.analysis, type(holder.value), edge.rpartition(".")[2]
    if kind is types.MethodType:
        return "__self__" not in analysis.names and _keeps_self(holder.value.__func__, holder)
    if not name.isidentifier() or f".{name}" in analysis.passed:
        return False
    if kind is types.FunctionType:
        return name not in analysis.passed and analysis.origins.of(holder.value) is Origin.USER
    is_users = analysis.origins.of(kind) is Origin.USER and not is_class(holder.value)
    return is_users and never_escapes(holder, depth + 1)


def _keeps_self(member: Any, node: Node) -> bool:
    """Does this member of a class use its instance only to take attributes by name?"""
    kind, analysis = type(member), node.walk.analysis
    if kind in _FUNCTION_IN:
        member = getattr(member, _FUNCTION_IN[kind])
    elif parts := jax_private.jit_parts(member):
        member = parts[0]
    elif kind is not types.FunctionType:
        inert = staticmethod, types.GetSetDescriptorType, types.MemberDescriptorType
        return kind in inert or not callable(class_attribute(kind, "__get__"))
    if type(member) is not types.FunctionType or analysis.origins.of(member) is not Origin.USER:
        return False
    code = member.__code__
    return code.co_argcount > 0 and code.co_varnames[0] not in analysis.passed
