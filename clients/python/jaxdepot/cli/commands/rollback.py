"""`jaxdepot rollback`: take a channel's last change back."""

import click

from jaxdepot.cli.output import json_option
from jaxdepot.cli.releasing import print_change, revision_option
from jaxdepot.operations.releases import channel_path, current_revision
from jaxdepot.protocol.releasing import ChannelChange, RollbackRequest
from jaxdepot.remote.registry import connect


@click.command("rollback")
@click.argument("name")
@click.option("--channel", "-c", required=True)
@revision_option
@json_option
def command(name: str, channel: str, revision: int | None, as_json: bool) -> None:
    """End a channel's rollout, or with none, return to its previous good version."""
    path = channel_path(name, channel)
    registry = connect()
    request = RollbackRequest(current_revision(registry, path) if revision is None else revision)
    print_change(registry.call("POST", f"{path}/rollback", ChannelChange, request), as_json)
