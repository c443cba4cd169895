"""`jaxdepot migrate`: bring the registry's database up to date."""

from pathlib import Path

import click

from jaxdepot.cli.commands.serve import data_option
from jaxdepot.errors import requiring


@click.command("migrate")
@data_option
def command(data: Path) -> None:
    """Bring the registry's database up to date, and exit.

    `jaxdepot serve` does the same at each start. Any number of either may run at once.
    """
    with requiring("the registry", "[server]"):
        from jaxdepot_registry.resources import open_database
        from jaxdepot_registry.settings import ServerSettings

        with open_database(ServerSettings.from_environment(), data):
            click.echo("The database is up to date.")
