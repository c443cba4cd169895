"""The append-only record of every change."""

import msgspec
import sqlalchemy as sa

from jaxdepot.protocol.access import AuditEntry
from jaxdepot.protocol.browsing import Page
from jaxdepot_registry.access.callers import Caller
from jaxdepot_registry.access.tables import audit_log
from jaxdepot_registry.database import Database, Paging, matching, now


def record(
    connection: sa.Connection,
    caller: Caller,
    action: str,
    program: str | None,
    subject: str,
    *,
    before: object = None,
    after: object = None,
) -> None:
    """Add an entry to the audit log.

    Call this in the change's own transaction, so that neither exists without the other.
    """
    entry = {
        "at": now(),
        "actor": caller.name,
        "token": caller.token,
        "action": action,
        "program": program,
        "subject": subject,
        "before": msgspec.to_builtins(before),
        "after": msgspec.to_builtins(after),
    }
    connection.execute(audit_log.insert(), entry)


def list_entries(
    database: Database,
    caller: Caller,
    paging: Paging,
    program: str | None = None,
    action: str | None = None,
    by_part: bool = False,
) -> Page[AuditEntry]:
    """Return a page of the audit log, newest first.

    `action` may be a part of one, and with `by_part` so may `program`.
    """
    query = sa.select(audit_log).where(caller.access_filter(audit_log.c.program))
    with database.read() as connection:
        if program:
            name = audit_log.c.program
            query = query.where(matching(connection, name, program) if by_part else name == program)
        if action:
            query = query.where(matching(connection, audit_log.c.action, action))
        rows, cursor = paging.fetch(connection, query, audit_log.c.id, AuditEntry)
    return Page(tuple(rows), cursor)
