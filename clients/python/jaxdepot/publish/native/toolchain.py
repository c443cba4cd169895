"""Compiling and linking, with the clang, lld and glibc stubs that the `ziglang` package holds."""

import importlib.metadata
import os
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path

from jaxdepot.errors import BuildError
from jaxdepot.publish.native.codegen import Source
from jaxdepot.publish.native.step import EigenUnit
from jaxdepot.publish.native.thunks import UnsupportedError
from jaxdepot.runtimes.native.cpus import Cpu

GLIBC = "2.27"

_SOURCES = Path(__file__).with_name("csrc")
_FLAGS = (
    *("-O2", "-g0", "-fPIC", "-fvisibility=hidden", "-fomit-frame-pointer"),
    *("-ffunction-sections", "-fdata-sections", "-fno-stack-protector"),
    *("-Wall", "-Wextra", "-Werror", f"-I{_SOURCES}"),
)
# Arithmetic as XLA's: integers wrap, multiplies and adds fuse, and denormals are zero.
_ARITHMETIC = (
    *("-fwrapv", "-fno-strict-aliasing", "-fno-math-errno", "-fcx-limited-range"),
    *("-ffp-contract=fast", "-fdenormal-fp-math=preserve-sign"),
)
# Unrolling a small kernel whole keeps its buffers in registers: a physics step takes 30% less.
_OPTIMIZE = ("-Xclang", "-O3", "-mllvm", "-unroll-threshold=1500")
_CXX = ("-std=c++17", "-fno-exceptions", "-fno-rtti", "-fno-threadsafe-statics")


def link(
    folder: Path, name: str, source: Source, kernels: str, cpu: Cpu, flags: Sequence[str] = ()
) -> Path:
    """Build `lib<name>.so` in `folder`, from a program's C and its kernels' LLVM IR.

    Args:
        flags: further options for compiling the C, such as a sanitizer's.

    Raises:
        BuildError: clang or the linker failed.
    """
    (folder / "kernels.ll").write_text(kernels)
    (folder / "program.c").write_text(source.text)
    target = _target(cpu)
    tuned = (*target, f"-mcpu={cpu.model}", *_FLAGS, *_ARITHMETIC)

    # The kernels are only parsed here. They are optimised once they are inside the program.
    parse = ("-O2", "-w", "-emit-llvm", "-Xclang", "-disable-llvm-passes")
    _zig(folder, "cc", *target, *parse, "-c", "kernels.ll", "-o", "kernels.bc")
    inside = ("-Xclang", "-mlink-builtin-bitcode", "-Xclang", "kernels.bc", *_OPTIMIZE)
    _zig(folder, "cc", *tuned, *inside, *flags, "-c", "program.c", "-o", "program.o")
    objects = ["program.o", *(_compile_eigen(folder, unit, tuned) for unit in sorted(source.units))]
    for file in ("entry", "python"):
        defines = (f"-DPREFIX={name}_", f"-DCPU_LEVEL={cpu.level}")
        baseline = (*target, "-mcpu=baseline", *_FLAGS, *defines, *flags)
        _zig(folder, "cc", *baseline, "-c", str(_SOURCES / f"{file}.c"), "-o", f"{file}.o")
        objects.append(f"{file}.o")

    library = f"lib{name}.so"
    (folder / "exports").write_text(f"{{ global: {name}_*; local: *; }};")
    linker = f"-Wl,-soname,{library},--version-script,exports,--gc-sections,-z,now"
    # A sanitizer's functions are the only ones that may stay undefined.
    options = ("-shared", "-s", linker if flags else f"{linker},-z,defs")
    _zig(folder, "cc", *target, "-O2", *options, *objects, "-lm", "-o", library)
    return folder / library


def link_driver(library: Path, name: str, cpu: Cpu) -> Path:
    """Build the program of driver.c, beside the library that it runs."""
    sources = (f"-DPREFIX={name}_", str(_SOURCES / "driver.c"), library.name)
    options = (*_target(cpu), "-mcpu=baseline", *_FLAGS, "-Wl,-rpath,$ORIGIN")
    _zig(library.parent, "cc", *options, *sources, "-o", "driver")
    return library.with_name("driver")


def _target(cpu: Cpu) -> tuple[str, str]:
    return "-target", f"{cpu.arch}-linux-gnu.{GLIBC}"


def _compile_eigen(folder: Path, unit: EigenUnit, flags: Sequence[str]) -> str:
    """Compile code over Eigen. That takes seconds, so the toolchain's cache keeps the result."""
    headers = _installed("cmeel-eigen", "cmeel.prefix/include/eigen3")
    defines = (f"-DREAL={unit.real}", f"-DCAPACITY={unit.capacity}", f"-DNAME={unit.suffix}")
    output = f"{unit.source}.{unit.suffix}.o"
    arguments = (*flags, *_CXX, *defines, "-isystem", str(headers), "-o", output)
    _zig(folder, "c++", *arguments, "-c", str(_SOURCES / unit.source), keep=True)
    return output


def _installed(distribution: str, path: str) -> Path:
    return Path(str(importlib.metadata.distribution(distribution).locate_file(path)))


def _zig(folder: Path, *arguments: str, keep: bool = False) -> None:
    """Run the toolchain. What it builds for this one program stays out of its lasting cache."""
    environment = os.environ | ({} if keep else {"ZIG_LOCAL_CACHE_DIR": str(folder / "cache")})
    command = [str(_installed("ziglang", "ziglang/zig")), *arguments]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    if missing := re.findall(r"undefined (?:hidden )?symbol: (.+)", done.stderr):
        raise UnsupportedError(f"{', '.join(sorted(set(missing)))} of XLA's runtime")
    if done.returncode:
        raise BuildError(f"the native toolchain failed:\n{done.stderr[:2000].strip()}")
