"""Describing an instance by all the state that it holds: in attributes, in slots and in C."""

import functools
import struct
import sys
import threading
import types
from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable
from typing import Any

import numpy as np

from jaxdepot.runtimes.jax import jax_private
from jaxdepot.source.fingerprint.code.set_order import is_unordered
from jaxdepot.source.fingerprint.code_origin import Origin, Origins
from jaxdepot.source.fingerprint.graph import ANYONE, Node, atom, atoms, shorten
from jaxdepot.source.fingerprint.memos import property_memo
from jaxdepot.source.fingerprint.names import MISSING, attributes_of, class_attribute, is_class
from jaxdepot.source.fingerprint.values import jax_objects
from jaxdepot.source.fingerprint.values.classes import is_plain, users_registration
from jaxdepot.source.fingerprint.values.functions import COPIED, REFLECTION

_ONLY_IF_NAMED = {*COPIED, "__orig_class__"}
_POINTER = struct.calcsize("P")

# The state of Python's own types that is not in a `__dict__`, by attribute.
BUILT_IN_STATE: dict[type, tuple[str, ...]] = {
    types.MethodType: ("__func__", "__self__"),
    types.BuiltinMethodType: ("__name__", "__self__"),
    types.MethodWrapperType: ("__name__", "__self__"),
    types.MethodDescriptorType: ("__name__", "__objclass__"),
    types.ClassMethodDescriptorType: ("__name__", "__objclass__"),
    types.WrapperDescriptorType: ("__name__", "__objclass__"),
    types.MemberDescriptorType: ("__name__", "__objclass__"),
    types.GetSetDescriptorType: ("__name__", "__objclass__"),
    types.GenericAlias: ("__origin__", "__args__"),
    types.UnionType: ("__args__",),
    types.SimpleNamespace: (),
    functools.partial: ("func", "args", "keywords"),
    property: ("fget", "fset", "fdel"),
    classmethod: ("__func__",),
    staticmethod: ("__func__",),
    slice: ("start", "stop", "step"),
    defaultdict: ("default_factory",),
    deque: ("maxlen",),
    BaseException: ("args",),
    OSError: ("errno", "strerror", "filename"),
    threading.local: (),
    object: (),
}
_SCALARS: dict[type, Callable[[Any], object]] = {
    int: int.__int__,
    float: float.__float__,
    complex: vars(complex)["__getnewargs__"],
    str: str.__str__,
    bytes: lambda value: bytes(memoryview(value)),
    bytearray: lambda value: bytes(memoryview(value)),
}


class _Layout:
    """What is the same for every instance of a class."""

    def __init__(self, cls: type, origins: Origins) -> None:
        self.origin = origins.of(cls)
        self.is_built_in = cls in BUILT_IN_STATE and cls is not object
        self.by_name = self.is_built_in and not users_registration(cls, origins)
        self.has_identity = self.origin is Origin.USER or (
            not self.is_built_in and class_attribute(cls, "__eq__") is object.__eq__
        )
        self.is_selective = self.origin is Origin.USER and is_plain(cls, origins)
        # Generated methods and JAX's own flattening read fields with no code to name them.
        self.is_record = bool(
            hasattr(cls, "__dataclass_fields__")
            or hasattr(cls, "__match_args__")
            or jax_private.pytree_functions(cls)
        )
        self.opaque_bases = {base for base in cls.__mro__[:-1] if _has_hidden_state(base)}
        members = [(base, *item) for base in cls.__mro__[:-1] for item in vars(base).items()]
        self.slots = [
            (base, name, slot)
            for base, name, slot in members
            if type(slot) is types.MemberDescriptorType and "__slots__" in vars(base)
        ]
        self.cached_properties = {
            name: member
            for _, name, member in members
            if type(member) is functools.cached_property and class_attribute(cls, name) is member
        }


def describe_instance(node: Node) -> None:
    """Describe an object by its class and all its state."""
    value, kind = node.value, type(node.value)
    layout = node.walk.analysis.once(_Layout, kind)
    if layout.origin is Origin.DEPOT:
        node.note("", f"jaxdepot {kind.__name__}")
        if kind.__name__ != "Client":
            node.doubt(f"is jaxdepot's own {kind.__name__}")
        return
    if layout.by_name:
        node.note("", kind.__name__)
    else:
        node.add(" type", kind)
    node.has_identity = layout.has_identity
    for base in kind.__mro__[:-1]:
        if not add_content(node, base) and base in layout.opaque_bases:
            _add_reduction(node, base)
            return
    attributes = dict(attributes_of(value))
    if issubclass(kind, threading.local):
        attributes = dict(threading.local.__getattribute__(value, "__dict__"))
    for base, name, slot in layout.slots:
        try:
            held = slot.__get__(value)
        except AttributeError:  # an empty slot
            continue
        if attributes.setdefault(name, held) is not held:
            node.add(f".{name} in {base.__name__}", held)
    if layout.origin is Origin.JAX and hasattr(kind, "__enter__"):
        attributes.pop("prev", None)  # what a context manager restored when it was last used
    add_attributes(node, attributes)


def add_attributes(node: Node, attributes: dict[str, Any]) -> None:
    """Add an object's attributes, less those that no code can read."""
    analysis = node.walk.analysis
    layout = analysis.once(_Layout, type(node.value))
    if layout.is_selective or (layout.cached_properties and layout.origin is Origin.USER):
        node.add_if_named("__dict__", tuple(attributes))
    for name, descriptor in layout.cached_properties.items():
        attributes.pop(name, None)
        if analysis.origins.of(descriptor.func) is not Origin.JAX:
            analysis.memos.append(property_memo(node.label(f".{name}"), node.value, descriptor))
    for name, attribute in attributes.items():
        if name in _ONLY_IF_NAMED:
            node.add_if_named(name, attribute)
        elif layout.is_selective and layout.is_record:
            node.add_if_escaping(name, attribute)
        elif layout.is_selective:
            node.add_if_read(name, attribute)
        else:
            node.add(f".{name}", attribute)


def add_content(node: Node, base: Any) -> bool:
    """Add the state that `base` gives the object, if it is a type that is known here."""
    value = node.value
    for name in BUILT_IN_STATE.get(base, ()):
        state = object.__getattribute__(value, name)
        node.add(f".{name}", state)
        if name == "__name__" and state in REFLECTION:  # such as a string's bound `format`
            node.walk.analysis.reflectors.add(ANYONE)
    if base in (list, tuple, deque):
        items = list(base.__iter__(value))
        if (text := atoms(items)) is not None:
            node.note(" items", f"[{shorten(node.walk.without_addresses(text))}]")
        else:
            for index, item in enumerate(items):
                node.add(f"[{index}]", item)
    elif base is dict:
        ordered: Any = OrderedDict if isinstance(value, OrderedDict) else dict
        pairs = list(ordered.items(value))
        keys = [node.walk.token(key, node, " key") for key, _ in pairs]
        node.note(" keys", shorten(", ".join(keys)))
        for key, (_, item) in zip(keys, pairs, strict=True):
            node.add(f"[{key}]", item)
    elif base in (set, frozenset):
        add_set(node, list(base.__iter__(value)))
    elif base in _SCALARS:
        node.add(" value", _SCALARS[base](value))
    elif base is np.ndarray:
        jax_objects.describe_array(node)
    else:
        return base in BUILT_IN_STATE or base is OrderedDict
    return True


def add_set(node: Node, items: list[Any]) -> None:
    """Add a set's items in an order that is the same in every process."""
    items = [node.walk.without_addresses(i) if type(i) in (str, int) else i for i in items]
    if not items or is_unordered(items):
        items.sort(key=_sort_key)
        node.walk.analysis.sets.append(node)
    node.add(" items", tuple(items))


def _sort_key(item: Any) -> str:
    """Order a set alike in every process. A tie can only cost a miss."""
    if type(item) is tuple:
        return ",".join(map(_sort_key, item))
    if is_class(item) or type(item) is types.FunctionType:
        return str(item.__qualname__)
    held = sorted(f"{name}={atom(value)}" for name, value in attributes_of(item).items())
    return atom(item) or f"{type(item).__name__} {held}"


def _has_hidden_state(cls: type) -> bool:
    """Is an instance larger than its parent's, by more than what Python code can have added?"""
    parent = cls.__base__ or object
    if issubclass(cls, BaseException):
        return False
    slots = sum(type(member) is types.MemberDescriptorType for member in vars(cls).values())
    room = slots if "__slots__" in vars(cls) else 0
    room += cls.__dictoffset__ != parent.__dictoffset__ and sys.version_info < (3, 11)
    room += cls.__dictoffset__ != parent.__dictoffset__ and cls.__itemsize__ > 0
    room += cls.__weakrefoffset__ > 0 and parent.__weakrefoffset__ == 0
    return cls.__basicsize__ > parent.__basicsize__ + room * _POINTER


def _add_reduction(node: Node, base: type) -> None:
    """Add state that is kept in C as `pickle` would save it, or else record a doubt."""
    value, origins = node.value, node.walk.analysis.origins
    methods = [class_attribute(type(value), n) for n in ("__reduce_ex__", "__reduce__")]
    methods += [class_attribute(type(value), "__getstate__")]
    stock = *vars(object).values(), MISSING
    runs_user_code = origins.of(type(value)) is Origin.USER
    try:
        if base.__name__ == "Pattern":
            reduction: Any = value.pattern, value.flags
        elif runs_user_code or all(method in stock for method in methods):
            reduction = None
        else:
            reduction = value.__reduce_ex__(2)
    except TypeError:  # how a type refuses to be pickled
        reduction = None
    if type(reduction) is not tuple:
        node.doubt(f"is a {type(value).__name__}, whose state cannot be read")
        return
    parts = [tuple(part) if hasattr(type(part), "__next__") else part for part in reduction]
    node.add(" state", tuple(parts))
