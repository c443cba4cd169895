"""The last steps of both ladders: compiling here, and keeping the result."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax

from jaxdepot import jax_private
from jaxdepot.boot.candidate import Candidate
from jaxdepot.boot.job import Job, Loaded
from jaxdepot.boot.trail import Miss, describe
from jaxdepot.boot.warm import own_examples
from jaxdepot.build.bundle import Bundle, bundle, compile_for, serialized
from jaxdepot.build.goal import Goal
from jaxdepot.build.trace import Staged, Trace, stage
from jaxdepot.cache.store import Entry
from jaxdepot.calling import portable
from jaxdepot.calling.assembly import caller_for
from jaxdepot.calling.flat import Flat
from jaxdepot.calling.signature import OwnSignature
from jaxdepot.errors import BuildError
from jaxdepot.executable import JitRunner
from jaxdepot.normal_form import Call
from jaxdepot.program import Program
from jaxdepot.protocol.compression import compressed


def compile_traced(
    job: Job, traced: Trace, twin: str | None, version: int | None, gap: bool
) -> Loaded:
    _require_permission(job)
    with job.trail.timed("compile"):
        compiled = compile_for(Goal.native(), traced.staged.lowered).executable

    def entry() -> tuple[Entry, Bundle]:
        made = bundle(traced, compiled, Goal.native())
        doubts = ("other code has the same key",) if gap else ()
        manifest = dataclasses.replace(
            made.manifest, needs_trace=made.manifest.needs_trace or doubts
        )
        return Entry(manifest.text(), version, twin=twin), made

    _keep(job, entry)
    loaded = _ready(job, traced.staged, compiled)
    loaded.version = version
    return loaded


def compile_plainly(job: Job, program: Program) -> Loaded:
    """Compile with no identity, audit or cache, and so with no private call that could break."""
    _require_permission(job)
    try:
        call = Call.of(program)
    except Exception:  # noqa: BLE001 - the trail has the reason: a jitted function cannot be opened
        runner = JitRunner(
            jax.jit(program.fn, **program.jit_options) if program.jit_options else program.fn
        )
        return job.finish(Loaded(runner, "compiled", None), effects=False)
    with job.trail.timed("compile"):
        staged = stage(call)
        compiled = staged.lowered.compile()
    return _ready(job, staged, compiled)


def compile_portable(job: Job, candidate: Candidate, data: bytes, constants: list[Any]) -> Flat:
    interface, entry = candidate.interface(), candidate.entry
    with job.trail.timed("compile"):
        with jax_private.serializable_compiles():
            lowered = portable.lower(data, interface, job.machine.backend)
        compiled = compile_for(Goal.native(), lowered).executable

    def local_entry() -> tuple[Entry, Bundle]:
        payload = serialized(entry.manifest.name, compiled)
        target = Goal.native().built_for(payload, job.machine.backend, len(interface.devices))
        # It is found through its twin alone: this jax might trace the source to other code.
        manifest = dataclasses.replace(
            entry.manifest, target=target, portable=None, needs_trace=("it is a portable form",)
        )
        made = Bundle(manifest, interface, {}).with_blob("executable", compressed(payload))
        return Entry(made.manifest.text(), entry.version, twin=entry.id), made

    _keep(job, local_entry)
    return Flat(compiled, constants)


def _require_permission(job: Job) -> None:
    if not job.allow_compile:
        raise job.failure(
            f"no artifact of {job.trail.name} can be loaded, and allow_compile is False"
        )


def _keep(job: Job, make: Callable[[], tuple[Entry, Bundle]]) -> None:
    """Called before the first run, after which some kernels no longer serialize."""
    with job.trail.timed("keep"):
        try:
            entry, made = make()
            job.note_unkept(job.supply.cache.keep(entry, made.blobs))
        except Exception as error:  # noqa: BLE001 - the program runs all the same; the reason is noted
            job.note_unkept(str(error) if isinstance(error, BuildError) else describe(error))


def _ready(job: Job, staged: Staged, compiled: jax.stages.Compiled) -> Loaded:
    call = staged.call
    signature = OwnSignature(call, staged.outputs)
    flat = Flat(compiled, staged.private_constants())
    runner = caller_for(flat, signature, call.pack, staged.output_leaves)
    loaded = Loaded(runner, "compiled", own_examples(signature, call.args, call.kwargs))
    try:
        job.finish(loaded, staged.has_effects)
    except Exception as error:  # noqa: BLE001 - no step is left, and real inputs may well do
        job.trail.note("warm-up", Miss("", f"it failed on the examples: {describe(error)}"))
    return loaded
