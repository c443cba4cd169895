"""`jaxdepot release`: move several programs in one transaction."""

import click

from jaxdepot.cli import releasing
from jaxdepot.cli.output import json_option
from jaxdepot.operations.releases import promote_release, roll_back_release
from jaxdepot.remote.registry import connect


@click.group("release")
def command() -> None:
    """Promote or roll back several programs together: all of them, or none."""


@command.command()
@click.argument("label")
@click.argument("names", metavar="NAME...", nargs=-1, required=True)
@click.option("--channel", "-c", required=True, help="It is made if it is new.")
@releasing.percent_option
@releasing.halt_option
@releasing.force_option
@json_option
def promote(
    label: str,
    names: tuple[str, ...],
    channel: str,
    percent: str,
    halt_after: int | None,
    force: bool,
    as_json: bool,
) -> None:
    """Point a channel of each program at its version with this release label.

    With --percent, every program reaches the same robots. For example:

    jaxdepot release promote 2.0 ekf policy --channel stable --percent 30 --halt-after 3
    """
    share = releasing.parse_percent(percent)
    outcome = promote_release(connect(), label, names, channel, share, halt_after, force)
    releasing.print_outcome(outcome, outcome if as_json else None)


@command.command()
@click.argument("names", metavar="NAME...", nargs=-1, required=True)
@click.option("--channel", "-c", required=True)
@json_option
def rollback(names: tuple[str, ...], channel: str, as_json: bool) -> None:
    """End the programs' rollouts. With none, return to the last release that is good for all."""
    outcome = roll_back_release(connect(), names, channel)
    releasing.print_outcome(outcome, outcome if as_json else None)
