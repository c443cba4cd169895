"""Trees with every class that is registered with JAX."""

from typing import Any

import jax

from jaxdepot.calling.trees import Level, Node, Trees, record


class Pytrees(Trees):
    """Leaves to JAX what is no plain container, and registers stand-ins with it."""

    def split(self, value: Any) -> Level | None:
        """Return the top level of a tree, or None for a leaf."""
        if jax.tree_util.all_leaves([value]):
            return None
        plain = super().split(value)
        if plain and plain.node.kind != "namedtuple":
            return plain
        pairs, tree = jax.tree_util.tree_flatten_with_path(value, is_leaf=lambda x: x is not value)
        _, static = tree.node_data()
        if plain and static is None:  # else the named tuple has a registration of its own
            return plain
        names = [getattr(path[0], "name", getattr(path[0], "key", None)) for path, _ in pairs]
        return record(value, names, [child for _, child in pairs], static)

    def make_stand_in(self, node: Node) -> type:
        """Make a class with the fields of one that this robot may lack."""
        made = super().make_stand_in(node)
        if node.kind == "record":
            jax.tree_util.register_dataclass(made, node.keys, [name for name, _ in node.attributes])
        return made


PYTREES = Pytrees()
