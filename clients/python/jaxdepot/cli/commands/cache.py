"""`jaxdepot cache`."""

from dataclasses import dataclass
from datetime import datetime, timezone

import click

from jaxdepot.cache.cache import Cache
from jaxdepot.cache.store import CacheEntry, Store
from jaxdepot.cli.output import json_option, note, print_json, print_table
from jaxdepot.errors import Error
from jaxdepot.protocol.names import program_name
from jaxdepot.settings import Settings

_cache_dir_option = click.option("--cache-dir", metavar="DIR", help="In place of the usual cache.")


@dataclass(frozen=True)
class _Row:
    program: str
    version: int | None
    artifact: str
    origin: str  # "downloaded", "baked" or "compiled"
    state: str  # "ready", "needs trace", "yanked" or "quarantined"
    size: int
    last_used: datetime
    inputs: str


@click.group(invoke_without_command=True)
@_cache_dir_option
@json_option
@click.pass_context
def command(context: click.Context, cache_dir: str | None, as_json: bool) -> None:
    """List or clear this machine's cache. Alone, it lists."""
    context.obj = cache_dir
    if context.invoked_subcommand is None:
        context.invoke(list_cache, as_json=as_json)


@command.command("list")
@_cache_dir_option
@json_option
@click.pass_obj
def list_cache(outer: str | None, cache_dir: str | None, as_json: bool) -> None:
    """List the artifacts in the cache."""
    cache = Cache(Settings.load(cache_dir=cache_dir or outer))
    origins = dict(zip(cache.signed, ("downloaded", "baked"), strict=False))
    rows = [
        _row(cache, store, entry, origins.get(store, "compiled"))
        for store in (*cache.signed, *cache.writable_stores()[1:])
        for name in store.programs()
        for entry in store.entries(name)
    ]
    if as_json:
        print_json(rows)
        return
    headings = "program", "version", "artifact", "origin", "state", "size", "last used", "inputs"
    print_table(headings, map(_cells, rows), f"The cache in {cache.root.parent} is empty.")


def _cells(row: _Row) -> tuple[object, ...]:
    size, used = f"{row.size:,} B", f"{row.last_used:%Y-%m-%d %H:%M}"
    return (
        row.program,
        row.version,
        row.artifact[:12],
        row.origin,
        row.state,
        size,
        used,
        row.inputs,
    )


command.add_command(list_cache, "ls")


@command.command()
@click.argument("name", required=False)
@_cache_dir_option
@click.pass_obj
def clear(outer: str | None, name: str | None, cache_dir: str | None) -> None:
    """Remove one program's artifacts, or all, and lift their quarantine. A baked cache stays."""
    cache = Cache(Settings.load(cache_dir=cache_dir or outer))
    try:
        count = cache.clear(None if name is None else program_name(name))
    except OSError as error:
        raise Error(f"cannot clear {cache.root.parent}: {error.strerror or error}") from None
    note(f"Removed {count} artifact{'s' * (count != 1)} from {cache.root.parent}.")


def _row(cache: Cache, store: Store, entry: CacheEntry, origin: str) -> _Row:
    manifest, flags = entry.manifest, cache.metadata.flags(entry.id)
    states = {
        "yanked": flags.yanked,
        "quarantined": cache.quarantine.holds(entry.id),
        "needs trace": flags.needs_trace or manifest.needs_trace,
        "ready": True,
    }
    return _Row(
        program=manifest.name,
        version=entry.version,
        artifact=entry.id,
        origin=origin,
        state=next(state for state, holds in states.items() if holds),
        size=sum(blob.size for blob in manifest.blobs if store.has(blob)),
        last_used=datetime.fromtimestamp(store.last_used(entry), timezone.utc),
        inputs=manifest.inputs,
    )
