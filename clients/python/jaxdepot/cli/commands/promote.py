"""`jaxdepot promote`: point a channel at a version."""

import re

import click

from jaxdepot.cli.commands.channels import what_it_serves
from jaxdepot.cli.output import json_option, print_json, warn
from jaxdepot.errors import InvalidError
from jaxdepot.operations.releases import channel_path, current_revision
from jaxdepot.protocol.errors import excerpt
from jaxdepot.protocol.names import version_number
from jaxdepot.protocol.releasing import ChannelChange, PromoteRequest
from jaxdepot.remote.registry import connect

revision_option = click.option(
    "--revision",
    type=click.IntRange(0, 2**31 - 1),
    help="Act only if the channel is still at this revision, as `jaxdepot channels` showed it.",
)


def print_change(change: ChannelChange, as_json: bool) -> None:
    """Print a channel as it was and as it is, after any warnings."""
    for warning in change.warnings:
        warn(warning)
    if as_json:
        print_json(change)
        return
    before, after = change.before, change.after
    if before is None:
        past = "It is a new channel."
    else:
        past = "Nothing changed." if before == after else f"Before: {what_it_serves(before)}."
    click.echo(f"{after.program}@{after.name} serves {what_it_serves(after)}. {past}")


@click.command("promote")
@click.argument("name")
@click.argument("version")
@click.option("--channel", "-c", required=True, help="It is made if it is new.")
@click.option(
    "--percent", default="100", metavar="1-100", help="Stage it for this share of robots."
)
@click.option("--force", is_flag=True, help="Go ahead though some robots could not load it.")
@revision_option
@json_option
def command(
    name: str,
    version: str,
    channel: str,
    percent: str,
    force: bool,
    revision: int | None,
    as_json: bool,
) -> None:
    """Point a channel at a version, for all robots or for some.

    Raising --percent only adds robots. Those with no id stay on the base version until it is 100.
    It needs --force if the version lacks a signature or target that the channel's robots use now.
    """
    path = channel_path(name, channel)
    number, share = version_number(version), _percent(percent)
    registry = connect()
    seen = current_revision(registry, path) if revision is None else revision
    request = PromoteRequest(number, seen, share, force)
    print_change(registry.call("POST", f"{path}/promote", ChannelChange, request), as_json)


def _percent(text: str) -> int:
    match = re.fullmatch(r"([0-9]{1,3})(?:\.0*)?\s*%?", text.strip())
    if not match:
        raise InvalidError(f"percent must be a whole number from 1 to 100, not {excerpt(text)}")
    return int(match[1])
