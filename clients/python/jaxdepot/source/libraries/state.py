"""Hashing the state of libraries, as a series of reads.

A trace can get at an object only from the program, or from a global that its code reads. So the
audit hashes all that a global leads to when code first names it, which is before the trace can
have changed it. A robot repeats the same reads in the same order, with no trace.

| A read | Stands for |
|---|---|
| `LABEL:@N` | The Nth class or function of a library that the key names |
| `:` | The attributes of decorated functions, which the key leaves out |
| `:NAME` | The members of that name that count only once named, such as `__annotations__` |
| `MODULE:NAME`, `MODULE:*` | One global, or all of them |
| `MODULE:__getattr__` | All that a module can answer with beside its globals |
| `MODULE:NAME[]` | A table in which code only looks things up |
| `sys.modules:NAME`, `jax.config:NAME` | What is imported under a name; one of JAX's settings |
"""

import dataclasses
import functools
import hashlib
import importlib
import logging
import re
import sys
import types
import weakref
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import jax

from jaxdepot.runtimes.jax import jax_private
from jaxdepot.source.fingerprint.code.bytecode import nested
from jaxdepot.source.fingerprint.code.syntax import bytecode_digest, source_of
from jaxdepot.source.fingerprint.code_origin import (
    WATCHED,
    Origin,
    definition_of,
    module_of,
    namespace_of,
    package_of,
)
from jaxdepot.source.fingerprint.escape_analysis import never_escapes
from jaxdepot.source.fingerprint.generated import is_python_written, is_salted
from jaxdepot.source.fingerprint.graph import AnalysisState, Deferred, Node, Walk
from jaxdepot.source.fingerprint.identity import Identity
from jaxdepot.source.fingerprint.memos import Memo
from jaxdepot.source.fingerprint.names import (
    MISSING,
    MODULE_PLUMBING,
    attributes_of,
    is_class,
    is_compiled,
    is_module,
    name_of_module,
    public_name,
)
from jaxdepot.source.fingerprint.values import objects
from jaxdepot.source.fingerprint.values.classes import (
    add_fields,
    add_interfaces,
    has_virtual_subclasses,
    members_of,
)
from jaxdepot.source.fingerprint.values.functions import (
    COPIED,
    LABELS,
    cells_of,
    defaults_of,
    is_known_by_line,
    module_title,
    why_impure,
)

TABLES = dict, set, weakref.WeakKeyDictionary, weakref.WeakSet
# Members that few programs read, which count once some code names them.
IF_NAMED = {"__annotations__", "__doc__", "__signature__", "__orig_bases__", "type"}
IF_NAMED |= {"level", "disabled", "getEffectiveLevel"}
# How pybind11 wraps a class's compiled functions.
_COMPILED_MEMBERS = {"instancemethod": "__func__", "property": "fget"}
STOCK = "stock"  # a global of JAX, NumPy or Python that is its own function of that name
_SHOWN = re.compile(r"True|False|None|absent|stock|-?\d[\d.e+-]{0,20}")  # text may be a secret


class LibraryState(Walk):
    """A walk that leaves nothing out, and that follows no function into its globals."""

    def __init__(self, identity: Identity) -> None:
        analysis = AnalysisState(identity.analysis.origins)
        super().__init__(analysis, self._inline_value, self._describe_node)
        self.digests: dict[str, str] = {}  # by read, in order
        self.definitions = [*{id(value): value for value in identity.analysis.definitions}.values()]
        self._identity, self._origins = identity, analysis.origins
        self._first = 0  # the number of the first node of the current read
        self._waiting: dict[int, list[tuple[str, object, object]]] = {}  # by the id of their key
        self._left_out: dict[str, list[Deferred]] = {name: [] for name in sorted(IF_NAMED)}
        self._named: set[str] = set()
        for walk in identity.walks:
            for member in walk.deferred:
                self._left_out.setdefault(member[1], []).append(member)

    def read(self, what: str, expected: str = "") -> str:
        """Hash all that a read leads to and no earlier one did. Return the digest."""
        if expected == STOCK and what.partition(":")[0] not in sys.modules:
            self.digests[what] = STOCK  # importing it would be slow, and nothing has patched it
        if what not in self.digests:
            self._first = len(self.nodes)
            root = self.root(label_of(what))
            self._add_read(root, *what.split(":"))
            while self.advance(never_escapes):
                pass
            facts = [node.facts for node in self.nodes[self._first :]]
            is_simple = len(facts) == len(root.facts) == 1 and _SHOWN.fullmatch(root.facts[0][1])
            digest = hashlib.sha256(ascii(facts).encode()).hexdigest()[:12]
            self.digests[what] = root.facts[0][1] if is_simple else f"#{digest}"
        return self.digests[what]

    @property
    def memos(self) -> list[Memo]:
        """The caches within reach so far, the key's first."""
        return self._identity.analysis.memos + self.analysis.memos

    def is_left_out(self, name: str) -> bool:
        """Return whether members of this name count only once some code names them."""
        return name in self._left_out

    @functools.cached_property
    def user_modules(self) -> dict[str, str]:
        """The modules that define the key's code, by a title that is the same in every process."""
        values = (node.value for walk in self._identity.walks for node in walk.nodes if node.title)
        modules = {module_of(value) for value in values if self._is_users(value)}
        return {module_title(module): module for module in sorted(modules)}

    def defer(self, member: Deferred) -> None:
        """Add a member at once, unless it is a label that no code has named."""
        node, name, value, _ = member
        if name in IF_NAMED and name not in self._named:
            self._left_out[name].append(member)
        elif name in IF_NAMED or (name not in COPIED and name != "__dict__"):
            node.add(f".{name}", value)

    def address(self, number: int) -> str | None:
        """Return what stands for the `id` of an object in this walk or the key's."""
        own = self.nodes[self.numbers[number]].reference if number in self.numbers else None
        return self._in_key(number) or own

    def reference(self, number: int) -> str:
        """Number nodes within their read, so that one read's size does not show in the next."""
        return f"@{len(self.digests)}.{number - self._first}"

    def _add_read(self, root: Node, module: str, name: str) -> None:
        if not module:
            self._named.add(name)
            for label, value in self._beside_the_key(name):
                root.add(f"::{label}", value)
            return
        if name.startswith("@"):
            root.add("", self.definitions[int(name[1:])])
            return
        if module == "sys.modules":
            root.add("", sys.modules.get(name))
            return
        if module == "jax.config":
            root.add("", getattr(jax.config, name, None))
            return
        module = self.user_modules.get(module, module)
        if module not in sys.modules:
            importlib.import_module(module)
        namespace = namespace_of(module)
        value = namespace.get(name.removesuffix("[]"), MISSING)
        if name == "*":
            root.add("", _globals(namespace))
        elif name == "__getattr__":
            classes = type(sys.modules[module]).__mro__
            held = namespace.get(name), *(c for c in classes if self._origins.of(c) in WATCHED)
            root.add("", held if any(held) else None)
        elif name.endswith("[]") and value is jax_private.pytree_registry():
            root.note("", STOCK)  # each class within reach is described with its entry
        elif name.endswith("[]") and type(value) in TABLES:
            self._add_entries(root, value)
        # A package gains an attribute for each of its parts that anyone imports.
        elif value is MISSING or _imported_name(value) == f"{module}.{name}":
            root.note("", "absent")
        elif (text := self.token(value, root, "")).startswith("<") and text.endswith(f".{name}>"):
            is_private = text.startswith(f"<{package_of(module)}.") and "._" in text
            root.note("", STOCK if is_private or text == f"<{module}.{name}>" else text)
        else:
            root.note("", text)

    def _beside_the_key(self, name: str) -> Iterator[tuple[str, object]]:
        if name:
            for node, _, value, _ in self._left_out.get(name, ()):
                if node.walk is self or not never_escapes(node):
                    is_title = name == "__module__" and type(value) is str
                    yield f"{node.label()}.{name}", module_title(str(value)) if is_title else value
            return
        for attribute, members in self._left_out.items():
            for node, _, value, _ in members:
                is_decorated = "__wrapped__" in attributes_of(node.value)
                if is_decorated and attribute[0] != "_":
                    yield f"{node.label()}.{attribute}", (attribute, value)

    def _add_entries(self, root: Node, table: Any) -> None:
        """Add the entries whose keys the trace could hold.

        A table of classes grows with each import, but only a class within reach can be looked up.
        """
        pairs = table.items() if isinstance(table, Mapping) else ((key, None) for key in table)
        within_reach = []
        for key, value in list(pairs):
            is_theirs = definition_of(key) is key and self._origins.of(key) in WATCHED
            is_theirs = is_theirs and not (is_class(key) and has_virtual_subclasses(key))
            if not is_theirs or id(key) in self.numbers or self._in_key(id(key)):
                within_reach.append((self._in_key(id(key)) or self.token(key, root, " key"), value))
            else:
                self._waiting.setdefault(id(key), []).append((root.title, key, value))
        for text, value in sorted(within_reach, key=lambda pair: pair[0]):
            root.add(f"[{text}]", value)

    def _in_key(self, address: int) -> str | None:
        for index, walk in enumerate(self._identity.walks):
            if address in walk.numbers:
                return f"key {index}.{walk.numbers[address]}"
        return None

    def _is_users(self, value: object) -> bool:
        return self._origins.of(definition_of(value)) is Origin.USER

    def _inline_value(self, value: Any, analysis: AnalysisState) -> str | None:
        if is_module(value) or value is sys.argv:  # the audit watches only imported modules
            return f"module {module_title(name)}" if (name := _imported_name(value)) else None
        if definition_of(value) is value:
            if analysis.origins.of(value) in WATCHED:
                return None
        elif not self._is_users(value) and (known := self._in_key(id(value))):
            return known
        if type(value) is dataclasses.Field and value.name:  # its class has the rest
            return f"field {value.name}"
        if type(value).__name__ in _COMPILED_MEMBERS:
            inner = getattr(value, _COMPILED_MEMBERS[type(value).__name__])
            value = inner if is_compiled(inner) else value
        if is_compiled(value) and analysis.origins.of_module(module_of(value)) in WATCHED:
            return f"compiled {module_of(value)} {value.__name__}"
        name = analysis.once(public_name, value)
        if name and analysis.origins.of_module(name.partition(".")[0]) in WATCHED:
            return None
        if why_impure(value, analysis):  # the audit sees any use of it
            return f"<{name or getattr(value, '__name__', '')}>"
        return objects.inline_text(value, analysis)

    def _describe_node(self, node: Node) -> None:
        value = node.value
        if known := self._in_key(id(value)):
            node.note(" is", known)
        for table, _, entry in self._waiting.pop(id(value), ()):
            node.add(f"::{table}[…]", entry)
        if type(value) in (functools.partial, defaultdict):  # a call from C raises no event
            callee = value.default_factory if type(value) is defaultdict else value.func
            if type(callee) is not types.FunctionType and (
                why := why_impure(callee, self.analysis)
            ):
                node.doubt(why)
        elif issubclass(type(value), logging.Logger):
            node.add_if_named("getEffectiveLevel", value.getEffectiveLevel())
        if is_class(value):
            _describe_class(node)
        elif is_module(value):
            node.add("", (type(value), _globals(attributes_of(value))))
        elif type(value) is types.FunctionType and self._origins.of(value) in WATCHED:
            _describe_function(node, id(value.__code__) in self._identity.analysis.covered)
        elif _is_single_dispatch(value):
            self._add_entries(node, value.registry)
            for name in sorted(vars(value).keys() - {"dispatch", "register", "registry"}):
                node.add_if_named(name, vars(value)[name])
        elif type(value).__name__ == "Primitive" and value not in _stock_primitives():
            node.add(" rules", (value.name, *jax_private.primitive_rules(value)))
        else:
            objects.describe(node)


def label_of(read: str) -> str:
    """Put a read in words."""
    module, name = read.removesuffix("[]").split(":")
    if not module:
        return f"the program's {name or 'attributes'}"
    return module if name.startswith("@") else f"{module}.{name}"


def _globals(namespace: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in namespace.items() if name not in MODULE_PLUMBING}


def _imported_name(value: object) -> str | None:
    """Return a module's name, if importing that name gives this module."""
    name = name_of_module(value) if is_module(value) else ""
    return name if sys.modules.get(name, MISSING) is value else None


def _is_single_dispatch(value: object) -> bool:
    is_made_by_functools = type(value) is types.FunctionType and module_of(value) == "functools"
    return is_made_by_functools and "registry" in vars(value)


def _describe_class(node: Node) -> None:
    cls, analysis = node.value, node.walk.analysis
    node.title = f"{_home(cls, analysis)}.{cls.__qualname__}"
    node.add(" class", (node.title, cls.__name__, type(cls), cls.__bases__))
    node.add_if_named("__orig_bases__", vars(cls).get("__orig_bases__"))
    for name, member in members_of(cls, analysis.origins).items():
        node.add_if_named(name, member) if name in LABELS else node.add(f".{name}", member)
    add_interfaces(node)
    if "__dataclass_fields__" in vars(cls):
        add_fields(node)
    if is_python_written(cls.__new__):
        node.add(" defaults", cls.__new__.__defaults__)
    node.add(".__members__", vars(cls).get("_member_map_"))
    node.add(" as a pytree", jax_private.pytree_functions(cls))


def _describe_function(node: Node, is_covered: bool) -> None:
    """Describe a function. The user's code that the key does not cover must not run."""
    function, analysis = node.value, node.walk.analysis
    code, namespace = function.__code__, function.__globals__
    node.note("", f"def {_home(function, analysis)} {function.__name__} {code.co_name}")
    if is_covered and not is_salted(code):
        node.note(" code", source_of(code, namespace).digest)
    elif analysis.origins.of(function) is Origin.LIBRARY:
        is_known = is_known_by_line(function) or is_salted(code)
        node.note(" code", str(code.co_firstlineno) if is_known else bytecode_digest(code))
    if namespace_of(module_of(function)) is not namespace:  # generated, with globals of its own
        names = sorted({name for part in nested(code) for name in part.co_names} & {*namespace})
        node.add(" globals", tuple((name, namespace[name]) for name in names))
    for kind, held in (".", cells_of(function)), (" default of .", defaults_of(function)):
        for name, value in held.items():
            node.add(kind + name, value)
    labels = {"__doc__": function.__doc__, "__annotations__": function.__annotations__}
    for name, value in (labels | vars(function)).items():
        node.add_if_named(name, value)


def _home(definition: object, analysis: AnalysisState) -> str:
    """Return where a library defines something. The user's file may be `__main__` on one side."""
    if analysis.origins.of(definition) is Origin.USER:
        return ""
    analysis.libraries.add(module := module_of(definition))
    return module


@functools.cache
def _stock_primitives() -> set[object]:
    return {p for p in namespace_of("jax.lax").values() if type(p).__name__ == "Primitive"}
