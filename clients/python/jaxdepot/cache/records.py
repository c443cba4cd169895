"""The cache's JSON files, each of which ends with a checksum of the rest.

No signature or digest covers a version number, and one flipped bit makes it another that parses.
"""

import contextlib
from pathlib import Path
from typing import TypeVar

from jaxdepot.cache import files
from jaxdepot.protocol.documents import decode, encode, sha256
from jaxdepot.protocol.errors import InvalidError

T = TypeVar("T")


def write(path: Path, record: object, *, durable: bool = False) -> None:
    """Store a dataclass. Raises `OSError`."""
    fields = encode(record).removesuffix(b"}")
    files.write(path, fields + _ending(fields), durable=durable)


def read(path: Path, kind: type[T], limit: int) -> T | None:
    """Return None for a file that cannot be read. One that is damaged is also removed.

    One that is whole but is no `kind` stays, since a newer release may have written it.
    """
    length = len(_ending(b""))
    if (found := files.read(path, limit + length)) is None:
        return None
    data = bytes(found)
    if data[-length:] != _ending(data[:-length]):
        files.remove(path)
        return None
    with contextlib.suppress(InvalidError):
        return decode(data, kind, path.name)
    return None


def _ending(fields: bytes) -> bytes:
    return f',"checksum":"{sha256(fields)[:16]}"}}'.encode()
