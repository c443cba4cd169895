"""Joining XLA's LLVM modules into one that clang can read, inline and compile for any CPU.

Three things change. What XLA promised about a kernel that runs alone is removed: alignment, and
metadata such as "this memory never changes". Names become unique. And since XLA's LLVM is newer
than any released clang, newer syntax is written the older way.
"""

import re
import struct
from collections.abc import Sequence
from dataclasses import dataclass

from jaxdepot.publish.native.intrinsics import with_intrinsics

_NAME = r'(?:[-\w.$]+|"[^"]*")'
_GLOBAL = re.compile(f"@{_NAME}")
_DEFINED = re.compile(rf"^(?:define [^@\n]*(@{_NAME})\(|(@{_NAME}) = )", re.M)
_EXPORTED = re.compile(rf"^define (?!internal|private|linkonce)([^@\n]*)@({_NAME})\(", re.M)
_TYPE = re.compile(rf"^(%{_NAME}) = type ", re.M)
_DECLARATION = re.compile(rf"^declare [^@\n]*(@{_NAME})\(.*\n", re.M)
_ATTRIBUTE_GROUP = re.compile(r"^attributes (#\d+) = (.*)", re.M)
_STRING = re.compile(r'(\bc"[^"]*")')

_REMOVED = re.compile(
    r"^(?:;|source_filename|target |attributes |!|\$).*\n"
    r"|^.*@llvm\.(?:assume|experimental\.noalias\.scope\.decl)\(.*\n"
    r"|,? ![a-z][\w.]* !\d+"
    r"|(?<!,) align \d+(?= [^{]|[,)])"
    r"|,? comdat(?:\([^)]*\))?",
    re.M,
)
_ACCESS_ALIGNMENT = re.compile(r"^(  (?:store|\S+ = load) .*, align )\d+", re.M)

_LANEWISE = re.compile(
    r"(?!.*<(?!1 x ))(?:  \S+ = (?:f?(?:add|sub|mul|div|neg|cmp)|and|x?or|shl|[al]shr|select"
    r"|bitcast|sitofp|fptosi|[sz]ext|(?:insert|extract)element) "
    r"|.*@llvm\.(?:floor|fabs|fmuladd)\.v1f)"
)

_FRACTION_BITS = {"bfloat": 7, "half": 10, "float": 23, "double": 52}
# A literal has the floating-point type that was last named before it.
_TYPE_OR_LITERAL = re.compile(
    r'(?<![-\w.$%@"])(?:(half|bfloat|float|double)|(f0x[0-9A-F]+|-?\d+\.\d+(?:e[-+]\d+)?'
    r"|[-+](?:inf|qnan|s?nan\(0x[0-9A-Fa-f]+\))))(?![-\w.$:])"
)


@dataclass(frozen=True)
class Function:
    """A function that XLA's thunks call."""

    symbol: str  # a C identifier
    returns_bool: bool  # as a sort's comparator does, where it has no result parameter


@dataclass(frozen=True)
class Module:
    """LLVM IR as text, and its functions by XLA's names."""

    text: str
    functions: dict[str, Function]


def join_modules(modules: Sequence[str]) -> Module:
    """Return one module with every function of these."""
    functions: dict[str, Function] = {}
    declarations: dict[str, str] = {}
    bodies = []
    for number, text in enumerate(modules):
        names = {a or b: _suffixed(a or b, number) for a, b in _DEFINED.findall(text)}
        for result_type, name in _EXPORTED.findall(text):
            function = Function(f"xla_{len(functions)}", "i1" in result_type.split())
            functions[name.strip('"')] = function
            names[f"@{name}"] = f"@{function.symbol}"
        text = _rewrite(text, names, number)
        declarations |= {found[1]: found[0] for found in _DECLARATION.finditer(text)}
        bodies.append(_DECLARATION.sub("", text))
    text = with_intrinsics("".join(bodies), declarations)
    # clang inlines a function only into one that treats denormals alike.
    attributes = '"denormal-fp-math"="preserve-sign,preserve-sign" nounwind'
    return Module(re.sub(r"^(define .*) \{$", rf"\1 {attributes} {{", text, flags=re.M), functions)


def _rewrite(text: str, names: dict[str, str], number: int) -> str:
    groups = dict(_ATTRIBUTE_GROUP.findall(text))

    def inlining_hints(found: re.Match[str]) -> str:
        words = groups[found[1]].split()
        return "".join(f" {word}" for word in ("alwaysinline", "cold") if word in words)

    def rewrite_code(code: str) -> str:
        code = _GLOBAL.sub(lambda found: names.get(found[0], found[0]), code)
        for name in types:
            code = re.sub(rf"{re.escape(name)}(?![-\w.$])", _suffixed(name, number), code)
        return _with_older_literals(re.sub(r" (#\d+)", inlining_hints, code))

    types = _TYPE.findall(text)
    text = _ACCESS_ALIGNMENT.sub(r"\g<1>1", _REMOVED.sub("", text))
    text = _without_single_lanes(text)
    pieces = _STRING.split(text)  # a constant's bytes may look like anything
    text = "".join(p if i % 2 else rewrite_code(p) for i, p in enumerate(pieces))
    return re.sub(r"^(define [^@\n]*@xla_\d+\(.*) \{$", r"\1 alwaysinline {", text, flags=re.M)


def _without_single_lanes(code: str) -> str:
    """Make scalars of the one-lane vectors in XLA's exp and log, which stop a loop vectorising."""
    lines = re.findall(r"^.*<1 x .*", code, re.M)
    if not all(map(_LANEWISE.match, lines)):
        return code

    def scalar(found: re.Match[str]) -> str:
        line = re.sub(r"splat \(\w+ ([^)]+)\)", r"\1", found[0]).replace(".v1f", ".f")
        line = re.sub(r"<1 x (\w+)>", r"\1", line)
        line = re.sub(r"insertelement \w+ [^,]+, (\w+) ([^,]+), .*", r"bitcast \1 \2 to \1", line)
        return re.sub(r"extractelement (\w+) ([^,]+), .*", r"bitcast \1 \2 to \1", line)

    return re.sub(r"^.*<1 x .*", scalar, code, flags=re.M)


def _suffixed(name: str, number: int) -> str:
    bare = name[1:].strip('"')
    return f'{name[0]}"{bare}.module{number}"'


def _with_older_literals(code: str) -> str:
    kind = "double"

    def replace(found: re.Match[str]) -> str:
        nonlocal kind
        kind = found[1] or kind
        return found[1] or _hexadecimal(found[2], kind)

    return _TYPE_OR_LITERAL.sub(replace, code)


def _hexadecimal(literal: str, kind: str) -> str:
    """Write a literal exactly, as every LLVM reads it. A float is widened to a double's bits."""
    bits = _bits(literal, kind)
    if kind == "float" and bits >> 23 & 0xFF == 0xFF:  # by hand, as a conversion changes some NaNs
        bits = bits >> 31 << 63 | 0x7FF << 52 | (bits & 0x7FFFFF) << 29
    elif kind == "float":
        bits = _packed("d", *struct.unpack(">f", bits.to_bytes(4, "big")))
    return {"half": f"0xH{bits:04X}", "bfloat": f"0xR{bits:04X}"}.get(kind, f"0x{bits:016X}")


def _bits(literal: str, kind: str) -> int:
    if literal.startswith("f0x"):
        return int(literal[1:], 16)
    if nan := re.fullmatch(r"([-+])([qs]?)nan(?:\((\w+)\))?", literal):
        is_quiet, payload = nan[2] != "s", int(nan[3] or "0", 16)
        return _bits(f"{nan[1]}inf", kind) | is_quiet << _FRACTION_BITS[kind] - 1 | payload
    if kind == "bfloat":  # the upper half of a float, rounded to even
        bits = _packed("f", float(literal))
        return (bits + 0x7FFF + (bits >> 16 & 1)) >> 16
    return _packed({"half": "e", "float": "f", "double": "d"}[kind], float(literal))


def _packed(code: str, value: float) -> int:
    return int.from_bytes(struct.pack(f">{code}", value), "big")
