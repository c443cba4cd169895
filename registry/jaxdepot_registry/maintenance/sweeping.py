"""Deleting bytes from the store.

A push announces its blobs before it looks at what is stored. Each deletion here checks the
announcements, and is over before `uploads.no_new_pushes` lets another in. So a push either keeps a
blob alive, or finds it gone and sends it.

An object goes before its row, so a crash loses track of nothing. Under `blobs/`, only what this
database names is deleted: with an empty or a wrong database, collection does no harm.
"""

from collections.abc import Iterator, Sequence
from typing import TypeVar

import sqlalchemy as sa

from jaxdepot.protocol.maintenance import GcRequest, GcResult
from jaxdepot_registry.access.callers import Caller
from jaxdepot_registry.catalog.blobs import IN_USE
from jaxdepot_registry.catalog.tables import blobs, uploads
from jaxdepot_registry.catalog.uploads import ABANDONED_AFTER, is_announced, no_new_pushes
from jaxdepot_registry.database import now
from jaxdepot_registry.resources import Resources
from jaxdepot_registry.storage.store import STAGING, blob_key, staged_digest, staging_key

T = TypeVar("T")

_PUSHES_A_STEP = 100
_OBJECTS_A_STEP = 500
_DELETIONS_A_LOCK = 16  # pushes wait meanwhile


def forget_abandoned_pushes(
    resources: Resources, caller: Caller, request: GcRequest, after: str
) -> GcResult:
    """Delete the announcements and the staged bytes of one page of expired pushes."""
    expired = uploads.c.expires_at <= now()
    page = sa.select(uploads.c.artifact).distinct().where(expired, uploads.c.artifact > after)
    with resources.database.read() as connection:
        pushes = connection.scalars(page.order_by(uploads.c.artifact).limit(_PUSHES_A_STEP)).all()
    # A crash can come between storing a blob and recording it.
    unrecorded = ~sa.exists().where(blobs.c.digest == uploads.c.digest) & ~is_announced(
        uploads.c.digest
    )
    for artifact in () if request.dry_run else pushes:
        its_rows = expired & (uploads.c.artifact == artifact)
        with no_new_pushes(resources.database) as connection:
            query = sa.select(uploads.c.digest, unrecorded).where(its_rows)
            for digest, is_unrecorded in connection.execute(query).all():
                resources.store.delete(staging_key(artifact, digest))
                if is_unrecorded:
                    resources.store.delete(blob_key(digest))
            connection.execute(uploads.delete().where(its_rows))
    return GcResult(uploads=len(pushes), next=pushes[-1] if len(pushes) == _PUSHES_A_STEP else None)


def delete_leftovers(
    resources: Resources, caller: Caller, request: GcRequest, after: str
) -> GcResult:
    """Delete what a killed registry half wrote, and what was sent after its push had ended."""
    store, before = resources.store, now() - ABANDONED_AFTER
    count = 0 if after else store.abort_writes(before, request.dry_run)
    listed, more = store.list(STAGING, after, _OBJECTS_A_STEP)
    for keys in _batches([key for key, written in listed if written < before]):
        with no_new_pushes(resources.database) as connection:
            for key in keys:
                if not connection.scalar(sa.select(is_announced(sa.literal(staged_digest(key))))):
                    count += 1
                    if not request.dry_run:
                        store.delete(key)
    return GcResult(leftovers=count, next=listed[-1].key if more and listed else None)


def delete_unused_blobs(
    resources: Resources, caller: Caller, request: GcRequest, after: str
) -> GcResult:
    """Delete, from one page of blobs, those that no artifact and no push needs."""
    # One statement, so that a push that ends meanwhile is seen on one side or the other.
    unused = ~IN_USE & ~is_announced(blobs.c.digest)
    window = sa.select(blobs.c.digest).where(blobs.c.digest > after).order_by(blobs.c.digest)
    with resources.database.read() as connection:
        page = connection.scalars(window.limit(_OBJECTS_A_STEP)).all()
        query = sa.select(blobs.c.digest, blobs.c.size).where(unused)
        rows = connection.execute(query.where(blobs.c.digest.in_(page)))
        sizes = {row.digest: row.size for row in rows}
    if not request.dry_run:
        candidates, sizes = list(sizes), {}
        for digests in _batches(candidates):
            with no_new_pushes(resources.database) as connection:
                for row in connection.execute(query.where(blobs.c.digest.in_(digests))).all():
                    resources.store.delete(blob_key(row.digest))
                    connection.execute(blobs.delete().where(blobs.c.digest == row.digest))
                    sizes[row.digest] = row.size
    last = page[-1] if len(page) == _OBJECTS_A_STEP else None
    return GcResult(blobs=len(sizes), bytes=sum(sizes.values()), next=last)


def _batches(items: Sequence[T]) -> Iterator[Sequence[T]]:
    for start in range(0, len(items), _DELETIONS_A_LOCK):
        yield items[start : start + _DELETIONS_A_LOCK]
