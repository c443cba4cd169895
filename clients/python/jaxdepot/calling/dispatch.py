"""The call path. A call is checked in Python once, and equal calls then run as `jax.jit`'s do."""

import logging
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax

from jaxdepot import jax_private
from jaxdepot.calling import arrays
from jaxdepot.calling.flat import Flat, warn_of_slow_path
from jaxdepot.calling.signature import Signature, Tree
from jaxdepot.calling.static_data import mutable_state
from jaxdepot.errors import SignatureError
from jaxdepot.identity.leaves import has_x64, leaf_type, x64
from jaxdepot.normal_form import Selection

log = logging.getLogger("jaxdepot")

OTHER_DEVICE = "Load the program under that jax.default_device, or use @jaxdepot.jit."
_REMEMBERED = 64  # forms of call per executable, against callers whose trees never compare equal


@dataclass(frozen=True)
class Bound:
    """Leading arguments that were fixed by `bind`."""

    values: tuple[Any, ...] = ()
    leaves: tuple[Any, ...] = ()  # on the device

    def extended(
        self, signature: Signature, values: Sequence[Any], place: Callable[..., Any]
    ) -> "Bound":
        """`place(index, leaves, start)` turns an argument's leaves into the executable's own."""
        all_values, all_leaves = list(self.values), list(self.leaves)
        indices = signature.locate(len(values), (), len(self.values))
        for index, value in zip(indices, values, strict=True):
            parameter = signature.parameters[index]
            if parameter.donated or index != len(all_values):
                why = (
                    "is donated" if parameter.donated else "was compiled as a keyword, after others"
                )
                raise SignatureError(f"{signature.name} cannot bind {parameter.label}: it {why}.")
            leaves = [arrays.snapshot(leaf) for leaf in signature.check(index, value)]
            with x64(signature.x64):
                all_leaves += place(index, leaves, len(all_leaves))
            all_values.append(
                value if parameter.static else jax.tree.structure(value).unflatten(leaves)
            )
        return Bound(tuple(all_values), tuple(all_leaves))


def static_selection(signature: Signature, bound: int) -> Selection:
    """Return where static arguments can stand in a call that omits the bound ones."""
    static = [parameter for parameter in signature.parameters[bound:] if parameter.static]
    numbers = tuple(p.position - bound for p in static if p.position is not None)
    return Selection(numbers, tuple(p.name for p in static if p.name is not None))


def form_of(static: Selection, args: Any, kwargs: Any) -> tuple[list[Any], Hashable]:
    """Return a call's leaves, and what equal calls have in common: None where that is unknown."""
    dynamic, statics = static.split(args, kwargs)
    leaves, tree = jax.tree.flatten(dynamic)
    try:
        values = tuple((key, type(value), value) for key, value in statics.items())
        form: Any = tree, tuple(map(leaf_type, leaves)), values
        hash(form)
    except TypeError:
        return leaves, None
    return leaves, None if any(isinstance(leaf, jax.core.Tracer) for leaf in leaves) else form


class _Plan(NamedTuple):
    outputs: Tree
    order: list[int] | None  # None when the call's leaves are in the executable's order already


class Caller:
    """Runs one executable, less any bound arguments."""

    def __init__(self, flat: Flat, signature: Signature, bound: Bound = Bound()) -> None:
        self.signature = signature
        self._flat = flat
        self._bound = bound
        self._static = static_selection(signature, len(bound.values))
        self._plans: dict[Hashable, _Plan] = {}
        self._static_states: dict[int | str, object] = {}  # as they last passed the check
        self._shortcuts = has_tested_dispatcher()
        self.call = fast(signature.name, self._check_and_run, self._static)

    def bind(self, values: Sequence[Any]) -> "Caller":
        def place(index: int, leaves: Sequence[Any], start: int) -> list[Any]:
            start += len(self._flat.constants)
            return [self._flat.place(leaf, start + i) for i, leaf in enumerate(leaves)]

        return Caller(
            self._flat, self.signature, self._bound.extended(self.signature, values, place)
        )

    def _check_and_run(self, /, *args: Any, **kwargs: Any) -> tuple[Any, Any]:
        if has_x64() != self.signature.x64:
            # No shortcut here: with 64-bit types off, JAX takes float64 and float32 for equal.
            with x64(self.signature.x64):
                return self.call(*args, **kwargs), None
        statics = self._static.split(args, kwargs)[1]
        states = {key: mutable_state(value) for key, value in statics.items()}
        if all(state is None for state in states.values()):
            return self.run(*args, **kwargs)
        # No shortcut here either, since it would not notice a change in place.
        if states != self._static_states:
            self._plan(args, kwargs, None)
            self._static_states = states
        return self.run(*args, **kwargs)[0], None

    def run(self, /, *args: Any, **kwargs: Any) -> tuple[Any, Any]:
        """Run a call, checked if its form is new. Returns its result, and a shortcut or None."""
        leaves, form = form_of(self._static, args, kwargs)
        plan = self._plans.get(form) or self._plan(args, kwargs, form)
        if plan.order is not None:
            leaves = [leaves[i] for i in plan.order]
        leaves = [*self._bound.leaves, *leaves]
        if why := self._flat.why_other_device(leaves):
            self.signature.refuse(why, OTHER_DEVICE)
        try:
            if plan.order is not None or not self._shortcuts:
                return plan.outputs.unflatten(self._flat.run(leaves)), None
            results, record = self._flat.run_with_record(leaves)
        except ValueError as error:
            if not self._flat.is_misplaced(leaves):
                raise
            self.signature.refuse(f"arguments that are placed otherwise: {error}")
        result = plan.outputs.unflatten(results)
        return result, self._shortcut(record, result)

    def _shortcut(self, record: Any, result: Any) -> Any:
        try:
            made = jax_private.shortcut(
                record, [*self._flat.constants, *self._bound.leaves], result
            )
        except Exception as error:  # noqa: BLE001 - a private call; without it, calls are only slower
            warn_of_slow_path(error)
            made = None
        self._shortcuts = made is not None
        return made

    def _plan(self, args: Any, kwargs: Any, form: Hashable) -> _Plan:
        keywords = sorted(kwargs)
        indices = self.signature.locate_all(len(args), keywords, len(self._bound.values))
        values = dict(zip(indices, [*args, *(kwargs[name] for name in keywords)], strict=True))
        owners = [
            index for index, value in values.items() for _ in self.signature.check(index, value)
        ]
        order = (
            None if owners == sorted(owners) else sorted(range(len(owners)), key=owners.__getitem__)
        )
        plan = _Plan(
            self.signature.output_tree(dict(enumerate(self._bound.values)) | values), order
        )
        if form is not None and len(self._plans) < _REMEMBERED:
            self._plans[form] = plan
        return plan


def fast(name: str, run: Callable[..., tuple[Any, Any]], static: Selection) -> Callable[..., Any]:
    """Put JAX's C++ dispatcher in front of `run`, which returns a result and a shortcut."""
    try:
        if has_tested_dispatcher():
            return jax_private.dispatcher(name, run, static.numbers, static.names)
        log.info("%s: calls go through Python, as jax %s is untested", name, jax.__version__)
    except Exception as error:  # noqa: BLE001 - a private call; without it, calls are only slower
        warn_of_slow_path(error)
    return lambda *args, **kwargs: run(*args, **kwargs)[0]


def has_tested_dispatcher() -> bool:
    return jax.__version__ in jax_private.TESTED_DISPATCHERS
