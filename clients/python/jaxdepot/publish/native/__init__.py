"""Compiling a program into a shared library that needs only libc and libm.

XLA compiles a program into small kernels and a list of thunks, which jaxlib's runtime interprets.
This package writes the list as C instead. `compiler.compile_image` runs the stages:

    xla          has XLA compile the function, and keeps its executable and its kernels' LLVM IR
    reader       reads the executable, by `schema`, into the typed data of `thunks`
    llvm         joins the kernels into one module that clang can read
    codegen      writes the C, with `memory` to place buffers and `operations` for each thunk
    toolchain    compiles and links it for a CPU, with the hand-written code in csrc/

Whatever a stage does not know, it refuses by name. `execution` runs the result for the push's
check, and `runtimes.native` on a robot.
"""

import importlib.metadata
import sys

import jax

# XLA's thunks and IR are private to it, so each version is tried before it is listed.
JAX_VERSIONS = ("0.10.2", "0.12.1")


def why_unavailable() -> str | None:
    """Return why this process cannot make native builds, and what to do about it."""
    if sys.platform != "linux":
        return f"native builds are made on Linux, and this is {sys.platform}"
    if jax.__version__ not in JAX_VERSIONS:
        return (
            f"native builds need jax {' or '.join(JAX_VERSIONS)}, and this is {jax.__version__}. "
            "Push from one of those: a native build runs beside any jax, or none"
        )
    if not all(map(_is_installed, ("ziglang", "cmeel-eigen", "protobuf"))):
        return "native builds need a toolchain: install jaxdepot with its [native] extra"
    return None


def _is_installed(distribution: str) -> bool:
    return any(importlib.metadata.distributions(name=distribution))
