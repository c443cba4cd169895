"""`jaxdepot yank`: withdraw a version, or restore it."""

import click

from jaxdepot.cli.output import json_option
from jaxdepot.cli.releasing import print_outcome
from jaxdepot.operations.releases import version_named
from jaxdepot.protocol.browsing import Version
from jaxdepot.protocol.names import program_name
from jaxdepot.protocol.releasing import Outcome, YankRequest
from jaxdepot.remote.registry import connect


@click.command("yank")
@click.argument("name")
@click.argument("version")
@click.option("--reason", default="", help="Shown to operators, and in each robot's report.")
@click.option("--undo", is_flag=True, help="Restore the version.")
@json_option
def command(name: str, version: str, reason: str, undo: bool, as_json: bool) -> None:
    """Withdraw a version. Channels serve their previous good one, and pins get nothing.

    VERSION is a number or a release label.
    """
    if undo and reason:
        raise click.UsageError("--reason is for a yank, not for --undo.")
    program = program_name(name)
    request = None if undo else YankRequest(" ".join(reason.split()))
    registry = connect()
    number = version_named(registry, program, version)
    path = f"/v1/programs/{program}/versions/{number}/yank"
    result = registry.call("DELETE" if undo else "PUT", path, Version, request, repeatable=True)
    if not as_json:
        click.echo(f"{program}@{number} is {'available again' if undo else 'yanked'}.")
    print_outcome(result.outcome or Outcome(()), result if as_json else None)
