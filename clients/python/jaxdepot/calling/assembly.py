"""Putting flat code and a signature together into something to call."""

from collections.abc import Callable, Sequence
from typing import Any

from jaxdepot import filtering
from jaxdepot.calling import arrays
from jaxdepot.calling.dispatch import Caller
from jaxdepot.calling.flat import Flat
from jaxdepot.calling.packed import PackedCaller
from jaxdepot.calling.signature import Signature
from jaxdepot.identity.leaves import LeafType
from jaxdepot.program import Arguments


class FilteredCaller:
    """Runs a program whose leaves that are no arrays are static, as under `equinox.filter_jit`."""

    def __init__(self, caller: Caller) -> None:
        self._caller = caller

    def call(self, /, *args: Any, **kwargs: Any) -> Any:
        args, kwargs = filtering.wrap((args, kwargs))
        return filtering.unwrap(self._caller.call(*args, **kwargs))

    def bind(self, values: Sequence[Any]) -> "FilteredCaller":
        return FilteredCaller(self._caller.bind(filtering.wrap(tuple(values))))


def caller_for(
    flat: Flat, signature: Signature, pack: bool, output_leaves: Sequence[LeafType]
) -> Caller | FilteredCaller | PackedCaller:
    """Return what checks and runs the calls of one executable."""
    if pack:
        return PackedCaller(flat, signature, output_leaves)
    caller = Caller(flat, signature)
    return FilteredCaller(caller) if signature.filters else caller


def examples_from(data: bytes, signature: Signature, pack: bool) -> Callable[[], Arguments]:
    """Return a function that makes fresh arguments from an `examples` blob."""
    kinds = [kind for parameter in signature.parameters for kind in parameter.leaves]

    def leaf(host: Any, kind: LeafType) -> Any:
        if pack and not arrays.is_key(kind) and not (kind.weak and kind.shape):
            return host.item() if kind.weak else host.copy()
        return arrays.from_host(host.copy(), kind)

    return lambda: signature.example(list(map(leaf, arrays.decode_leaves(data, kinds), kinds)))
