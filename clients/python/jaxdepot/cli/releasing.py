"""The options and the output that the commands which move channels share."""

import re

import click

from jaxdepot.cli.output import print_json, warn
from jaxdepot.errors import InvalidError
from jaxdepot.protocol.errors import excerpt
from jaxdepot.protocol.releasing import MAX_HALT_AFTER, ChannelChange, Outcome
from jaxdepot.protocol.wording import describe_change

percent_option = click.option(
    "--percent", default="100", metavar="1-100", help="Stage it for this share of robots."
)
halt_option = click.option(
    "--halt-after",
    type=click.IntRange(1, MAX_HALT_AFTER),
    metavar="N",
    help="End the rollout once N robots have failed to load it, or have rejected it.",
)
force_option = click.option("--force", is_flag=True, help="Go ahead in spite of the warnings.")
revision_option = click.option(
    "--revision",
    type=click.IntRange(0, 2**31 - 1),
    help="Act only if the channel is still at this revision, as `jaxdepot channels` showed it.",
)


def parse_percent(text: str) -> int:
    """Read "10", "10%" or "10.0". Raises `InvalidError`."""
    match = re.fullmatch(r"([0-9]{1,3})(?:\.0*)?\s*%?", text.strip())
    if not match:
        raise InvalidError(f"percent must be a whole number from 1 to 100, not {excerpt(text)}")
    return int(match[1])


def print_change(change: ChannelChange, as_json: bool) -> None:
    """Print a channel as it is and as it was, with any warnings."""
    print_outcome(Outcome((change,), change.warnings), change if as_json else None)


def print_outcome(outcome: Outcome, json: object | None) -> None:
    """Print each channel that an operation changed, or else `json`, and then the warnings."""
    if json is None:
        for change in outcome.changes:
            click.echo(describe_change(change))
    else:
        print_json(json)
    for warning in outcome.warnings:
        warn(warning)
