"""The command group. Each command is the `command` of the module with its name."""

import importlib
import logging
import pkgutil
from typing import Any

import click

from jaxdepot.cli import commands
from jaxdepot.cli.output import escape_unprintable
from jaxdepot.errors import Error
from jaxdepot.protocol.errors import excerpt
from jaxdepot.version import __version__


class _Commands(click.Group):
    """Imports a command only when it is wanted: most need neither jax nor the server."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(module.name for module in pkgutil.iter_modules(commands.__path__))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        name = cmd_name.lower()
        if name in self.list_commands(ctx):
            command: click.Command = importlib.import_module(f".{name}", commands.__name__).command
            command.name = name
            return command
        if ctx.resilient_parsing:
            return None
        import difflib

        nearest = difflib.get_close_matches(name, self.list_commands(ctx), n=1)
        hint = f" Did you mean {nearest[0]}?" if nearest else ""
        raise click.UsageError(f"No such command {excerpt(name)}.{hint}", ctx)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except Error as error:
            lines = str(error), *getattr(error, "__notes__", ())
            raise click.ClickException("\n".join(lines)) from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="jaxdepot")
@click.option("-v", "--verbose", is_flag=True, help="Log each step to standard error.")
def main(verbose: bool) -> None:
    """A registry of compiled JAX programs: CI compiles once, robots boot without tracing.

    Commands find the registry through JAXDEPOT_URL and JAXDEPOT_TOKEN, or a settings file.
    """
    escape_unprintable()
    if verbose:
        logging.basicConfig(format="%(name)s: %(message)s")
        logging.getLogger("jaxdepot").setLevel(logging.DEBUG)
