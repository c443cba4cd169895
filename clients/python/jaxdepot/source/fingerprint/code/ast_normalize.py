"""Writing out a function's syntax, less all that cannot change what it does.

That is positions, docstrings, annotations that nothing reads, and what Python versions add.
"""

import ast
import itertools
import struct
from collections.abc import Iterator, Sequence
from types import CodeType
from typing import Any

from jaxdepot.source.fingerprint.code.bytecode import Chain

POSTPONED_ANNOTATIONS = 0x1000000  # the flag of `from __future__ import annotations`

_NOT_SYNTAX = {"ctx", "kind", "type_comment"}
_FUNCTIONS = ast.FunctionDef, ast.AsyncFunctionDef
_SCOPES = *_FUNCTIONS, ast.Lambda
_SET_WORDS = {"set", "frozenset", "keys", "items", "union", "symmetric_difference"}
# An annotation made of these alone only looks names up.
_PASSIVE = {ast.Name, ast.Attribute, ast.Subscript, ast.Tuple, ast.List, ast.Constant, ast.Load}
_PASSIVE |= {ast.BinOp, ast.BitOr}


class NormalizedAst:
    """A function's syntax as `text`, and what only its annotations read."""

    def __init__(self, definition: Any, codes: Sequence[CodeType]) -> None:
        """`codes` is what the definition compiles to, outermost first."""
        self._has_set_display = False
        self._chains: set[Chain] = set()  # dotted names; after an expression, "" comes first
        self._definition = definition
        self._annotations: list[ast.expr] = []  # those left out of the text
        self._fields_of_classes: set[ast.AST] = set()
        self._keeps_annotations = False
        words = list(self._words(definition))
        # The syntax shows neither the class that mangles private names nor a `__future__` import.
        words += sorted({name for code in codes for name in code.co_names if "__" in name[1:-2]})
        if self._keeps_annotations:
            words.append(str(codes[0].co_flags & POSTPONED_ANNOTATIONS))
        self.text = "\n".join(words)
        names = itertools.chain.from_iterable(self._chains)
        self.may_make_sets = self._has_set_display or not _SET_WORDS.isdisjoint(names)
        body, self._chains = self._chains, set()
        self.annotations = " ".join(self._words(self._annotations))  # of inner functions
        self.annotation_reads = {  # the dotted names that only they read
            chain
            for chain in self._chains
            if not any(chain[: len(used)] == used[: len(chain)] for used in body)
        }

    def _words(self, root: Any) -> Iterator[str]:
        pending = [root]
        while pending:
            node = pending.pop()
            kind = type(node)
            if kind is ast.Name:
                self._chains.add((node.id,))
                yield f"${node.id}" if node.id != "__debug__" else f"debug {__debug__}"
            elif kind is ast.Attribute:
                names: Chain = ()
                while type(node) is ast.Attribute:
                    names, node = (node.attr, *names), node.value
                if type(node) is not ast.Name:
                    pending.append(node)
                self._chains.add(chain := (getattr(node, "id", ""), *names))
                yield f"${'.'.join(chain)}"
            elif kind is ast.BinOp:  # most of numerical code, so it has a short way
                pending += node.left, node.right
                yield type(node.op).__name__
            elif kind is ast.Constant:
                yield f"={constant_text(node.value)}"
            elif kind is list:
                pending += node
                yield f"[{len(node)}"
            elif kind is str or kind is int or node is None:
                yield ascii(node)
            else:
                name, fields = self._essentials(node)
                pending += fields.values()
                yield f"{name}({','.join(fields)})"

    def _essentials(self, node: Any) -> tuple[str, dict[str, Any]]:
        kind = type(node)
        fields = {
            name: value
            for name in node._fields
            if name not in _NOT_SYNTAX and (value := getattr(node, name, None)) not in (None, [])
        }
        if kind in _SCOPES:
            self._trim_header(node, fields)
        elif kind is ast.arg:
            self._set_aside(fields, "annotation")
        elif kind is ast.ClassDef:
            self._fields_of_classes.update(_annotated_in(node))
        elif kind is ast.AnnAssign:
            if node in self._fields_of_classes or not _is_passive(node.annotation):
                self._keeps_annotations = True
            elif node.value:  # in a function, it has no effect
                return "Assign", {"targets": [node.target], "value": node.value}
            else:
                del fields["annotation"]
        elif kind is ast.JoinedStr:  # 3.12 leaves empty strings among the parts
            fields["values"] = [part for part in node.values if getattr(part, "value", None) != ""]
        elif kind is ast.Assert:
            return f"Assert {__debug__}", fields
        elif kind is ast.Set or kind is ast.SetComp:
            self._has_set_display = True
        if type(fields.get("body")) is list:
            fields["body"] = [statement for statement in node.body if not _is_idle(statement)]
        return kind.__name__, fields

    def _trim_header(self, node: Any, fields: dict[str, Any]) -> None:
        """Drop what ran when the function was made, since the walk has its results."""
        if node is not self._definition:
            self._set_aside(fields, "returns")
            return
        for name in ("decorator_list", "returns", "type_params"):
            fields.pop(name, None)
        args = node.args
        groups = args.posonlyargs, args.args, [args.vararg], args.kwonlyargs, [args.kwarg]
        fields["args"] = [[parameter.arg for parameter in group if parameter] for group in groups]

    def _set_aside(self, fields: dict[str, Any], name: str) -> None:
        if name in fields and _is_passive(fields[name]):
            self._annotations.append(fields.pop(name))
        elif name in fields:
            self._keeps_annotations = True


def constant_text(value: object) -> object:
    """Return what stands for a constant, alike in every process."""
    if isinstance(value, tuple):
        return tuple(map(constant_text, value))
    if isinstance(value, frozenset):
        return sorted(ascii(constant_text(item)) for item in value)
    if isinstance(value, float):
        return "float", struct.pack("<d", value)
    return hex(value) if type(value) is int else ascii(value)


def _is_idle(statement: Any) -> bool:
    kind = type(statement)
    return kind is ast.Pass or (kind is ast.Expr and type(statement.value) is ast.Constant)


def _is_passive(annotation: ast.AST) -> bool:
    return type(annotation) is ast.Name or _PASSIVE.issuperset(map(type, ast.walk(annotation)))


def _annotated_in(cls: ast.ClassDef) -> Iterator[ast.AST]:
    pending: list[ast.AST] = [*cls.body]
    for node in pending:
        if type(node) is ast.AnnAssign:
            yield node
        elif type(node) not in _SCOPES:
            pending += ast.iter_child_nodes(node)
