"""`jaxdepot audit`: who changed what, and when."""

import itertools
from typing import Any

import click

from jaxdepot.cli.output import json_option, print_json, print_table, when
from jaxdepot.protocol.access import AuditEntry
from jaxdepot.protocol.documents import encode, one_line
from jaxdepot.protocol.names import program_name
from jaxdepot.remote.registry import connect


@click.command("audit")
@click.argument("name", required=False)
@click.option("--action", help="Only this kind of change, such as promote or version.yank.")
@click.option("--limit", type=click.IntRange(1, 10**9), default=100, show_default=True)
@json_option
def command(name: str | None, action: str | None, limit: int, as_json: bool) -> None:
    """Show the audit log, newest first: all of it, or with NAME one program's."""
    program = None if name is None else program_name(name)
    kind = action.strip().lower() if action else None
    found = connect().list("/v1/audit", AuditEntry, program=program, action=kind)
    entries = list(itertools.islice(found, limit))
    if as_json:
        print_json(entries)
        return
    print_table(
        ("at", "by", "action", "subject", "change"),
        ((when(e.at), e.actor, e.action, one_line(e.subject, 40), _change(e)) for e in entries),
        empty="No entries.",
    )


def _change(entry: AuditEntry) -> str:
    before, after = entry.before or {}, entry.after or {}
    changed = {key: value for key, value in after.items() if value != before.get(key)}
    arrow = {key: f"{_short(before.get(key))} -> " if before else "" for key in changed}
    return ", ".join(f"{key} {arrow[key]}{_short(value)}" for key, value in changed.items())


def _short(value: Any) -> str:
    text = value if isinstance(value, str) else encode(value).decode()
    return "none" if value in (None, "") else one_line(text, 60)
