"""Compare the store with the database, a bounded step at a time."""

import functools
import hashlib
import itertools
import re
from concurrent.futures import ThreadPoolExecutor

import sqlalchemy as sa

from jaxdepot.protocol.limits import MIB
from jaxdepot.protocol.maintenance import (
    DamagedArtifact,
    DamagedBlob,
    Fault,
    FsckRequest,
    FsckResult,
)
from jaxdepot_registry.access.callers import Caller
from jaxdepot_registry.catalog.blobs import IN_USE, record_check
from jaxdepot_registry.catalog.offers import parse_target
from jaxdepot_registry.catalog.programs import ARTIFACTS
from jaxdepot_registry.catalog.rows import ArtifactRow, BlobRow
from jaxdepot_registry.catalog.tables import artifact_blobs, artifacts, blobs
from jaxdepot_registry.database import Database, fetch_all
from jaxdepot_registry.database.paging import bad_cursor
from jaxdepot_registry.resources import Resources
from jaxdepot_registry.storage.store import BlobStore, blob_key

_BLOBS_A_STEP = 200
_BYTES_A_STEP = 256 * MIB
_READERS = 4
_ARTIFACTS_SHOWN = 100


def check(resources: Resources, caller: Caller, request: FsckRequest) -> FsckResult:
    """Mark the blobs that are damaged, and clear the mark of those that are whole again."""
    caller.require_all_programs("checking the store")
    after = request.cursor or ""
    if after and not re.fullmatch("[0-9a-f]{64}", after):
        raise bad_cursor(after)
    page = sa.select(blobs).where(blobs.c.digest > after, IN_USE).order_by(blobs.c.digest)
    with resources.database.read() as connection:
        found = fetch_all(connection, page.limit(_BLOBS_A_STEP), BlobRow)
    read_before = itertools.accumulate((row.size for row in found), initial=0)
    rows = [row for row, read in zip(found, read_before, strict=False) if read < _BYTES_A_STEP]

    with ThreadPoolExecutor(_READERS) as pool:
        faults = list(pool.map(functools.partial(_fault, resources.store, request.quick), rows))
    damaged, recovered = [], 0
    for row, fault in zip(rows, faults, strict=True):
        if (fault or row.damaged) and record_check(resources.database, caller, row, bool(fault)):
            if not fault:
                recovered += 1
            elif users := _users(resources.database, row.digest):
                damaged.append(DamagedBlob(row.digest, fault, users))
    more = len(rows) < len(found) or len(found) == _BLOBS_A_STEP
    size = sum(row.size for row in rows)
    return FsckResult(len(rows), size, tuple(damaged), recovered, rows[-1].digest if more else None)


def _fault(store: BlobStore, quick: bool, blob: BlobRow) -> Fault | None:
    key = blob_key(blob.digest)
    if (size := store.size(key)) != blob.size:
        return "missing" if size is None else "wrong_size"
    if quick and not blob.damaged:
        return None
    if (chunks := store.read(key)) is None:
        return "missing"
    found = hashlib.sha256()
    for chunk in chunks:
        found.update(chunk)
    return None if found.hexdigest() == blob.digest else "wrong_bytes"


def _users(database: Database, digest: str) -> tuple[DamagedArtifact, ...]:
    query = (
        ARTIFACTS.join(artifact_blobs)
        .where(artifact_blobs.c.digest == digest)
        .order_by(artifacts.c.serial.desc())
        .limit(_ARTIFACTS_SHOWN)
    )
    with database.read() as connection:
        rows = fetch_all(connection, query, ArtifactRow)
    return tuple(
        DamagedArtifact(
            row.id, row.program, row.version, row.release, str(parse_target(row.target))
        )
        for row in rows
    )
