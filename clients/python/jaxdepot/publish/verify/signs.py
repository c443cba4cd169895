"""Which results depend on the sign of a singular vector or an eigenvector.

Those signs are arbitrary, and a native build chooses its own. So the program is run in jax with
many choices. A result that the jaxpr shows to be such vectors may follow them, and no other may.
"""

import zlib
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import jaxpr_as_fun

from jaxdepot.protocol.target import NATIVE
from jaxdepot.publish.verify.reference import Leaves, first_unequal, on_device
from jaxdepot.runtimes.jax import arrays
from jaxdepot.source.tracing.constants import CALLS, inner_jaxprs
from jaxdepot.source.tracing.trace import Staged

_TRIALS = 32  # two vectors have the same signs in all of them once in 2**32

# For each primitive: which of its results hold vectors, and the axis that counts those.
_VECTORS = {"eigh": {0: -1}, "svd": {1: -1, 2: -2}}
# These only select or rearrange the elements of their first operand.
_MOVES = {"broadcast_in_dim", "copy", "dynamic_slice", "gather", "reshape", "rev", "slice"}
_MOVES |= {"split", "squeeze", "transpose", "unstack"}


class Signs:
    """A program's results on some inputs, under many choices of its vectors' signs."""

    def __init__(self, staged: Staged, inputs: Leaves) -> None:
        self._unflipped, *self._flipped = _run_trials(staged, inputs)
        # Elements belong to one vector if they flip in the same trials. 0 stands for in none.
        self._labels = {
            index: sum(
                (np.signbit(run[index]) != np.signbit(self._unflipped[index])) * np.int64(2**trial)
                for trial, run in enumerate(self._flipped)
            )
            for index, is_vectors in enumerate(_are_vectors(staged.traced.jaxpr))
            if is_vectors
        }

    def first_dependent(self) -> int | None:
        """Return the first leaf that changes with the signs, other than as the vectors must."""
        runs = (self.matched(run, self._unflipped) for run in self._flipped)
        found = (first_unequal(self._unflipped, run, NATIVE) for run in runs)
        return min((index for index in found if index is not None), default=None)

    def matched(self, got: Leaves, expected: Leaves) -> Leaves:
        """Negate each vector that opposes the expected one: whole, and in every leaf at once."""
        if not self._labels or [x.shape for x in got] != [x.shape for x in expected]:
            return got
        labels = np.concatenate([np.ravel(label) for label in self._labels.values()])
        products = np.concatenate([np.ravel(got[i] * expected[i]) for i in self._labels])
        vectors, members = np.unique(labels, return_inverse=True)
        opposed = vectors[(np.bincount(members, products) < 0) & (vectors != 0)]
        return [
            np.where(np.isin(self._labels[i], opposed), -leaf, leaf) if i in self._labels else leaf
            for i, leaf in enumerate(got)
        ]


def _are_vectors(closed: Any, given: Sequence[bool] = ()) -> list[bool]:
    """Return whether each result is a factorisation's vectors, at most indexed or rearranged."""
    jaxpr = getattr(closed, "jaxpr", closed)
    known = {id(variable): mark for variable, mark in zip(jaxpr.invars, given, strict=False)}
    for equation in jaxpr.eqns:
        name, count = equation.primitive.name, len(equation.outvars)
        operands = [known.get(id(operand), False) for operand in equation.invars]
        if name in _VECTORS:
            marks = [index in _VECTORS[name] for index in range(count)]
        elif name in CALLS:
            marks = _are_vectors(next(inner_jaxprs(equation)), operands)
        elif name == "cond":
            branches = (_are_vectors(branch, operands[1:]) for branch in inner_jaxprs(equation))
            marks = list(map(all, zip(*branches, strict=True)))
        elif name in ("scan", "while"):
            marks = _are_vectors(equation.params["jaxpr" if name == "scan" else "body_jaxpr"])
        else:
            marks = [name in _MOVES and operands[0]] * count
        known.update(zip(map(id, equation.outvars), marks, strict=True))
    return [known.get(id(result), False) for result in jaxpr.outvars]


def _run_trials(staged: Staged, inputs: Leaves) -> list[Leaves]:
    """Return the results with jax's own signs, and then with others, all from one executable."""
    trial = 0

    def choose(matrix_bytes: Any, shape: tuple[int, ...]) -> Any:
        # As with any solver, one matrix gets the same signs wherever it is factorised.
        random = np.random.default_rng([trial, zlib.crc32(np.asarray(matrix_bytes).tobytes())])
        return random.random(shape) < (0.5 if trial else 0)

    run = jax.jit(jaxpr_as_fun(_with_flips(staged.traced.jaxpr, choose)))
    leaves = on_device(staged, inputs)
    results: list[Leaves] = []
    while trial <= _TRIALS:
        results.append(arrays.leaves_on_host(run(*leaves)))
        trial += 1
    return results


def _with_flips(value: Any, choose: Callable[..., Any]) -> Any:
    """Rewrite a jaxpr, or any in an equation's parameter, to negate the chosen vectors."""
    if isinstance(value, tuple) and any(hasattr(part, "eqns") for part in value):
        return getattr(value, "_make", tuple)(_with_flips(part, choose) for part in value)
    if not hasattr(value, "eqns"):
        return value
    if getattr(value, "jaxpr", value) is not value:
        return value.replace(jaxpr=_with_flips(value.jaxpr, choose))

    def rewritten(equation: Any) -> Any:
        if equation.primitive.name in _VECTORS and len(equation.outvars) > 1:
            return _flipping(equation, choose)
        params = {name: _with_flips(param, choose) for name, param in equation.params.items()}
        return equation.replace(params=params)

    return value.replace(eqns=list(map(rewritten, value.eqns)))


def _flipping(equation: Any, choose: Callable[..., Any]) -> Any:
    """Return an equation that factorises as this one does, and negates the chosen vectors."""

    def factorize(matrix: Any) -> list[Any]:
        results = list(equation.primitive.bind(matrix, **equation.params))
        shape = (*matrix.shape[:-2], max(matrix.shape[-2:]))
        flips = jax.pure_callback(
            lambda matrix_bytes: choose(matrix_bytes, shape),
            jax.ShapeDtypeStruct(shape, bool),
            matrix.view(np.uint8),
        )
        # A left singular vector and its right one share a sign.
        for index, axis in _VECTORS[equation.primitive.name].items():
            vectors = results[index]
            chosen = jnp.expand_dims(flips[..., : vectors.shape[axis]], -2 if axis == -1 else -1)
            results[index] = jnp.where(chosen, -vectors, vectors)
        return results

    (call,) = jax.make_jaxpr(jax.jit(factorize))(equation.invars[0].aval).eqns
    return call.replace(invars=equation.invars, outvars=equation.outvars)
