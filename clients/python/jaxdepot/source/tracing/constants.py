"""Turning large captured arrays into arguments, wherever in the jaxpr they hide.

JAX lifts a loop's or a branch's constants to the top, but a nested jit keeps its own. So each
equation that holds one is traced again, with the constant replaced by an argument.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import numpy as np
from jax import lax
from jax.extend.core import Literal

from jaxdepot.arguments.arrays import LeafType
from jaxdepot.arguments.interface import Constant
from jaxdepot.protocol import limits
from jaxdepot.protocol.documents import sha256
from jaxdepot.runtimes.jax import arrays, jax_private

LARGE = 256 * limits.KIB

CALLS = {"jit", "pjit", "closed_call", "checkpoint", "remat2"}
CALLS |= {"custom_jvp_call", "custom_vjp_call"}


class Constants:
    """The large constants of one jaxpr. Equal arrays count once."""

    def __init__(self, closed: Any) -> None:
        self.values: dict[Constant, np.ndarray[Any, Any]] = {}
        self._closed = closed
        self._by_id: dict[int, Constant] = {}
        for value, aval in _large(closed):
            if id(value) not in self._by_id and len(self.values) < limits.CONSTANTS:
                kind = LeafType(tuple(aval.shape), str(aval.dtype), False)
                host = arrays.to_host(value, kind)
                constant = self._by_id[id(value)] = Constant(sha256(arrays.raw_bytes(host)), kind)
                self.values.setdefault(constant, host)

    def evaluate(self, given: Sequence[Any], args: Sequence[Any]) -> list[Any]:
        """Trace the jaxpr again, with `given` in place of `values`."""
        tracers = dict(zip(self.values, given, strict=True))
        swaps = {key: tracers[constant] for key, constant in self._by_id.items()}
        return _evaluate(self._closed, lambda value: swaps.get(id(value), value), args)


def inner_jaxprs(equation: Any) -> Iterator[Any]:
    """Yield the jaxprs among an equation's parameters."""
    for value in equation.params.values():
        for part in value if isinstance(value, tuple | list) else [value]:
            if hasattr(part, "eqns"):
                yield part


def _opened(jaxpr: Any) -> tuple[Any, Sequence[Any]]:
    return getattr(jaxpr, "jaxpr", jaxpr), getattr(jaxpr, "consts", ())


def _is_large(aval: Any) -> bool:
    plain = type(aval).__name__ == "ShapedArray" and isinstance(aval.dtype, np.dtype)
    return plain and not aval.weak_type and aval.size * aval.dtype.itemsize >= LARGE


def _large(closed: Any) -> Iterator[tuple[Any, Any]]:
    jaxpr, consts = _opened(closed)
    for value, variable in zip(consts, jaxpr.constvars, strict=False):
        if _is_large(variable.aval):
            yield value, variable.aval
    for equation in jaxpr.eqns:
        yield from _large_in(equation)


def _large_in(equation: Any) -> Iterator[tuple[Any, Any]]:
    for operand in equation.invars:
        if isinstance(operand, Literal) and _is_large(operand.aval):
            yield operand.val, operand.aval
    if _can_open(equation):
        for inner in inner_jaxprs(equation):
            yield from _large(inner)


def _can_open(equation: Any) -> bool:
    # Opening a jit would drop its sharding constraints, so such a one keeps its constants.
    placed = (*equation.params.get("in_shardings", ()), *equation.params.get("out_shardings", ()))
    if any(isinstance(sharding, jax.sharding.Sharding) for sharding in placed):
        return False
    name = equation.primitive.name
    return name in (*CALLS, "scan", "while", "cond") and "branches_platforms" not in equation.params


def _evaluate(closed: Any, swap: Callable[[Any], Any], args: Sequence[Any]) -> list[Any]:
    jaxpr, consts = _opened(closed)
    equations = [
        e.replace(primitive=_Swapping(e, swap)) if any(_large_in(e)) else e for e in jaxpr.eqns
    ]
    return jax_private.eval_jaxpr(jaxpr.replace(eqns=equations), list(map(swap, consts)), *args)


class _Swapping:
    """Takes a primitive's place in one equation, while JAX evaluates the rest as it stands."""

    def __init__(self, equation: Any, swap: Callable[[Any], Any]) -> None:
        self._equation = equation
        self._swap = swap

    def __getattr__(self, name: str) -> Any:
        return getattr(self._equation.primitive, name)

    def bind(self, *operands: Any, **bind_params: Any) -> Any:
        equation, swap = self._equation, self._swap
        inner = list(inner_jaxprs(equation))
        if not (_can_open(equation) and any(any(_large(jaxpr)) for jaxpr in inner)):
            return equation.primitive.bind(*map(swap, operands), **bind_params)
        # Some versions of JAX put Python functions ahead of the operands.
        args = [swap(operand) for operand in operands[len(operands) - len(equation.invars) :]]

        def run(jaxpr: Any, *args: Any) -> list[Any]:
            return _evaluate(jaxpr, swap, args)

        name, params = equation.primitive.name, equation.params
        if name == "scan":
            return _scan(equation, run, args)
        if name == "while":
            first, second = params["cond_nconsts"], params["cond_nconsts"] + params["body_nconsts"]
            return lax.while_loop(
                lambda carry: run(params["cond_jaxpr"], *args[:first], *carry)[0],
                lambda carry: run(params["body_jaxpr"], *args[first:second], *carry),
                args[second:],
            )
        if name == "cond":
            branches = [lambda *rest, branch=branch: run(branch, *rest) for branch in inner]
            return lax.switch(args[0], branches, *args[1:])
        # Derivatives were taken already, so a call's custom rules no longer matter.
        (called,) = inner
        return run(called, *args)


def scan_counts(equation: Any) -> tuple[int, int]:
    """Return how many of a scan's operands are fixed, and how many are carried."""
    body = _opened(equation.params["jaxpr"])[0]

    def count_unstacked(outer: Sequence[Any], inner: Sequence[Any]) -> int:
        return sum(a.aval.ndim == b.aval.ndim for a, b in zip(outer, inner, strict=True))

    # JAX's versions record these counts differently, but the shapes always tell.
    carried = count_unstacked(equation.outvars, body.outvars)
    return count_unstacked(equation.invars, body.invars) - carried, carried


def _scan(equation: Any, run: Callable[..., list[Any]], args: list[Any]) -> list[Any]:
    params = equation.params
    fixed, carried = scan_counts(equation)

    def step(carry: list[Any], row: list[Any]) -> tuple[list[Any], list[Any]]:
        results = run(params["jaxpr"], *args[:fixed], *carry, *row)
        return results[:carried], results[carried:]

    options = {name: params[name] for name in ("length", "reverse", "unroll")}
    carry, rows = args[fixed : fixed + carried], args[fixed + carried :]
    carry, stacked = lax.scan(step, carry, rows, **options)
    return [*carry, *stacked]
