"""Hashing the state of libraries, as a series of reads.

A trace can get at an object only from the program, or from a global that its code reads. So the
audit hashes all that a global leads to when code first names it, which is before the trace can
have changed it. A robot repeats the same reads in the same order, with no trace.

| A read | Stands for |
|---|---|
| `LABEL:@N` | The Nth class or function of a library that the key names |
| `:` | The attributes of decorated functions, which the key leaves out |
| `:NAME` | The members of that name that the key leaves out, such as `__annotations__` |
| `MODULE:NAME`, `MODULE:*` | One global, or all of them |
| `MODULE:NAME[]` | A table in which code only looks things up |
| `sys.modules:NAME`, `jax.config:NAME` | Whether a module is imported; one of JAX's settings |
"""

import dataclasses
import functools
import hashlib
import importlib
import re
import sys
import types
import weakref
from collections.abc import Iterator, Mapping
from typing import Any

import jax

from jaxdepot.runtimes.jax import jax_private
from jaxdepot.source.fingerprint.code.bytecode import nested
from jaxdepot.source.fingerprint.code.syntax import bytecode_digest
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
    add_interfaces,
    has_virtual_subclasses,
    members_of,
)
from jaxdepot.source.fingerprint.values.functions import (
    COPIED,
    LABELS,
    cells_of,
    defaults_of,
    module_title,
    why_impure,
)

TABLES = dict, set, weakref.WeakKeyDictionary, weakref.WeakSet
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
        self._identity = identity
        self._first = 0  # the number of the first node of the current read
        self._waiting: dict[int, list[tuple[str, object, object]]] = {}  # by the id of their key
        self._left_out: dict[str, list[Deferred]] = {}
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
        """Return whether the key left out a member of this name."""
        return name in self._left_out

    @functools.cached_property
    def user_modules(self) -> dict[str, str]:
        """The modules that define the key's code, by a title that is the same in every process."""
        values = (node.value for walk in self._identity.walks for node in walk.nodes if node.title)
        modules = {module_of(value) for value in values if self._is_users(value)}
        return {module_title(module): module for module in sorted(modules)}

    def defer(self, member: Deferred) -> None:
        """Add a member at once, unless it only labels its function."""
        node, name, value, _ = member
        if name not in COPIED and name != "__dict__":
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
            for label, value in self._beside_the_key(name):
                root.add(f"::{label}", value)
            return
        if name.startswith("@"):
            root.add("", self.definitions[int(name[1:])])
            return
        if module == "sys.modules":
            root.add("", sys.modules.get(name) is not None)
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
            root.add("", {n: v for n, v in namespace.items() if n not in MODULE_PLUMBING})
        elif name.endswith("[]") and value is jax_private.pytree_registry():
            root.note("", STOCK)  # each class within reach is described with its entry
        elif name.endswith("[]") and type(value) in TABLES:
            self._add_entries(root, value)
        # A package gains an attribute for each of its parts that anyone imports.
        elif value is MISSING or value is sys.modules.get(f"{module}.{name}", MISSING):
            root.note("", "absent")
        elif (text := self.token(value, root, "")).startswith("<") and text.endswith(f".{name}>"):
            is_own = package_of(text[1:]) == package_of(module)
            root.note("", STOCK if is_own else text)
        else:
            root.note("", text)

    def _beside_the_key(self, name: str) -> Iterator[tuple[str, object]]:
        if name:
            for node, _, value, _ in self._left_out.get(name, ()):
                if not never_escapes(node):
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
            is_theirs = definition_of(key) is key and self.analysis.origins.of(key) in WATCHED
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
        return self.analysis.origins.of(definition_of(value)) is Origin.USER

    def _inline_value(self, value: Any, analysis: AnalysisState) -> str | None:
        if is_module(value):
            return f"module {module_title(name_of_module(value))}"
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
        value, origins = node.value, self.analysis.origins
        if known := self._in_key(id(value)):
            node.note(" is", known)
        for table, _, entry in self._waiting.pop(id(value), ()):
            node.add(f"::{table}[…]", entry)
        if is_class(value):
            _describe_class(node)
        elif type(value) is types.FunctionType and origins.of(value) in WATCHED:
            _describe_function(node)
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


def _is_single_dispatch(value: object) -> bool:
    is_made_by_functools = type(value) is types.FunctionType and module_of(value) == "functools"
    return is_made_by_functools and "registry" in vars(value)


def _describe_class(node: Node) -> None:
    cls, analysis = node.value, node.walk.analysis
    node.title = f"{_home(cls, analysis)}.{cls.__qualname__}"
    node.add(" class", (node.title, type(cls), cls.__bases__))
    for name, member in members_of(cls, analysis.origins).items():
        if name not in LABELS:
            node.add(f".{name}", member)
    add_interfaces(node)
    for name, field in vars(cls).get("__dataclass_fields__", {}).items():
        if field.metadata or field.default_factory is not dataclasses.MISSING:
            node.add(f" field .{name}", (field.default_factory, *field.metadata.items()))
    for constructor in cls.__new__, vars(cls).get("__init__"):
        if is_python_written(constructor):
            node.add(" defaults", tuple(defaults_of(constructor).items()))
    node.add(".__members__", vars(cls).get("_member_map_"))
    node.add(" as a pytree", jax_private.pytree_functions(cls))


def _describe_function(node: Node) -> None:
    """The user's code counts only by name here: if it runs, the key must cover it."""
    function, analysis = node.value, node.walk.analysis
    code, namespace = function.__code__, function.__globals__
    node.note("", f"def {_home(function, analysis)} {function.__name__} {code.co_name}")
    if analysis.origins.of(function) is Origin.LIBRARY:
        is_known = code.co_filename == namespace.get("__file__") or is_salted(code)
        node.note(" code", str(code.co_firstlineno) if is_known else bytecode_digest(code))
    if namespace_of(module_of(function)) is not namespace:  # generated, with globals of its own
        names = sorted({name for part in nested(code) for name in part.co_names} & {*namespace})
        node.add(" globals", tuple((name, namespace[name]) for name in names))
    for kind, held in (".", cells_of(function)), (" default of .", defaults_of(function)):
        for name, value in held.items():
            node.add(kind + name, value)
    for name, value in vars(function).items():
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
