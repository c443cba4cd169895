"""The bookkeeping of a walk: numbering objects, and leaving out members that no code can read.

Each mutable object becomes one numbered node, which lists facts about it. Immutable values are
written out where they stand. So cycles end, sharing shows, and depth costs no recursion.
"""

import functools
import hashlib
import re
import struct
from collections.abc import Callable, Iterable, Set
from dataclasses import dataclass, field
from types import CodeType
from typing import Any, NamedTuple, TypeVar

import numpy as np

from jaxdepot.source.fingerprint.code.syntax import FunctionCode
from jaxdepot.source.fingerprint.code_origin import Origins, library_of, without_site
from jaxdepot.source.fingerprint.memos import Memo

T = TypeVar("T")

MAX_OBJECTS = 2_000_000
_ADDRESS = re.compile(r"(?<![\d.])\d{10,20}(?![\d.])")

# What JAX, NumPy and Python's built-ins ask of any object that they are given.
_DUCK_TYPING = {
    *dir(np.ndarray),
    *("aval", "weak_type", "sharding", "keys", "items", "get", "write", "read", "name", "fun"),
    *("func", "_fields", "type", "format", "vma", "dimension_as_value", "tree_flatten"),
    *("tree_flatten_with_keys", "tree_unflatten"),
} - {"__doc__", "__dict__", "__module__"}

ANYONE = "*"  # among the reflectors: the user's own code, or code that is not known
Deferred = tuple["Node", str, object, Callable[[Set[str]], bool] | None]


class Hazard(NamedTuple):
    """A reason to trace. One that is found in code counts if that code runs."""

    place: str  # a file and a line
    problem: str
    package: str = ""  # the library that is at fault, if one is
    line: int = 0  # if set, it counts only if this line runs


class Doubt(NamedTuple):
    """An object that the hash does not describe in full."""

    node: "Node"
    problem: str

    @property
    def package(self) -> str:
        """The library that made the object, or the nearest that holds it."""
        node: Node | None = self.node
        while node:
            if package := library_of(node.value, node.walk.analysis.origins):
                return package
            node = node.parent
        return ""

    def __str__(self) -> str:
        return f"{self.node.label()} {self.problem}"


@dataclass
class AnalysisState:
    """What the walks of one key learn together, beside their hashes."""

    origins: Origins
    walks: list["Walk"] = field(default_factory=list)
    names: set[str] = field(default_factory=set)  # of every attribute that walked code reads
    passed: set[str] = field(default_factory=set)  # see `Reads`
    reflectors: set[str] = field(default_factory=set)  # packages that read without naming
    doubts: list[Doubt] = field(default_factory=list)
    covered: dict[int, CodeType] = field(default_factory=dict)  # the user's code, by id
    hazards: dict[int, list[Hazard]] = field(default_factory=dict)  # by the code's id
    libraries: set[str] = field(default_factory=set)  # modules that define what was named
    definitions: list[Any] = field(default_factory=list)  # of libraries, counted by name
    arrays: dict[str, Any] = field(default_factory=dict)
    memos: list[Memo] = field(default_factory=list)
    sets: list["Node"] = field(default_factory=list)  # those whose order differs by process
    set_attributes: set[str] = field(default_factory=set)  # that hold one, where a library may look
    sources: list[FunctionCode] = field(default_factory=list)  # of the user's functions
    aliases: dict[str, str] = field(default_factory=dict)  # for strings that hold an address
    large_numbers: set[int] = field(default_factory=set)  # which may be addresses
    addresses: dict[int, str] = field(default_factory=dict)  # of objects that a first pass met
    serials: dict[int, int] = field(default_factory=dict)  # renumbers what a process counts off
    buffers: dict[int, tuple[int, Any]] = field(default_factory=dict)  # number and first view
    imported: bool = False  # the walk ran an import, which may have changed what it had read
    answers: dict[tuple[object, int], tuple[Any, object]] = field(default_factory=dict)

    def once(self, question: Callable[[Any, Origins], T], about: object) -> T:
        """Ask a question about an object, or return the answer that it had before."""
        if not (known := self.answers.get((question, id(about)))):
            known = self.answers[question, id(about)] = question(about, self.origins), about
        answer: T = known[0]
        return answer


class Node:
    """One object, and the facts that stand for it in the hash."""

    __slots__ = "edges facts has_identity holders parent reference title value walk".split()  # noqa: SIM905

    def __init__(self, walk: "Walk", value: Any, parent: "Node | None", edge: str) -> None:
        self.walk, self.value, self.parent = walk, value, parent
        self.reference = walk.reference(len(walk.nodes))  # what stands for it in others' facts
        self.edges = [edge]  # every way that it was reached; the first gives its label
        self.holders = [parent]  # where each of the edges starts
        self.facts: list[tuple[str, str]] = []
        self.title = "" if parent else edge  # a label of its own, such as a function's name
        self.has_identity = False  # it is the user's, or is compared by identity

    def add(self, edge: str, value: object) -> None:
        """Add a value that the object holds."""
        self.facts.append((edge, self.walk.token(value, self, edge)))

    def note(self, edge: str, text: str) -> None:
        """Add a fact that is text already."""
        self.facts.append((edge, text))

    def add_if_read(self, name: str, value: object, despite: Set[str] = frozenset()) -> None:
        """Add a member once some code names it, or may read members without naming them.

        `despite` lists the packages that are known to leave it alone.
        """
        self._defer(name, value, lambda reflectors: not reflectors <= despite)

    def add_if_escaping(self, name: str, value: object) -> None:
        """Add a member that Python itself reads, given the whole object to compare or print."""
        self._defer(name, value, lambda _: True)

    def add_if(self, name: str, value: object, is_exposed: Callable[[Set[str]], bool]) -> None:
        """Add a member once some code names it, or `is_exposed` holds, given the reflectors."""
        self.walk.defer((self, name, value, is_exposed))

    def _defer(self, name: str, value: object, is_exposed: Callable[[Set[str]], bool]) -> None:
        if name in _DUCK_TYPING or (name.startswith("_") and name.endswith("_")):
            self.add(f".{name}", value)
        else:
            self.add_if(name, value, is_exposed)

    def add_if_named(self, name: str, value: object) -> None:
        """Add a member once some code names it."""
        self.walk.defer((self, name, value, None))

    def doubt(self, problem: str) -> None:
        """Record that the hash does not describe the object in full."""
        self.walk.analysis.doubts.append(Doubt(self, problem))

    def label(self, edge: str = "") -> str:
        """Return the path by which the walk came here, and went on along `edge`."""
        edges: list[str] = []
        node: Node | None = self
        while node and not edge.startswith("::") and len(edges) < 24:
            edges.append(edge)
            edge, node = (node.title, None) if node.title else (node.edges[0], node.parent)
        return edge.removeprefix("::") + "".join(reversed(edges))


class Walk:
    """Numbers and describes all that its roots lead to."""

    def __init__(
        self,
        analysis: AnalysisState,
        inline_text: Callable[[Any, AnalysisState], str | None],
        describe: Callable[[Node], None],
    ) -> None:
        """`inline_text` writes out a value that needs no node, and `describe` fills in a node."""
        self.analysis, self._inline_text, self._describe = analysis, inline_text, describe
        self.nodes: list[Node] = []
        self.numbers: dict[int, int] = {}  # by id; the nodes keep the objects alive
        self.deferred: list[Deferred] = []
        self._inlined: dict[int, tuple[object, str]] = {}
        self._pending: list[Node] = []
        analysis.walks.append(self)

    def root(self, title: str) -> Node:
        """Start a node that stands for no object."""
        self.nodes.append(Node(self, None, None, title))
        return self.nodes[-1]

    def token(self, value: Any, parent: Node, edge: str) -> str:
        """Return the text that stands for a value: the value itself, or its node's number."""
        if type(value) is str:
            if value.startswith("__"):  # it may be on its way to `getattr`
                self.analysis.names.add(value)
            value = self.analysis.aliases.get(value) or without_site(value)
        if type(value) in (str, int) and (text := self.without_addresses(value)) is not value:
            return f"with addresses {atom(text)}"
        if (text := atom(value)) is not None:
            return text
        if known := self._inlined.get(id(value)):
            return known[1]
        if id(value) in self.numbers:
            node = self.nodes[self.numbers[id(value)]]
            node.edges.append(edge)
            node.holders.append(parent)
        elif type(value) is tuple:
            return self._tuple(value, parent, edge)
        elif (text := self._try_inline(value)) is not None:
            self._inlined[id(value)] = value, text
            return text
        else:
            self.numbers[id(value)] = len(self.nodes)
            self.nodes.append(Node(self, value, parent, edge))
            self._pending.append(self.nodes[-1])
        return self.nodes[self.numbers[id(value)]].reference

    def without_addresses(self, value: Any) -> Any:
        """Replace each `id` of a walked object, in a number or in text, by that object's number.

        Libraries such as Keras keep the ids of their objects, which differ in each process.
        """
        if type(value) is int and not 2**32 < value < 2**64:
            return value
        text = str(value)
        numbers = set(map(int, _ADDRESS.findall(text)))
        self.analysis.large_numbers |= numbers
        known = {number: self.address(number) for number in numbers}
        if not any(known.values()):
            return value
        return _ADDRESS.sub(lambda match: known[int(match[0])] or match[0], text)

    def address(self, number: int) -> str | None:
        """Return what stands for the `id` of a walked object."""
        return self.analysis.addresses.get(number)

    def reference(self, number: int) -> str:
        """Return what stands for a node in the facts of others."""
        return f"@{number}"

    def defer(self, member: Deferred) -> None:
        """Keep a member until it comes within reach."""
        self.deferred.append(member)

    def advance(self, never_escapes: Callable[[Node], bool]) -> bool:
        """Describe all that has come within reach. Return whether there was anything."""
        waiting, self.deferred = self.deferred, []
        before = len(waiting)
        is_local = functools.cache(never_escapes)
        names, reflectors = self.analysis.names, self.analysis.reflectors
        for member in waiting:
            node, name, value, is_exposed = member
            # `super().__init__()` says nothing of the constructors of other classes.
            is_named = name in names and name != "__init__"
            if is_named or (is_exposed and is_exposed(reflectors) and not is_local(node)):
                node.add(name if name[:1] == " " else f".{name}", value)
            else:
                self.deferred.append(member)
        progressed = bool(self._pending) or len(self.deferred) < before
        for node in self._pending:
            if len(self.nodes) > MAX_OBJECTS:
                node.doubt(f"is one of more than {MAX_OBJECTS:,} objects")
                self.deferred.clear()
                break
            try:
                self._describe(node)
            except Exception as error:  # noqa: BLE001  an object can fail in any way; it is a doubt
                node.doubt(f"could not be read ({type(error).__name__}: {error})")
        self._pending.clear()
        return progressed

    def digest(self) -> str:
        """Hash the facts of every node."""
        return hashlib.sha256(ascii([node.facts for node in self.nodes]).encode()).hexdigest()

    def _try_inline(self, value: object) -> str | None:
        try:
            return self._inline_text(value, self.analysis)
        except Exception:  # noqa: BLE001  describing it will record the doubt, with its path
            return None

    def _tuple(self, outermost: tuple[Any, ...], parent: Node, edge: str) -> str:
        """Write a tuple out by content alone, since Python may share equal ones."""
        pending = [(outermost, edge)]
        while pending:
            items, path = pending[-1]
            if id(items) in self._inlined:
                pending.pop()
                continue
            if (text := atoms(items)) is None:
                inner = [
                    (item, f"{path[:200]}[{index}]")
                    for index, item in enumerate(items)
                    if type(item) is tuple and id(item) not in self._inlined
                ]
                if inner:
                    pending += inner
                    continue
                parts = (self.token(item, parent, f"{path}[{i}]") for i, item in enumerate(items))
                text = ", ".join(parts)
            text = self.without_addresses(text)
            self._inlined[id(items)] = items, f"({shorten(text)})"
        return self._inlined[id(outermost)][1]


_PLAIN = {type(None), bool, int, float, str}


def atom(value: Any) -> str | None:
    """Spell a built-in scalar or string exactly. Return None for anything else."""
    kind = type(value)
    if kind is float:
        return repr(value) if value == value else f"nan:{struct.pack('<d', value).hex()}"
    if kind is str or kind is bytes:
        return shorten(ascii(value))
    if kind is int:
        return str(value) if value.bit_length() < 2048 else shorten(hex(value))
    if kind is complex:
        return f"complex({atom(value.real)}, {atom(value.imag)})"
    if kind is bool or kind is range or value is None or value is ... or value is NotImplemented:
        return repr(value)
    return None


def atoms(items: Iterable[Any]) -> str | None:
    """Spell a whole collection of plain values at the speed of C, where that is exact."""
    if not _PLAIN.issuperset(map(type, items)):
        return None
    try:
        text = ascii(list(items))[1:-1]
    except ValueError:  # an integer with too many digits
        return None
    return None if "nan" in text else text


def shorten(text: str) -> str:
    """Return short text as it is, and the hash of long text."""
    return text if len(text) <= 96 else f"#{hashlib.sha256(text.encode()).hexdigest()}"
