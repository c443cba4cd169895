"""What loading by function and loading by name have in common."""

import contextlib
import logging
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from jaxdepot.boot import trust
from jaxdepot.boot.candidate import Candidate
from jaxdepot.boot.supply import Supply
from jaxdepot.boot.trail import Miss, MissError, Trail, describe
from jaxdepot.boot.warm import warm
from jaxdepot.errors import NoArtifactError
from jaxdepot.executable import Runner
from jaxdepot.program import Arguments
from jaxdepot.protocol.resolving import Answer, Query, Rejection
from jaxdepot.protocol.target import Mismatch, Target

log = logging.getLogger("jaxdepot")

Examples = Callable[[], Arguments]


@dataclass
class Loaded:
    runner: Runner
    source: Literal["cache", "registry", "portable", "compiled"]
    examples: Examples | None
    version: int | None = None
    artifact: str | None = None
    yanked: bool = False
    warmed: bool = False
    fell_back: bool = False  # to something other than what the reference means


# A ladder yields a query and is sent the answer, so that several programs share one request. It
# yields None once its downloads are under way, so that the others can start theirs.
Ladder = Generator[Query | None, Answer | Miss | None, Loaded]


@dataclass
class Job:
    """One program's load."""

    supply: Supply
    machine: Target
    trail: Trail
    allow_compile: bool
    warm: bool
    # What is known of it so far, for the boot report.
    channel: str | None = None
    wanted: int | None = None
    signature: str | None = None
    inputs: str = ""

    def ask(self, query: Query) -> Generator[Query, Answer | Miss | None, Answer | None]:
        """Return the registry's answer, or None after noting why there is none."""
        answer = yield query
        if isinstance(answer, Miss):
            self.trail.note("registry", answer)
            return None
        return answer

    def note_rejections(self, rejected: Sequence[Rejection]) -> None:
        for rejection in sorted(rejected, key=lambda rejection: not rejection.same_program):
            reason = f"version {rejection.version} ({rejection.artifact[:8]}): {rejection.reason}"
            self.trail.note("registry", Miss(rejection.cause, reason))

    def pass_over(self, candidate: Candidate, miss: Miss) -> None:
        self.trail.note(candidate.step, Miss(miss.cause, f"{candidate.label}: {miss.reason}"))

    def why_not(
        self,
        candidate: Candidate,
        query: Query,
        fit: Callable[[Target, Target], Mismatch | None],
    ) -> Miss | None:
        """Everything that can be decided before a blob is touched, the signature first."""
        entry = candidate.entry
        if not candidate.local and (
            miss := trust.why_not_genuine(entry, self.supply.settings.trusted_keys)
        ):
            return miss
        flags = self.supply.cache.metadata.flags(entry.id)
        by_key = query.function_hash is not None
        if miss := trust.why_not_asked_for(entry, query) or trust.why_restricted(
            entry, flags, by_key
        ):
            return miss
        if mismatch := fit(entry.manifest.target, self.machine):
            return Miss(mismatch.what, str(mismatch))
        return None

    @contextlib.contextmanager
    def trying(self, candidate: Candidate) -> Iterator[None]:
        """Any failure inside is noted and swallowed, so that the ladder goes on."""
        try:
            yield
        except MissError as error:
            self.pass_over(candidate, error.miss)
        except Exception as error:  # whatever an artifact does, the robot boots
            log.debug("%s: %s failed to load", self.trail.name, candidate.label, exc_info=True)
            self.pass_over(candidate, Miss("load_failed", f"it failed to load: {describe(error)}"))

    def check_quarantine(self, attempt: str) -> None:
        first_time = attempt not in self.trail.quarantined
        if self.supply.cache.quarantine.holds(attempt, count_boot=first_time) or not first_time:
            self.trail.quarantined += [attempt] * first_time
            raise MissError("quarantined", "it is quarantined: the process died loading it, twice")

    def finish(self, loaded: Loaded, effects: bool) -> Loaded:
        """Warm it, where that is wanted and safe."""
        if self.warm and effects:
            self.trail.note("warm-up", Miss("", "skipped, since the program has side effects"))
        elif self.warm and loaded.examples is None:
            self.trail.note("warm-up", Miss("", "skipped, since there are no real example inputs"))
        elif self.warm and loaded.examples:
            with self.trail.timed("warm"):
                warm(loaded.runner.call, loaded.examples)
            loaded.warmed = True
        return loaded

    def note_unkept(self, why: str | None) -> None:
        if why:
            self.trail.note("cache", Miss("", f"not kept: {why}"))

    def failure(self, what: str, kind: type[NoArtifactError] = NoArtifactError) -> NoArtifactError:
        return kind(what, self.trail.lines)
