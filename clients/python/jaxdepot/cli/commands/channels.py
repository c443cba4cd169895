"""`jaxdepot channels`: where a program's channels point, and have pointed."""

import click

from jaxdepot.cli.output import json_option, print_json, print_table, when
from jaxdepot.operations.releases import channel_path
from jaxdepot.protocol.names import program_name
from jaxdepot.protocol.releasing import Channel, ChannelMove, Rollout
from jaxdepot.remote.registry import connect


def what_it_serves(channel: Channel) -> str:
    """Put a channel's version, yank and rollout in words."""
    served = f"version {channel.serving}" if channel.serving else "nothing"
    if channel.serving != channel.version:
        served += f" (in place of the yanked version {channel.version})"
    if channel.rollout:
        served += f", with {_staged(channel.rollout)} of robots"
    return served


@click.command("channels")
@click.argument("name")
@click.option("--channel", "-c", help="Show this channel's history, newest first.")
@json_option
def command(name: str, channel: str | None, as_json: bool) -> None:
    """List a program's channels, or show the history of one."""
    if channel is not None:
        path = f"{channel_path(name, channel)}/history"
        _print_history(list(connect().list(path, ChannelMove)), as_json)
        return
    channels = list(connect().list(f"/v1/programs/{program_name(name)}/channels", Channel))
    if as_json:
        print_json(channels)
        return
    print_table(
        ("channel", "serves", "revision", "changed"),
        ((c.name, what_it_serves(c), c.revision, when(c.updated_at)) for c in channels),
        empty="No channels yet: `jaxdepot promote` makes one.",
    )


def _print_history(moves: list[ChannelMove], as_json: bool) -> None:
    if as_json:
        print_json(moves)
        return
    headings = "revision", "action", "version", "rollout", "by", "at", "state"
    print_table(headings, map(_cells, moves))


def _cells(move: ChannelMove) -> tuple[object, ...]:
    pointed = move.revision, move.action, move.version, _staged(move.rollout)
    return *pointed, move.actor, when(move.at), "rolled back" * move.undone


def _staged(rollout: Rollout | None) -> str:
    return f"version {rollout.version} for {rollout.percent}%" if rollout else ""
