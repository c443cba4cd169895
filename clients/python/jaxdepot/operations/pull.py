"""Filling a cache ahead of a boot, for this machine or another."""

import contextlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from jaxdepot.cache.cache import Cache
from jaxdepot.errors import Error, NoArtifactError, requiring
from jaxdepot.loading.candidate import Candidate
from jaxdepot.loading.fetcher import Fetcher
from jaxdepot.loading.load_log import LoadLog, Miss, MissError
from jaxdepot.loading.releases import require_one_release
from jaxdepot.protocol import target
from jaxdepot.protocol.resolving import Answer, Query
from jaxdepot.protocol.target import Target
from jaxdepot.remote.registry import RegistryClient
from jaxdepot.runtimes.protocol import open_runtime, runtime_names
from jaxdepot.settings import Settings


@dataclass(frozen=True)
class Pulled:
    """An artifact that is in the cache now."""

    name: str
    version: int | None
    artifact: str
    inputs: str
    portable: bool  # no executable fits, so the robot's first boot will compile this form
    downloaded: int  # bytes


def pull(
    wanted: Sequence[str], settings: Settings, machine: Target | None = None, together: bool = False
) -> list[Pulled]:
    """Cache the best artifact of each signature, with every check that a boot makes of it.

    Each of `wanted` is a reference or a `MODULE:ATTR`. Raises `NoArtifactError` if nothing fits
    one, and `Error` if a download fails or the cache has no room for them all. `together`
    requires one release label of all, before anything is downloaded.
    """
    registry = RegistryClient(settings)
    fetcher = Fetcher(settings, Cache(settings), lambda: registry)
    queries = [query for text in wanted for query in _queries(text)]
    machine = machine or this_machine(settings, by_function=any(not q.reference for q in queries))
    chosen, pulled = [], list[Pulled]()
    with contextlib.closing(fetcher):
        for query, answer in zip(queries, fetcher.resolve(queries, machine), strict=True):
            if isinstance(answer, Miss):
                name = query.reference or query.name
                raise Error(f"cannot pull {name}: registry: {answer.reason}")
            chosen += _choose(fetcher, machine, query, answer)
        if together:
            require_one_release([candidate.entry.manifest for candidate, _ in chosen])
        for candidate, is_portable in chosen:
            pulled.append(_fetch(candidate, is_portable, {p.artifact for p in pulled}))
    return pulled


def this_machine(settings: Settings, by_function: bool) -> Target:
    """Describe this machine as the first runtime that its settings choose."""
    name = runtime_names(settings.runtime)[0]
    if name == "native" and by_function:  # then jax's settings count, as they shape the trace
        return target.as_native(open_runtime("jax").target())
    return open_runtime(name).target()


def _queries(text: str) -> list[Query]:
    if ":" not in text:
        return [Query(reference=text)]
    with requiring("pulling by function"):
        from jaxdepot.operations.explain import queries_for
    return queries_for(text)


def _choose(
    fetcher: Fetcher, machine: Target, query: Query, answer: Answer
) -> list[tuple[Candidate, bool]]:
    """Return the artifacts to fetch, and for each whether only its portable form fits."""
    log = LoadLog(query.reference or query.name or "")
    exact = target.why_unfit_by_name if query.reference else target.why_unfit
    best: dict[str, tuple[Candidate, bool]] = {}
    for offers, fit in (answer.offers, exact), (answer.portable, target.why_not_portable):
        usable = []
        for candidate in (Candidate.offered(fetcher, offer) for offer in offers):
            if miss := candidate.why_not(query, machine, fit):
                candidate.pass_over(log, *miss)
            else:
                usable.append(candidate)
        usable.sort(key=lambda c: target.trace_distance(c.entry.manifest.target, machine))
        for candidate in usable:
            manifest = candidate.entry.manifest
            # By function, only the robot can tell whose requirements it meets.
            kind = manifest.signature if query.reference else manifest.requirements_hash
            best.setdefault(kind, (candidate, fit is not exact))
    if not best:
        log.note_rejections(answer.rejected)
        if answer.absent:
            log.note("registry", "absent", answer.absent)
        where = f" for {machine}" if answer.rejected else ""
        raise NoArtifactError(f"cannot pull {log.name}{where}", log.lines)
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
