"""The key of a call: its function hash and its input signature, found without tracing."""

import inspect
import re
import types
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import jax

from jaxdepot.identity.confinement import is_confined
from jaxdepot.identity.graph import ANYONE, Node, Survey, Walk, atom
from jaxdepot.identity.jax_objects import add_tree
from jaxdepot.identity.leaves import leaf_type, placement
from jaxdepot.identity.names import is_class
from jaxdepot.identity.objects import new_walk
from jaxdepot.identity.outside import EVERY_FIELD, SET_ORDER
from jaxdepot.identity.ownership import WATCHED, Owner, Owners
from jaxdepot.identity.patches import patches
from jaxdepot.normal_form import Call
from jaxdepot.pausing import collector_paused
from jaxdepot.protocol.documents import one_line, sha256

if TYPE_CHECKING:
    from jaxdepot.protocol.outline import Outline

# Part of every function hash. A new value makes the keys of all stored artifacts miss, so change it
# whenever a rule is found to have let through a wrong program.
_RULES = 2


@dataclass(frozen=True, eq=False)
class Identity:
    function_hash: str
    signature: str
    inputs: str  # the signature in words
    arrays: Mapping[str, Any] = field(repr=False)  # the large ones, by the SHA-256 of their bytes
    anchors: Sequence[object] = field(repr=False)  # in the same order wherever the key is equal
    call: Call = field(repr=False)
    survey: Survey = field(repr=False)
    walks: tuple[Walk, Walk] = field(repr=False)

    @property
    def key(self) -> str:
        return sha256(f"{self.function_hash} {self.signature}".encode())

    @property
    def place(self) -> str:
        """The file and line of the program's own function."""
        functions = (n.value for n in self.walks[0].nodes if type(n.value) is types.FunctionType)
        own = (f for f in functions if self.survey.owners.of(f) in WATCHED)
        first = next(own, None) or inspect.unwrap(self.call.fn)
        code = getattr(first, "__code__", None)
        return f"{code.co_filename}:{code.co_firstlineno}" if code else self.call.name

    def outline(self) -> "Outline":
        from jaxdepot.identity.outlining import outline_of  # a robot that hits never needs it

        leaves = (
            (f"{label}{jax.tree_util.keystr(path)}", _leaf_words(leaf))
            for label, argument in _arguments(self.call)
            for path, leaf in jax.tree_util.tree_leaves_with_path(argument)
        )
        return outline_of(*self.walks, leaves)


@collector_paused()
def identify(call: Call, addresses: dict[int, str] | None = None) -> Identity:
    """Return the key of a call. What cannot be read is a doubt, never an error."""
    survey = Survey(Owners.around(call.fn), addresses=addresses or {})
    code, inputs = new_walk(survey), new_walk(survey)
    root = code.root("fn")
    root.add("", call.fn)
    for name, patch in patches(survey.owners):
        root.add(f"::{name} patched", patch)
    _finish(code)
    root = inputs.root("::")
    words = _add_inputs(root, call)
    _finish(inputs, code)
    if survey.imported:
        return identify(call)
    if addresses is None:
        found = {n: f"code {code.numbers[n]}" for n in survey.large_numbers & {*code.numbers}}
        found |= {n: f"input {inputs.numbers[n]}" for n in survey.large_numbers & {*inputs.numbers}}
        if found:
            return identify(call, found)
    root.note(" shared with the function", _sharing(code, inputs))
    anchors = {id(n.value): n.value for walk in (code, inputs) for n in walk.nodes if n.anchor}
    _doubt_ordered_sets(survey, call)
    # The audit decides whether a doubt matters. A robot must not have one that the builder lacked.
    doubted = sorted((d.node.walk is code, d.node.reference) for d in survey.doubts)
    return Identity(
        function_hash=sha256(f"{_RULES} {code.digest()} {doubted}".encode()),
        signature=inputs.digest(),
        inputs=one_line(words, 512),
        arrays=survey.arrays,
        anchors=tuple(anchors.values()),
        call=call,
        survey=survey,
        walks=(code, inputs),
    )


def fingerprint(value: object) -> str:
    """Hash any value, alike in every process."""
    return examine(value)[0]


def exact_fingerprint(value: object) -> str | None:
    """Return a fingerprint that only equal values have, or None if part of it cannot be read."""
    digest, doubts = examine(value)
    return None if doubts else digest


def examine(value: object, owners: Owners | None = None) -> tuple[str, list[str]]:
    """Return a value's fingerprint, and the doubts about it."""
    if (text := atom(value)) is not None:
        return sha256(text.encode()), []
    walk = new_walk(Survey(owners or Owners(), reflectors={ANYONE}))
    walk.root("the value").add("", value)
    _finish(walk)
    return walk.digest(), list(map(str, walk.survey.doubts))


def _finish(*walks: Walk) -> None:
    """Code that one walk meets may read members of objects that the other holds."""
    while sum(walk.advance() for walk in walks):
        pass


def _arguments(call: Call) -> Iterator[tuple[str, Any]]:
    """Yield the traced arguments, each with its label."""
    statics = call.statics
    for place, argument in _by_place(call):
        if place not in statics:
            yield _label(place), argument


def _by_place(call: Call) -> list[tuple[int | str, Any]]:
    return [*enumerate(call.args), *sorted(call.kwargs.items())]


def _label(place: int | str) -> str:
    return f"args[{place}]" if isinstance(place, int) else f"kwargs[{place!a}]"


def _add_inputs(root: Node, call: Call) -> str:
    """Add all that the input signature covers, and return it in words."""
    words = []
    statics = call.statics
    for place, argument in _by_place(call):
        if place in statics:
            root.add(f"{_label(place)} static", argument)
            text = f"static {atom(argument) or type(argument).__name__}"
        else:
            text = _add_traced(root, _label(place), argument)
        if place in call.donated.numbers or place in call.donated.names:
            root.add(f"{_label(place)} donated", True)
            text = f"donated {text}"
        words.append(text if isinstance(place, int) else f"{place}={text}")
    for name, value in call.options.items():
        root.add(f"option {name}", value)
    root.add("option pack", call.pack)
    return f"({', '.join(words)}){' packed' if call.pack else ''}"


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

    distinct = {id(n.value): name(n) for walk in (code, inputs) for n in walk.nodes if n.anchor}
    namesakes = Counter(distinct.values())
    return " ".join(
        f"{number}={code.numbers[key]}"
        for key, number in inputs.numbers.items()
        if key in code.numbers and key in distinct
        if not distinct[key] or namesakes[distinct[key]] > 1
    )


def _doubt_ordered_sets(survey: Survey, call: Call) -> None:
    may_grow = not survey.names.isdisjoint(("add", "update"))
    for node in survey.sets:
        if (len(node.value) > 1 or may_grow) and _order_may_show(node, survey, call):
            node.doubt(f"is a set, and the program {SET_ORDER}")


def _order_may_show(node: Node, survey: Survey, call: Call) -> bool:
    holder = node.parent
    while holder and type(holder.value) in (list, dict):
        holder = holder.parent
    held_by = holder and (holder.value if is_class(holder.value) else type(holder.value))
    is_library_state = holder and survey.owners.of(held_by) in (Owner.LIBRARY, Owner.JAX)
    if is_library_state:
        return False
    for edge in node.edges:
        if static := re.fullmatch(r"(?:args\[(\d+)\]|kwargs\['(\w+)'\]) static", edge):
            number, name = static.groups()
            edge = "." + (name or "".join(call.parameters[int(number) :][:1]))
        name = edge.rpartition(".")[2]
        if not name.isidentifier():
            return len(node.value) > 1
        if any(name in source.sets.ordered for source in survey.sources):
            return True
        if holder and type(holder.value) is not types.FunctionType:
            if ANYONE in survey.reflectors or survey.names & {EVERY_FIELD, "__dict__"}:
                return True
            if not is_confined(holder):
                survey.set_attributes.add(name)
    return False
