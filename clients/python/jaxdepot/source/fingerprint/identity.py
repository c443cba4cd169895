"""The key of a call: its function hash and its input signature, found without tracing."""

import inspect
import re
import types
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import jax

from jaxdepot.host.collector import collector_paused
from jaxdepot.protocol.documents import one_line, sha256
from jaxdepot.protocol.outline import Outline
from jaxdepot.runtimes.jax.leaves import leaf_type, placement
from jaxdepot.source.canonical import CanonicalProgram
from jaxdepot.source.fingerprint.code_origin import WATCHED, Origin, Origins
from jaxdepot.source.fingerprint.escape_analysis import never_escapes
from jaxdepot.source.fingerprint.graph import ANYONE, AnalysisState, Node, Walk, atom
from jaxdepot.source.fingerprint.impurity import EVERY_FIELD, SET_ORDER
from jaxdepot.source.fingerprint.names import is_class
from jaxdepot.source.fingerprint.outline import outline_of
from jaxdepot.source.fingerprint.patches import patches
from jaxdepot.source.fingerprint.values.jax_objects import add_tree
from jaxdepot.source.fingerprint.values.objects import new_walk

# Part of every function hash. A new value makes the keys of all stored artifacts miss, so change it
# whenever a rule is found to have let through a wrong program.
_RULES = 2


@dataclass(frozen=True, eq=False)
class Identity:
    """A program's hashes, and the walks that gave them."""

    function_hash: str
    signature: str
    inputs: str  # the signature in words
    arrays: Mapping[str, Any] = field(repr=False)  # the large ones, by the SHA-256 of their bytes
    known_objects: Sequence[object] = field(repr=False)  # in one order wherever the key is equal
    program: CanonicalProgram = field(repr=False)
    analysis: AnalysisState = field(repr=False)
    walks: tuple[Walk, Walk] = field(repr=False)

    @property
    def lookup_key(self) -> str:
        """The function hash and the input signature, as one hash."""
        return sha256(f"{self.function_hash} {self.signature}".encode())

    @property
    def place(self) -> str:
        """The file and line of the program's own function."""
        functions = (n.value for n in self.walks[0].nodes if type(n.value) is types.FunctionType)
        own = (f for f in functions if self.analysis.origins.of(f) in WATCHED)
        first = next(own, None) or inspect.unwrap(self.program.fn)
        code = getattr(first, "__code__", None)
        return f"{code.co_filename}:{code.co_firstlineno}" if code else self.program.name

    def outline(self) -> Outline:
        """Return the parts of the key, for people to compare."""
        leaves = (
            (f"{label}{jax.tree_util.keystr(path)}", _leaf_words(leaf))
            for label, argument in _arguments(self.program)
            for path, leaf in jax.tree_util.tree_leaves_with_path(argument)
        )
        return outline_of(*self.walks, leaves)


@collector_paused()
def identify(program: CanonicalProgram, addresses: dict[int, str] | None = None) -> Identity:
    """Return the key of a call. What cannot be read is a doubt, never an error."""
    analysis = AnalysisState(Origins.around(program.fn), addresses=addresses or {})
    code, inputs = new_walk(analysis), new_walk(analysis)
    root = code.root("fn")
    root.add("", program.fn)
    for name, patch in patches(analysis.origins):
        root.add(f"::{name} patched", patch)
    _finish(code)
    root = inputs.root("::")
    words = _add_inputs(root, program)
    _finish(inputs, code)
    if analysis.imported:
        return identify(program)
    if addresses is None:
        found = {n: f"code {code.numbers[n]}" for n in analysis.large_numbers & {*code.numbers}}
        large = analysis.large_numbers & {*inputs.numbers}
        found |= {n: f"input {inputs.numbers[n]}" for n in large}
        if found:
            return identify(program, found)
    root.note(" shared with the function", _sharing(code, inputs))
    known_objects = {id(n.value): n.value for n in code.nodes + inputs.nodes if n.has_identity}
    _doubt_ordered_sets(analysis, program)
    # The audit decides whether a doubt matters. A robot must not have one that the builder lacked.
    doubted = sorted((d.node.walk is code, d.node.reference) for d in analysis.doubts)
    return Identity(
        function_hash=sha256(f"{_RULES} {code.digest()} {doubted}".encode()),
        signature=inputs.digest(),
        inputs=one_line(words, 512),
        arrays=analysis.arrays,
        known_objects=tuple(known_objects.values()),
        program=program,
        analysis=analysis,
        walks=(code, inputs),
    )


def fingerprint(value: object) -> str:
    """Hash any value, alike in every process."""
    return examine(value)[0]


def exact_fingerprint(value: object) -> str | None:
    """Return a fingerprint that only equal values have, or None if part of it cannot be read."""
    digest, doubts = examine(value)
    return None if doubts else digest


def examine(value: object, origins: Origins | None = None) -> tuple[str, list[str]]:
    """Return a value's fingerprint, and the doubts about it."""
    if (text := atom(value)) is not None:
        return sha256(text.encode()), []
    walk = new_walk(AnalysisState(origins or Origins(), reflectors={ANYONE}))
    walk.root("the value").add("", value)
    _finish(walk)
    return walk.digest(), list(map(str, walk.analysis.doubts))


def _finish(*walks: Walk) -> None:
    """Advance walks until none grows: code in one may read members that another holds."""
    while sum(walk.advance(never_escapes) for walk in walks):
        pass


def _arguments(program: CanonicalProgram) -> Iterator[tuple[str, Any]]:
    """Yield the traced arguments, each with its label."""
    statics = program.statics
    for place, argument in program.by_place.items():
        if place not in statics:
            yield _label(place), argument


def _label(place: int | str) -> str:
    return f"args[{place}]" if isinstance(place, int) else f"kwargs[{place!a}]"


def _add_inputs(root: Node, program: CanonicalProgram) -> str:
    """Add all that the input signature covers, and return it in words."""
    words = []
    statics = program.statics
    for place, argument in program.by_place.items():
        if place in statics:
            root.add(f"{_label(place)} static", argument)
            text = f"static {atom(argument) or type(argument).__name__}"
        else:
            text = _add_traced(root, _label(place), argument)
        if place in program.donated:
            root.add(f"{_label(place)} donated", True)
            text = f"donated {text}"
        words.append(text if isinstance(place, int) else f"{place}={text}")
    for name, value in program.options.items():
        root.add(f"option {name}", value)
    root.add("option pack", program.pack)
    return f"({', '.join(words)}){' packed' if program.pack else ''}"


def _add_traced(root: Node, label: str, argument: Any) -> str:
    try:
        leaves, tree = jax.tree.flatten(argument)
        add_tree(root, tree, label)
    except Exception as error:  # noqa: BLE001  flattening runs the user's code; jit will raise it
        root.doubt(f"{label} cannot be flattened ({error})")
        return type(argument).__name__
    kinds = []
    for index, leaf in enumerate(leaves):
        try:
            kinds.append(str(leaf_type(leaf)))
            if sharding := placement(leaf):
                root.add(f"{label} sharding of leaf {index}", sharding)
        except (TypeError, RuntimeError):  # not an array, or a deleted one
            kinds.append(type(leaf).__name__)
            root.add(f"{label} leaf {index}", leaf)
    root.add(f"{label} leaves", " ".join(kinds))
    if jax.tree_util.treedef_is_leaf(tree):
        return kinds[0] if kinds else type(argument).__name__.removesuffix("Type")
    held = ", ".join(kinds) if len(kinds) <= 6 else f"{len(kinds):,} leaves"
    return f"{type(argument).__name__}({held})"


def _leaf_words(leaf: object) -> str:
    try:
        return str(leaf_type(leaf))
    except TypeError:
        return type(leaf).__name__


def _sharing(code: Walk, inputs: Walk) -> str:
    """Say which of the function's objects the inputs hold too, where `is` could tell.

    A class or function that has its name to itself needs no mention, which keeps the signature
    the same when the function is edited.
    """

    def name(node: Node) -> str:
        return node.title and str(getattr(node.value, "__name__", ""))

    distinct = {id(n.value): name(n) for n in code.nodes + inputs.nodes if n.has_identity}
    namesakes = Counter(distinct.values())
    return " ".join(
        f"{number}={code.numbers[key]}"
        for key, number in inputs.numbers.items()
        if key in code.numbers and key in distinct
        if not distinct[key] or namesakes[distinct[key]] > 1
    )


def _doubt_ordered_sets(analysis: AnalysisState, program: CanonicalProgram) -> None:
    may_grow = not analysis.names.isdisjoint(("add", "update"))
    for node in analysis.sets:
        if (len(node.value) > 1 or may_grow) and _order_may_show(node, analysis, program):
            node.doubt(f"is a set, and the program {SET_ORDER}")


def _order_may_show(node: Node, analysis: AnalysisState, program: CanonicalProgram) -> bool:
    holder = node.parent
    while holder and type(holder.value) in (list, dict):
        holder = holder.parent
    held_by = holder and (holder.value if is_class(holder.value) else type(holder.value))
    is_library_state = holder and analysis.origins.of(held_by) in (Origin.LIBRARY, Origin.JAX)
    if is_library_state:
        return False
    for edge in node.edges:
        if static := re.fullmatch(r"(?:args\[(\d+)\]|kwargs\['(\w+)'\]) static", edge):
            number, name = static.groups()
            edge = "." + (name or "".join(program.parameters[int(number) :][:1]))
        name = edge.rpartition(".")[2]
        if not name.isidentifier():
            return len(node.value) > 1
        if any(name in source.sets.ordered for source in analysis.sources):
            return True
        if holder and type(holder.value) is not types.FunctionType:
            if ANYONE in analysis.reflectors or analysis.names & {EVERY_FIELD, "__dict__"}:
                return True
            if not never_escapes(holder):
                analysis.set_attributes.add(name)
    return False
