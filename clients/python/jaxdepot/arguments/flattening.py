"""Functions that flatten and rebuild one known tree of Python's own containers, quickly."""

from collections.abc import Callable, Iterator, Sequence
from operator import itemgetter
from typing import Any, Protocol

Flatten = Callable[[Any], Sequence[Any] | None]
Unflatten = Callable[[Sequence[Any]], Any]


class _Splitter(Protocol):
    def split(self, value: Any) -> Any: ...

    def constructor(self, node: Any) -> Unflatten: ...


def flattener(trees: _Splitter, example: Any) -> Flatten:
    """Return a function from a tree like `example` to its leaves, and from any other to None.

    Whatever stands where the example has a leaf is returned as one, for the caller to check.
    """
    level, kind = trees.split(example), type(example)
    if level is None:
        return lambda value: (value,)
    count = len(level.children)
    inner = [(i, flattener(trees, c)) for i, c in enumerate(level.children) if trees.split(c)]
    inner.reverse()  # so that replacing one child with its leaves moves none that are to come
    is_sequence, node = isinstance(example, tuple | list), level.node
    keys = sorted(example) if kind is dict else None

    def flatten(value: Any) -> Sequence[Any] | None:
        if type(value) is not kind:
            return None
        if is_sequence:
            leaves = [*value]
        elif keys is not None and not node.literal:  # with other keys, 1 would pass for True
            leaves = [value[key] for key in keys if key in value]
        elif (own := trees.split(value)) and own.node == node:
            leaves = [*own.children]
        else:
            return None
        if len(leaves) != count or (keys is not None and len(value) != count):
            return None
        for index, flatten_child in inner:
            if (found := flatten_child(leaves[index])) is None:
                return None
            leaves[index : index + 1] = found
        return leaves

    return flatten


def unflattener(trees: _Splitter, example: Any, places: Iterator[int]) -> Unflatten:
    """Return a function that makes a tree like `example`, from the leaves at `places`."""
    if (level := trees.split(example)) is None:
        return itemgetter(next(places))
    parts = [unflattener(trees, child, places) for child in level.children]
    if level.node.kind == "namedtuple":  # the caller's own class, perhaps
        kind = type(example)
        return lambda leaves: kind(*[part(leaves) for part in parts])
    construct = trees.constructor(level.node)
    return lambda leaves: construct([part(leaves) for part in parts])
