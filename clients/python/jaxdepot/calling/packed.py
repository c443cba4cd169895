"""The call path of a program with `pack=True`."""

from collections.abc import Sequence
from typing import Any

import jax

from jaxdepot.calling.dispatch import OTHER_DEVICE, Bound
from jaxdepot.calling.flat import Flat
from jaxdepot.calling.packing import Layout, output_layouts, parts_of
from jaxdepot.calling.signature import Signature, Tree
from jaxdepot.identity.leaves import LeafType, has_x64, x64


class _Form:
    """A tree and its layout. Compared by identity, which is what makes feeding back cheap."""

    def __init__(self, tree: Tree, layout: Layout) -> None:
        self.tree = tree
        self.layout = layout


class Packed:
    """A result that is still in its few device buffers, from `Executable.packed`.

    Pass it to a packed program in place of the tree that it holds, or open it with `unpack`.
    """

    __slots__ = ("_buffers", "_form")

    def __init__(self, form: _Form, buffers: Sequence[Any]) -> None:
        self._form = form
        self._buffers = buffers

    def unpack(self) -> Any:
        """Return the tree, with NumPy leaves."""
        return self._form.tree.unflatten(self._form.layout.unpack(self._buffers))

    def block_until_ready(self) -> "Packed":
        for buffer in self._buffers:
            buffer.block_until_ready()
        return self

    def __repr__(self) -> str:
        return f"<Packed: {self._form.tree.num_leaves} leaves in {len(self._buffers)} buffers>"


class PackedCaller:
    """Runs one packed executable, less any bound arguments."""

    def __init__(
        self,
        flat: Flat,
        signature: Signature,
        output_leaves: Sequence[LeafType],
        bound: Bound = Bound(),  # noqa: B008
    ) -> None:
        self.signature = signature
        self._flat = flat
        self._output_leaves = output_leaves
        self._bound = bound
        self._layouts = [Layout(parameter.leaves) for parameter in signature.parameters]
        # The tree and the packed form that last passed the check, for each argument.
        self._trees: list[Tree] = [None] * len(self._layouts)
        self._forms: list[_Form | None] = [None] * len(self._layouts)
        # Classes come back as the signature has them, whichever look-alikes the caller passed.
        outputs = signature.output_tree({})
        parts = parts_of(outputs)
        self._is_tuple = parts is not None
        layouts = output_layouts(outputs, output_leaves)
        self._outputs = [_Form(*pair) for pair in zip(parts or [outputs], layouts, strict=False)]

    def bind(self, values: Sequence[Any]) -> "PackedCaller":
        def place(index: int, leaves: Sequence[Any], start: int) -> list[Any]:
            start += len(self._flat.constants)
            buffers = self._layouts[index].pack(leaves, checked=True) or []
            return [self._flat.place(buffer, start + i) for i, buffer in enumerate(buffers)]

        values = [value.unpack() if type(value) is Packed else value for value in values]
        bound = self._bound.extended(self.signature, values, place)
        return PackedCaller(self._flat, self.signature, self._output_leaves, bound)

    def call(self, /, *args: Any, **kwargs: Any) -> Any:
        result = self.call_packed(*args, **kwargs)
        return tuple(part.unpack() for part in result) if self._is_tuple else result.unpack()

    def call_packed(self, /, *args: Any, **kwargs: Any) -> Any:
        if has_x64() != self.signature.x64:
            with x64(self.signature.x64):
                return self.call_packed(*args, **kwargs)
        indices = self.signature.locate_all(len(args), list(kwargs), len(self._bound.values))
        buffers = list(self._bound.leaves)
        for index, value in sorted(zip(indices, [*args, *kwargs.values()], strict=True)):
            buffers += self._buffers(index, value)
        if why := self._flat.why_other_device(buffers):
            self.signature.refuse(why, OTHER_DEVICE)
        results = self._flat.run(buffers)
        parts = []
        for form in self._outputs:
            count = len(form.layout.groups)
            parts.append(Packed(form, results[:count]))
            results = results[count:]
        return tuple(parts) if self._is_tuple else parts[0]

    def _buffers(self, index: int, value: Any) -> Sequence[Any]:
        if self.signature.parameters[index].static:
            return self.signature.check(index, value)
        if type(value) is Packed:
            if value._form is not self._forms[index]:
                self._check_form(index, value._form)
            return value._buffers
        leaves, tree = jax.tree.flatten(value)
        if self._trees[index] is None or tree != self._trees[index]:
            self.signature.check_tree(index, value, tree)
            self._trees[index] = tree
        buffers = self._layouts[index].pack(leaves, checked=False)
        if buffers is None:
            self.signature.check_leaves(index, value, leaves)
            buffers = self._layouts[index].pack(leaves, checked=True)
        return buffers or []

    def _check_form(self, index: int, form: _Form) -> None:
        parameter = self.signature.parameters[index]
        shapes = [jax.ShapeDtypeStruct(kind.shape, "uint8") for kind in form.layout.kinds]
        value = form.tree.unflatten(shapes)
        self.signature.check_tree(index, value, form.tree)
        for number, kind in enumerate(form.layout.kinds):
            if kind != parameter.leaves[number]:
                self.signature.refuse_leaf(parameter, value, number, kind)
        self._forms[index] = form
