"""`jaxdepot yank`: withdraw a version, or restore it."""

import click

from jaxdepot.cli.output import json_option, print_json, warn
from jaxdepot.operations.releases import versions_with_same_code
from jaxdepot.protocol.browsing import Version
from jaxdepot.protocol.names import program_name, version_number
from jaxdepot.protocol.releasing import Channel, YankRequest
from jaxdepot.remote.registry import connect


@click.command("yank")
@click.argument("name")
@click.argument("version")
@click.option("--reason", default="", help="Shown to operators, and in each robot's report.")
@click.option("--undo", is_flag=True, help="Restore the version.")
@json_option
def command(name: str, version: str, reason: str, undo: bool, as_json: bool) -> None:
    """Withdraw a version. Channels serve their previous good one, and pins get nothing."""
    if undo and reason:
        raise click.UsageError("--reason is for a yank, not for --undo.")
    program, number = program_name(name), version_number(version)
    request = None if undo else YankRequest(" ".join(reason.split()))
    registry = connect()
    path = f"/v1/programs/{program}/versions/{number}/yank"
    result = registry.call("DELETE" if undo else "PUT", path, Version, request, repeatable=True)
    if as_json:
        print_json(result)
    else:
        click.echo(f"{program}@{number} is {'available again' if undo else 'yanked'}.")
    for channel in registry.list(f"/v1/programs/{program}/channels", Channel):
        if channel.serving is None:
            warn(f"{program}@{channel.name} has no good version left: promote one")
        elif channel.version == number and not as_json:
            click.echo(f"{program}@{channel.name} serves version {channel.serving}.")
    if not undo and (others := versions_with_same_code(registry, program, number)):
        warn(
            f"robots that have the source can still load the same code as version "
            f"{', '.join(map(str, others))}: yank that too"
        )
