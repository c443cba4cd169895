"""Tokens and the audit log, as operators see them."""

import re
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from jaxdepot.protocol.documents import check_text
from jaxdepot.protocol.errors import InvalidError, excerpt

Role = Literal["robot", "pull", "push", "release", "admin"]
ROLES: tuple[Role, ...] = ("robot", "pull", "push", "release", "admin")

MAX_PATTERNS = 32
MAX_LIFETIME = 100 * 365 * 86400

_PATTERN = re.compile(r"[A-Za-z0-9._*-]{1,128}")


def name_pattern(text: str) -> str:
    """Return the stored form of a pattern of program names, in which `*` is any text."""
    if not _PATTERN.fullmatch(text.strip()):
        raise InvalidError(
            f"{excerpt(text)} is no name pattern: use up to 128 letters, digits and ._-, "
            "with * for any text, as in arm-*"
        )
    return text.strip().lower()


@dataclass(frozen=True)
class TokenRequest:
    """The token to make."""

    name: str  # need not be unique, so that a token and its successor can overlap
    role: Role
    patterns: tuple[str, ...] = ()  # the programs that it may touch; empty for all
    expires_in: int | None = None  # seconds; None for never
    robot_id: str | None = None  # the one robot that may use it; None for any

    def __post_init__(self) -> None:
        check_text(self.name.strip(), "a token's name", 128)
        if not self.name.strip():
            raise InvalidError("a token needs a name that says who holds it, such as 'ci'")
        if len(self.patterns) > MAX_PATTERNS:
            raise InvalidError(f"a token has at most {MAX_PATTERNS} name patterns")
        for pattern in self.patterns:
            name_pattern(pattern)
        if self.expires_in is not None and not 1 <= self.expires_in <= MAX_LIFETIME:
            raise InvalidError("a token expires after 1 second to 100 years, or never")
        if self.robot_id is not None:
            check_text(self.robot_id, "the robot id", 128)
            if not self.robot_id.strip():
                raise InvalidError("the robot id is empty: leave it out for a token of any robot")
            if self.role != "robot":
                raise InvalidError(f"only the robot role is bound to a robot id, not {self.role}")


@dataclass(frozen=True)
class Token:
    """All that is known of a token. The secret itself is not stored."""

    id: int
    name: str
    role: str  # one of `ROLES`, or one that a later registry adds
    patterns: tuple[str, ...]
    created_at: datetime
    expires_at: datetime | None
    revoked_at: datetime | None
    robot_id: str | None = None


@dataclass(frozen=True)
class IssuedToken:
    """A new token, with its secret."""

    token: Token
    secret: str = field(repr=False)  # shown this once


@dataclass(frozen=True)
class AuditEntry:
    """One change in the audit log."""

    id: int
    at: datetime
    actor: str  # the token's name
    token: int | None  # its id; None for JAXDEPOT_ADMIN_TOKEN and for the registry itself
    action: str
    program: str | None
    subject: str
    before: dict[str, Any] | None
    after: dict[str, Any] | None
