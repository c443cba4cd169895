"""Deciding where each of a schedule's buffers lives."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass

from jaxdepot.publish.native.step import constant_bytes
from jaxdepot.publish.native.thunks import Buffer, Schedule
from jaxdepot.runtimes.native.image import aligned

CONSTANTS_SECTION = ".jaxdepot.constants"

# A small buffer is a local variable, which the optimiser can keep in registers across kernels.
_LOCAL_BYTES = 512
_STACK_BYTES = 48 * 1024


@dataclass(frozen=True)
class Memory:
    """The place of every buffer, as C."""

    addresses: dict[Buffer, str]  # each a `char *`
    globals: list[str]
    locals: list[str]
    workspace_size: int


def plan_memory(
    schedule: Schedule, buffers: Iterable[Buffer], constant_count: int, use_stack: bool
) -> Memory:
    """Place buffers. The first `constant_count` parameters are the large constants.

    Inputs are read where the caller has them. What is not small keeps the place that XLA gave it,
    in the workspace.
    """
    constants, inputs = schedule.parameters[:constant_count], schedule.parameters[constant_count:]
    starts = [0, *itertools.accumulate(aligned(array.buffer.size) for array in constants)]
    bases = {a.buffer.allocation: f"large_constants + {starts[i]}" for i, a in enumerate(constants)}
    bases |= {array.buffer.allocation: f"inputs[{i}]" for i, array in enumerate(inputs)}
    globals_ = [_reserve_constants(starts[-1])] if constants else []

    addresses, stack_size = {}, 0
    locals_: list[str] = []
    in_workspace: list[Buffer] = []
    for buffer in sorted(set(buffers), key=lambda buffer: (buffer.size, buffer)):
        if buffer.allocation in schedule.literals and buffer.allocation not in bases:
            bases[buffer.allocation] = name = f"literal_{buffer.allocation}"
            globals_.append(constant_bytes(name, schedule.literals[buffer.allocation]))
        if buffer.allocation in bases:
            addresses[buffer] = f"(char *){bases[buffer.allocation]} + {buffer.offset}"
        elif use_stack and buffer.size <= _LOCAL_BYTES and stack_size < _STACK_BYTES:
            addresses[buffer] = name = f"local_{len(locals_)}"
            locals_.append(f"_Alignas(16) char {name}[{max(buffer.size, 1)}];")
            stack_size += max(buffer.size, 16)
        else:
            in_workspace.append(buffer)

    size = 0
    for _, group in itertools.groupby(sorted(in_workspace), lambda buffer: buffer.allocation):
        members = list(group)
        addresses |= {buffer: f"workspace + {size + buffer.offset}" for buffer in members}
        size += aligned(max(buffer.offset + buffer.size for buffer in members))
    return Memory(addresses, globals_, locals_, size)


def _reserve_constants(size: int) -> str:
    """Leave room in the file, in assembly so that the optimiser does not take it for zeros."""
    lines = [
        f'.pushsection {CONSTANTS_SECTION}, \\"a\\", @progbits',
        ".balign 64",
        f"large_constants: .zero {size}",
        ".popsection",
    ]
    assembly = "\n".join(f'  "{line}\\n"' for line in lines)
    hidden = '__attribute__((visibility("hidden")))'
    return f"__asm__(\n{assembly});\n{hidden} extern const char large_constants[];"
