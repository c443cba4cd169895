"""The hash of a function's own code.

Syntax is what stays equal across Python versions, but a file may have changed since it was
imported. So source counts only if it compiles to the code that is loaded. Failing that, the
bytecode is hashed, which is as safe and holds for one Python version.
"""

import ast
import functools
import hashlib
import linecache
import sys
import warnings
from collections.abc import Iterator, Mapping
from types import CodeType, FunctionType
from typing import Any

from jaxdepot.source.fingerprint.code.ast_normalize import (
    POSTPONED_ANNOTATIONS,
    NormalizedAst,
    constant_text,
)
from jaxdepot.source.fingerprint.code.bytecode import Chain, nested, reads_of
from jaxdepot.source.fingerprint.code.set_order import SetUse, set_use

_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
_BLOCKS = "body", "orelse", "finalbody", "handlers", "cases"
_NESTED_FLAG = 0x10


class FunctionCode:
    """What a function's code says, whatever values it has been given."""

    def __init__(self, code: CodeType, namespace: Mapping[str, Any]) -> None:
        self.parts = tuple((part, reads_of(part)) for part in nested(code))
        self.annotations = ""  # of the functions inside it, which the digest leaves out
        self.annotation_reads: set[Chain] = set()  # the globals that only they read
        self._definition = _definition(code, namespace)
        if self._definition:
            normalized = NormalizedAst(self._definition, [part for part, _ in self.parts])
            text, self.may_make_sets = normalized.text, normalized.may_make_sets
            self.annotations = normalized.annotations
            self.annotation_reads = normalized.annotation_reads
        else:
            text = _bytecode_text(code)
            self.may_make_sets = any(
                reads.builds_set
                or not reads.globals.keys().isdisjoint([("set",), ("frozenset",)])
                or any(type(constant) is frozenset for constant in part.co_consts)
                for part, reads in self.parts
            )
        self.digest = hashlib.sha256(text.encode()).hexdigest()

    @functools.cached_property
    def sets(self) -> SetUse:
        """Where the order of a set may show."""
        if self._definition:
            return set_use(self._definition)
        chains = (chain for _, reads in self.parts for chain in (*reads.globals, *reads.variables))
        names = frozenset().union(*chains, *(reads.names for _, reads in self.parts))
        line = self.parts[0][0].co_firstlineno if self.may_make_sets else None
        return SetUse(names, frozenset(), line)


_SOURCES: dict[int, FunctionCode] = {}  # each keeps its code alive, so the id stays its own


def source_of(code: CodeType, namespace: Mapping[str, Any]) -> FunctionCode:
    """Return a code object's `FunctionCode`, which is remembered."""
    if source := _SOURCES.get(id(code)):
        return source
    if len(_SOURCES) > 2**14:
        _SOURCES.clear()
    source = _SOURCES[id(code)] = FunctionCode(code, namespace)
    return source


def bytecode_digest(code: CodeType) -> str:
    """Hash code for this version of Python alone."""
    return hashlib.sha256(_bytecode_text(code).encode()).hexdigest()


def _bytecode_text(code: CodeType) -> str:
    return f"{sys.implementation.cache_tag} {_essence(code)!a}"


def matches_its_file(namespace: Mapping[str, Any]) -> bool:
    """Does a module's file still compile to the functions and methods that are loaded?"""
    members = list(namespace.values())
    members += [item for cls in members if isinstance(cls, type) for item in vars(cls).values()]
    codes = (member.__code__ for member in members if type(member) is FunctionType)
    return all(_definition(c, namespace) for c in codes if c.co_filename == namespace["__file__"])


def _definition(code: CodeType, namespace: Mapping[str, Any]) -> _Definition | None:
    """Return the syntax that compiles to `code`, if its file still holds it."""
    try:
        with open(code.co_filename, "rb") as file:
            text: str | bytes = file.read()
    except (OSError, ValueError):  # a notebook's cell, or a module in a zip file
        text = "".join(linecache.getlines(code.co_filename, dict(namespace)))
    flags, essence = code.co_flags & POSTPONED_ANNOTATIONS, _essence(code)
    candidates = _definitions(text, flags, code.co_name == "<lambda>").get(code.co_name, [])
    if len(candidates) > 1:  # the nearest is nearly always the one
        candidates = sorted(candidates, key=lambda pair: _distance(pair[1], code))
    return next((node for compiled, node in candidates if _essence(compiled) == essence), None)


def _distance(node: _Definition, code: CodeType) -> int:
    line = node.body.lineno if isinstance(node, ast.Lambda) else node.lineno
    return abs(line - code.co_firstlineno)


def _first_line(node: _Definition) -> int:
    decorators = [] if isinstance(node, ast.Lambda) else node.decorator_list
    return decorators[0].lineno if decorators else node.lineno


@functools.lru_cache(maxsize=64)
def _definitions(
    text: str | bytes, flags: int, lambdas: bool
) -> dict[str, list[tuple[CodeType, _Definition]]]:
    """Compile a file, and pair each of its lambdas, or else each `def`, with its code object."""
    try:
        with warnings.catch_warnings():  # importing the file gave them already
            warnings.simplefilter("ignore")
            tree = ast.parse(text)
            nodes = _mark_lambdas(tree) if lambdas else _functions(tree)
            by_line = {_first_line(node): node for node in nodes}
            module = compile(tree, "<source>", "exec", flags, dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError):
        return {}
    found: dict[str, list[tuple[CodeType, _Definition]]] = {}
    for code in nested(module):
        node = by_line.get(code.co_firstlineno)
        if node and code.co_name == getattr(node, "name", "<lambda>"):
            found.setdefault(code.co_name, []).append((code, node))
    return found


def _functions(tree: ast.Module) -> Iterator[_Definition]:
    pending: list[Any] = [*tree.body]
    for node in pending:
        if isinstance(node, _Definition):
            yield node
        for name in _BLOCKS:
            pending += getattr(node, name, ())


def _mark_lambdas(tree: ast.Module) -> Iterator[_Definition]:
    """Yield each lambda, moved to a line of its own: Python 3.10 records no columns."""
    lambdas = [node for node in ast.walk(tree) if type(node) is ast.Lambda]
    for line, node in enumerate(lambdas, start=2**24):
        node.lineno = node.end_lineno = line
        node.col_offset = node.end_col_offset = 0
        yield node


def _essence(code: CodeType) -> tuple[object, ...]:
    """Return all that decides what code does: not its file, lines or columns."""
    return (
        code.co_name,
        code.co_code,
        getattr(code, "co_exceptiontable", b""),
        (code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount),
        code.co_flags & ~_NESTED_FLAG,
        (code.co_names, code.co_varnames, code.co_cellvars, code.co_freevars),
        [_essence(c) if type(c) is CodeType else constant_text(c) for c in code.co_consts],
    )
