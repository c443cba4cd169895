"""The shapes of a build's results, read from its `interface` blob with no NumPy and no pickle."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import msgspec

from jaxdepot.protocol.documents import reading

_Leaf = tuple[tuple[int, ...], str, bool]  # a shape, a dtype, and whether that is weak


class _Node(msgspec.Struct, array_like=True):
    """The first fields of `arguments.trees.Node`."""

    kind: str
    children: tuple[_Node | None, ...] = ()
    keys: tuple[str, ...] = ()


class _Results(msgspec.Struct):
    """The fields of `arguments.interface.Interface` that describe its results."""

    outputs: _Node | None
    output_leaves: tuple[_Leaf, ...]
    flat_outputs: tuple[_Leaf, ...]


def result_types(interface: bytes) -> dict[str, str]:
    """Return each result's type by its path: `{"result.torque": "float32[7]"}`.

    Raises `InvalidError`.
    """
    with reading("an interface"):
        results = msgspec.msgpack.decode(interface, type=_Results)
        leaves = results.output_leaves or results.flat_outputs
        types = (f"{dtype}[{','.join(map(str, shape))}]" for shape, dtype, _ in leaves)
        return dict(zip(_paths(results.outputs, "result"), types, strict=True))


def first_difference(before: Mapping[str, str], after: Mapping[str, str]) -> str | None:
    """Say how two builds' `result_types` first differ, or return None."""
    for path in (*before, *after):
        if before.get(path) != after.get(path):
            return f"{path} was {before.get(path, 'absent')}, and is {after.get(path, 'absent')}"
    # C code, and code that unpacks a named tuple, take the results by their order.
    return None if list(before) == list(after) else "they come in another order"


def _paths(node: _Node | None, path: str) -> Iterator[str]:
    if node is None:
        yield path
        return
    for index, child in enumerate(node.children):
        step = f".{node.keys[index]}" if index < len(node.keys) else f"[{index}]"
        yield from _paths(child, path + step)
