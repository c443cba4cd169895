"""C for Fourier transforms: one pass of fft.h's `dft` for each axis."""

import math
from typing import NamedTuple

import numpy as np

from jaxdepot.publish.native.step import Step, c_type, constant_bytes, loops
from jaxdepot.publish.native.thunks import Fft, UnsupportedError


class _Grid(NamedTuple):
    """A row-major array that a pass reads or writes."""

    data: str  # a typed pointer
    element: str
    shape: tuple[int, ...]


def fft(step: Step, thunk: Fft) -> str:
    """Return C for an FFT, IFFT, RFFT or IRFFT."""
    if not (thunk.input.is_row_major and thunk.out.is_row_major):
        raise UnsupportedError("a Fourier transform of an array that is not row-major")
    given, out = (
        _Grid(step.elements_of(array), c_type(array.dtype), array.shape)
        for array in (thunk.input, thunk.out)
    )
    rank = len(out.shape)
    passes = list(zip(range(rank - len(thunk.lengths), rank), thunk.lengths, strict=True))
    # The last axis may be real on one side, so it comes first forward, and last in the inverse.
    passes = passes if thunk.inverse else passes[::-1]
    spectrum = given.shape if thunk.inverse else out.shape
    between = []
    if len(passes) > 1:
        memory = step.scratch("complex128", 16 * math.prod(spectrum))
        between = [_Grid(memory, "complex128", spectrum)] * (len(passes) - 1)
    line = step.scratch("complex128", 32 * max(thunk.lengths))
    return "\n".join(
        _transform_axis(step, source, target, axis, length, thunk.inverse, line)
        for source, target, (axis, length) in zip(
            [given, *between], [*between, out], passes, strict=True
        )
    )


def _transform_axis(
    step: Step, source: _Grid, target: _Grid, axis: int, n: int, inverse: bool, line: str
) -> str:
    roots = f"{'inverse_' if inverse else ''}roots_{n}"
    angles = (2j if inverse else -2j) * np.pi * np.arange(n) / n
    step.declarations.append(constant_bytes(roots, np.exp(angles).tobytes()))
    outer, inner = math.prod(source.shape[:axis]), math.prod(source.shape[axis + 1 :])

    def element(grid: _Grid) -> str:
        return f"{grid.data}[(outer * {grid.shape[axis]} + i) * {inner} + inner]"

    result = f"result[i] * (1.0 / {n})" if inverse else "result[i]"
    return loops(
        [("outer", outer), ("inner", inner)],
        f"FOR(i, 0, {source.shape[axis]}) {line}[i] = {element(source)};",
        # An IRFFT is given half of a spectrum whose other half mirrors it.
        f"FOR(i, {source.shape[axis]}, {n}) {line}[i] = __builtin_conj({line}[{n} - i]);",
        f"const complex128 *result = dft({n}, (const complex128 *){roots}, {line});",
        f"FOR(i, 0, {target.shape[axis]}) {element(target)} = ({target.element})({result});",
    )
