"""XLA's executable as typed data: memory, and the thunks that work on it in order."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from jaxdepot.errors import BuildError


class UnsupportedError(BuildError):
    """A program uses something that native builds lack. The message names it."""


class Buffer(NamedTuple):
    """A range of bytes in one of XLA's allocations.

    A value is written and read through equal buffers. Buffers that merely overlap hold values
    that are never alive together.
    """

    allocation: int
    offset: int
    size: int


@dataclass(frozen=True)
class Array:
    """A buffer with a type. Strides count elements."""

    buffer: Buffer
    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self.shape)

    @property
    def itemsize(self) -> int:
        """The bytes of one element, in an array that has any."""
        return self.buffer.size // self.size

    def has_order(self, axes: Sequence[int]) -> bool:
        """Whether its axes lie in memory in this order, the slowest first."""
        wanted = strides_of(self.shape, axes)
        pairs = zip(self.shape, self.strides, wanted, strict=True)
        return not self.size or all(length == 1 or a == b for length, a, b in pairs)

    @property
    def is_row_major(self) -> bool:
        """Whether it is laid out as C and NumPy lay arrays out."""
        return self.has_order(range(len(self.shape)))


def strides_of(shape: Sequence[int], axes: Sequence[int]) -> tuple[int, ...]:
    """Return the strides of a dense array whose axes lie in this order, the slowest first."""
    strides, stride = [0] * len(shape), 1
    for axis in reversed(axes):
        strides[axis] = stride
        stride *= shape[axis]
    return tuple(strides)


@dataclass(frozen=True)
class Kernel:
    """Calls a function of XLA's LLVM IR once for each workgroup."""

    name: str
    buffers: tuple[Buffer, ...]  # the arguments, then the results
    workgroups: tuple[int, int, int]


@dataclass(frozen=True)
class Copy:
    """Copies an array, perhaps into another layout."""

    source: Array
    destination: Array


@dataclass(frozen=True)
class Dot:
    """A batch of matrix products. Axes come in pairs: that of `lhs`, and that of `rhs`."""

    lhs: Array
    rhs: Array
    out: Array
    batch_axes: tuple[tuple[int, int], ...]
    contracted_axes: tuple[tuple[int, int], ...]


class Window(NamedTuple):
    """How a convolution's kernel moves along one spatial axis."""

    stride: int
    padding: int  # before the first element
    kernel_dilation: int
    input_dilation: int
    reversed: bool


@dataclass(frozen=True)
class Convolution:
    """Arrays are [batch, *space, features], and the kernel is [*space, in, out]."""

    input: Array
    kernel: Array
    out: Array
    windows: tuple[Window, ...]
    groups: int


@dataclass(frozen=True)
class Sort:
    """Sorts arrays together and in place, by a function of XLA's LLVM IR."""

    arrays: tuple[Array, ...]
    axis: int
    comparator: str


@dataclass(frozen=True)
class TopK:
    """Finds the `k` largest of each row of `length` float32 values."""

    values: Buffer
    top: Buffer
    indices: Buffer
    rows: int
    length: int
    k: int


@dataclass(frozen=True)
class Fft:
    """Transforms the last `len(lengths)` axes. One side is real in an RFFT or an IRFFT."""

    input: Array
    out: Array
    lengths: tuple[int, ...]
    inverse: bool


@dataclass(frozen=True)
class CustomCall:
    """Calls a library by name, as JAX does for LAPACK."""

    target: str
    options: Mapping[str, str]
    arguments: tuple[Array, ...]
    results: tuple[Array, ...]


@dataclass(frozen=True)
class While:
    """Runs `body` for as long as `condition` leaves true in `predicate`."""

    condition: tuple["Thunk", ...]
    predicate: Buffer
    body: tuple["Thunk", ...]


@dataclass(frozen=True)
class Repeat:
    """A loop whose length XLA knows."""

    count: int
    body: tuple["Thunk", ...]


@dataclass(frozen=True)
class Conditional:
    """Runs one branch. A bool's true picks the first, and an int32 out of range the last."""

    index: Buffer
    branches: tuple[tuple["Thunk", ...], ...]


Operation = Kernel | Copy | Dot | Convolution | Sort | TopK | Fft | CustomCall
Thunk = Operation | While | Repeat | Conditional


@dataclass(frozen=True)
class Schedule:
    """A whole program. No thunk writes to a parameter or a literal."""

    thunks: tuple[Thunk, ...]
    parameters: tuple[Array, ...]
    results: tuple[Array, ...]
    literals: Mapping[int, bytes]  # by allocation


def walk(thunks: Sequence[Thunk]) -> Iterator[Thunk]:
    """Yield every thunk, however deep in loops and branches it lies."""
    for thunk in thunks:
        yield thunk
        match thunk:
            case While():
                yield from walk(thunk.condition + thunk.body)
            case Repeat():
                yield from walk(thunk.body)
            case Conditional():
                yield from walk(sum(thunk.branches, ()))
