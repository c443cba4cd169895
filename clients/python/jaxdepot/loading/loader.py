"""A load, in three phases: plan every program, resolve and start fetching once, and load each."""

import contextlib
import logging
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from jaxdepot.errors import NoArtifactError, requiring
from jaxdepot.executable import Executable, JitRunner
from jaxdepot.loading.by_name import ByName
from jaxdepot.loading.context import LoadContext, Loaded, resolve
from jaxdepot.loading.fetcher import Fetcher
from jaxdepot.loading.load_log import LoadLog, describe
from jaxdepot.program import Program, plain_jit
from jaxdepot.protocol.names import Reference
from jaxdepot.protocol.reporting import BootReport
from jaxdepot.protocol.resolving import Query
from jaxdepot.runtimes.protocol import runtime_names

log = logging.getLogger("jaxdepot")


@dataclass(frozen=True)
class Request:
    """One program to load, with the arguments of `Client.load` that belong to it."""

    what: Program | Reference
    args: tuple[Any, ...] | None = None
    fallback: Program | None = None
    runtime: str | None = None  # in place of the setting


class _Plan(Protocol):
    @property
    def query(self) -> Query | None: ...  # what to ask the registry, if anything

    def prefetch(self) -> None: ...

    def load(self) -> Loaded: ...


def load(
    requests: Sequence[Request],
    fetcher: Fetcher,
    allow_compile: bool,
    warm: bool,
    deliver: Callable[[Sequence[BootReport]], None],
) -> list[Executable]:
    """Return an executable for each request, and pass the boot reports to `deliver`."""
    contexts = []
    for request in requests:
        runtimes = runtime_names(request.runtime or fetcher.settings.runtime)
        load_log = LoadLog(request.what.name)
        contexts.append(LoadContext(fetcher, load_log, allow_compile, warm, runtimes))
    executables, reports = [], list[BootReport]()
    try:
        plans = []
        for context, request in zip(contexts, requests, strict=True):
            with _reporting_failure(context, reports):
                plans.append(_plan(context, request))
        resolve([(c, p.query) for c, p in zip(contexts, plans, strict=True) if p and p.query])
        for plan in filter(None, plans):
            with contextlib.suppress(Exception):  # its load meets the same failure, and notes it
                plan.prefetch()
        for context, request, planned in zip(contexts, requests, plans, strict=True):
            with _reporting_failure(context, reports):
                loaded = _load(context, planned) or _compile(context, request)
            reports.append(context.boot_report(loaded))
            report = context.report(loaded)
            executables.append(Executable(context.log.name, loaded.runner, report, loaded.examples))
    finally:
        fetcher.close()
        try:
            deliver(reports if fetcher.settings.reports else [])
        except Exception as error:  # noqa: BLE001 - a report is never worth a boot
            log.warning("boot reports and yanks must wait: %s", describe(error))
    return executables


@contextlib.contextmanager
def _reporting_failure(context: LoadContext, reports: list[BootReport]) -> Iterator[None]:
    try:
        yield
    except Exception:
        reports.append(context.boot_report(None))
        raise


def _plan(context: LoadContext, request: Request) -> _Plan | None:
    if (baked := context.fetcher.settings.baked_cache_dir) and not os.path.isdir(baked):
        context.log.note("cache", "", f"the baked_cache_dir {baked} does not exist")
    with context.log.noting_failure():
        if isinstance(request.what, Program):
            return _by_function(context, request.what)
        source = request.fallback
        fallback = (lambda: _by_function(context, source).load()) if source else None
        # The robot will call whatever it gets as it would call its fallback.
        given = (source.args, source.kwargs) if source else None
        given = given if request.args is None else (request.args, {})
        return ByName(context, request.what, given, fallback)
    return None


def _by_function(context: LoadContext, program: Program) -> _Plan:
    with requiring("loading a Program"):
        from jaxdepot.loading.by_function import ByFunction
    return ByFunction(context, program)


def _load(context: LoadContext, plan: _Plan | None) -> Loaded | None:
    with context.log.noting_failure():
        return plan.load() if plan else None
    return None


def _compile(context: LoadContext, request: Request) -> Loaded:
    """Compile after a failure of jaxdepot's own. An error in the user's function is raised."""
    program = request.what if isinstance(request.what, Program) else request.fallback
    if not (program and context.allow_compile):
        raise NoArtifactError(f"{context.log.name} cannot be loaded", context.log.lines)
    with context.log.noting_failure():
        from jaxdepot.loading.local_compile import compile_uncached

        return compile_uncached(context.in_jax or context, program)
    # The machine may be too short of descriptors or memory even to import that.
    context.fetcher.disconnect()  # JAX needs one for the modules that it imports late
    jitted = plain_jit(program)
    with context.log.timed("compile"):
        jitted.lower(*program.args, **program.kwargs).compile()
    return Loaded(JitRunner(jitted), "compiled", None)
