"""What a blob store does, and where things lie in it."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple, Protocol

from jaxdepot.protocol.manifest import Blob
from jaxdepot.protocol.pushing import Upload

CHUNK_BYTES = 256 * 1024
STAGING = "uploads/"


def blob_key(digest: str) -> str:
    """Return the key of a verified blob.

    Only the registry writes here, and only bytes that it has hashed.
    """
    return f"blobs/{digest[:2]}/{digest}"


def staging_key(artifact: str, digest: str) -> str:
    """Return the key of a blob that a push is sending.

    Where a presigned PUT lands. Whoever holds the URL can rewrite it until that expires.
    """
    return f"{STAGING}{artifact}-{digest}"


def staged_digest(key: str) -> str:
    """Return the digest that a staging key is for."""
    return key.rpartition("-")[2]


class ListedObject(NamedTuple):
    """One object in a listing."""

    key: str
    written: datetime  # by the store's clock


class Writer(Protocol):
    """An object in the making. Readers see nothing of it before `commit`, and then all."""

    def write(self, data: bytes) -> None:
        """Append bytes."""

    def commit(self) -> None:
        """Make the object visible and durable."""

    def abort(self) -> None:
        """Drop whatever was not committed. Never raises."""


class BlobStore(Protocol):
    """A store of objects by key.

    Every method raises `UnavailableError` when the store fails, and no vendor's error.
    """

    def prepare(self) -> None:
        """Make the bucket or folder, if it is absent."""

    def check(self) -> None:
        """Try the store, without waiting long."""

    def size(self, key: str) -> int | None:
        """Return an object's size, or None when there is no such object."""

    def read(self, key: str, span: range | None = None) -> Iterator[bytes] | None:
        """Open an object, or a span of its bytes. Return None when they are not there."""

    def writer(self, key: str) -> Writer:
        """Begin to write an object."""

    def delete(self, key: str) -> None:
        """Delete an object. It succeeds also when there is none."""

    def list(self, folder: str, after: str, limit: int) -> tuple[Sequence[ListedObject], bool]:
        """Return some of a flat folder's objects past the key `after`, and whether more follow."""

    def abort_writes(self, before: datetime, dry_run: bool) -> int:
        """Drop what writers that began `before` left unfinished, and return how many there were."""

    def download_url(self, key: str) -> str | None:
        """Return a presigned GET, or None when bytes must pass through the registry."""

    def upload(self, key: str, blob: Blob) -> Upload:
        """Say how to send a blob: by a presigned PUT to `key`, or through the registry."""
