"""One artifact that a load is considering, and its blobs."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from jaxdepot.boot.supply import Supply
from jaxdepot.cache.store import Entry
from jaxdepot.calling import arrays
from jaxdepot.calling.flat import constants_from
from jaxdepot.calling.interface import Interface
from jaxdepot.protocol.compression import decompress
from jaxdepot.protocol.manifest import Blob
from jaxdepot.protocol.resolving import Offer


class Candidate:
    def __init__(
        self,
        supply: Supply,
        entry: Entry,
        *,
        local: bool = False,
        urls: Mapping[str, str] | None = None,
    ) -> None:
        self.entry = entry
        self.local = local  # compiled here, and so unsigned
        self.fetched: dict[str, bytes | memoryview] = {}  # the blobs that were downloaded
        self._supply = supply
        self._urls = urls
        self._interface: Interface | None = None

    @classmethod
    def offered(cls, supply: Supply, offer: Offer) -> "Candidate":
        origin = supply.cache.metadata.origin
        entry = Entry(offer.manifest, offer.version, offer.signatures, origin=origin)
        return cls(supply, entry, urls=offer.urls)

    @property
    def step(self) -> str:
        return "cache" if self._urls is None else "registry"

    @property
    def label(self) -> str:
        if self.local:
            return "an earlier compile"
        return f"version {self.entry.version} ({self.entry.id[:8]})"

    @property
    def was_downloaded(self) -> bool:
        manifest = self.entry.manifest
        return any(b.digest in self.fetched for b in (manifest.executable, *manifest.constants))

    def prefetch(self, blobs: Iterable[Blob | None]) -> None:
        if self._urls is not None:
            self._supply.prefetch(filter(None, blobs), self.entry.manifest, self._urls)

    def content(self, blob: Blob) -> bytes:
        return decompress(blob, self.stored(blob))

    def stored(self, blob: Blob) -> memoryview:
        data, downloaded = self._supply.get(blob, self.entry.manifest, self._urls)
        if downloaded:
            self.fetched[blob.digest] = data
        return data

    def interface(self) -> Interface:
        if self._interface is None:
            self._interface = Interface.decode(self.content(self.entry.manifest.interface))
        return self._interface

    def constants(self, own: Mapping[str, Any]) -> list[Any]:
        """Return the large constants. Those in `own`, by digest, are copied and not fetched."""
        interface = self.interface()
        blobs = [
            arrays.private_bytes(own[blob.digest]) if blob.digest in own else self.stored(blob)
            for blob in self.entry.manifest.constants
        ]
        return constants_from(blobs, interface)

    def keep(self, *, pulled: Collection[str] | None = None) -> str | None:
        """Put it in the cache, or mark it as just used. Returns why not, where that fails."""
        cache, entry = self._supply.cache, self.entry
        if self._urls is not None:
            is_stored = entry in cache.downloads.entries(entry.manifest.name, entry.id)
            if self.fetched or not is_stored or pulled is not None:
                return cache.keep(entry, self.fetched, pulled=pulled)
        cache.mark_used(entry)
        return None
