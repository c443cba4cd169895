"""Answers and blobs for one call of `load_all`, within one budget of waiting."""

import contextlib
import logging
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from jaxdepot.cache.cache import Cache
from jaxdepot.cache.store import CacheEntry
from jaxdepot.errors import RegistryError
from jaxdepot.loading import trust
from jaxdepot.loading.load_log import Miss, MissError, describe
from jaxdepot.protocol import limits
from jaxdepot.protocol.manifest import Blob, Manifest
from jaxdepot.protocol.names import Reference
from jaxdepot.protocol.resolving import Answer, Query, ResolveRequest, ResolveResponse
from jaxdepot.protocol.target import Target
from jaxdepot.remote.timeouts import TimeoutBudget
from jaxdepot.settings import Settings

if TYPE_CHECKING:
    from jaxdepot.remote.blobs import Download, DownloadPool
    from jaxdepot.remote.registry import RegistryClient

log = logging.getLogger("jaxdepot")

# For this long after a registry let a whole timeout pass, it gets only a brief wait.
_SILENCE_SECONDS, _BRIEF_SECONDS = 60, 0.5


class Fetcher:
    """Fetches answers and blobs, and puts each in the cache as soon as it has arrived."""

    def __init__(
        self, settings: Settings, cache: Cache, connect: Callable[[], "RegistryClient"]
    ) -> None:
        self.settings = settings
        self.cache = cache
        self._connect = connect
        self._registry: RegistryClient | None = None
        self._budget = TimeoutBudget(settings.timeout)
        self._failure = None if settings.url else Miss("absent", "none is set (JAXDEPOT_URL)")
        self._downloads: dict[str, Download] = {}
        self._pool: DownloadPool | None = None
        self._wanted: set[str] = set()  # every blob of each artifact that is being downloaded

    def resolve(self, queries: Sequence[Query], machine: Target) -> list[Answer | Miss]:
        """Ask the registry. Once it has failed, it is not asked again."""
        answers: list[Answer | Miss] = []
        for start in range(0, len(queries), limits.QUERIES):
            batch = tuple(queries[start : start + limits.QUERIES])
            try:
                failure = self._failure
                answers += [failure] * len(batch) if failure else self._ask(batch, machine)
            except Exception as error:  # noqa: BLE001 - whatever the registry does, the robot boots
                self._failure = _miss(error)
                answers += [self._failure] * len(batch)
        return answers

    def _ask(self, queries: tuple[Query, ...], machine: Target) -> Sequence[Answer]:
        names = {query.name or Reference.parse(query.reference or "").name for query in queries}
        held = sorted(set().union(*map(self.cache.held, names)))[: limits.HELD]
        request = ResolveRequest(machine, queries, self.settings.robot_id, tuple(held))
        response = self._resolve(request)
        if len(response.answers) != len(queries):
            raise RegistryError("its answer does not match the request", code="bad_answer")
        most = limits.HELD + len(queries) * (2 * limits.OFFERS + limits.REJECTIONS)
        self.cache.metadata.update_flags(response.flags[:most])
        self.cache.metadata.note_origin()
        for query, answer in zip(queries, response.answers, strict=True):
            if query.reference and answer.version:
                reference, artifacts = Reference.parse(query.reference), self._named(query, answer)
                self.cache.metadata.record_answer(reference, answer.version, artifacts)
                self.cache.rejections.note_answer(reference, answer.version, answer.revision)
        return response.answers

    def _named(self, query: Query, answer: Answer) -> set[str]:
        """Return the artifacts that an answer says a reference means."""
        offers = (o for o in (*answer.offers, *answer.portable) if o.version == answer.version)
        genuine = {
            entry.id
            for entry in {CacheEntry(o.manifest, o.version, o.signatures) for o in offers}
            if not trust.why_not_genuine(entry, self.settings.trusted_keys)
            and not trust.why_not_asked_for(entry, query)
        }
        # The robot's own copy may be whole where the registry's is not.
        damaged = (r for r in answer.rejected if r.cause == "damaged")
        return genuine.union(r.artifact for r in damaged if r.version == answer.version)

    def _resolve(self, request: ResolveRequest) -> ResolveResponse:
        """Send the request.

        After one timeout, later calls wait only briefly, so twenty loads do not wait twenty times.
        """
        registry = self._registry = self._connect()
        budget = self._budget
        if time.monotonic() < registry.silent_since + _SILENCE_SECONDS:
            budget = TimeoutBudget(min(budget.left, _BRIEF_SECONDS))
        try:
            return registry.post("/v1/resolve", ResolveResponse, request, budget)
        except RegistryError:
            # The socket's own timeout may strike just before the budget's.
            if self._budget.left < self._budget.limit / 10:
                registry.silent_since = time.monotonic()
            raise

    def prefetch(self, blobs: Iterable[Blob], manifest: Manifest, urls: Mapping[str, str]) -> None:
        """Start downloading whatever the cache lacks. A failure is left for `get` to meet."""
        with contextlib.suppress(OSError):
            for blob in blobs:
                if not self.cache.has(blob):
                    self._download(blob, manifest, urls)

    def get(
        self, blob: Blob, manifest: Manifest, urls: Mapping[str, str] | None
    ) -> tuple[memoryview, bool]:
        """Return bytes that match the digest, and whether they were downloaded.

        `urls` is None for an artifact that the registry has not just offered.
        """
        if urls is None or blob.digest not in self._downloads:
            if (data := self.cache.blob(blob)) is not None:
                return data, False
            if urls is None:
                raise MissError("absent", f"its blob {blob.digest[:12]} is missing or damaged")
        try:
            download = self._download(blob, manifest, urls)
            assert self._pool
            return self._pool.wait(download), True
        except Exception as error:  # noqa: BLE001 - whatever the network does, the robot boots
            raise MissError(*_miss(error)) from None

    def _download(self, blob: Blob, manifest: Manifest, urls: Mapping[str, str]) -> "Download":
        # Imported late, so that a cache hit loads no HTTP library.
        from jaxdepot.remote.blobs import Download, DownloadPool

        def keep(data: memoryview) -> None:
            # A build that can never fit must not fill the disk.
            if sum(b.size for b in (manifest.executable, *manifest.constants)) <= self.cache.limit:
                self.cache.keep_blob(blob, data)

        if blob.digest not in self._downloads:
            download = Download(blob, urls.get(blob.digest), self.cache.head(blob), keep)
            self._pool = self._pool or DownloadPool(self._connect(), self._budget)
            self._pool.start(download)
            self._downloads[blob.digest] = download
            if blob.digest not in self._wanted:
                self._wanted.update(b.digest for b in manifest.blobs)
        return self._downloads[blob.digest]

    def disconnect(self) -> None:
        """Give back the descriptors of the connections. A later request opens a new one."""
        if self._registry:
            self._registry.transport.close()

    def close(self) -> None:
        """Stop the downloads that are left, and hold the cache to its size."""
        self._budget.give_up()
        if self._pool:
            self._pool.close()
            self.cache.trim_unfinished(self._wanted)


def _miss(error: Exception) -> Miss:
    if not isinstance(error, RegistryError):
        log.debug("unexpected failure while talking to the registry", exc_info=error)
        return Miss("unreachable", describe(error))
    if error.status in (401, 403) and error.code != "bad_answer":
        return Miss("unauthorized", f"it refused the token: {error}")
    return Miss("damaged" if error.code == "damaged" else "unreachable", str(error))
