"""JSON in and out, with limits checked before anything is parsed."""

import contextlib
import hashlib
import itertools
import re
from collections.abc import Iterator
from typing import TypeVar

import msgspec

from jaxdepot.protocol import limits
from jaxdepot.protocol.errors import InvalidError, excerpt

T = TypeVar("T")

_NOT_MARKS = bytes(set(range(256)) - set(b'[]{}"'))
_PIECE_BYTES = 64 * limits.KIB
_STEP = {ord("["): 1, ord("{"): 1, ord("]"): -1, ord("}"): -1}
_DIGEST = re.compile(r"[0-9a-f]{64}")
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def encode(value: object) -> bytes:
    """Return JSON with sorted keys, so that equal values give equal bytes."""
    return msgspec.json.encode(value, order="sorted")


def decode(data: bytes, kind: type[T], what: str, limit: int = limits.RESPONSE_BYTES) -> T:
    """Parse JSON, or raise `InvalidError`. Unknown fields are ignored, as newer peers add some."""
    if len(data) > limit:
        raise InvalidError(f"{what} is {len(data):,} bytes; the limit is {limit:,}")
    check_nesting(data, what)
    try:
        return msgspec.json.decode(data, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InvalidError(f"{what} is malformed: {error}") from None


def check_nesting(data: bytes, what: str) -> None:
    """Refuse JSON that would exhaust a parser's stack by its depth, or memory by its parts."""
    marks = data.replace(b"\\\\", b"").replace(b'\\"', b"").translate(None, _NOT_MARKS)
    depth = count = in_string = 0
    # Piece by piece, since splitting it all at once takes up to 50 times its size.
    for start in range(0, len(marks), _PIECE_BYTES):
        parts = marks[start : start + _PIECE_BYTES].replace(b'""', b"").split(b'"')
        brackets = b"".join(parts[in_string::2])
        depths = list(itertools.accumulate(map(_STEP.__getitem__, brackets), initial=depth))
        if max(depths) > limits.NESTING:
            raise InvalidError(f"{what} is nested more than {limits.NESTING} levels deep")
        if (count := count + len(brackets)) > 2 * limits.CONTAINERS:
            raise InvalidError(f"{what} has more than {limits.CONTAINERS:,} arrays and objects")
        depth, in_string = depths[-1], (in_string + len(parts) - 1) % 2


@contextlib.contextmanager
def reading(what: str) -> Iterator[None]:
    """Surround a parser that fails in many ways, so that each becomes an `InvalidError`."""
    try:
        yield
    except InvalidError:
        raise
    except Exception as error:
        raise InvalidError(one_line(f"{what} cannot be read: {error!r}", 300)) from error


def sha256(data: bytes | bytearray | memoryview) -> str:
    """Return a digest in hex."""
    return hashlib.sha256(data).hexdigest()


def check_digest(value: str, what: str) -> None:
    """Require a SHA-256 in hex."""
    if not _DIGEST.fullmatch(value):
        raise InvalidError(f"{what} must be 64 lower-case hex digits, not {excerpt(value)}")


def check_text(value: str, what: str, limit: int) -> None:
    """Require one printable line, which every database, terminal and log can hold."""
    if len(value) > limit:
        raise InvalidError(f"{what} has {len(value):,} characters; the limit is {limit:,}")
    if _UNPRINTABLE.search(value):
        raise InvalidError(f"{what} holds a control character: {excerpt(value)}")


def one_line(text: str, limit: int) -> str:
    """Make any text pass `check_text`."""
    line = " ".join(_UNPRINTABLE.sub(" ", text).split())
    return line if len(line) <= limit else line[: limit - 1] + "…"
