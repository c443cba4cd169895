"""`jaxdepot explain`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from jaxdepot.cli.output import json_option, print_fields, print_json, print_table
from jaxdepot.errors import requiring
from jaxdepot.host.target_file import read_target_file
from jaxdepot.settings import Settings

if TYPE_CHECKING:
    from jaxdepot.operations.explain import Explanation

_ROWS = 40


@click.command()
@click.argument("spec", metavar="MODULE:ATTR")
@click.option(
    "--target",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Explain for the machine on which `jaxdepot target` wrote FILE.",
)
@json_option
def command(spec: str, target: Path | None, as_json: bool) -> None:
    """Say whether a robot would find this code in the registry, and if not, what differs."""
    with requiring("explain"):
        from jaxdepot.operations.explain import explain
    explanations = explain(spec, Settings.load(), read_target_file(target) if target else None)
    if as_json:
        print_json(explanations)
        return
    for index, explanation in enumerate(explanations):
        if index:
            click.echo()
        _print(explanation)


def _print(explanation: "Explanation") -> None:
    version = f", version {explanation.version}" if explanation.version else ""
    outcome = {explanation.name: explanation.outcome + version}
    print_fields(outcome | {"inputs": explanation.inputs, "target": explanation.target})
    for note in explanation.notes:
        print_fields({"note": note})
    for rank, comparison in enumerate(explanation.nearest):
        click.echo()
        title = f"version {comparison.version} ({comparison.artifact[:8]})"
        print_fields({title: "; ".join(comparison.reasons)})
        if rank == 0:
            rows = [(d.section, d.label, d.before, d.after) for d in comparison.differences]
            print_table(("section", "part", f"version {comparison.version}", "here"), rows[:_ROWS])
            if len(rows) > _ROWS:
                click.echo(f"… and {len(rows) - _ROWS} more; --json lists them all")
