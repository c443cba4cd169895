"""What plain `jax.jit` of the user's function gives, and whether another result agrees with it."""

import copy
import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxdepot.protocol.documents import one_line
from jaxdepot.protocol.target import NATIVE
from jaxdepot.runtimes.jax import arrays, jax_private
from jaxdepot.runtimes.jax.leaves import leaf_type
from jaxdepot.source.tracing.trace import Staged, plain_trace

Leaves = Sequence[np.ndarray[Any, Any]]

_SERIALS = itertools.count(2**30)  # apart from the audit's


class Comparison:
    """Compares results with plain `jax.jit`'s. A difference counts only if jit itself is steady."""

    def __init__(self, staged: Staged, compiled: Any, inputs: Leaves, backend: str) -> None:
        self.warnings: list[str] = []
        self._staged = staged
        self._compiled = compiled
        self.inputs = inputs
        self._backend = backend
        self.expected: Leaves | None = None
        try:
            self.expected = _plain_jit(staged, compiled)(inputs)
        except Exception as error:  # noqa: BLE001 - the user's function may allow only one trace
            self._give_up(f"a second trace of it fails: {one_line(repr(error), 200)}")

    def for_native_build(self) -> "Comparison":
        """Return a comparison with the same result of jit, which allows for other kernels."""
        other = copy.copy(self)
        other._backend = NATIVE if self._backend == "cpu" else self._backend
        other.warnings = [*self.warnings] * (self.expected is None)
        return other

    def first_difference(self, got: Leaves, accepted: Leaves | None = None) -> int | None:
        """Return the first leaf that is wrong. A result that equals an `accepted` one is right."""
        expected = self.expected
        if expected is None or (accepted and self._difference(accepted, got) is None):
            return None
        while (index := self._difference(expected, got)) is not None:
            if index not in range(min(len(expected), len(got))) or self._is_steady(expected, index):
                return index
            self._give_up(
                f"jax.jit's own {output_name(self._staged, index)} changes from run to run, or "
                "with the last bit of an input"
            )
            got = [*got[:index], expected[index], *got[index + 1 :]]
        return None

    def _is_steady(self, expected: Leaves, index: int) -> bool:
        leaf = slice(index, index + 1)
        return all(self._difference(expected[leaf], other[leaf]) is None for other in self._repeats)

    @functools.cached_property
    def _repeats(self) -> list[Leaves]:
        # Two more traces. A solver's count of steps can survive several nudges, so each gets five.
        runs = [_plain_jit(self._staged, self._compiled) for _ in range(2)]
        random = np.random.default_rng(0)
        return [run(_nudged(self.inputs, random)) for run in runs * 5]

    def _difference(self, expected: Leaves, got: Leaves) -> int | None:
        return first_unequal(expected, got, self._backend)

    def _give_up(self, why: str) -> None:
        self.warnings = self.warnings or [f"its result could not be checked in full, since {why}"]


def output_name(staged: Staged, index: int) -> str:
    """Name a leaf of the result by its path."""
    paths = [path for path, _ in jax.tree_util.tree_leaves_with_path(staged.traced.out_info)]
    return "result" + "".join(map(jax.tree_util.keystr, paths[index : index + 1]))


def on_device(staged: Staged, inputs: Leaves) -> list[Any]:
    """Return copies of the inputs, with the types that the program was traced for."""
    kinds = map(leaf_type, jax.tree.leaves(staged.program.dynamic))
    return [arrays.from_host(x.copy(), kind) for x, kind in zip(inputs, kinds, strict=True)]


def _plain_jit(staged: Staged, compiled: Any) -> Callable[[Leaves], Leaves]:
    """Trace the function anew, with no audit, packing or moving of constants, and compile it.

    `compiled` is the build's own executable. It saves a compile when the code is the same.
    """
    with jax_private.serializable_compiles():
        with jax_private.retracing(next(_SERIALS)):
            traced = plain_trace(staged.program)
        lowered = traced.lower()
        if staged.final is not staged.traced or lowered.as_text() != staged.text:
            compiled = lowered.compile()

    def run(inputs: Leaves) -> Leaves:
        args, kwargs = compiled.in_tree.unflatten(on_device(staged, inputs))
        return arrays.leaves_on_host(compiled(*args, **kwargs))

    return run


def first_unequal(expected: Leaves, got: Leaves, backend: str) -> int | None:
    """Return the index of the first leaf that differs by more than rounding explains."""
    # Two compiles, threads, and a GPU's atomics far more, add in different orders.
    # A native build has its own linear algebra and sines as well.
    tolerance = {"cpu": 1e-4, NATIVE: 1e-3}.get(backend, 1e-2)
    for index, (ours, theirs) in enumerate(itertools.zip_longest(expected, got)):
        if ours is None or theirs is None or not _is_close(ours, theirs, tolerance):
            return index
    return None


def _nudged(inputs: Leaves, random: np.random.Generator) -> Leaves:
    """Move each float up or down by its last bit, as another order of rounding might."""

    def nudged(x: Any) -> Any:
        return np.nextafter(x, np.asarray(random.choice([-np.inf, np.inf], x.shape), x.dtype))

    return [np.asarray(nudged(x) if x.dtype.kind == "f" else x) for x in inputs]


def has_nan(leaf: np.ndarray[Any, Any]) -> bool:
    """Return whether an array of any dtype holds a NaN."""
    return jnp.issubdtype(leaf.dtype, jnp.inexact) and bool(np.isnan(leaf).any())


def _is_close(expected: Any, got: Any, tolerance: float) -> bool:
    if (expected.shape, expected.dtype) != (got.shape, got.dtype):
        return False
    if expected.tobytes() == got.tobytes():
        return True
    if not jnp.issubdtype(expected.dtype, jnp.inexact):
        return False
    epsilon = float(jnp.finfo(expected.dtype).eps)  # type: ignore[no-untyped-call]
    tolerance = max(tolerance, 2 * epsilon)
    expected, got = expected.astype(complex), got.astype(complex)
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    return bool(np.allclose(got, expected, tolerance, tolerance * scale, equal_nan=True))
