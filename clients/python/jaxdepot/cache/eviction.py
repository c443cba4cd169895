"""Choosing what leaves a full cache: first what no boot needs, then the least recently used."""

import collections
import contextlib
import enum
import logging
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from jaxdepot.cache import files
from jaxdepot.cache.metadata import MetadataCache
from jaxdepot.cache.store import CacheEntry, Store

log = logging.getLogger("jaxdepot")


class UseOrder:
    """Numbers artifacts by their last use, since a robot's clock often starts in 1970."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def numbers(self) -> dict[str, int]:
        """Return each artifact's number. The highest was used last."""
        parts = (name.partition(".") for name in files.names(self._folder))
        return dict(sorted((artifact, int(n)) for artifact, _, n in parts if n.isdecimal()))

    def touch(self, artifact: str) -> None:
        """Give an artifact the highest number."""
        numbers = self.numbers()
        newest = max(numbers.values(), default=0)
        with contextlib.suppress(OSError):
            if artifact not in numbers:
                files.mark(self._path(artifact, newest + 1))
            elif numbers[artifact] < newest:
                self._path(artifact, numbers[artifact]).rename(self._path(artifact, newest + 1))

    def forget_all_but(self, artifacts: Collection[str]) -> None:
        """Remove the numbers of all other artifacts."""
        for name in files.names(self._folder):
            if name.partition(".")[0] not in artifacts:
                files.remove(self._folder / name)

    def _path(self, artifact: str, number: int) -> Path:
        return self._folder / f"{artifact}.{number}"


class _Need(enum.IntEnum):
    NONE = 0  # superseded, withdrawn or yanked
    FALLBACK = 1  # what a reference last ran, where a newer build waits
    NEXT_BOOT = 2  # the best build of a reference, or the last used of a program


class Eviction:
    """One look at the writable stores, under the cache's lock. Raises `OSError`."""

    def __init__(
        self,
        stores: Sequence[Store],
        images: Sequence[Store],
        metadata: MetadataCache,
        uses: UseOrder,
    ) -> None:
        self._uses = uses
        self._sizes = {s.blob_path(name): n for s in stores for name, n in s.sizes().items()}
        self._entries: list[tuple[Store, CacheEntry]] = []  # least recently used first
        for store in stores:
            entries, foreign = store.inventory()
            self._entries += [(store, entry) for entry in entries]
            # A newer release answers for its own blobs.
            self._sizes = {p: n for p, n in self._sizes.items() if p.name not in foreign}
        numbers = uses.numbers()
        self._entries.sort(key=lambda e: (numbers.get(e[1].id, 0), e[0].last_used(e[1])))
        self._needs: dict[str, _Need] = collections.defaultdict(lambda: _Need.NONE)
        self._booted: set[str] = set()
        self._judge(stores[0], [*stores, *images], metadata)

    def trim(self, limit: int, spare: Collection[str], *, spare_booted: bool) -> bool:
        """Evict down to `limit`, sparing those artifacts. If that cannot be, evict nothing."""
        spare = self._booted.union(spare) if spare_booted else spare
        if self._size_of(entry for _, entry in self._entries if entry.id in spare) > limit:
            return False
        self._evict(limit, [pair for pair in self._entries if pair[1].id not in spare])
        self.remove_loose_blobs(limit)
        return True

    def trim_beside_unfinished(self, limit: int, spare: Collection[str]) -> None:
        """Make room for broken downloads at no boot's cost. `spare` names the last one's blobs."""
        loose = sum(self._sizes[path] for path in self._loose())
        unneeded = [pair for pair in self._entries if self._needs[pair[1].id] is _Need.NONE]
        self._evict(limit - loose, unneeded)
        self.remove_loose_blobs(limit, spare)

    def remove_loose_blobs(self, limit: int, spare: Collection[str] = ()) -> None:
        """Remove blobs that no entry names, oldest first, until the cache is down to `limit`."""
        size = sum(self._sizes.values())
        for path in sorted(self._loose(), key=files.modified):
            if size > limit and path.name.partition(".")[0] not in spare:
                files.remove(path)
                size -= self._sizes.pop(path)
        self._uses.forget_all_but({entry.id for _, entry in self._entries})

    def _evict(self, limit: int, candidates: Iterable[tuple[Store, CacheEntry]]) -> None:
        size = self._size_of(entry for _, entry in self._entries)
        users = collections.Counter(b.digest for _, e in self._entries for b in e.manifest.blobs)
        copies = collections.defaultdict(list)
        for path in self._sizes:
            copies[path.name].append(path)
        for store, entry in sorted(candidates, key=lambda pair: self._needs[pair[1].id]):
            if size <= limit:
                return
            log.info("evicting %s %s from the cache", entry.manifest.name, entry.id[:12])
            store.discard(entry.manifest.name, entry.id)
            self._entries.remove((store, entry))
            for blob in entry.manifest.blobs:
                users[blob.digest] -= 1
                for path in () if users[blob.digest] else copies[blob.digest]:
                    files.remove(path)
                    size -= self._sizes.pop(path)

    def _size_of(self, entries: Iterable[CacheEntry]) -> int:
        digests = _digests(entries)
        return sum(size for path, size in self._sizes.items() if path.name in digests)

    def _loose(self) -> list[Path]:
        named = _digests(entry for _, entry in self._entries)
        return [path for path in self._sizes if path.name not in named]

    def _judge(self, downloads: Store, stores: Sequence[Store], metadata: MetadataCache) -> None:
        """Work out the need for each entry, and which builds the robot boots by name."""
        by_name = collections.defaultdict(list)
        for store, entry in self._entries:
            if not metadata.flags(entry.id).yanked:
                by_name[entry.manifest.name].append((store, entry))
        for name, pairs in by_name.items():
            last_used = {(store, entry.manifest.signature): entry.id for store, entry in pairs}
            self._needs.update(dict.fromkeys(last_used.values(), _Need.NEXT_BOOT))
            whole = {e.id: e for s, e in pairs if s is downloads and _is_whole(e, stores)}
            booted = []
            for resolved in metadata.all_resolved(name):
                builds = [whole[a] for a in resolved.best_first() if a in whole]
                for artifact in _best(entry for entry in builds if entry.id in resolved.ran):
                    self._needs[artifact] = max(self._needs[artifact], _Need.FALLBACK)
                self._needs.update(dict.fromkeys(_best(builds), _Need.NEXT_BOOT))
                booted += [_best(builds)] if resolved.ran else []
            # One reference for each program, or the pins of past releases would fill the cache.
            newest_first = (best for a in reversed(whole) for best in booted if a in best)
            self._booted.update(next(newest_first, ()))


def _best(builds: Iterable[CacheEntry]) -> set[str]:
    """Return, for each input signature, the artifacts of the first version that has it."""
    first: dict[str, int | None] = {}
    return {e.id for e in builds if first.setdefault(e.manifest.signature, e.version) == e.version}


def _is_whole(entry: CacheEntry, stores: Sequence[Store]) -> bool:
    manifest = entry.manifest
    there = {blob for blob in manifest.blobs if any(store.has(blob) for store in stores)}
    has_code = manifest.executable in there or manifest.portable in there
    return has_code and there.issuperset((manifest.interface, *manifest.constants))


def _digests(entries: Iterable[CacheEntry]) -> set[str]:
    return {blob.digest for entry in entries for blob in entry.manifest.blobs}
