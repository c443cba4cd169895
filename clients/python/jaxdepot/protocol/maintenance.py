"""`POST /v1/gc` and `POST /v1/fsck`.

Each request does a bounded step of the work. Send it again with the answer's `next` as its
`cursor` until that is null. Any replica can take any step, and a step is safe to repeat.
"""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from jaxdepot.protocol.errors import InvalidError

MAX_KEPT = 1_000_000
MAX_DAYS = 36_500


@dataclass(frozen=True)
class Retention:
    """A version stays if any rule keeps it. What the fleet needs stays whatever these say."""

    keep_versions: int = 10  # each program's newest
    keep_days: int = 30  # those pushed this lately
    keep_rollbacks: int = 5  # enough to roll each channel back this many times
    keep_releases: bool = True  # those with a release label

    def __post_init__(self) -> None:
        for name, least, most in (
            ("keep_versions", 1, MAX_KEPT),
            ("keep_days", 0, MAX_DAYS),
            ("keep_rollbacks", 1, MAX_KEPT),
        ):
            if not least <= getattr(self, name) <= most:
                raise InvalidError(f"{name} must be from {least} to {most:,}")


@dataclass(frozen=True)
class GcRequest:
    """One step of a collection."""

    dry_run: bool  # has no default, so that an empty or misspelt request removes nothing
    retention: Retention = Retention()
    cursor: str | None = None


@dataclass(frozen=True)
class RemovedVersion:
    """A version that a collection removed."""

    program: str
    version: int
    release: str | None
    pushed_at: datetime


@dataclass(frozen=True)
class GcResult:
    """What was removed, or in a dry run what would be."""

    versions: tuple[RemovedVersion, ...] = ()
    blobs: int = 0  # a dry run misses a blob whose last users go in different steps
    bytes: int = 0  # of those blobs
    uploads: int = 0  # abandoned pushes
    leftovers: int = 0  # staged or half-written objects
    reports: int = 0
    next: str | None = None


@dataclass(frozen=True)
class FsckRequest:
    """One step of a check of the blobs."""

    quick: bool = False  # compare sizes, and read only the blobs that are marked as damaged
    cursor: str | None = None


@dataclass(frozen=True)
class DamagedArtifact:
    """An artifact that needs a damaged blob."""

    id: str
    program: str
    version: int
    release: str | None
    target: str


Fault = Literal["missing", "wrong_size", "wrong_bytes"]


@dataclass(frozen=True)
class DamagedBlob:
    """A blob that is missing, or is not as its digest says."""

    digest: str
    fault: Fault
    artifacts: tuple[DamagedArtifact, ...]  # the newest hundred that need it


@dataclass(frozen=True)
class FsckResult:
    """What one step found."""

    blobs: int = 0  # how many were checked
    bytes: int = 0
    damaged: tuple[DamagedBlob, ...] = ()
    recovered: int = 0  # blobs that were marked as damaged and are whole, as after a restore
    next: str | None = None
