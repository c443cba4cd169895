"""Compiling on the robot, when no artifact can be loaded."""

import dataclasses
from typing import Any

from jaxdepot.cache.store import CacheEntry
from jaxdepot.errors import BuildError
from jaxdepot.loading.artifact import warm_up
from jaxdepot.loading.context import LoadContext, Loaded
from jaxdepot.loading.load_log import describe
from jaxdepot.program import Program
from jaxdepot.runtimes.jax.executable import XlaExecutable
from jaxdepot.runtimes.jax.jax_private import serializable_compiles
from jaxdepot.runtimes.jax.runtime import caller_for
from jaxdepot.source.bundle import bundle, serialized
from jaxdepot.source.canonical import CanonicalProgram
from jaxdepot.source.checks import SourceChecker
from jaxdepot.source.tracing.trace import Staged, Trace, stage


def compile_and_keep(
    context: LoadContext, traced: Trace, upstream_id: str | None, version: int | None, doubted: bool
) -> Loaded:
    """Compile a trace, and cache it. `doubted` says that other code has the same key."""
    with context.log.timed("compile"), serializable_compiles():
        compiled = traced.staged.lowered.compile()
    # Before the first run, after which some kernels no longer serialize.
    with context.log.timed("keep"):
        try:
            made = bundle(traced, compiled, serialized(traced.staged, compiled))
            reasons = made.manifest.needs_trace or ("other code has the same key",) * doubted
            text = dataclasses.replace(made.manifest, needs_trace=reasons).text()
            entry = CacheEntry(text, version, twin=upstream_id)
            why = context.fetcher.cache.keep(entry, made.blobs)
        except Exception as error:  # noqa: BLE001 - the program runs all the same
            why = str(error) if isinstance(error, BuildError) else describe(error)
        context.log.note_unkept(why)
    return dataclasses.replace(_ready(context, traced.staged, compiled), version=version)


def compile_uncached(context: LoadContext, program: Program) -> Loaded:
    """Compile with no key, audit or cache, and so with no private call that could break."""
    with context.log.timed("compile"):
        staged = stage(CanonicalProgram.of(program))
        compiled = staged.lowered.compile()
    return _ready(context, staged, compiled)


def _ready(context: LoadContext, staged: Staged, compiled: Any) -> Loaded:
    program = staged.program
    checker = SourceChecker(program, staged.outputs)
    executable = XlaExecutable(compiled, staged.private_constants())
    runner = caller_for(executable, checker, program.pack, staged.output_leaves)
    loaded = Loaded(runner, "compiled", checker.own_examples(program.args, program.kwargs))
    try:
        warm_up(context, loaded, staged.has_effects)
    except Exception as error:  # noqa: BLE001 - no step is left, and real inputs may well do
        context.log.note("warm-up", "", f"it failed on the examples: {describe(error)}")
    return loaded
