"""Pushing programs: in this process, in one set up for a target, or for a fleet."""

import importlib.util
import os
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import msgspec

from jaxdepot.errors import BuildError, InvalidError
from jaxdepot.program import Program
from jaxdepot.protocol.documents import encode
from jaxdepot.protocol.errors import excerpt
from jaxdepot.protocol.target import NATIVE, Target, runner_needed
from jaxdepot.publish.build import Build, build, with_keys_checked
from jaxdepot.publish.build_native import NativeTarget, build_native
from jaxdepot.publish.build_target import BuildTarget
from jaxdepot.publish.gaps import fleet_targets, gaps_elsewhere, labels_to_join
from jaxdepot.publish.upload import Publisher
from jaxdepot.publish.verify.lookup_key import by_reference
from jaxdepot.publish.verify.results import RUN_SECONDS
from jaxdepot.remote.registry import connect
from jaxdepot.results import Pushed
from jaxdepot.runtimes.jax.forks import check_not_forked
from jaxdepot.runtimes.jax.machine import this_host
from jaxdepot.runtimes.native.cpus import best_cpu, cpu_named
from jaxdepot.settings import Settings
from jaxdepot.source.specs import find_programs, users_code

# Marks the process that was started with a target's environment, so that it does not start another.
_PREPARED = "_JAXDEPOT_PREPARED_FOR_TARGET"


@dataclass(frozen=True)
class PushOptions:
    """What to push, whichever machine it is built for."""

    specs: tuple[str, ...]
    release: str | None
    latest: bool
    check_timeout: float
    require_no_trace: bool = False
    assume_pure: tuple[str, ...] = ()
    native: bool = False
    skip_cross_check: bool = False

    def programs(self) -> list[Program]:
        """Import the programs."""
        return [program for spec in self.specs for program in find_programs(spec)]

    def as_flags(self) -> list[str]:
        """Return the arguments that give `jaxdepot push` these options."""
        flags = [f"--check-timeout={self.check_timeout}", f"--{'no-' * (not self.latest)}latest"]
        flags += [] if self.release is None else [f"--release={self.release}"]
        flags += ["--require-no-trace"] * self.require_no_trace
        flags += ["--native"] * self.native + ["--skip-cross-check"] * self.skip_cross_check
        flags += (f"--assume-pure={package}" for package in self.assume_pure)
        return [*flags, "--", *self.specs]


@dataclass(frozen=True)
class _Plan:
    """What one machine gets."""

    build_target: BuildTarget
    native: NativeTarget | None = None
    why_native_only: str | None = None  # None when it gets an executable too

    def artifacts(self, built: Build, check_seconds: float) -> list[Build]:
        """Return what to upload: the executable, then its native build, or one of the two."""
        if self.native is None:
            return [built]
        native = build_native(built, self.native, check_seconds)
        if self.why_native_only is None:
            return [built, native]
        advice = (*native.advice, *filter(None, [self.why_native_only]))
        return [replace(native, advice=advice, warnings=built.warnings + native.warnings)]


def push_program(
    program: Program, settings: Settings, release: str | None, latest: bool, native: bool = False
) -> Pushed:
    """Push one program for this machine."""
    check_not_forked()
    publisher = Publisher(settings, release, latest)
    plan = _Plan(BuildTarget(), NativeTarget(best_cpu(this_host())) if native else None)
    (built,) = with_keys_checked([build(program, plan.build_target)], lambda: by_reference(program))
    return publisher.publish(*plan.artifacts(built, RUN_SECONDS))


def _plan(options: PushOptions, cpu: str | None, target: Target | None) -> _Plan:
    """Decide what to build. Raises `BuildError` if this runner can build nothing that is wanted."""
    native = None
    if options.native or (target and target.backend == NATIVE):
        baseline = best_cpu(target or this_host()) if cpu is None else cpu_named(cpu)
        native = NativeTarget(baseline, options.skip_cross_check)
    if target and target.backend == NATIVE:
        return _Plan(BuildTarget.for_settings_of(target), native, "")
    try:
        if target:
            return _Plan(BuildTarget.for_target(target), native)
        return _Plan(BuildTarget() if cpu is None else BuildTarget.for_cpu(cpu), native)
    except BuildError:
        if native is None:
            raise
    runner = runner_needed(target) if target else f"a runner with an {native.cpu.name} CPU"
    build_target = BuildTarget.for_settings_of(target) if target else BuildTarget()
    return _Plan(
        build_target, native, f"this is a native build alone: a JAX executable needs {runner}"
    )


def push(
    options: PushOptions, cpus: Sequence[str] = (), target: Target | None = None
) -> Sequence[Pushed]:
    """Push for each baseline, for a target, or for this machine."""
    publisher = Publisher(Settings.load(), options.release, options.latest, options.specs)
    names: list[str | None] = [*dict.fromkeys(cpu_named(cpu).name for cpu in cpus)] or [None]
    plans = {cpu: _plan(options, cpu, target) for cpu in names}
    is_prepared = os.environ.pop(_PREPARED, None)
    pushed: list[Pushed] = []
    # Other processes come first, since the programs' modules may change this one's environment.
    for cpu, plan in list(plans.items()):
        if plan.build_target.environment and not is_prepared:
            pushed += _push_elsewhere(options, plans.pop(cpu).build_target, cpu, target)
    return [*pushed, *(_push_here(options, [*plans.values()], publisher) if plans else ())]


def _push_here(options: PushOptions, plans: Sequence[_Plan], publisher: Publisher) -> list[Pushed]:
    """Build and check every program, for plans that share a `BuildTarget`; then upload all."""
    build_target = plans[0].build_target
    with build_target.flags_kept():
        programs = options.programs()
    builds, pure = [], {_package_name(text) for text in options.assume_pure}
    for program in programs:
        with users_code(f"building {program.name}"):
            builds.append(build(program, build_target, options.check_timeout, pure))
    builds = with_keys_checked(builds, lambda: options.programs)
    if options.require_no_trace:
        reasons = [f"{b.bundle.manifest.name}: {why}" for b in builds for why in b.needs_trace]
        reasons += (f"{b.bundle.manifest.name}: {b.unchecked}" for b in builds if b.unchecked)
        _refuse_trace(reasons, "so nothing was uploaded")
    made = [plan.artifacts(built, options.check_timeout) for plan in plans for built in builds]
    pushed = [publisher.publish(*artifacts) for artifacts in made]
    if options.require_no_trace:
        reasons = [f"{p.name}: {p.warnings[0]}" for p in pushed if p.needs_trace]
        _refuse_trace(reasons, "as the registry found after the upload")
    return pushed


def _refuse_trace(reasons: Sequence[str], outcome: str) -> None:
    if reasons:
        raise BuildError("\n  - ".join([f"robots would have to trace, {outcome}:", *reasons]))


def _package_name(text: str) -> str:
    """Return the top-level package that `--assume-pure` names, as it is imported."""
    name = text.strip().replace("-", "_").partition(".")[0]
    for spelling in name, name.lower():
        if spelling in sys.modules or (name.isidentifier() and importlib.util.find_spec(spelling)):
            return spelling
    raise InvalidError(
        f"--assume-pure: there is no package {excerpt(text)}. Give the name that `import` takes."
    )


def _push_elsewhere(
    options: PushOptions, build_target: BuildTarget, cpu: str | None, target: Target | None
) -> Sequence[Pushed]:
    """Push from a new process, since JAX reads a target's settings only as it starts."""
    choice = "--target=/dev/stdin" if target else f"--cpu={cpu}"
    done = subprocess.run(
        [sys.executable, "-m", "jaxdepot", "push", "--json", choice, *options.as_flags()],
        input=encode(target),
        stdout=subprocess.PIPE,
        env=os.environ | build_target.environment | {_PREPARED: "1"},
        check=False,
    )
    if done.returncode:
        raise BuildError(f"the build for {target or cpu} failed")
    # Python's own start, with its `sitecustomize`, may have written to standard output first.
    return msgspec.json.decode(done.stdout[done.stdout.rfind(b"[\n  {\n") :], type=list[Pushed])


@dataclass(frozen=True)
class Unbuilt:
    """A kind of robot that this runner cannot build for."""

    target: Target
    robots: int
    runner: str  # the one that it needs


@dataclass(frozen=True)
class FleetPush:
    """The outcome of `push_for_fleet`."""

    pushed: list[Pushed] = field(default_factory=list)
    unbuilt: list[Unbuilt] = field(default_factory=list)  # by this runner
    failures: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def push_for_fleet(options: PushOptions) -> FleetPush:
    """Build for each machine that reported these programs. One failure does not stop the rest."""
    Publisher(Settings.load(), options.release, options.latest)  # checks the settings
    # The programs' modules may set JAX's variables, and each build must start without those.
    environment = os.environ.copy()
    programs, registry, result = options.programs(), connect(), FleetPush()
    reported = fleet_targets(registry, programs)
    is_labelled = options.release is not None or not reported
    labels = [options.release] if is_labelled else labels_to_join(registry, programs, reported)
    os.environ.clear()
    os.environ.update(environment)
    if not reported:
        result.notes.append("no robot has reported these programs: building for this runner")
        result.pushed.extend(push(options))
    # Where several programs share a machine, the one on the most robots comes last and counts.
    machines = {encode(kind.target): kind for kind in sorted(reported, key=lambda k: k.robots)}
    for kind in machines.values():
        try:
            plan = _plan(options, None, kind.target)
        except BuildError as error:
            result.notes.extend([str(error)] * (options.native or kind.target.backend == NATIVE))
            plan = None
        if plan is None or plan.why_native_only:
            result.unbuilt.append(Unbuilt(kind.target, kind.robots, runner_needed(kind.target)))
        if plan is None:
            continue
        for each in (replace(options, release=label) for label in labels):
            try:
                result.pushed.extend(_push_elsewhere(each, plan.build_target, None, kind.target))
            except BuildError as error:
                result.failures.append(str(error))
    result.notes.extend(gaps_elsewhere(reported, result.pushed) if result.pushed else ())
    built = {(pushed.name, pushed.inputs) for pushed in result.pushed}
    wanted = {(kind.program, gap.inputs) for kind in reported for gap in kind.gaps if gap.inputs}
    for name, inputs in sorted(wanted - built) if built else ():
        result.notes.append(f"robots call {name} with {inputs}, which no Program here has")
    return result
