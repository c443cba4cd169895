"""Rebuilding a program's output tree from the robot's own objects, without tracing.

A plain pickle of a tree will not do: local classes and lambdas do not pickle, and a copied
sentinel is no longer the sentinel. So whatever the robot already has is pickled as a reference.
"""

import io
import pickle
import sys
import types
from typing import Any

import jax

from jaxdepot.protocol.documents import reading
from jaxdepot.protocol.errors import InvalidError
from jaxdepot.runtimes.jax.leaves import class_nodes
from jaxdepot.runtimes.jax.pytrees import Tree
from jaxdepot.source.fingerprint.identity import Identity, examine, fingerprint


def write_recipe(outputs: Tree, identity: Identity) -> bytes | None:
    """Return what `follow_recipe` needs, or None when the tree cannot be rebuilt faithfully."""
    file = io.BytesIO()
    try:
        _Writer(file, outputs, identity).dump((fingerprint(outputs), outputs))
        return file.getvalue() if follow_recipe(file.getvalue(), identity) == outputs else None
    except Exception:  # noqa: BLE001 - pickling runs users' code; the caller reports the failure
        return None


def follow_recipe(recipe: bytes, identity: Identity) -> Tree:
    """Rebuild the result's tree. The recipe must be verified, since unpickling runs code."""
    with reading("the result's tree"):
        expected, tree = _Reader(io.BytesIO(recipe), identity).load()
    found, doubts = examine(tree)
    if found != expected:
        why = "; ".join(["the result's classes are not those that it was built with", *doubts[:1]])
        raise InvalidError(why)
    return tree


def _given_nodes(identity: Identity) -> list[tuple[type, object]]:
    return list(class_nodes(jax.tree.structure(identity.program.dynamic)))


class _Writer(pickle.Pickler):
    def __init__(self, file: io.BytesIO, outputs: Tree, identity: Identity) -> None:
        super().__init__(file)
        self._known: dict[int, tuple[Any, ...]] = {
            id(known): ("anchor", index) for index, known in enumerate(identity.known_objects)
        }
        # Kept, so that the ids in `_known` stay theirs.
        self._nodes = given, returned = _given_nodes(identity), list(class_nodes(outputs))
        self._known |= {id(kind): ("class", index) for index, (kind, _) in enumerate(given)}
        for node in returned:
            if node[1] is not None and node in given:
                index = given.index(node)
                # Equal is not enough: 1 equals True, and dicts are equal in any order.
                if _is_alike(node[1], given[index][1]):
                    self._known[id(node[1])] = "data", index

    def persistent_id(self, value: Any) -> tuple[Any, ...] | None:
        if id(value) in self._known:
            return self._known[id(value)]
        kind: Any = type(value)
        by_name = value is None or isinstance(value, type | types.FunctionType)
        if kind.__eq__ is object.__eq__ and not by_name:
            return _global_holding(value)
        return None


def _is_alike(a: object, b: object) -> bool:
    return a is b or fingerprint(a) == fingerprint(b)


def _global_holding(value: object) -> tuple[str, str, str] | None:
    for module_name, module in sorted(sys.modules.copy().items()):
        if module_name != "__main__" and isinstance(module, types.ModuleType):
            for name, held in vars(module).copy().items():
                if held is value:
                    return "global", module_name, name
    return None


class _Reader(pickle.Unpickler):
    def __init__(self, file: io.BytesIO, identity: Identity) -> None:
        super().__init__(file)
        self._identity = identity
        self._given: list[tuple[type, object]] = []

    def persistent_load(self, reference: Any) -> object:
        kind, *where = reference
        if kind == "global":
            return self.find_class(*where)
        if kind == "anchor":
            return self._identity.known_objects[where[0]]
        self._given = self._given or _given_nodes(self._identity)
        return self._given[where[0]][kind == "data"]
