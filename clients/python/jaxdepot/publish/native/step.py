"""One operation being written as a C function, and the helpers for writing C."""

import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from jaxdepot.publish.native.thunks import Array, Buffer, UnsupportedError
from jaxdepot.runtimes.native import image

# The types that generated code computes with.
_ARITHMETIC_TYPES = image.C_TYPES | {
    "float16": "_Float16",
    "complex64": "_Complex float",
    "complex128": "_Complex double",
}


@dataclass(frozen=True, order=True)
class EigenUnit:
    """One of the C++ files over Eigen, for one type and perhaps one greatest size."""

    source: str
    real: str  # "float" or "double"
    capacity: int = 0

    @property
    def suffix(self) -> str:
        """Ends the names of its functions."""
        return f"{self.real}_{self.capacity}"


@dataclass
class Step:
    """Collects what an operation's C needs: buffers, scratch, declarations and Eigen's code."""

    buffers: dict[Buffer, str] = field(default_factory=dict)  # the function's parameters
    scratch_size: int = 0
    declarations: list[str] = field(default_factory=list)  # equal ones are written once
    units: set[EigenUnit] = field(default_factory=set)

    def bytes_of(self, buffer: Buffer) -> str:
        """Return a `char *` to a buffer."""
        return self.buffers.setdefault(buffer, f"b{len(self.buffers)}")

    def elements_of(self, array: Array) -> str:
        """Return a typed pointer to an array."""
        return f"(({c_type(array.dtype)} *){self.bytes_of(array.buffer)})"

    def scratch(self, element: str, size: int) -> str:
        """Reserve `size` aligned bytes for this step alone, and return a typed pointer to them."""
        offset = self.scratch_size
        self.scratch_size += image.aligned(max(size, 1))
        return f"(({element} *)(scratch + {offset}))"

    def eigen(self, unit: EigenUnit, function: str, prototype: str) -> str:
        """Link a function over Eigen, and return its name. `prototype` has `{}` for that."""
        name = f"{function}_{unit.suffix}"
        self.units.add(unit)
        self.declarations.append(prototype.replace("real", unit.real).format(name) + ";")
        return name


def c_type(dtype: str) -> str:
    """Return the C type to compute with."""
    if dtype not in _ARITHMETIC_TYPES:
        raise UnsupportedError(f"a matrix product, convolution or transform of {dtype}")
    return _ARITHMETIC_TYPES[dtype]


def block(head: str, *lines: str) -> str:
    """Return `head { lines }`, indented."""
    body = textwrap.indent("\n".join(filter(None, lines)), "  ")
    return f"{head} {{\n{body}\n}}".lstrip()


def loops(bounds: Iterable[tuple[str, int]], *lines: str) -> str:
    """Return lines inside a loop for each index and its bound, the outermost first."""
    return block(" ".join(f"FOR({index}, 0, {bound})" for index, bound in bounds), *lines)


def indices(prefix: str, count: int) -> list[str]:
    """Return the names of `count` loop indices."""
    return [f"{prefix}{number}" for number in range(count)]


def offset(names: Sequence[str], strides: Sequence[int]) -> str:
    """Return the place of an element, from its indices."""
    terms = [f"{name} * {stride}" for name, stride in zip(names, strides, strict=True)]
    return " + ".join(terms) or "0"


def constant_bytes(name: str, data: bytes) -> str:
    """Return the definition of a constant that the optimiser can read."""
    rows = [data[start : start + 32] for start in range(0, len(data), 32)]
    text = "\n".join('  "\\x' + row.hex(" ").replace(" ", "\\x") + '"' for row in rows) or '""'
    alignment = image.ALIGNMENT if len(data) >= image.ALIGNMENT else 16
    return f"static const _Alignas({alignment}) char {name}[] =\n{text};"
