"""The result of a program with `pack=True`, before it is unpacked."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(eq=False)
class PackedForm:
    """A tree and its layout in buffers. It compares by identity, which makes feeding back cheap."""

    tree: Any
    layout: Any


class Packed:
    """A result that is still in its few device buffers, from `Executable.packed`.

    Pass it to a packed program in place of the tree that it holds, or open it with `unpack`.
    """

    __slots__ = ("_buffers", "_form")

    def __init__(self, form: PackedForm, buffers: Sequence[Any]) -> None:
        self._form = form
        self._buffers = buffers

    def unpack(self) -> Any:
        """Return the tree, with NumPy leaves."""
        return self._form.tree.unflatten(self._form.layout.unpack(self._buffers))

    def block_until_ready(self) -> "Packed":
        """Wait for the device, and return this result."""
        for buffer in self._buffers:
            buffer.block_until_ready()
        return self

    def __repr__(self) -> str:
        return f"<Packed: {self._form.tree.num_leaves} leaves in {len(self._buffers)} buffers>"
