"""`jaxdepot fsck`: find missing and damaged blobs."""

import click

from jaxdepot.cli.output import json_option, note, print_json, print_table
from jaxdepot.operations.maintenance import run_steps
from jaxdepot.protocol.maintenance import FsckRequest, FsckResult

_TOTALS = ("blobs", "bytes", "recovered")


@click.command("fsck")
@click.option("--quick", is_flag=True, help="Compare sizes only, without reading every byte.")
@json_option
def command(quick: bool, as_json: bool) -> None:
    """Check each stored blob against its digest, and exit with 1 if any is damaged.

    Robots are not offered a damaged artifact until its build is pushed again.
    """
    steps = run_steps("/v1/fsck", FsckRequest(quick), FsckResult)
    damaged = [blob for step in steps for blob in step.damaged]
    totals = {name: sum(getattr(step, name) for step in steps) for name in _TOTALS}
    if as_json:
        print_json({"damaged": damaged, **totals})
    else:
        print_table(
            ("program", "version", "release", "target", "blob", "fault"),
            (
                (a.program, a.version, a.release, a.target, blob.digest[:12], blob.fault)
                for blob in damaged
                for a in blob.artifacts
            ),
        )
        counts = ", ".join(f"{name} {count:,}" for name, count in totals.items())
        click.echo(f"Checked: {counts}, damaged {len(damaged):,}.")
    if damaged:
        note(
            "To repair them, push each build again, with its --release if it has one, and with "
            "--no-latest if it is old. Or restore the blobs from a backup and run this again."
        )
        raise SystemExit(1)
