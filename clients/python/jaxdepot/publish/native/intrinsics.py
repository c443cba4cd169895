"""Definitions for the LLVM intrinsics that clang lacks, or would make slow calls of."""

import re

_MULTIPLY_HIGH = re.compile(r"@llvm\.umulh\.(?:v(\d+))?i(\d+)")
_TRIGONOMETRY = re.compile(r"@llvm\.(sin|cos|tan)\.(?:v(\d+))?f32")


def with_intrinsics(code: str, declarations: dict[str, str]) -> str:
    """Complete a module with what it declares, given as lines by name."""
    lines = [f"declare float @inline_{function}(float)\n" for function in ("sin", "cos", "tan")]
    for name, declaration in declarations.items():
        own = name.replace("@llvm.", "@own.")
        if found := _MULTIPLY_HIGH.fullmatch(name):
            lines.append(_multiply_high(own, found[1], int(found[2])))
        elif found := _TRIGONOMETRY.fullmatch(name):
            lines.append(_lane_by_lane(own, found[2], f"@inline_{found[1]}"))
        else:
            lines.append(declaration)
            continue
        code = code.replace(f"{name}(", f"{own}(")
    return code + "".join(lines)


def _multiply_high(name: str, lanes: str | None, bits: int) -> str:
    narrow, wide = (f"<{lanes} x i{n}>" if lanes else f"i{n}" for n in (bits, 2 * bits))
    shift = f"splat (i{2 * bits} {bits})" if lanes else bits
    return _define(
        f"{narrow} {name}({narrow} %a, {narrow} %b)",
        f"%x = zext {narrow} %a to {wide}",
        f"%y = zext {narrow} %b to {wide}",
        f"%product = mul {wide} %x, %y",
        f"%high = lshr {wide} %product, {shift}",
        f"%result = trunc {wide} %high to {narrow}",
        f"ret {narrow} %result",
    )


def _lane_by_lane(name: str, lanes: str | None, scalar: str) -> str:
    """Apply a function of trigonometry.h to each lane. The optimiser joins the lanes again."""
    if not lanes:
        return _define(
            f"float {name}(float %x)", f"%y = call float {scalar}(float %x)", "ret float %y"
        )
    vector, lines, result = f"<{lanes} x float>", [], "poison"
    for i in range(int(lanes)):
        lines += [
            f"%x{i} = extractelement {vector} %x, i32 {i}",
            f"%y{i} = call float {scalar}(float %x{i})",
            f"%with{i} = insertelement {vector} {result}, float %y{i}, i32 {i}",
        ]
        result = f"%with{i}"
    return _define(f"{vector} {name}({vector} %x)", *lines, f"ret {vector} {result}")


def _define(head: str, *lines: str) -> str:
    body = "".join(f"  {line}\n" for line in lines)
    return f"define internal {head} alwaysinline {{\n{body}}}\n"
