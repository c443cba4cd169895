"""Tokens and the audit log."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import JSON, BigInteger, Column, Index, Table, Text

from jaxdepot.protocol.access import Role
from jaxdepot_registry.database import Serial, SortableText, UtcDateTime, metadata

tokens = Table(
    "tokens",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("name", Text, nullable=False),
    # A secret has 256 random bits, so a slow hash would add nothing to SHA-256.
    Column("secret_hash", SortableText, nullable=False, unique=True),
    Column("role", Text, nullable=False),
    Column("patterns", Text, nullable=False),  # space-separated; empty for all programs
    Column("created_at", UtcDateTime, nullable=False),
    Column("expires_at", UtcDateTime),
    Column("revoked_at", UtcDateTime),
    Column("robot_id", Text),  # the one robot that may use it; NULL for any
)


@dataclass(frozen=True)
class TokenRow:
    """A row of `tokens`."""

    id: int
    name: str
    secret_hash: str
    role: Role
    patterns: str
    created_at: datetime
    expires_at: datetime | None
    revoked_at: datetime | None
    robot_id: str | None


# Triggers refuse any change to a row. It has no foreign keys: it outlives what it speaks of.
audit_log = Table(
    "audit_log",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("at", UtcDateTime, nullable=False),
    Column("actor", Text, nullable=False),
    Column("token", BigInteger),
    Column("action", SortableText, nullable=False),
    Column("program", SortableText),
    Column("subject", Text, nullable=False),
    Column("before", JSON(none_as_null=True)),
    Column("after", JSON(none_as_null=True)),
    Index(None, "program", "id"),
    Index(None, "action", "id"),
)
