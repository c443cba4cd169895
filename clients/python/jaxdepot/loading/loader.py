"""A load, in three phases: plan every program, resolve and start fetching once, and load each."""

import contextlib
import functools
import itertools
import logging
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from jaxdepot.errors import NoArtifactError, requiring
from jaxdepot.executable import Executable, JitRunner
from jaxdepot.loading import releases
from jaxdepot.loading.by_name import ByName
from jaxdepot.loading.context import LoadContext, Loaded, resolve
from jaxdepot.loading.fetcher import Fetcher
from jaxdepot.loading.load_log import LoadLog, describe
from jaxdepot.loading.record import Deliver, LoadRecord, Request
from jaxdepot.program import Program, plain_jit
from jaxdepot.protocol.names import Reference
from jaxdepot.protocol.reporting import BootReport
from jaxdepot.protocol.resolving import Query
from jaxdepot.runtimes.protocol import runtime_names


class _SourcePlan(Protocol):
    query: Query | None  # what to ask the registry, if anything

    def prefetch(self) -> None: ...

    def load(self) -> Loaded: ...


@dataclass
class _Load:
    request: Request
    running: LoadRecord | None  # what an update may replace
    context: LoadContext
    plan: ByName | _SourcePlan | None = None


def load(
    requests: Sequence[Request],
    fetcher: Fetcher,
    deliver: Deliver,
    running: Sequence[LoadRecord] = (),
) -> list[Executable | None]:
    """Return an executable for each request, and pass the boot reports to `deliver`.

    An update passes what is `running` for each, and gets None for one that stays.
    """
    deliver = functools.partial(_deliver, deliver, fetcher.settings.reports)
    loads, reports, executables = [], list[BootReport](), list[Executable | None]()
    for request, record in itertools.zip_longest(requests, running):
        runtimes = runtime_names(request.runtime or fetcher.settings.runtime)
        options = request.allow_compile, request.warm, runtimes, record is not None
        context = LoadContext(fetcher, LoadLog(request.what.name), *options)
        loads.append(_Load(request, record, context))
    try:
        for one in loads:
            with _reporting_failure([one], reports):
                one.plan = _plan(one)
        resolve([(one.context, one.plan.query) for one in loads if one.plan and one.plan.query])
        for one in loads:
            with contextlib.suppress(Exception):  # its load meets the same failure, and notes it
                if one.plan and not running:
                    one.plan.prefetch()
        for group in [loads] if all(r.together[1:] for r in requests) else [[one] for one in loads]:
            with _reporting_failure(group, reports):
                outcomes = _load(group)
            executables += (
                _finish(*p, reports, deliver) for p in zip(group, outcomes, strict=True)
            )
    finally:
        fetcher.close()
        if reports:
            deliver(reports)
    return executables


def _plan(one: _Load) -> ByName | _SourcePlan | None:
    context, request = one.context, one.request
    if (baked := context.fetcher.settings.baked_cache_dir) and not os.path.isdir(baked):
        context.log.note("cache", "", f"the baked_cache_dir {baked} does not exist")
    with context.log.noting_failure():
        if isinstance(request.what, Program):
            return _by_function(context, request.what)
        # The robot will call whatever it gets as it would call its fallback, or what it runs.
        given = (request.fallback.args, request.fallback.kwargs) if request.fallback else None
        given = given if request.args is None else (request.args, {})
        if (running := one.running) and not given:
            return ByName(context, request.what, None, running.report.inputs, running.parameters)
        return ByName(context, request.what, given)
    return None


def _load(group: Sequence[_Load]) -> list[Loaded]:
    """Load one program, or the references of one release, by the first way that gives them all."""
    first = group[0]
    if isinstance(first.request.what, Program):
        plan = None if isinstance(first.plan, ByName) else first.plan
        return [_from_source(first.context, first.request.what, lambda: plan)]
    searches = [one.plan for one in group if isinstance(one.plan, ByName)]
    is_planned = len(searches) == len(group)
    with first.context.log.noting_failure():
        running = [one.running.loaded for one in group if one.running]
        if is_planned and (outcomes := releases.load_builds(searches, running)):
            return outcomes
    try:
        return list(map(_fallback, group))
    except NoArtifactError:
        if is_planned and not first.running and (outcomes := releases.last_resort(searches)):
            return outcomes
        raise


def _fallback(one: _Load) -> Loaded:
    if (program := one.request.fallback) is None:
        kind = one.plan.failure if isinstance(one.plan, ByName) else NoArtifactError
        message = f"{one.request.what} cannot be loaded, and there is no fallback"
        raise kind(message, one.context.log.lines)
    loaded = _from_source(one.context, program, lambda: _by_function(one.context, program))
    loaded.fell_back = True
    return loaded


def _by_function(context: LoadContext, program: Program) -> _SourcePlan:
    with requiring("loading a Program"):
        from jaxdepot.loading.by_function import ByFunction
    return ByFunction(context, program)


def _from_source(
    context: LoadContext, program: Program, plan: Callable[[], _SourcePlan | None]
) -> Loaded:
    """Load a program, or compile it if jaxdepot itself fails. Its own errors are raised."""
    with context.log.noting_failure():
        if planned := plan():
            return planned.load()
    if not context.allow_compile:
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


def _finish(
    one: _Load, loaded: Loaded, reports: list[BootReport], deliver: Deliver
) -> Executable | None:
    """Record and report a load. Returns None where an update keeps what runs."""
    context, what, running = one.context, one.request.what, one.running
    cache, report = context.fetcher.cache, context.boot_report(loaded)
    if running and loaded.runner is running.loaded.runner:
        running.note_kept()
        if (
            loaded is not running.loaded and report.wanted != running.report.wanted
        ):  # the registry hears of each move once
            was = running.report
            running.report = replace(report, signature=was.signature, inputs=was.inputs)
            reports.append(running.report)
        return None
    if isinstance(what, Reference) and loaded.entry:
        cache.metadata.record_run(what, loaded.entry)
    reports.append(report)
    parameters = one.plan.parameters if isinstance(one.plan, ByName) and loaded.entry else ()
    record = LoadRecord(one.request, loaded, report, parameters, cache.rejections, deliver)
    return Executable(
        report.program, loaded.runner, context.report(loaded), loaded.examples, record
    )


@contextlib.contextmanager
def _reporting_failure(group: Sequence[_Load], reports: list[BootReport]) -> Iterator[None]:
    try:
        yield
    except Exception:
        reports += (one.context.boot_report(None) for one in group)
        raise


def _deliver(deliver: Deliver, is_wanted: bool, reports: Sequence[BootReport]) -> None:
    try:
        deliver(reports if is_wanted else [])
    except Exception as error:  # noqa: BLE001 - a report is never worth a boot
        logging.getLogger("jaxdepot").warning(
            "boot reports and yanks must wait: %s", describe(error)
        )
