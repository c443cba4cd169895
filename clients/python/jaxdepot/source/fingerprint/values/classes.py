"""Describing classes and modules, whose members count only where code can read them."""

import abc
import dataclasses
import enum
import functools
import types
from typing import Any

from jaxdepot.runtimes.jax import jax_private
from jaxdepot.source.fingerprint.code_origin import Origin, Origins, module_of, package_of
from jaxdepot.source.fingerprint.escape_analysis import may_be_called
from jaxdepot.source.fingerprint.generated import is_python_written
from jaxdepot.source.fingerprint.graph import Node, atom
from jaxdepot.source.fingerprint.names import (
    MODULE_PLUMBING,
    attributes_of,
    is_module,
    name_of_module,
    public_name,
)
from jaxdepot.source.fingerprint.values.functions import (
    cells_of,
    defaults_of,
    module_title,
    title_of,
)

# What Python keeps in a class for itself. It follows from the rest, and differs by version.
_BOOKKEEPING = {
    *("__dict__", "__weakref__", "__firstlineno__", "__static_attributes__", "__slotnames__"),
    *("__abstractmethods__", "_abc_impl", "__orig_bases__", "__parameters__", "__type_params__"),
    *("__dataclass_fields__", "__dataclass_params__", "_is_protocol", "_is_runtime_protocol"),
    *("__protocol_attrs__", "__non_callable_proto_members__", "__callable_proto_members_only__"),
    *("__subclasshook__", "__signature__", "__annotate_func__", "__annotations_cache__"),
    "__final__",
}
_LABELS = {"__doc__", "__module__", "__annotations__"}
_SLOTS = "member_descriptor", "getset_descriptor", "_tuplegetter"
_PLAIN_BASES = {"builtins", "abc", "typing", "enum"}
# These call an object's methods only by names that a base class has, and by those of `_HOOKS`.
_PREDICTABLE = {"chex", "copy", "dataclasses", "equinox", "flax", "jaxtyping", "optax"}
_PREDICTABLE |= {"diffrax", "json", "lineax", "mujoco", "optimistix", "pprint"}
_MODELS = {("equinox", "Module"), ("flax", "Module")}
_HOOKS = {"apply", "default", "init", "setup", "set_mode", "set_view", "update"}
_SEQUENCE, _MAPPING = 1 << 5, 1 << 6  # the flags that `Sequence.register` and the like set


def describe_class(node: Node) -> None:
    """Describe a class by its bases and members, or a library's by its name and settings."""
    cls, origins = node.value, node.walk.analysis.origins
    if origins.of(cls) is Origin.LIBRARY:
        node.walk.analysis.definitions.append(cls)
    if name := public_name(cls, origins):
        _describe_library_class(node, name)
        return
    origin = origins.of(cls)
    node.title, node.has_identity = title_of(cls), True
    node.note("", f"class {'' if origin is Origin.USER else module_of(cls)} {cls.__name__}")
    node.add_if_named("__qualname__", cls.__qualname__)
    node.add(" bases", cls.__bases__)
    if origins.of(type(cls)) is not Origin.PYTHON:
        node.add(" metaclass", type(cls))
        _add_compiled_state(node)
    members = members_of(cls, origins)
    node.add_if_named("__dict__", tuple(members))
    node.add_if_named("__orig_bases__", vars(cls).get("__orig_bases__"))
    _add_members(node, members)
    add_interfaces(node)
    if issubclass(cls, enum.Enum):
        node.add(" members", tuple(cls.__members__.items()))
    if issubclass(cls, tuple) and "__new__" in vars(cls):
        node.add(" defaults", getattr(cls.__new__, "__defaults__", None))
    if "__dataclass_fields__" in vars(cls):
        add_fields(node)
    if functions := jax_private.pytree_functions(cls):
        node.add(" as a pytree", tuple(_registration(fn, cls, origins) for fn in functions))


def _add_compiled_state(node: Node) -> None:
    """Add what a metaclass that is written in C keeps where `vars` does not show it."""
    cls = node.value
    if hasattr(type(cls), "__struct_config__"):  # msgspec
        config = cls.__struct_config__
        options = tuple(getattr(config, name) for name in dir(config) if name[0] != "_")
        defaults = tuple(
            (default.factory,) if type(default).__name__ == "Factory" else (default, "given")
            for default in cls.__struct_defaults__
        )
        fields = cls.__struct_fields__, cls.__struct_encode_fields__
        node.add(" struct", (*fields, defaults, options))
    elif type(cls).__basicsize__ > type.__basicsize__:
        node.doubt(f"is a {type(cls).__name__}, whose state cannot be read")


def _add_members(node: Node, members: dict[str, Any]) -> None:
    cls, analysis = node.value, node.walk.analysis
    plain = is_plain(cls, analysis.origins)
    own_methods = _own_methods(cls, members, analysis.origins)
    if not plain:
        # Pydantic tells classes apart by their addresses.
        analysis.aliases[f"{cls.__module__}.{cls.__qualname__}:{id(cls)}"] = cls.__name__
        node.note(" methods", " ".join(own_methods))
    else:
        node.add_if_read(" methods", " ".join(own_methods))
    for name, member in sorted(members.items()):
        if name in _LABELS:
            node.add_if_named(name, member)
        elif name == "__init__" and _is_inert_constructor(cls, plain, analysis.origins):
            # A constructor that ran at import has left its result in the instance. It may have
            # read a file from beside the module, whose path must not be in the key.
            node.note(" constructor", "defined")
            node.add_if(name, member, lambda by: not by <= _PREDICTABLE or may_be_called(node))
        elif name in own_methods:
            node.add_if_read(name, member, despite=_PREDICTABLE)
        elif plain:
            node.add_if_read(name, member)
        else:
            node.add(f".{name}", member)


def _own_methods(cls: type, members: dict[str, Any], origins: Origins) -> list[str]:
    """Return those that the well-known libraries know nothing of. The audit would see a call."""
    if is_plain(cls, origins):
        return sorted(n for n, m in members.items() if _is_patch(m, origins) and n not in _HOOKS)
    if not _is_model(cls, origins):
        return []
    theirs = [base for base in cls.__mro__ if origins.of(base) is not Origin.USER]
    known = _HOOKS.union(*map(vars, theirs))
    return sorted(n for n, m in members.items() if hasattr(type(m), "__get__") and n not in known)


def _is_inert_constructor(cls: type, plain: bool, origins: Origins) -> bool:
    """Do frameworks never call this class? Linen and JAX call some, to copy instances."""
    if plain:
        return not issubclass(cls, tuple | list | dict)
    is_linen = any(module_of(base).startswith("flax.linen") for base in cls.__mro__)
    return _is_model(cls, origins) and not is_linen


def _is_model(cls: type, origins: Origins) -> bool:
    theirs = [base for base in cls.__mro__ if origins.of(base) is not Origin.USER]
    kinds = {(package_of(module_of(base)), base.__name__) for base in theirs}
    strangers = {package for package, _ in kinds} - _PREDICTABLE - _PLAIN_BASES - {"collections"}
    return not strangers and not kinds.isdisjoint(_MODELS)


def add_interfaces(node: Node) -> None:
    """Add what `isinstance` goes by, beside the bases."""
    cls = node.value
    if flags := cls.__flags__ & (_SEQUENCE | _MAPPING):
        node.add(" matches as", "a sequence" if flags == _SEQUENCE else "a mapping")
    if vars(cls).get("_is_runtime_protocol"):
        for base in cls.__mro__:
            node.walk.analysis.names.update(vars(base).get("__annotations__", ()))
            node.walk.analysis.names.update(name for name in vars(base) if name[:2] != "__")
    if isinstance(cls, abc.ABCMeta):
        registered = filter(None, (ref() for ref in vars(abc)["_get_dump"](cls)[0]))
        for other in sorted(registered, key=title_of):
            node.add(" registered", other)


def has_virtual_subclasses(cls: type) -> bool:
    """Return whether `issubclass` may hold for a class that does not have this one as a base."""
    own = (base for base in cls.__mro__[:-1] if module_of(base) != "collections.abc")
    hooks = (vars(base).get("__subclasshook__") for base in own)
    is_registered = isinstance(cls, abc.ABCMeta) and bool(vars(abc)["_get_dump"](cls)[0])
    return is_registered or any(hooks)


def is_plain(cls: type, origins: Origins) -> bool:
    """Is the class free of any base whose code could use members that the user's never names?"""
    bases = (*cls.__mro__, *type(cls).__mro__)
    return all(origins.of(b) is Origin.USER or module_of(b) in _PLAIN_BASES for b in bases)


def members_of(cls: type, origins: Origins) -> dict[str, Any]:
    """Return what a class defines, less what Python keeps in it for itself."""
    made_by_python = "__dataclass_fields__" in vars(cls) or "_fields" in vars(cls)
    is_enum = issubclass(cls, enum.Enum)
    members = {}
    for name, member in vars(cls).items():
        function = member.__func__ if type(member) in (classmethod, staticmethod) else member
        if name in _BOOKKEEPING or type(member).__name__ in _SLOTS:
            continue
        if name == "__init__" and any(member is vars(base).get(name) for base in cls.__mro__[1:]):
            continue  # a protocol's subclass is given this when it is first instantiated
        if type(function) is types.FunctionType:
            if made_by_python and is_python_written(function):
                continue
            if module_of(function) in ("enum", "typing"):
                continue
        if is_enum and _is_enum_bookkeeping(cls, name, member, origins):
            continue
        members[name] = member
    members.setdefault("__annotations__", {})  # Python makes it at the first look
    return members


def _is_enum_bookkeeping(cls: Any, name: str, member: Any, origins: Origins) -> bool:
    function = getattr(member, "__func__", member) if type(member) is classmethod else member
    if type(function) is types.FunctionType:
        return origins.of(function) is not Origin.USER
    return name in cls.__members__ or (name[0] == name[-1] == "_" and name not in _LABELS)


def add_fields(node: Node) -> None:
    """Add a dataclass's options and fields."""
    options = node.value.__dataclass_params__
    names = "init", "repr", "eq", "order", "unsafe_hash", "frozen"
    node.add(" dataclass", tuple(getattr(options, name) for name in names))
    for name, field in node.value.__dataclass_fields__.items():
        if field.default is not dataclasses.MISSING:
            node.add_if_escaping(f" default of .{name}", field.default)
        if field.default_factory is not dataclasses.MISSING:
            node.add_if_escaping(f" factory of .{name}", field.default_factory)
        flags = field.init, field.repr, field.compare, field.hash, field.kw_only is True
        node.add(f" field {name}", (flags, tuple(field.metadata.items())))
        node.note(f" kind of {name}", field._field_type.name)
        node.add_if_named("type", field.type)
    init: Any = vars(node.value).get("__init__")
    if is_python_written(init):
        for name, default in defaults_of(init).items():
            if type(default).__name__ != "_HAS_DEFAULT_FACTORY_CLASS":
                node.add_if_escaping(f"__init__ default of .{name}", default)


def users_registration(cls: type, origins: Origins) -> tuple[object, ...]:
    """Return how the user has made somebody else's class a pytree, if they have."""
    parts = tuple(_registration(fn, cls, origins) for fn in jax_private.pytree_functions(cls) or ())
    inner = [item for part in parts for item in (part if type(part) is tuple else (part,))]
    is_users = any(type(f) is types.FunctionType and origins.of(f) is Origin.USER for f in inner)
    return parts if is_users else ()


def _registration(function: Any, cls: type, origins: Origins) -> object:
    """Return a pytree function without JAX's closures around it, which differ by version."""
    if type(function) is types.FunctionType and origins.of(function) is Origin.JAX:
        held = sorted(cells_of(function).items())
        return tuple(tuple(v) if type(v) is list else v for _, v in held)
    if type(function).__name__ == "methodcaller":
        return repr(function)
    inner = function.func if type(function) is functools.partial else function
    if type(inner) is types.FunctionType and not module_of(inner):
        # Equinox writes these from the fields. They name `__doc__`, but only to carry it along.
        packages = {package_of(module_of(base)) for base in cls.__mro__}
        return "generated" if "equinox" in packages else function
    return function


def _describe_library_class(node: Node, name: str) -> None:
    """Describe a library's class by its name and settings. Its code is a requirement."""
    node.title = name
    node.note("", f"<{name}>")
    analysis = node.walk.analysis
    if registration := users_registration(node.value, analysis.origins):
        node.add(" as a pytree", registration)
    for base in node.value.__mro__:
        if analysis.origins.of(base) is Origin.LIBRARY:
            for field, factory in _partial_factories(base).items():
                node.add(f" factory of .{field}", factory)
            for attribute, value in sorted(vars(base).items()):
                if _is_patch(value, analysis.origins):
                    node.add(f".{attribute}", value)
                elif not attribute.startswith("__") and (type(value) is base or _is_data(value)):
                    add = node.add_if_named if attribute.startswith("_") else node.add_if_read
                    add(attribute, value)
                elif not attribute.startswith("__") and not _is_own_code(value, analysis.origins):
                    node.add_if_named(attribute, value)


def _partial_factories(cls: type) -> dict[str, Any]:
    """Return the default factories of a dataclass that hold values of their own."""
    fields = vars(cls).get("__dataclass_fields__", {})
    factories = ((name, field.default_factory) for name, field in fields.items())
    return {name: factory for name, factory in factories if type(factory) is functools.partial}


def _is_own_code(member: Any, origins: Origins) -> bool:
    """Is this member of a library's class a method or a slot, as against a thing it holds?"""
    held = member.__func__ if type(member) is staticmethod else member
    maker = held if type(held) is types.FunctionType else type(held)
    is_bound = hasattr(type(held), "__get__") and type(held) is not functools.partial
    return is_bound and origins.of(maker) not in (Origin.JAX, Origin.NUMERIC)


def _is_patch(member: Any, origins: Origins) -> bool:
    """Is this member of somebody else's class or table a function that the user wrote?"""
    if type(member) in (staticmethod, classmethod, property):
        member = member.fget if type(member) is property else member.__func__
    is_written = type(member) is types.FunctionType and bool(module_of(member))
    return is_written and origins.of(member) is Origin.USER and not is_python_written(member)


def _is_data(value: object) -> bool:
    return atom(value) is not None or type(value).__name__ in ("tuple", "list", "dict", "ndarray")


def describe_module(node: Node) -> None:
    """Describe a module that is passed as a value, so that any global might be read."""
    name, members = name_of_module(node.value), attributes_of(node.value)
    node.title = module_title(name)
    origin = node.walk.analysis.origins.of_module(name)
    is_users = origin is Origin.USER
    node.note("", "module" if is_users else f"module {name}")
    if is_users:
        node.add_if_named("__name__", name)
        node.add_if_named("__doc__", members.get("__doc__"))
        node.add_if_named("__dict__", tuple(n for n in members if not n.startswith("__")))
        if type(node.value) is not types.ModuleType:
            node.add(" class", type(node.value))
    elif origin is Origin.LIBRARY:
        node.walk.analysis.libraries.add(name)
        node.walk.analysis.reflectors.add(package_of(name))
    for attribute, value in sorted(members.items()):
        if attribute in MODULE_PLUMBING:
            continue
        if attribute.startswith("__") and attribute not in ("__getattr__", "__all__"):
            node.add_if_named(attribute, value)
        elif is_users or (origin is Origin.LIBRARY and _is_data(value) and attribute[0] != "_"):
            node.add_if_read(attribute, value)
        elif origin is Origin.LIBRARY or not (is_module(value) or attribute.startswith("_")):
            node.add_if_named(attribute, value)
