"""One artifact that a load is considering, and its blobs."""

import contextlib
import functools
import logging
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping

from jaxdepot.arguments.interface import Interface
from jaxdepot.cache.store import CacheEntry
from jaxdepot.loading import trust
from jaxdepot.loading.fetcher import Fetcher
from jaxdepot.loading.load_log import LoadLog, Miss, MissError, describe
from jaxdepot.protocol.compression import decompress
from jaxdepot.protocol.manifest import Blob
from jaxdepot.protocol.resolving import Offer, Query
from jaxdepot.protocol.target import Mismatch, Target

Fit = Callable[[Target, Target], Mismatch | None]  # given a build's target and the machine's


class Candidate:
    """An artifact in the cache or, if it has `urls`, one that the registry has just offered."""

    def __init__(
        self,
        fetcher: Fetcher,
        entry: CacheEntry,
        *,
        is_local: bool = False,
        urls: Mapping[str, str] | None = None,
    ) -> None:
        self.entry = entry
        self.is_local = is_local  # compiled here, and so unsigned
        self.label = "a local compile" if is_local else f"version {entry.version} ({entry.id[:8]})"
        self.fetched: dict[str, bytes | memoryview] = {}  # the blobs that were downloaded
        self._fetcher = fetcher
        self._urls = urls

    @classmethod
    def offered(cls, fetcher: Fetcher, offer: Offer) -> "Candidate":
        """Return the candidate for one of the registry's offers."""
        origin = fetcher.cache.metadata.origin
        entry = CacheEntry(offer.manifest, offer.version, offer.signatures, origin=origin)
        return cls(fetcher, entry, urls=offer.urls)

    def why_not(self, query: Query, machine: Target, fit: Fit) -> Miss | None:
        """Make every check that needs no blob, that of the signature first."""
        entry, trusted = self.entry, self._fetcher.settings.trusted_keys
        if not self.is_local and (miss := trust.why_not_genuine(entry, trusted)):
            return miss
        flags = self._fetcher.cache.metadata.flags(entry.id)
        if miss := trust.why_not_asked_for(entry, query) or trust.why_restricted(
            entry, query, flags
        ):
            return miss
        mismatch = fit(entry.manifest.target, machine)
        return Miss(mismatch.what, str(mismatch)) if mismatch else None

    def pass_over(self, log: LoadLog, cause: str, reason: str) -> None:
        """Note why this artifact is not used."""
        log.note("cache" if self._urls is None else "registry", cause, f"{self.label}: {reason}")

    @contextlib.contextmanager
    def trying(self, log: LoadLog) -> Iterator[None]:
        """Note and swallow any failure inside, so that the load goes on to the next candidate."""
        try:
            yield
        except MissError as error:
            self.pass_over(log, *error.miss)
        except Exception as error:  # whatever an artifact does, the robot boots
            logging.getLogger("jaxdepot").debug("%s failed to load", self.label, exc_info=True)
            self.pass_over(log, "load_failed", f"it failed to load: {describe(error)}")

    @property
    def was_downloaded(self) -> bool:
        """Whether its code or a constant came over the network."""
        manifest = self.entry.manifest
        return any(b.digest in self.fetched for b in (manifest.executable, *manifest.constants))

    @functools.cached_property
    def interface(self) -> Interface:
        """How to call it."""
        return Interface.decode(self.content(self.entry.manifest.interface))

    def prefetch(self, blobs: Iterable[Blob | None]) -> None:
        """Start downloading those of its blobs that the cache lacks."""
        if self._urls is not None:
            self._fetcher.prefetch(filter(None, blobs), self.entry.manifest, self._urls)

    def content(self, blob: Blob) -> bytes:
        """Return a blob, verified and decompressed."""
        return decompress(blob, self.stored(blob))

    def stored(self, blob: Blob) -> memoryview:
        """Return a blob as it is stored, verified. Raises `MissError`."""
        data, downloaded = self._fetcher.get(blob, self.entry.manifest, self._urls)
        if downloaded:
            self.fetched[blob.digest] = data
        return data

    def keep(self, *, pulled: Collection[str] | None = None) -> str | None:
        """Put it in the cache, or mark it as just used. Returns why not, where that fails."""
        cache, entry = self._fetcher.cache, self.entry
        if self._urls is not None:
            is_stored = entry in cache.downloads.entries(entry.manifest.name, entry.id)
            if self.fetched or not is_stored or pulled is not None:
                return cache.keep(entry, self.fetched, pulled=pulled)
        cache.mark_used(entry)
        return None
