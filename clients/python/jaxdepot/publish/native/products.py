"""C for matrix products, and for convolutions, which become matrix products."""

import math
from typing import NamedTuple

from jaxdepot.publish.native.step import EigenUnit, Step, block, c_type, indices, loops, offset
from jaxdepot.publish.native.thunks import Array, Convolution, Dot, UnsupportedError

# From these sizes on, Eigen's packed kernel repays its packing.
_LARGE_VOLUME, _LARGE_SIDE = 32**3, 12
_WIDEST_ROW = 64
_GEMM_BLOCK = 256  # as in gemm.cc
_GEMM = (
    "void {}(long, long, long, const real *, long, long, const real *, long, long, real *, long, "
    "real *)"
)
_PATCH_BYTES = 128 * 1024  # of a convolution's input, gathered at a time


class _Matrix(NamedTuple):
    data: str  # a typed pointer
    row: int  # the stride between rows
    column: int

    def at(self, i: str, j: str) -> str:
        return f"({self.data})[{i} * {self.row} + {j} * {self.column}]"


def dot(step: Step, thunk: Dot) -> str:
    """Return C for a batch of matrix products."""
    lhs, rhs, out = thunk.lhs, thunk.rhs, thunk.out
    paired = thunk.batch_axes + thunk.contracted_axes
    rows = [axis for axis in range(len(lhs.shape)) if axis not in {a for a, _ in paired}]
    columns = [axis for axis in range(len(rhs.shape)) if axis not in {b for _, b in paired}]
    batch = indices("batch", len(thunk.batch_axes))
    out_axes = list(range(len(out.shape)))
    out_batch, out_rows = out_axes[: len(batch)], out_axes[len(batch) : len(batch) + len(rows)]

    def matrix(array: Array, stacked: list[int], down: list[int], across: list[int]) -> _Matrix:
        if len(down) > 1 or len(across) > 1:
            raise UnsupportedError("a product that XLA did not reduce to matrices")
        start = offset(batch, [array.strides[axis] for axis in stacked])
        row, column = (array.strides[axes[0]] if axes else 1 for axes in (down, across))
        return _Matrix(f"{step.elements_of(array)} + {start}", row, column)

    inner = [a for a, _ in thunk.contracted_axes]
    a = matrix(lhs, [a for a, _ in thunk.batch_axes], rows, inner)
    b = matrix(
        rhs, [b for _, b in thunk.batch_axes], [b for _, b in thunk.contracted_axes], columns
    )
    c = matrix(out, out_batch, out_rows, out_axes[len(batch) + len(rows) :])
    m, k = (math.prod(lhs.shape[axis] for axis in axes) for axes in (rows, inner))
    n = math.prod(rhs.shape[axis] for axis in columns)
    dtypes = lhs.dtype, rhs.dtype, out.dtype
    return loops(zip(batch, out.shape, strict=False), _product(step, dtypes, m, n, k, a, b, c))


def convolution(step: Step, thunk: Convolution) -> str:
    """Return C that gathers the patch under each output position, and multiplies by the kernel."""
    given, kernel, out = thunk.input, thunk.kernel, thunk.out
    if not (kernel.is_row_major and out.is_row_major) or given.shape[0] != out.shape[0]:
        raise UnsupportedError("a convolution in a layout that XLA did not make canonical")
    if not out.size:
        return ""
    *window, channels, features = kernel.shape
    depth, per_group = math.prod(window) * channels, features // thunk.groups
    positions = out.size // features
    chunk = min(positions, max(_PATCH_BYTES // max(depth * out.itemsize, 1), 32))
    patches = step.scratch(c_type(given.dtype), chunk * depth * out.itemsize)

    def convolve(first: str, count: int) -> str:
        gather = _gather_patch(step, thunk, f"{first} + patch", f"{patches} + patch * {depth}")
        a = _Matrix(patches, depth, 1)
        b = _Matrix(f"{step.elements_of(kernel)} + group * {per_group}", features, 1)
        start = f"{first} * {features} + group * {per_group}"
        c = _Matrix(f"{step.elements_of(out)} + {start}", features, 1)
        dtypes = given.dtype, kernel.dtype, out.dtype
        return loops(
            [("group", thunk.groups)],
            loops([("patch", count)], gather),
            _product(step, dtypes, count, per_group, depth, a, b, c),
        )

    whole, rest = divmod(positions, chunk)
    code = loops([("chunk", whole)], convolve(f"chunk * {chunk}", chunk))
    return f"{code}\n{convolve(str(whole * chunk), rest)}" if rest else code


def _gather_patch(step: Step, thunk: Convolution, position: str, patch: str) -> str:
    given, out = thunk.input, thunk.out
    *window, channels, features = thunk.kernel.shape
    places, taps = indices("place", len(window) + 1), indices("tap", len(window))
    lines = [f"{c_type(given.dtype)} *to = {patch};"]
    for place, length, stride in zip(places, out.shape, out.strides, strict=False):
        lines.append(f"const ptrdiff_t {place} = ({position}) / {stride // features} % {length};")

    reads, sources, tests = [], [places[0]], ["true"]
    for axis, moves in enumerate(thunk.windows):
        tap = f"({window[axis] - 1} - {taps[axis]})" if moves.reversed else taps[axis]
        at, spread = f"at{axis}", moves.input_dilation
        start = f"{places[axis + 1]} * {moves.stride} - ({moves.padding})"
        reads.append(f"const ptrdiff_t {at} = {start} + {tap} * {moves.kernel_dilation};")
        tests.append(
            f"{at} >= 0 && {at} % {spread} == 0 && {at} < {given.shape[axis + 1] * spread}"
        )
        sources.append(f"{at} / {spread}")
    source = offset([*sources, f"(group * {channels} + i)"], given.strides)
    copy = f"FOR(i, 0, {channels}) to[i] = {step.elements_of(given)}[{source}];"
    body = [
        *reads,
        block(f"if ({' && '.join(tests)})", copy),
        block("else", f"FOR(i, 0, {channels}) to[i] = 0;"),
        f"to += {channels};",
    ]
    return "\n".join([*lines, loops(zip(taps, window, strict=True), *body)])


def _product(
    step: Step, dtypes: tuple[str, ...], m: int, n: int, k: int, a: _Matrix, b: _Matrix, c: _Matrix
) -> str:
    """Return C for c = a b, where a is m by k and b is k by n."""
    element = c_type(dtypes[-1])
    is_blas = set(dtypes) in ({"float32"}, {"float64"}) and c.column == 1 and 1 in a and 1 in b
    if is_blas and m * n * k >= _LARGE_VOLUME and min(m, n, k) >= _LARGE_SIDE:
        gemm = step.eigen(EigenUnit("gemm.cc", element), "gemm", _GEMM)
        rows, columns, depth = (min(side, _GEMM_BLOCK) for side in (m, n, k))
        scratch = step.scratch(element, 8 * (16 + depth * (rows + columns)))
        # Eigen's matrices are column-major, so it finds the transpose, b' a'.
        operands = f"{b.data}, {b.column}, {b.row}, {a.data}, {a.column}, {a.row}"
        return f"{gemm}({n}, {m}, {k}, {operands}, {c.data}, {c.row}, {scratch});"

    if is_blas and b.column == 1 and 1 < n <= _WIDEST_ROW:  # a row's sums stay in registers
        return loops(
            [("i", m)],
            f"{element} __attribute__((ext_vector_type({n}))) sum = 0, row = 0;",
            loops(
                [("p", k)],
                f"memcpy(&row, &{b.at('p', '0')}, {n} * sizeof({element}));",
                f"sum += {a.at('i', 'p')} * row;",
            ),
            f"memcpy(&{c.at('i', '0')}, &sum, {n} * sizeof({element}));",
        )

    total = "float" if element == "_Float16" else element
    term = f"({total}){a.at('i', 'p')} * ({total}){b.at('p', 'j')}"
    if b.column == 1 and n > 1 and total == element:  # add up whole rows of b
        clear = f"FOR(j, 0, {n}) {c.at('i', 'j')} = 0;"
        return loops([("i", m)], clear, loops([("p", k), ("j", n)], f"{c.at('i', 'j')} += {term};"))
    return loops(
        [("i", m), ("j", n)],
        f"{total} sum = 0;",
        loops([("p", k)], "#pragma clang fp reassociate(on)", f"sum += {term};"),
        f"{c.at('i', 'j')} = ({element})sum;",
    )
