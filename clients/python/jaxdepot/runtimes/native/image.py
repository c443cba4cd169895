"""The stored form of a native build: a shared library, less its large constants."""

import math
import re
from collections.abc import Iterator, Sequence

import msgspec
import numpy as np

from jaxdepot.errors import InvalidError
from jaxdepot.protocol.documents import encode, reading, sha256

FORMAT = 1
ALIGNMENT = 64  # of a workspace, and of each large constant

# The types that can cross a library's boundary. C has no portable float16, so it sees the bits.
C_TYPES = {
    "bool": "bool",
    **{f"{sign}int{bits}": f"{sign}int{bits}_t" for sign in ("", "u") for bits in (8, 16, 32, 64)},
    "float16": "uint16_t",
    "float32": "float",
    "float64": "double",
    "complex64": "float",
    "complex128": "double",
}


class Leaf(msgspec.Struct, frozen=True, array_like=True):
    """One row-major array that a library reads or writes. A PRNG key is its uint32 data."""

    path: str  # where it stands in the call, such as "belief.mean"
    dtype: str
    shape: tuple[int, ...]

    @property
    def nbytes(self) -> int:
        """The size of its data."""
        return math.prod(self.shape) * np.dtype(self.dtype).itemsize


class Image(msgspec.Struct, frozen=True):
    """A shared library and its signature. The file is `head`, the constants, then `tail`."""

    format: int
    name: str  # a C identifier, which starts each exported symbol
    inputs: tuple[Leaf, ...]
    outputs: tuple[Leaf, ...]
    constant_sizes: tuple[int, ...]
    head: bytes
    tail: bytes

    def encode(self) -> bytes:
        """Return the bytes to store."""
        return msgspec.msgpack.encode(self)

    @classmethod
    def decode(cls, data: bytes) -> "Image":
        """Read stored bytes.

        Raises:
            InvalidError: they are malformed, or of a later format.
        """
        with reading("the native build"):
            image = msgspec.msgpack.decode(data, type=cls)
        if image.format != FORMAT:
            raise InvalidError(
                f"the native build has format {image.format}, and this jaxdepot reads format "
                f"{FORMAT}: upgrade jaxdepot"
            )
        return image

    def file_parts(self, constants: Sequence[bytes | memoryview]) -> Iterator[bytes | memoryview]:
        """Yield the whole library's file, piece by piece.

        Raises:
            InvalidError: these are not the constants that it was linked for.
        """
        sizes = tuple(memoryview(constant).nbytes for constant in constants)
        if sizes != self.constant_sizes:
            raise InvalidError(
                f"{self.name} has constants of {self.constant_sizes} bytes, but got {sizes}"
            )
        yield self.head
        for constant, size in zip(constants, sizes, strict=True):
            yield constant
            yield bytes(aligned(size) - size)
        yield self.tail


def aligned(size: int) -> int:
    """Round a size up to a multiple of `ALIGNMENT`."""
    return -(-size // ALIGNMENT) * ALIGNMENT


def c_name(program: str) -> str:
    """Return the C identifier for a program's name."""
    name = re.sub(r"\W", "_", program, flags=re.ASCII)
    return f"program_{name}" if name[0].isdigit() else name


def signature_of(inputs: Sequence[Leaf], outputs: Sequence[Leaf]) -> int:
    """Hash a signature into 64 bits, by which a header recognises a library that fits it."""
    return int(sha256(encode([inputs, outputs]))[:16], 16)
