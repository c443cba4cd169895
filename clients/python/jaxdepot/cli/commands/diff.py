"""`jaxdepot diff`: what changed between two versions."""

import click

from jaxdepot.cli.output import json_option, print_fields, print_json, print_table, warn
from jaxdepot.protocol.browsing import Artifact, Comparison, VersionDiff
from jaxdepot.protocol.names import program_name, version_number
from jaxdepot.remote.registry import connect


@click.command("diff")
@click.argument("name")
@click.argument("before")
@click.argument("after")
@json_option
def command(name: str, before: str, after: str, as_json: bool) -> None:
    """Show the functions, constants, inputs, libraries and settings that differ between versions.

    For example: jaxdepot diff ilqr 3 4
    """
    path = f"/v1/programs/{program_name(name)}/diff"
    versions = {"before": version_number(before), "after": version_number(after)}
    diff = connect().call("GET", path, VersionDiff, params=versions)
    if as_json:
        print_json(diff)
        return
    for index, comparison in enumerate(diff.compared):
        if index:
            click.echo()
        _print_comparison(comparison)
    for artifact in (*diff.removed, *diff.added):
        click.echo()
        print_fields({f"only in version {artifact.version}": _build(artifact)})


def _print_comparison(comparison: Comparison) -> None:
    before, after = comparison.before, comparison.after
    print_fields(
        {
            f"version {before.version}": _build(before),
            f"version {after.version}": _build(after),
            "function hash": _change(before.function_hash, after.function_hash),
            "signature": _change(before.signature, after.signature),
            "program hash": _change(before.program_hash, after.program_hash),
        }
    )
    if comparison.note:
        warn(comparison.note)
    if comparison.differences:
        click.echo()
    print_table(
        ("section", "part", f"version {before.version}", f"version {after.version}"),
        ((d.section, d.label, d.before, d.after) for d in comparison.differences),
    )


def _build(artifact: Artifact) -> str:
    return f"{artifact.inputs} on {artifact.target}"


def _change(before: str, after: str) -> str:
    return "same" if before == after else f"{before[:12]} -> {after[:12]}"
