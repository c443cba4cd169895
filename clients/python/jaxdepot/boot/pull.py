"""Filling a cache ahead of a boot, for this machine or another."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from jaxdepot.boot.candidate import Candidate
from jaxdepot.boot.job import Job
from jaxdepot.boot.supply import Supply
from jaxdepot.boot.trail import Miss, MissError, Trail
from jaxdepot.errors import Error
from jaxdepot.protocol.resolving import Answer, Query
from jaxdepot.protocol.target import (
    Target,
    trace_distance,
    why_not_portable,
    why_unfit,
    why_unfit_by_name,
)


@dataclass(frozen=True)
class Pulled:
    name: str
    version: int | None
    artifact: str
    inputs: str
    portable: bool  # no executable fits, so the robot's first boot will compile this form
    downloaded: int  # bytes


def pull(queries: Sequence[Query], supply: Supply, machine: Target) -> Iterator[Pulled]:
    """Cache the best artifact of each signature, with every check that a boot makes of it.

    Raises:
        NoArtifactError: nothing fits one of the queries.
        Error: a download failed, or the cache has no room for all of them.
    """
    pulled: set[str] = set()
    try:
        for query, answer in zip(queries, supply.resolve(queries, machine), strict=True):
            job = Job(supply, machine, Trail(query.reference or query.name or ""), False, False)
            if isinstance(answer, Miss):
                raise Error(f"cannot pull {job.trail.name}: registry: {answer.reason}")
            for candidate, is_portable in _choose(job, query, answer):
                yield _fetch(candidate, is_portable, pulled)
                pulled.add(candidate.entry.id)
    finally:
        supply.close()


def _choose(job: Job, query: Query, answer: Answer) -> list[tuple[Candidate, bool]]:
    """Return the artifacts to fetch, and for each whether only its portable form fits."""
    exact = why_unfit_by_name if query.reference else why_unfit
    best: dict[str, tuple[Candidate, bool]] = {}
    for offers, fit in (answer.offers, exact), (answer.portable, why_not_portable):
        usable = []
        for candidate in (Candidate.offered(job.supply, offer) for offer in offers):
            if miss := job.why_not(candidate, query, fit):
                job.pass_over(candidate, miss)
            else:
                usable.append(candidate)
        usable.sort(key=lambda c: trace_distance(c.entry.manifest.target, job.machine))
        for candidate in usable:
            manifest = candidate.entry.manifest
            # By function, only the robot can tell whose requirements it meets.
            kind = manifest.signature if query.reference else manifest.requirements_hash
            best.setdefault(kind, (candidate, fit is not exact))
    if not best:
        job.note_rejections(answer.rejected)
        if answer.absent:
            job.trail.note("registry", Miss("absent", answer.absent))
        where = f" for {job.machine}" if answer.rejected else ""
        raise job.failure(f"cannot pull {job.trail.name}{where}")
    return list(best.values())


def _fetch(candidate: Candidate, is_portable: bool, pulled: Collection[str]) -> Pulled:
    entry, manifest = candidate.entry, candidate.entry.manifest
    unneeded = (manifest.outline, manifest.executable if is_portable else None)
    blobs = [blob for blob in manifest.blobs if blob not in unneeded]
    candidate.prefetch(blobs)
    try:
        for blob in blobs:
            candidate.stored(blob)
    except MissError as error:
        raise Error(f"cannot pull {manifest.name}: {error}") from None
    if why := candidate.keep(pulled=pulled):
        raise Error(f"cannot keep {manifest.name}: {why}")
    size = sum(map(len, candidate.fetched.values()))
    return Pulled(manifest.name, entry.version, entry.id, manifest.inputs, is_portable, size)
