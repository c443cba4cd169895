"""Writing a schedule as one C function, `run_schedule`.

Each operation becomes a small function of its buffers, which tells the optimiser that they do not
overlap. `run_schedule` calls these in order, inside C's own loops and branches, and clang inlines
them and XLA's kernels into it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from jaxdepot.publish.native.llvm import Module
from jaxdepot.publish.native.memory import Memory, plan_memory
from jaxdepot.publish.native.operations import write_operation
from jaxdepot.publish.native.step import EigenUnit, Step, block
from jaxdepot.publish.native.thunks import (
    Conditional,
    Operation,
    Repeat,
    Schedule,
    Thunk,
    While,
    walk,
)
from jaxdepot.runtimes.native.image import ALIGNMENT

# The time to optimise one function grows faster than its length. So in a longer program, only the
# steps are optimised, each on its own.
_MOST_INLINED_STEPS = 1500


@dataclass(frozen=True)
class Source:
    """A program in C, and the code over Eigen that it calls."""

    text: str
    units: frozenset[EigenUnit]


def write_program(
    schedule: Schedule, module: Module, constant_count: int, signature: int
) -> Source:
    """Return C for a schedule whose first `constant_count` parameters are large constants.

    Raises:
        UnsupportedError: native builds lack one of its operations.
    """
    thunks = [thunk for thunk in walk(schedule.thunks) if isinstance(thunk, Operation)]
    inline = len(thunks) <= _MOST_INLINED_STEPS
    steps: dict[int, tuple[str, Step]] = {}  # by the thunk's identity
    functions: dict[object, tuple[str, str]] = {}
    for number, thunk in enumerate(thunks):
        step = Step()
        body = write_operation(step, thunk, module)
        # clang inlines a function that has one caller, so steps share one only if it is not to.
        key = number if inline else body
        name, _ = functions.setdefault(key, _define(f"step_{number}", step, body, inline))
        steps[id(thunk)] = name, step

    used = [buffer for _, step in steps.values() for buffer in step.buffers]
    used += [thunk.predicate for thunk in walk(schedule.thunks) if isinstance(thunk, While)]
    used += [thunk.index for thunk in walk(schedule.thunks) if isinstance(thunk, Conditional)]
    used += [array.buffer for array in schedule.results if array.size]
    memory = plan_memory(schedule, used, constant_count, use_stack=inline)
    scratch_size = max((step.scratch_size for _, step in steps.values()), default=0)
    # Results are copied out last, so that a caller may pass one buffer as input and output.
    copies = [
        f"memcpy(outputs[{i}], {memory.addresses[array.buffer]}, {array.buffer.size});"
        for i, array in enumerate(schedule.results)
        if array.size
    ]
    run = block(
        ("" if inline else "__attribute__((noinline, optnone))\n")
        + "void run_schedule(char *restrict workspace, const void *const *restrict inputs,\n"
        "                  void *const *restrict outputs)",
        "(void)workspace, (void)inputs, (void)outputs;",
        *memory.locals,
        *_statements(schedule.thunks, steps, memory),
        *copies,
    )
    parts = [
        '#include "program.h"',
        f"const size_t workspace_bytes = {max(memory.workspace_size + scratch_size, ALIGNMENT)};",
        f"const uint64_t signature_hash = {signature:#x}u;",
        *memory.globals,
        *dict.fromkeys(text for _, step in steps.values() for text in step.declarations),
        *(definition for _, definition in functions.values()),
        run,
    ]
    units = frozenset(unit for _, step in steps.values() for unit in step.units)
    return Source("\n\n".join(parts) + "\n", units)


def _define(name: str, step: Step, body: str, inline: bool) -> tuple[str, str]:
    names = [*step.buffers.values(), *(["scratch"] if step.scratch_size else [])]
    parameters = ", ".join(f"char *restrict {name}" for name in names) or "void"
    attributes = "unused" if inline else "unused, noinline"
    return name, block(f"__attribute__(({attributes})) static void {name}({parameters})", body)


def _statements(
    thunks: Sequence[Thunk], steps: dict[int, tuple[str, Step]], memory: Memory
) -> Iterator[str]:
    def inner(sequence: Sequence[Thunk]) -> Iterator[str]:
        return _statements(sequence, steps, memory)

    for thunk in thunks:
        match thunk:
            case While():
                leave = f"if (!*({memory.addresses[thunk.predicate]})) break;"
                yield block("for (;;)", *inner(thunk.condition), leave, *inner(thunk.body))
            case Repeat():
                yield block(f"FOR(trip, 0, {thunk.count})", *inner(thunk.body))
            case Conditional():
                at = memory.addresses[thunk.index]
                index = f"*({at}) ? 0 : 1" if thunk.index.size == 1 else f"*(int32_t *)({at})"
                labels = [*(f"case {i}:" for i in range(len(thunk.branches) - 1)), "default:"]
                pairs = zip(labels, thunk.branches, strict=True)
                yield block(f"switch ({index})", *(block(k, *inner(b), "break;") for k, b in pairs))
            case _:
                name, step = steps[id(thunk)]
                arguments = [memory.addresses[buffer] for buffer in step.buffers]
                if step.scratch_size:
                    arguments.append(f"workspace + {memory.workspace_size}")
                yield f"{name}({', '.join(arguments)});"
