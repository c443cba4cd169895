"""Checking a call against the one that was compiled, and naming what differs."""

import abc
import ast
import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import jax

from jaxdepot import filtering
from jaxdepot.calling import static_data, trees
from jaxdepot.calling.interface import Interface, Parameter
from jaxdepot.calling.pytrees import PYTREES
from jaxdepot.calling.static_data import mutable_state
from jaxdepot.errors import SignatureError
from jaxdepot.identity.leaves import LeafType, has_x64, leaf_type, x64
from jaxdepot.normal_form import Call
from jaxdepot.program import Arguments
from jaxdepot.protocol.errors import excerpt

Tree = Any  # a PyTreeDef

_ANY_SHAPE = "Push a build for those arguments, or use @jaxdepot.jit to accept any."
_CHANGED_IN_PLACE = (
    "A static object counts with all that it holds now. Load the program again for the new value, "
    "or bind the old one before it changes."
)
_SAME_KIND = (
    "Python numbers are weakly typed and arrays are not, so results can differ. "
    "Pass the same kind as the Program's example does."
)


class Signature(abc.ABC):
    """Arguments are addressed by their index in `parameters`, however they were passed."""

    def __init__(
        self, name: str, parameters: Sequence[Parameter], x64: bool, filters: bool
    ) -> None:
        self.name = name
        self.parameters = parameters
        self.x64 = x64  # arguments are read as the build read them, whatever the caller has set
        self.filters = filters  # whether leaves that are no arrays are static
        self._at = {p.position: i for i, p in enumerate(parameters) if p.position is not None}
        self._named = {p.name: i for i, p in enumerate(parameters) if p.name is not None}

    def locate(self, count: int, keywords: Sequence[str], bound: int = 0) -> list[int]:
        """Return the index of each positional argument past the `bound`, then of each keyword."""
        found = [self._at.get(position) for position in range(bound + count)]
        found += [self._named.get(name) for name in keywords]
        if None in found or len(set(found)) < len(found):
            self._refuse_count(bound + count, keywords)
        return [index for index in found[bound:] if index is not None]

    def locate_all(self, count: int, keywords: Sequence[str], bound: int = 0) -> list[int]:
        """The same, for a whole call."""
        if bound + count + len(keywords) != len(self.parameters):
            self._refuse_count(bound + count, keywords)
        return self.locate(count, keywords, bound)

    def check(self, index: int, value: Any) -> list[Any]:
        """Return an argument's leaves, or raise `SignatureError`."""
        parameter = self.parameters[index]
        if parameter.static:
            if not self._is_static_value(index, value):
                wanted = self._static_words(index)
                self.refuse(
                    f"the static {parameter.label} = {wanted}, but got {excerpt(value)}",
                    _ANY_SHAPE if mutable_state(value) is None else _CHANGED_IN_PLACE,
                )
            return []
        value = filtering.wrap(value) if self.filters else value
        leaves, tree = jax.tree.flatten(value)
        self.check_tree(index, value, tree)
        with x64(self.x64):
            self.check_leaves(index, value, leaves)
        return leaves

    def check_leaves(self, index: int, value: Any, leaves: Sequence[Any]) -> None:
        parameter = self.parameters[index]
        for number, (leaf, wanted) in enumerate(zip(leaves, parameter.leaves, strict=True)):
            if isinstance(leaf, jax.core.Tracer):
                raise SignatureError(
                    f"{self.name} is compiled code, which jit, grad and vmap cannot trace. "
                    "Call the function itself there, or use @jaxdepot.jit, which does both."
                )
            try:
                got: LeafType | str = leaf_type(leaf)
            except TypeError:
                got = f"a {type(leaf).__name__}"
            if got != wanted:
                self.refuse_leaf(parameter, value, number, got)

    def example(self, leaves: Sequence[Any]) -> Arguments:
        """Arrange leaves as the arguments of a call."""
        rest = iter(leaves)
        pairs = [(p, self._example(index, rest)) for index, p in enumerate(self.parameters)]
        args = tuple(value for p, value in pairs if not p.by_keyword)
        return args, {str(p.name): value for p, value in pairs if p.by_keyword}

    def refuse(self, difference: str, fix: str = _ANY_SHAPE) -> NoReturn:
        raise SignatureError(f"{self.name} was compiled for {difference}.\n{fix}")

    def refuse_leaf(
        self, parameter: Parameter, value: Any, number: int, got: LeafType | str
    ) -> NoReturn:
        path = jax.tree_util.keystr(jax.tree_util.tree_leaves_with_path(value)[number][0])
        wanted = parameter.leaves[number]
        fix = _SAME_KIND if got == wanted._replace(weak=not wanted.weak) else _ANY_SHAPE
        self.refuse(f"{parameter.label}{path} = {wanted}, but got {got}", fix)

    def _refuse_count(self, count: int, keywords: Sequence[str]) -> NoReturn:
        wanted = [f"{p.name}=…" if p.by_keyword else p.name or "…" for p in self.parameters]
        got = [*["…"] * count, *(f"{name}=…" for name in keywords)]
        self.refuse(f"the arguments ({', '.join(wanted)}), but got ({', '.join(got)})")

    @abc.abstractmethod
    def check_tree(self, index: int, value: Any, tree: Tree) -> None: ...

    @abc.abstractmethod
    def output_tree(self, values: Mapping[int, Any]) -> Tree:
        """Return the result's structure, given arguments that passed `check`."""

    @abc.abstractmethod
    def _is_static_value(self, index: int, value: Any) -> bool: ...

    @abc.abstractmethod
    def _static_words(self, index: int) -> str: ...

    @abc.abstractmethod
    def _example(self, index: int, leaves: Iterator[Any]) -> Any: ...


class OwnSignature(Signature):
    """For a robot that has the `Program`, and so the very classes that it was compiled for."""

    def __init__(self, call: Call, outputs: Tree) -> None:
        super().__init__(call.name, parameters_of(call), has_x64(), needs_filter(call, outputs))
        pairs = list(zip(self.parameters, values_of(call), strict=True))
        self._wanted = [value if p.static else jax.tree.structure(value) for p, value in pairs]
        self._words = [excerpt(value) if p.static else "" for p, value in pairs]
        self._states = [mutable_state(value) if p.static else None for p, value in pairs]
        self._outputs = outputs

    def check_tree(self, index: int, value: Any, tree: Tree) -> None:
        wanted = self._wanted[index]
        if tree != wanted and not _equal_by_content(tree, wanted):
            label, kinds = self.parameters[index].label, self.parameters[index].leaves
            example = wanted.unflatten([jax.ShapeDtypeStruct(k.shape, "uint8") for k in kinds])
            why = PYTREES.why_different(
                PYTREES.describe(example, exact_fingerprint), value, label, exact_fingerprint
            )
            self.refuse(why or f"{label} = {excerpt(wanted, 200)}, but got {excerpt(tree, 200)}")

    def output_tree(self, values: Mapping[int, Any]) -> Tree:
        return self._outputs

    def _is_static_value(self, index: int, value: Any) -> bool:
        wanted = self._wanted[index]
        if (state := self._states[index]) is not None:
            if mutable_state(value) == state:
                return True
            if mutable_state(wanted) != state:  # the example was changed, and is no guide now
                return False
        if value is wanted or (type(value) is type(wanted) and (value == wanted) is True):
            return True
        return _equal_by_content(value, wanted)

    def _static_words(self, index: int) -> str:
        return self._words[index]

    def _example(self, index: int, leaves: Iterator[Any]) -> Any:
        wanted = self._wanted[index]
        if self.parameters[index].static:
            return wanted
        return wanted.unflatten(itertools.islice(leaves, wanted.num_leaves))


def exact_fingerprint(value: object) -> str | None:
    from jaxdepot.identity import key

    return key.exact_fingerprint(value)


def _equal_by_content(a: object, b: object) -> bool:
    return (digest := exact_fingerprint(a)) is not None and digest == exact_fingerprint(b)


@dataclass(frozen=True)
class StaticStandIn:
    """Stands for a static argument that is no literal, in `Executable.example_args`."""

    parameter: Parameter

    def __repr__(self) -> str:
        return f"<the {self.parameter.label} that was pushed>"


class DescribedSignature(Signature):
    """For a robot that loads by name, and knows the program's trees only as plain data."""

    def __init__(self, name: str, interface: Interface) -> None:
        super().__init__(name, interface.parameters, interface.has_x64, interface.filters)
        self._outputs = interface.outputs

    def check_tree(self, index: int, value: Any, tree: Tree) -> None:
        parameter = self.parameters[index]
        if why := PYTREES.why_different(parameter.tree, value, parameter.label, exact_fingerprint):
            self.refuse(why, "The executable's example_args() has the trees that it takes.")

    def output_tree(self, values: Mapping[int, Any]) -> Tree:
        own: dict[trees.Node, Any] = {}
        for index, value in values.items():
            own |= PYTREES.own_subtrees(self.parameters[index].tree, value)
        return jax.tree.structure(PYTREES.rebuild(self._outputs, itertools.repeat(0), own))

    def _is_static_value(self, index: int, value: Any) -> bool:
        parameter = self.parameters[index]
        if isinstance(value, StaticStandIn):
            return value.parameter == parameter
        if parameter.literal is not None:
            return trees.to_literal(value) == parameter.literal
        if parameter.digest and parameter.digest == static_data.digest(value):
            return True
        return parameter.fingerprint is not None and parameter.fingerprint == exact_fingerprint(
            value
        )

    def _static_words(self, index: int) -> str:
        return self.parameters[index].literal or "another value"

    def _example(self, index: int, leaves: Iterator[Any]) -> Any:
        parameter = self.parameters[index]
        if not parameter.static:
            return PYTREES.rebuild(parameter.tree, leaves)
        literal = parameter.literal
        return StaticStandIn(parameter) if literal is None else ast.literal_eval(literal)


def needs_filter(call: Call, outputs: Tree) -> bool:
    """Whether a call's arguments or result hold a leaf that `filtering` made static."""
    return call.filters and (
        filtering.has_static_leaves(jax.tree.structure(call.dynamic))
        or filtering.has_static_leaves(outputs)
    )


def values_of(call: Call) -> list[Any]:
    """Return a call's arguments in the order of its parameters."""
    return [*call.args, *(call.kwargs[name] for name in sorted(call.kwargs))]


def parameters_of(call: Call) -> tuple[Parameter, ...]:
    """Describe a call's arguments, leaving out the trees and static values."""
    names = dict(enumerate(call.parameters))
    positions = {name: position for position, name in names.items()}
    keys: list[int | str] = [*range(len(call.args)), *sorted(call.kwargs)]
    parameters = []
    for key, value in zip(keys, values_of(call), strict=True):
        position, name = (
            (key, names.get(key)) if isinstance(key, int) else (positions.get(key), key)
        )
        static = key in call.static.numbers or key in call.static.names
        donated = not call.pack and (key in call.donated.numbers or key in call.donated.names)
        leaves = () if static else tuple(map(leaf_type, jax.tree.leaves(value)))
        parameters.append(Parameter(position, name, isinstance(key, str), static, donated, leaves))
    return tuple(parameters)
