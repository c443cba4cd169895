"""What the registry has said: the flags of artifacts, and what each reference has meant.

None of it can be fetched again while the registry is away. So each fact is the name of an empty
file, which a power cut cannot tear and a full disk has room for, and each change is synced.
"""

import contextlib
import itertools
import logging
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from jaxdepot.cache import files, records
from jaxdepot.cache.store import CacheEntry, Store
from jaxdepot.protocol import limits
from jaxdepot.protocol.documents import sha256
from jaxdepot.protocol.names import Reference
from jaxdepot.protocol.resolving import Flags

log = logging.getLogger("jaxdepot")

_REMEMBERED = 64  # builds for each reference, beside those that are on disk
_FACT = re.compile(
    r"version\.(?P<answer>\d+)"
    r"|offered\.(?P<version>\d+)\.(?P<offered>\w{64})"
    r"|withdrawn\.(?P<withdrawn>\w{64})"
    r"|ran\.(?P<ran>\w{64})\.(?P<signature>\w{64})"
)


@dataclass(frozen=True)
class ResolvedRef:
    """Every build that one reference has meant. Any that is `offered` may serve it."""

    version: int | None = None  # the registry's last answer
    offered: Mapping[str, int] = field(default_factory=dict)  # each artifact's version
    withdrawn: frozenset[str] = frozenset()  # offered once, and taken back; never in `offered`
    ran: Mapping[str, str] = field(default_factory=dict)  # each artifact's input signature

    def best_first(self) -> list[str]:
        """Return the offered artifacts from the last answer down, then those of a newer image."""
        last = self.version or 0
        return sorted(self.offered, key=lambda a: (self.offered[a] > last, -self.offered[a], a))

    def offered_at(self, version: int | None) -> tuple[str, ...]:
        """Return the offered artifacts of one version."""
        return tuple(sorted(a for a, number in self.offered.items() if number == version))

    def answered(
        self, version: int, artifacts: Collection[str], replaced: Collection[str] = ()
    ) -> "ResolvedRef":
        """Return this after an answer, which withdraws higher versions and leaves lower ones."""
        gone = {a for a, number in self.offered.items() if number > version}.union(replaced)
        kept = {a: number for a, number in self.offered.items() if a not in gone}
        offered = kept | dict.fromkeys(artifacts, version)
        return ResolvedRef(version, offered, (self.withdrawn | gone).difference(offered), self.ran)

    def over(self, other: "ResolvedRef") -> "ResolvedRef":
        """Return this, with what `other` says of the artifacts that this does not know."""
        beneath = {a: number for a, number in other.offered.items() if a not in self.withdrawn}
        return ResolvedRef(
            self.version or other.version,
            {**beneath, **self.offered},
            self.withdrawn | other.withdrawn.difference(self.offered),
            {**other.ran, **self.ran},
        )

    def facts(self) -> list[str]:
        """Return the names that store it, those that matter most first."""
        return [
            *(f"withdrawn.{artifact}" for artifact in self.withdrawn),
            *([f"version.{self.version}"] if self.version else []),
            *(f"offered.{self.offered[artifact]}.{artifact}" for artifact in self.best_first()),
            *(f"ran.{artifact}.{signature}" for artifact, signature in self.ran.items()),
        ]

    @classmethod
    def from_facts(cls, facts: Iterable[str]) -> "ResolvedRef":
        """Parse stored names. Of two that contradict each other, the more careful one holds."""
        found = list(filter(None, map(_FACT.fullmatch, facts)))
        withdrawn = frozenset(m["withdrawn"] for m in found if m["withdrawn"])
        offers = {m["offered"]: int(m["version"]) for m in found if m["offered"]}
        return cls(
            min((int(m["answer"]) for m in found if m["answer"]), default=None),
            {a: number for a, number in offers.items() if a not in withdrawn},
            withdrawn,
            {m["ran"]: m["signature"] for m in found if m["ran"]},
        )


@dataclass(frozen=True)
class _Summary:
    """The first release's whole record of a reference. It may share a cache, or boot an image."""

    version: int | None = None
    artifacts: tuple[str, ...] = ()
    ran: tuple[str, ...] = ()


class MetadataCache:
    """Stores flags and resolved references in the first of `stores`, and reads them from all.

    Version numbers and channels are one registry's, and several may share a cache. So references
    are kept by `origin`, the registry's address. An address that has never answered may be a known
    registry's new one, and borrows the others' answers.
    """

    def __init__(self, stores: Sequence[Store], url: str | None) -> None:
        self.origin = sha256((url or "").encode())[:16]
        self._stores = stores
        self._own = stores[0]
        self._answers = self._own.root / "answers" / self.origin
        # These hold for this process even where the disk takes nothing.
        self._has_answered = False
        self._flags: dict[str, Flags] = {}
        self._doubted: set[str] = set()
        self._unsaved: dict[Reference, ResolvedRef] = {}

    def flags(self, artifact: str) -> Flags:
        """Return what is known to restrict an artifact."""

        def marked(flag: str, stores: Sequence[Store]) -> bool:
            return any(os.path.lexists(s.root / "flags" / f"{artifact}.{flag}") for s in stores)

        heard = self._flags.get(artifact, Flags(artifact))
        # An image cannot hear that its yank was undone.
        current = [self._own] if artifact in self._flags else self._stores
        is_doubted = artifact in self._doubted or marked("trace", self._stores)
        yanked = heard.yanked or marked("yanked", current)
        return Flags(artifact, yanked, heard.needs_trace or is_doubted)

    def update_flags(self, news: Iterable[Flags]) -> None:
        """Record the flags that the registry has just sent."""
        for flags in news:
            self._flags[flags.artifact] = flags
            self._set_flag(flags.artifact, "yanked", flags.yanked)
            if flags.needs_trace:
                self._set_flag(flags.artifact, "trace", True)

    def mark_needs_trace(self, artifact: str) -> None:
        """Record that an artifact's key does not pin its program down."""
        self._doubted.add(artifact)
        self._set_flag(artifact, "trace", True)

    def note_found(self, artifact: str, *, by_trace: bool) -> None:
        """Record whether this robot had to trace to find an artifact."""
        path = self._own.root / "flags" / f"{artifact}.found-by-trace"
        with contextlib.suppress(OSError):
            (files.mark if by_trace else files.remove)(path)

    def was_traced_to(self, artifact: str) -> bool:
        """Return whether this robot last found an artifact by tracing."""
        return os.path.lexists(self._own.root / "flags" / f"{artifact}.found-by-trace")

    def _set_flag(self, artifact: str, flag: str, value: bool) -> None:
        path = self._own.root / "flags" / f"{artifact}.{flag}"
        if os.path.lexists(path) == value:
            return
        try:
            (files.mark if value else files.remove)(path)
        except OSError as error:
            log.warning("cannot record %s: %s", path, error.strerror)
            # A disk with no room even for a name can still forget a yanked artifact.
            for name in self._own.programs() if flag == "yanked" else ():
                self._own.discard(name, artifact)
                files.sync(self._own.root / "artifacts" / name)
            with contextlib.suppress(OSError):
                files.mark(path)
        files.sync(path.parent)

    def note_origin(self) -> None:
        """Record that this address has answered, and so borrows no more."""
        self._has_answered = True
        with contextlib.suppress(OSError):
            files.make_folder(self._answers)
            files.make_folder(self._own.root / "flags")  # now, since a full disk makes no folder

    def is_same_origin(self, origin: str | None) -> bool:
        """Return whether version numbers from that registry hold for this one."""
        return origin == self.origin or not self._is_known()

    def _is_known(self) -> bool:
        return self._has_answered or os.path.isdir(self._answers)

    def resolved(self, reference: Reference) -> ResolvedRef:
        """Return all that is known of a reference, here or in an image."""
        resolved = self._recorded(reference)
        if reference.channel:
            return resolved
        # A pin can also be met by whatever else brought that version into the cache.
        pinned = {
            entry.id: entry.version
            for store in self._stores
            for entry in store.entries(reference.name)
            if entry.version and _is_pinned(entry, reference)
            if store is not self._own or self.is_same_origin(entry.origin)
        }
        return resolved.over(ResolvedRef(offered=pinned))

    def all_resolved(self, name: str) -> Iterator[ResolvedRef]:
        """Yield what the writable cache holds of each reference to a program, from any origin."""
        for folder in _folders(self._own, name):
            for key in {file.partition(".")[0] for file in files.names(folder)}:
                yield self._read(folder, key)

    def record_answer(self, reference: Reference, version: int, artifacts: Collection[str]) -> None:
        """Record what a reference means now. Call it after `update_flags` and `note_origin`."""
        before = self._recorded(reference)
        if (after := before.answered(version, artifacts)) != before:
            before = self.resolved(reference)
            # A registry that was restored or rebuilt can give an old number to other code.
            unknown = [a for a in before.offered_at(version) if a not in self._flags]
            after = before.answered(version, artifacts, unknown if artifacts else ())
            kept = self._held(reference.name).union(artifacts, after.best_first()[:_REMEMBERED])
            after = replace(after, offered={a: n for a, n in after.offered.items() if a in kept})
        self._save(reference, after)

    def record_run(self, reference: Reference, entry: CacheEntry) -> None:
        """Record that a reference booted an artifact. A borrowed answer is not made our own."""
        before = self._recorded(reference)
        if self._is_known() and entry.id not in before.ran:
            held = self._held(reference.name)
            ran = {a: signature for a, signature in before.ran.items() if a in held}
            self._save(reference, replace(before, ran=ran).over(_having_run(entry)))

    def _held(self, name: str) -> set[str]:
        return {artifact for store in self._stores for artifact in store.ids(name)}

    def _recorded(self, reference: Reference) -> ResolvedRef:
        name, key = reference.name, _key(reference)
        resolved = self._unsaved.get(reference) or self._read(self._answers / name, key)
        if resolved == ResolvedRef():
            resolved = self._newest(self._own, name, key)
            if self._is_known():
                # A registry that has moved still knows the artifacts that it served.
                offered = {a: n for a, n in resolved.offered.items() if a in self._flags}
                resolved = replace(resolved, version=None, offered=offered)
        for image in self._stores[1:]:
            resolved = resolved.over(self._newest(image, name, key))
        return resolved

    def _newest(self, store: Store, name: str, key: str) -> ResolvedRef:
        """Return the record of whichever origin answered last."""
        folders = sorted(_folders(store, name), key=files.modified, reverse=True)
        found = (self._read(folder, key) for folder in folders)
        return next((resolved for resolved in found if resolved != ResolvedRef()), ResolvedRef())

    def _read(self, folder: Path, key: str) -> ResolvedRef:
        resolved = ResolvedRef.from_facts(_facts(folder, key))
        summary = records.read(folder / f"{key}.json", _Summary, limits.MIB)
        if summary is None or (summary.version and summary.version == resolved.version):
            return resolved
        # The first release wrote here last.
        for store, artifact in itertools.product(self._stores, summary.ran):
            for entry in store.entries(folder.name, artifact):
                resolved = resolved.over(_having_run(entry))
        version = summary.version
        return resolved.answered(version, summary.artifacts) if version else resolved

    def _save(self, reference: Reference, resolved: ResolvedRef) -> None:
        folder, key = self._answers / reference.name, _key(reference)
        stored, facts = set(_facts(folder, key)), resolved.facts()
        summary, path = _summary(resolved), folder / f"{key}.json"
        earlier = records.read(path, _Summary, limits.MIB)
        self._unsaved.pop(reference, None)
        if stored == set(facts) and earlier == summary:
            return
        # Removing comes first: it works on the fullest disk, and makes room for the new names.
        for fact in stored.difference(facts):
            files.remove(folder / f"{key}.{fact}")
        try:
            for fact in facts:
                files.mark(folder / f"{key}.{fact}")
        except OSError as error:
            log.warning("cannot record what %s means: %s", reference, error.strerror)
            self._unsaved[reference] = resolved
        try:
            records.write(path, summary, durable=True)
        except OSError:
            # An outdated summary must go, unless it is the only record and takes nothing back.
            if reference not in self._unsaved or (
                earlier and resolved.withdrawn.intersection((*earlier.artifacts, *earlier.ran))
            ):
                files.remove(path)
            files.sync(folder)


def _key(reference: Reference) -> str:
    return sha256(str(reference).encode())[:32]


def _folders(store: Store, name: str) -> list[Path]:
    return [store.root / "answers" / o / name for o in files.names(store.root / "answers")]


def _facts(folder: Path, key: str) -> list[str]:
    found = (file.partition(".") for file in files.names(folder))
    return [fact for prefix, _, fact in found if prefix == key and _FACT.fullmatch(fact)]


def _having_run(entry: CacheEntry) -> ResolvedRef:
    offered = {entry.id: entry.version} if entry.version else {}
    return ResolvedRef(offered=offered, ran={entry.id: entry.manifest.signature})


def _is_pinned(entry: CacheEntry, pin: Reference) -> bool:
    return entry.manifest.release == pin.release if pin.release else entry.version == pin.version


def _summary(resolved: ResolvedRef) -> _Summary:
    ran = (artifact for artifact in resolved.best_first() if artifact in resolved.ran)
    return _Summary(resolved.version, resolved.offered_at(resolved.version), tuple(ran))
