"""From a function of arrays to the image of a shared library."""

import io
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from elftools.elf.elffile import ELFFile

from jaxdepot.errors import BuildError
from jaxdepot.publish.native import toolchain
from jaxdepot.publish.native.codegen import write_program
from jaxdepot.publish.native.llvm import join_modules
from jaxdepot.publish.native.memory import CONSTANTS_SECTION
from jaxdepot.publish.native.thunks import Array, UnsupportedError
from jaxdepot.publish.native.xla import compile_with_xla
from jaxdepot.runtimes.native.cpus import Cpu
from jaxdepot.runtimes.native.image import C_TYPES, FORMAT, Image, Leaf, c_name, signature_of


@dataclass(frozen=True)
class FlatProgram:
    """A function from arrays to a list of arrays, which takes its large constants first."""

    name: str
    function: Callable[..., Sequence[Any]]
    constants: Sequence[Any]  # their types, as `jax.ShapeDtypeStruct`
    inputs: Sequence[Any]  # likewise
    input_paths: Sequence[str]
    output_paths: Sequence[str]
    compiler_options: Mapping[str, Any] = field(default_factory=dict)


def compile_image(program: FlatProgram, cpu: Cpu, c_flags: Sequence[str] = ()) -> Image:
    """Compile a program for a CPU, which need not be this machine's.

    Raises:
        BuildError: native builds lack something that it uses, which the message names.
    """
    try:
        return _compile(program, cpu, c_flags)
    except UnsupportedError as error:
        raise BuildError(
            f"{program.name} has no native build: it uses {error}. Push it without --native."
        ) from None


def _compile(program: FlatProgram, cpu: Cpu, c_flags: Sequence[str]) -> Image:
    name, count = c_name(program.name), len(program.constants)
    parameters = [*program.constants, *program.inputs]
    schedule, modules = compile_with_xla(program.function, parameters, program.compiler_options)
    inputs = _leaves(program.input_paths, schedule.parameters[count:])
    outputs = _leaves(program.output_paths, schedule.results)
    module = join_modules(modules)
    source = write_program(schedule, module, count, signature_of(inputs, outputs))
    with tempfile.TemporaryDirectory(prefix="jaxdepot-") as folder:
        library = toolchain.link(Path(folder), name, source, module.text, cpu, c_flags).read_bytes()
    sizes = tuple(array.buffer.size for array in schedule.parameters[:count])
    return Image(FORMAT, name, inputs, outputs, sizes, *_around_constants(library))


def _leaves(paths: Sequence[str], arrays: Sequence[Array]) -> tuple[Leaf, ...]:
    if len(paths) != len(arrays):
        raise UnsupportedError("an effect, or an argument or result that is not one array")
    for path, array in zip(paths, arrays, strict=True):
        if array.dtype not in C_TYPES:
            raise UnsupportedError(f"{array.dtype} at {path}, and NumPy has no such type")
        if not array.is_row_major:
            raise UnsupportedError(f"a layout other than row-major at {path}")
    return tuple(Leaf(path, a.dtype, a.shape) for path, a in zip(paths, arrays, strict=True))


def _around_constants(library: bytes) -> tuple[bytes, bytes]:
    """Return a library's file before and after the room for its large constants."""
    section = ELFFile(io.BytesIO(library)).get_section_by_name(CONSTANTS_SECTION)
    start, size = (section["sh_offset"], section["sh_size"]) if section else (len(library), 0)
    return library[:start], library[start + size :]
