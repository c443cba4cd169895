"""`jaxdepot ls`: programs, or one program's versions."""

import itertools

import click

from jaxdepot.cli.output import json_option, print_json, print_table, when
from jaxdepot.protocol.browsing import ProgramSummary, Version
from jaxdepot.protocol.names import program_name
from jaxdepot.protocol.releasing import Channel
from jaxdepot.remote.registry import connect


def yank_note(version: Version) -> str | None:
    """Say that a version is yanked, and why, if it is."""
    return f"yanked: {version.yank_reason}".removesuffix(": ") if version.yanked else None


@click.command("ls")
@click.argument("name", required=False)
@click.option("--search", metavar="TEXT", help="Only programs whose name holds this.")
@click.option("--limit", type=click.IntRange(1, 10**9), help="Stop after this many.")
@json_option
def command(name: str | None, search: str | None, limit: int | None, as_json: bool) -> None:
    """List programs, or with NAME its versions, newest first."""
    if name is None:
        found = connect().list("/v1/programs", ProgramSummary, search=search)
        _print_programs(list(itertools.islice(found, limit)), search, as_json)
        return
    if search is not None:
        raise click.UsageError("--search finds programs, so it takes no NAME.")
    path = f"/v1/programs/{program_name(name)}/versions"
    _print_versions(list(itertools.islice(connect().list(path, Version), limit)), as_json)


def _print_programs(programs: list[ProgramSummary], search: str | None, as_json: bool) -> None:
    if as_json:
        print_json(programs)
        return
    print_table(
        ("name", "newest", "channels", "pushed"),
        (
            (p.name, p.last_version, ", ".join(map(_pointer, p.channels)), when(p.pushed_at))
            for p in programs
        ),
        empty="No program matches." if search else "No programs yet: see `jaxdepot push --help`.",
    )


def _print_versions(versions: list[Version], as_json: bool) -> None:
    if as_json:
        print_json(versions)
        return
    headings = "version", "release", "artifacts", "channels", "pushed", "state"
    rows = (
        (v.version, v.release, v.artifacts, ", ".join(v.channels), when(v.created_at), yank_note(v))
        for v in versions
    )
    print_table(headings, rows, empty="No versions.")


def _pointer(channel: Channel) -> str:
    rollout = channel.rollout
    state = "stopped" if channel.rollout_stopped else rollout and f"at {rollout.percent}%"
    staged = f" ({rollout.version} {state})" if rollout else ""
    return f"{channel.name}={channel.serving or 'none'}{staged}"
