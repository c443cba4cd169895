"""Could a function depend on the order of a set, which changes with the hash seed?"""

import ast
from collections.abc import Collection
from typing import Any, NamedTuple

SET_NAMES = "set", "frozenset"
_BLIND_CALLS = {"all", "any", "bool", "isinstance", "len", "max", "min", "print", "sorted"}
_BLIND_METHODS = {"add", "discard", "isdisjoint", "issubset", "issuperset", "remove"}
_SET_METHODS = {"copy", "difference", "intersection", "symmetric_difference", "union"}
_MESSENGERS = {"print", "debug", "info", "warn", "warning", "error"}
_MUTATORS = {"append", "appendleft", "extend", "insert", "next", "pop", "setdefault", "update"}
_SET_OPERATORS = ast.BitAnd, ast.BitOr, ast.BitXor, ast.Sub
_COMPREHENSIONS = ast.GeneratorExp, ast.ListComp, ast.SetComp


class SetUse(NamedTuple):
    """Where the order of a set may show in one function."""

    ordered: frozenset[str]  # the variables and attributes whose order may show
    blind_calls: frozenset[str]  # the functions and methods whose results' order cannot
    line: int | None  # where it makes a set whose order may show


def set_use(function: ast.AST) -> SetUse:
    """Follow each value through a function, to where its order may show."""
    parents: dict[Any, Any] = {}
    uses: dict[str, list[Any]] = {}
    calls: dict[str, list[Any]] = {}
    made, operations = [], []
    renamed: set[str] = set()  # read in ways that are not followed here
    views = set()  # variables that hold a dict's keys or items
    pending: list[Any] = [function]
    for node in pending:
        kind = type(node)
        if kind is ast.Name:
            if type(node.ctx) is ast.Load:
                uses.setdefault(node.id, []).append(node)
                if node.id in SET_NAMES and _is_factory(node, parents):
                    made.append(node)
            continue
        if kind is ast.Attribute and type(node.ctx) is ast.Load:
            uses.setdefault(node.attr, []).append(node)
        elif _makes_set(node):
            made.append(node)
        elif kind in (ast.BinOp, ast.AugAssign) and isinstance(node.op, _SET_OPERATORS):
            operations.append(node)
        elif kind is ast.Call:
            calls.setdefault(_callee(node) or "", []).append(node)
        elif kind is ast.Assign and any(map(_is_view, getattr(node.value, "elts", [node.value]))):
            views |= {getattr(n, "id", "") for t in node.targets for n in ast.walk(t)} - {""}
        else:
            renamed.update(_indirect_reads(node))
        for value in vars(node).values():
            for child in value if type(value) is list else (value,):
                if isinstance(child, ast.AST) and child._fields:
                    parents[child] = node
                    pending.append(child)
    made += (
        node
        for node in operations
        if any(_is_view(o) or getattr(o, "id", "") in views for o in ast.iter_child_nodes(node))
    )
    shared = {n for node in pending if type(node) in (ast.Global, ast.Nonlocal) for n in node.names}

    def shows_order(expressions: list[Any]) -> bool:
        pending, seen = list(expressions), set(expressions)
        for node in pending:
            heirs = _heirs(node, parents, uses, shared)
            if heirs is None:
                if _is_in_message(node, parents):
                    continue
                return True
            pending += [heir for heir in heirs if heir not in seen]
            seen.update(heirs)
        return False

    return SetUse(
        frozenset(renamed.union(name for name, nodes in uses.items() if shows_order(nodes))),
        frozenset(name for name, nodes in calls.items() if not shows_order(nodes)),
        next((node.lineno for node in made if shows_order([node])), None),
    )


def is_unordered(items: Collection[object]) -> bool:
    """Return whether a set's order may differ by process. That of integers does not."""
    return not all(type(item) in (int, bool) for item in items)


def _indirect_reads(node: Any) -> list[str]:
    kind = type(node)
    if kind is ast.Constant and type(node.value) is str:  # on its way to `getattr`, perhaps
        return [node.value]
    if kind is ast.alias and node.asname:
        return [node.name]
    return list(node.kwd_attrs) if kind is ast.MatchClass else []


def _is_view(node: Any) -> bool:
    return _callee(node) in ("keys", "items")


def _makes_set(node: Any) -> bool:
    kind = type(node)
    if kind is ast.Set:
        return is_unordered([getattr(item, "value", None) for item in node.elts])
    if kind is ast.Call and _callee(node) in ("union", "symmetric_difference"):
        return type(node.func) is ast.Attribute
    if kind is ast.Call and type(node.func) is ast.Name and node.func.id in SET_NAMES:
        return not (node.args and _callee(node.args[0]) == "range")
    return kind is ast.SetComp


def _is_factory(name: ast.Name, parents: dict[Any, Any]) -> bool:
    """Is the class itself handed on to make sets, as in `defaultdict(set)` or `set.union`?"""
    parent = parents[name]
    if type(parent) is ast.Call:
        return name is not parent.func and _callee(parent) not in ("isinstance", "issubclass")
    return type(parent) in (ast.keyword, ast.Attribute)


def _is_in_message(node: Any, parents: dict[Any, Any]) -> bool:
    while not isinstance(parents.get(node), ast.stmt | None):
        node = parents[node]
    statement = parents.get(node)
    if type(statement) is ast.Expr:
        return _callee(node) in _MESSENGERS
    return type(statement) is ast.Raise or node is getattr(statement, "msg", None)


def _callee(node: Any) -> str | None:
    function = getattr(node, "func", None)
    return getattr(function, "id", None) or getattr(function, "attr", None)


def _heirs(
    node: Any, parents: dict[Any, Any], uses: dict[str, list[Any]], shared: set[str]
) -> list[Any] | None:
    """Return the expressions that the order of `node` passes to, or None if it may show here."""
    parent: Any = parents.get(node)
    kind = type(parent)
    if kind in (ast.Compare, ast.Expr, ast.Assert, ast.If, ast.While, ast.UnaryOp):
        return []
    if kind is ast.BoolOp or (kind is ast.BinOp and isinstance(parent.op, _SET_OPERATORS)):
        return [parent]
    if kind is ast.IfExp:
        return [] if node is parent.test else [parent]
    if kind is ast.Call and node is not parent.func and not parent.keywords:
        callee, plain = _callee(parent), type(parent.func) is ast.Name
        if callee in (_BLIND_CALLS if plain else _BLIND_METHODS - {"add"}):
            return []
        return [parent] if callee in (SET_NAMES if plain else _SET_METHODS) else None
    if kind is ast.Attribute and getattr(node, "id", None) not in SET_NAMES:
        if parent.attr in _SET_METHODS:
            return [parents[parent]]
        return [] if parent.attr in _BLIND_METHODS or parent.attr == "update" else None
    if kind is ast.comprehension and isinstance(parents[parent], _COMPREHENSIONS):
        whole = parents[parent]
        acts = any(_callee(n) in _MUTATORS or type(n) is ast.NamedExpr for n in ast.walk(whole))
        return [whole] if _callee(parents[whole]) in _BLIND_CALLS and not acts else None
    if kind is ast.Assign and all(type(target) is ast.Name for target in parent.targets):
        names = [target.id for target in parent.targets]
        if shared.isdisjoint(names) and type(parents[parent]) is not ast.ClassDef:
            return [use for name in names for use in uses.get(name, [])]
    return None
