"""Load several programs side by side, so that they share requests, and report how each went."""

import contextlib
import logging
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import jax

from jaxdepot.boot.backends import machine_for_call
from jaxdepot.boot.by_function import by_function
from jaxdepot.boot.job import Job, Ladder, Loaded
from jaxdepot.boot.supply import Supply
from jaxdepot.boot.trail import Miss, Trail, describe
from jaxdepot.errors import Error, NoArtifactError
from jaxdepot.executable import Executable, JitRunner
from jaxdepot.identity.machine import this_machine
from jaxdepot.program import Program
from jaxdepot.protocol.documents import one_line
from jaxdepot.protocol.names import Reference
from jaxdepot.protocol.reporting import BootReport
from jaxdepot.protocol.resolving import Answer, Query
from jaxdepot.protocol.target import Target
from jaxdepot.results import Report

log = logging.getLogger("jaxdepot")

_UNDESCRIBED = Target("unknown", "", "", "", "")  # what a load reports if describing it fails


@dataclass(frozen=True)
class Request:
    """One program to load, with the arguments of `Client.load` that belong to it."""

    what: Program | Reference
    args: tuple[Any, ...] | None = None
    fallback: Program | None = None

    @property
    def source(self) -> Program | None:
        """The program to compile when nothing can be loaded."""
        return self.what if isinstance(self.what, Program) else self.fallback


def load(
    requests: Sequence[Request],
    supply: Supply,
    allow_compile: bool,
    warm: bool,
    deliver: Callable[[Sequence[BootReport]], None],
) -> list[Executable]:
    """Return an executable for each request, and pass the boot reports to `deliver`."""
    jobs = [Job(supply, _UNDESCRIBED, Trail(r.what.name), allow_compile, warm) for r in requests]
    if (baked := supply.settings.baked_cache_dir) and not os.path.isdir(baked):
        for job in jobs:
            job.trail.note("cache", Miss("", f"the baked_cache_dir {baked} does not exist"))
    ladders = dict(enumerate(map(_ladder, jobs, requests)))
    done: dict[int, Loaded] = {}
    reports: list[BootReport] = []
    answers: dict[int, Answer | Miss] = {}
    try:
        while ladders:
            queries: dict[int, Query] = {}
            for index, ladder in list(ladders.items()):
                try:
                    if query := ladder.send(answers.pop(index, None)):
                        queries[index] = query
                except StopIteration as stop:
                    done[index] = stop.value
                    reports.append(_boot_report(jobs[index], done[index]))
                    del ladders[index]
                except Exception:
                    reports.append(_boot_report(jobs[index], None))
                    raise
            answers = _resolve(supply, jobs, queries)
    finally:
        supply.close()
        try:
            deliver(reports if supply.settings.reports else [])
        except Exception as error:  # noqa: BLE001 - a report is never worth a boot
            log.warning("boot reports and yanks must wait: %s", describe(error))
    return [_executable(job, done[index]) for index, job in enumerate(jobs)]


def _ladder(job: Job, request: Request) -> Ladder:
    try:
        job.machine = machine_for_call(request.args)
        if isinstance(request.what, Program):
            return (yield from by_function(job, request.what))
        from jaxdepot.boot.by_name import by_name

        return (yield from by_name(job, request.what, request.args, request.fallback))
    except Error:
        raise
    except Exception as error:
        # The machine may be too short of descriptors or memory even to import the next step.
        log.debug("%s: the load broke off", job.trail.name, exc_info=True)
        job.trail.note("load", Miss("load_failed", describe(error)))
        if not (request.source and job.allow_compile):
            raise NoArtifactError(f"{job.trail.name} cannot be loaded", job.trail.lines) from error
    job.supply.disconnect()  # JAX needs a descriptor for the modules that it imports late
    return _plain_jit(job, request.source)


def _plain_jit(job: Job, program: Program) -> Loaded:
    """Compile with nothing but JAX. An error in the user's function is raised as it is."""
    # A function that is jitted already brings its own options.
    is_jitted = hasattr(program.fn, "lower") and not program.jit_options
    jitted: Any = program.fn if is_jitted else jax.jit(program.fn, **program.jit_options)
    with job.trail.timed("compile"):
        jitted.lower(*program.args, **program.kwargs).compile()
    return Loaded(JitRunner(jitted), "compiled", None)


def _resolve(
    supply: Supply, jobs: Sequence[Job], queries: dict[int, Query]
) -> dict[int, Answer | Miss]:
    """Ask the registry, with one request for each backend."""
    started = time.perf_counter()
    answers: dict[int, Answer | Miss] = {}

    def ask(machine: Target, indices: list[int]) -> dict[int, Answer | Miss]:
        found = supply.resolve([queries[index] for index in indices], machine)
        return dict(zip(indices, found, strict=True))

    for index in queries:
        if index not in answers:
            machine = jobs[index].machine
            answers |= ask(machine, [other for other in queries if jobs[other].machine == machine])
    # By name, a robot with an accelerator takes a CPU's build where it can use no other.
    if unserved := [
        index
        for index, query in queries.items()
        if query.reference
        and jobs[index].machine.backend != "cpu"
        and _lacks_backend(answers[index])
    ]:
        with contextlib.suppress(RuntimeError):  # JAX_PLATFORMS may leave the CPU out
            for index, answer in ask(this_machine("cpu"), unserved).items():
                if isinstance(answer, Answer) and (answer.offers or answer.portable):
                    answers[index] = answer
    for index in queries:
        jobs[index].trail.spent("resolve", time.perf_counter() - started)
    return answers


def _lacks_backend(answer: Answer | Miss) -> bool:
    if not isinstance(answer, Answer) or answer.offers or answer.portable:
        return False
    return any(rejection.cause == "backend" for rejection in answer.rejected)


def _executable(job: Job, loaded: Loaded) -> Executable:
    trail = job.trail
    if loaded.yanked:
        trail.note(
            "yanked", Miss("", f"this is the robot's own source of version {loaded.version}")
        )
    report = Report(
        loaded.source, loaded.version, trail.reason, loaded.yanked, loaded.warmed, trail.seconds
    )
    # With a registry, a robot that compiles is news. Without one, it is the plan.
    is_news = loaded.yanked or (_is_miss(loaded) and job.supply.settings.url)
    level = logging.WARNING if is_news else logging.INFO
    log.log(
        level,
        "%s: source %s, version %s. %s",
        trail.name,
        report.source,
        report.version,
        report.reason,
    )
    return Executable(trail.name, loaded.runner, report, loaded.examples)


def _is_miss(loaded: Loaded) -> bool:
    return loaded.fell_back or loaded.source in ("portable", "compiled")


def _boot_report(job: Job, loaded: Loaded | None) -> BootReport:
    trail = job.trail
    return BootReport(
        id=os.urandom(16).hex(),
        at=max(0.0, time.time()),
        robot_id=job.supply.settings.robot_id or one_line(os.uname().nodename, 128) or "unnamed",
        program=trail.name,
        machine=job.machine,
        source=loaded.source if loaded else "failed",
        seconds=time.perf_counter() - trail.started,
        steps=dict(trail.seconds),
        channel=job.channel,
        wanted=job.wanted,
        version=loaded.version if loaded else None,
        artifact=loaded.artifact if loaded else None,
        signature=job.signature,
        inputs=job.inputs,
        cause=trail.cause or "absent" if loaded is None or _is_miss(loaded) else None,
        reason=trail.reason,
        quarantined=tuple(trail.quarantined),
    )
