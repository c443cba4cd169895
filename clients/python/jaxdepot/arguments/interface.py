"""Everything about calling an artifact but its code. It is stored as the `interface` blob."""

import msgspec

from jaxdepot.arguments.arrays import LeafType
from jaxdepot.arguments.trees import Node
from jaxdepot.protocol.documents import reading


class Parameter(msgspec.Struct, frozen=True):
    """One argument of the call that was compiled."""

    position: int | None  # where it can be passed by position
    name: str | None  # where it can be passed by keyword
    by_keyword: bool  # how it was passed to the build
    static: bool = False
    donated: bool = False
    leaves: tuple[LeafType, ...] = ()
    tree: Node | None = None
    # Of a static argument only:
    fingerprint: str | None = None  # None when it cannot be hashed exactly
    literal: str | None = None  # its value, where that is a Python literal
    digest: str | None = None  # from `static_data`

    @property
    def label(self) -> str:
        """Its name in a message."""
        return f"kwargs[{self.name!r}]" if self.by_keyword else f"args[{self.position}]"


class Constant(msgspec.Struct, frozen=True):
    """A large captured array, which the executable takes ahead of its arguments."""

    digest: str
    type: LeafType


class Interface(msgspec.Struct, frozen=True):
    """A build's parameters, results, constants and devices."""

    parameters: tuple[Parameter, ...]  # in the executable's order: positions, then sorted keywords
    outputs: Node | None
    output_leaves: tuple[LeafType, ...]  # where packed
    output_recipe: bytes | None  # see `output_tree`
    constants: tuple[Constant, ...]
    pack: bool
    flat_inputs: int  # how many arrays the executable itself takes
    flat_outputs: tuple[LeafType, ...]  # and what it returns: buffers where packed, else the leaves
    devices: tuple[int, ...]  # ids, in the executable's order
    mesh: tuple[tuple[str, int], ...]  # the axes, when there are several devices
    custom_calls: tuple[str, ...]
    effects: bool
    x64: bool | None = None  # whether 64-bit types were on; None where 0.1 built it
    filters: bool = False  # whether leaves that are no arrays are static: see `filtering`

    @property
    def has_x64(self) -> bool:
        """Whether its arguments are read with 64-bit types on."""
        if self.x64 is not None:
            return self.x64
        kinds = [kind for parameter in self.parameters for kind in parameter.leaves]
        kinds += (*self.flat_outputs, *(constant.type for constant in self.constants))
        return any(kind.dtype in ("float64", "int64", "uint64", "complex128") for kind in kinds)

    def encode(self) -> bytes:
        """Return the blob's content."""
        return msgspec.msgpack.encode(self)

    @classmethod
    def decode(cls, data: bytes) -> "Interface":
        """Parse the blob's content. Raises `InvalidError`."""
        with reading("the interface"):
            return msgspec.msgpack.decode(data, type=cls)
