"""What a piece of loaded code reads, told from its bytecode."""

import dis
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field
from types import CodeType, FrameType
from typing import Any, NamedTuple

Chain = tuple[str, ...]  # a variable, and the attributes taken from it in a row


class Import(NamedTuple):
    """An import statement inside a function."""

    module: str
    level: int
    attributes: Chain  # what is then read from it; from its top package, for `import a.b`
    whole: bool  # `import a.b`, as against `from a.b import c`
    is_local: bool  # it is bound to a variable of a function, not of a module or class


@dataclass
class Reads:
    """Of one code object, without those nested in it."""

    globals: dict[Chain, int] = field(default_factory=dict)  # with the offset of the first use
    variables: set[Chain] = field(default_factory=set)  # locals and closure cells
    names: set[str] = field(default_factory=set)  # attributes, and strings that could name one
    passed: set[str] = field(default_factory=set)  # each `name` and `.name` that is used whole
    imports: list[tuple[str, Import]] = field(default_factory=list)  # by the variable bound
    stored: set[str] = field(default_factory=set)  # globals that it assigns
    identified: dict[Chain, int] = field(default_factory=dict)  # what `is` compares, and where
    computes_names: bool = False  # it calls `getattr` or `hasattr` with no literal name
    builds_set: bool = False


_SKIPPED = {"CACHE", "NOP", "PRECALL", "PUSH_NULL", "RESUME", "NOT_TAKEN"}
_ATTRIBUTE = {"LOAD_ATTR", "LOAD_METHOD"}
_GLOBAL = {"LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS"}
_ALSO_NAMING = {"LOAD_SUPER_ATTR", "IMPORT_FROM", "DELETE_ATTR"}
_NAME_SHIFTS = {"LOAD_SUPER_ATTR": 2}
if "CACHE" in dis.opmap:  # 3.11 and later keep flags in the low bits
    _NAME_SHIFTS["LOAD_GLOBAL"] = 1
if "LOAD_SUPER_ATTR" in dis.opmap:
    _NAME_SHIFTS["LOAD_ATTR"] = 1
_NAMED, _CONSTANT, _LOCAL, _FREE = map(set, (dis.hasname, dis.hasconst, dis.haslocal, dis.hasfree))

_Step = tuple[str, Any, int]  # operation, argument, offset


def nested(code: CodeType) -> list[CodeType]:
    """Return `code` and every code object inside it."""
    found = [code]
    for outer in found:
        found += [constant for constant in outer.co_consts if type(constant) is CodeType]
    return found


def line_at(code: CodeType, offset: int) -> int:
    """Return the line of an instruction."""
    lines = (line for start, end, line in code.co_lines() if start <= offset < end and line)
    return next(lines, code.co_firstlineno)


def lines_reading(code: CodeType, chain: Chain) -> list[int]:
    """Return the lines that read a dotted name."""
    steps: list[_Step] = [*_steps(code), ("END", None, 0)]
    lines = {
        line_at(code, offset)
        for index, (operation, _, offset) in enumerate(steps)
        if operation in _GLOBAL or operation == "LOAD_VARIABLE"
        if _chain(steps, index)[0] == chain
    }
    return sorted(lines)


def sole_argument(frame: FrameType, callee: str) -> object:
    """Return what a frame is passing to `callee`, if that is one constant or plain name."""
    steps = [step for step in _steps(frame.f_code) if step[2] < frame.f_lasti]
    if len(steps) < 2 or steps[-2][1] != callee:
        return None
    operation, argument, _ = steps[-1]
    if operation == "LOAD_VARIABLE":
        return frame.f_locals.get(argument)
    if operation == "LOAD_GLOBAL":
        return frame.f_globals.get(argument)
    return argument if operation == "LOAD_CONST" else None


def reads_of(code: CodeType) -> Reads:
    """Return what one code object reads."""
    steps: list[_Step] = [*_steps(code), *[("END", None, 0)] * 3]
    reads = Reads()
    for index, (operation, argument, offset) in enumerate(steps):
        if (operation in _GLOBAL or operation == "LOAD_VARIABLE") and _is_passed(steps[index + 1]):
            reads.passed.add(argument)
        if operation in _GLOBAL:
            chain, after = _chain(steps, index)
            if chain == ("__name__",) and _only_labels(steps, index):
                continue
            reads.globals.setdefault(chain, offset)
            if argument in ("getattr", "hasattr") and not _has_literal_name(steps, after):
                reads.computes_names = True
        elif operation == "LOAD_VARIABLE":
            reads.variables.add(_chain(steps, index)[0])
        elif operation in _ATTRIBUTE or operation in _ALSO_NAMING:
            reads.names.add(argument)
            if _is_passed(steps[index + 1]):
                reads.passed.add(f".{argument}")
        elif operation == "LOAD_CONST":
            reads.names.update(_strings(argument))
        elif operation == "STORE_GLOBAL":
            reads.stored.add(argument)
        elif operation == "IMPORT_NAME":
            reads.imports += _imports(steps, index)
        elif operation == "IS_OP":
            reads.identified.update(dict.fromkeys(_operands(steps, index), offset))
        elif operation == "BUILD_SET":
            reads.builds_set = True
    is_super_searched = reads.computes_names and ("super",) in reads.globals
    if is_super_searched or ("locals",) in reads.globals or ("vars",) in reads.globals:
        reads.passed.update(code.co_varnames, code.co_cellvars, code.co_freevars)
    return reads


def is_only_compared(code: CodeType, offset: int) -> bool:
    """Does the call at `offset` go into a local that is at most tested for equality?"""
    steps = list(_steps(code))
    operation, name, _ = next(step for step in steps if step[2] > offset and step[0] != "CALL")
    if operation != "STORE_VARIABLE" or name in (*code.co_cellvars, *code.co_freevars):
        return False
    comparisons = {i.offset for i in dis.get_instructions(code) if i.argval in ("==", "!=")}
    return "locals" not in code.co_names and all(
        following[0] == "COMPARE_OP" and following[2] in comparisons
        for step, following in itertools.pairwise(steps)
        if step[:2] == ("LOAD_VARIABLE", name)
    )


def computes_with_result(frame: FrameType) -> bool:
    """Does the call in progress feed an expression, other than in a `__hash__`?"""
    following = next(step[0] for step in _steps(frame.f_code) if step[2] > frame.f_lasti)
    is_kept = following.startswith(("STORE_", "POP_", "RETURN_", "COMPARE_", "LOAD_VARIABLE"))
    return not is_kept and frame.f_code.co_name not in ("__hash__", "__eq__")


def is_only_looked_up(code: CodeType, table: str) -> bool:
    """Does code use a global only as in `table[key]`, `key in table` and `table.get(key)`?"""
    steps = list(dis.get_instructions(code))
    uses = (i for i, step in enumerate(steps) if step.argval == table and step.opcode in _NAMED)
    return all(_is_lookup(steps[index + 1 :]) for index in uses)


def _is_lookup(following: list[dis.Instruction]) -> bool:
    if following[0].opname in _ATTRIBUTE:
        return following[0].argval in ("get", "setdefault", "add")
    above = 0  # how many values lie on the stack above the table
    for step in following:
        if above == 1 and step.opname in ("BINARY_SUBSCR", "STORE_SUBSCR"):
            return True
        above += dis.stack_effect(step.opcode, step.arg)
        if above < 1 or "JUMP" in step.opname:
            break
    return following[0].opname == "CONTAINS_OP"


def _steps(code: CodeType) -> Iterator[_Step]:
    """Decode as `dis.get_instructions` does, ten times as fast."""
    data, cells = code.co_code, code.co_cellvars + code.co_freevars
    variables = code.co_varnames + tuple(name for name in cells if name not in code.co_varnames)
    if "CACHE" in dis.opmap:
        cells = variables
    extension = 0
    for index, opcode in enumerate(data[::2]):
        if not opcode:
            continue
        offset = 2 * index
        operation, argument = dis.opname[opcode], data[offset + 1] | extension
        extension = argument << 8 if opcode == dis.EXTENDED_ARG else 0
        if opcode == dis.EXTENDED_ARG or operation in _SKIPPED:
            continue
        if opcode in _NAMED:
            yield operation, code.co_names[argument >> _NAME_SHIFTS.get(operation, 0)], offset
        elif opcode in _CONSTANT:
            yield "LOAD_CONST", code.co_consts[argument], offset
        elif operation == "LOAD_SMALL_INT":
            yield "LOAD_CONST", argument, offset
        elif operation.count("_FAST") == 2:  # 3.13 joins two in one
            yield f"{operation.partition('_')[0]}_VARIABLE", variables[argument >> 4], offset
            second = "STORE" if operation.endswith("STORE_FAST") else "LOAD"
            yield f"{second}_VARIABLE", variables[argument & 15], offset
        elif operation in ("LOAD_CLOSURE", "LOAD_FAST_AND_CLEAR"):
            yield operation, None, offset
        elif opcode in _LOCAL or opcode in _FREE:
            name = (cells if opcode in _FREE else variables)[argument]
            yield f"{operation.partition('_')[0]}_VARIABLE", name, offset
        else:
            yield operation, argument, offset


def _chain(steps: list[_Step], index: int) -> tuple[Chain, int]:
    end = index + 1
    while steps[end][0] in _ATTRIBUTE:
        end += 1
    return tuple(step[1] for step in steps[index:end]), end


def _operands(steps: list[_Step], index: int) -> Iterator[Chain]:
    """Yield the dotted names that a comparison takes, unless it is with a constant."""
    for _ in ("right", "left"):
        index -= 1
        while steps[index][0] in _ATTRIBUTE:
            index -= 1
        if steps[index][0] != "LOAD_VARIABLE" and steps[index][0] not in _GLOBAL:
            return
        yield _chain(steps, index)[0]


def _is_passed(following: _Step) -> bool:
    operation, name, _ = following
    return not (operation == "STORE_ATTR" or (operation in _ATTRIBUTE and name[:2] != "__"))


def _only_labels(steps: list[_Step], index: int) -> bool:
    """Does this read of `__name__` only label a class or a logger?"""
    return bool(steps[index + 1][1] == "__module__" or steps[index - 1][1] == "getLogger")


def _has_literal_name(steps: list[_Step], index: int) -> bool:
    if steps[index][0] != "LOAD_VARIABLE" and steps[index][0] not in _GLOBAL:
        return False
    index = _chain(steps, index)[1]
    if steps[index][0] != "LOAD_CONST":
        return False
    if steps[index + 1][0].startswith("CALL"):
        return bool(steps[index + 1][1] == 2)
    default_then_call = steps[index + 1][0] == "LOAD_CONST" and "CALL" in steps[index + 2][0]
    return default_then_call and steps[index + 2][1] == 3


def _strings(constant: object) -> Iterator[str]:
    if isinstance(constant, str):
        yield constant
    elif isinstance(constant, tuple | frozenset):
        for item in constant:
            yield from _strings(item)


def _imports(steps: list[_Step], index: int) -> Iterator[tuple[str, Import]]:
    module, level, wanted = steps[index][1], steps[index - 2][1], steps[index - 1][1]
    attributes: Chain = ()
    remaining = len(wanted or "1")
    for operation, argument, _ in steps[index + 1 :]:
        if operation == "IMPORT_FROM":
            attributes += (argument,)
        elif operation.startswith("STORE_"):
            yield argument, Import(module, level, attributes, not wanted, "VARIABLE" in operation)
            attributes, remaining = (), remaining - 1
        if not remaining:
            return
