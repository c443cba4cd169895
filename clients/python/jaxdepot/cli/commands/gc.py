"""`jaxdepot gc`: remove what nothing needs any more."""

import click

from jaxdepot.cli.output import json_option, print_json, print_table, when
from jaxdepot.operations.maintenance import run_steps
from jaxdepot.protocol.maintenance import MAX_DAYS, MAX_KEPT, GcRequest, GcResult, Retention

_TOTALS = ("blobs", "bytes", "uploads", "leftovers", "reports")


@click.command("gc", context_settings={"show_default": True})
@click.option(
    "--keep-versions",
    type=click.IntRange(1, MAX_KEPT),
    default=Retention.keep_versions,
    help="Keep this many of each program's newest versions.",
)
@click.option(
    "--keep-days",
    type=click.IntRange(0, MAX_DAYS),
    default=Retention.keep_days,
    help="Keep the versions pushed within this many days.",
)
@click.option(
    "--keep-rollbacks",
    type=click.IntRange(1, MAX_KEPT),
    default=Retention.keep_rollbacks,
    help="Keep enough to roll each channel back this many times.",
)
@click.option(
    "--keep-releases/--no-keep-releases",
    default=Retention.keep_releases,
    help="Keep the versions that have a release label.",
)
@click.option("--dry-run", is_flag=True, help="Show what would go, and remove nothing.")
@json_option
def command(
    keep_versions: int,
    keep_days: int,
    keep_rollbacks: int,
    keep_releases: bool,
    dry_run: bool,
    as_json: bool,
) -> None:
    """Remove old versions, unused blobs, abandoned uploads and old boot reports.

    A version stays if any rule keeps it. It also stays if it is yanked, or if a channel, a robot
    that has reported lately or a push in flight needs it.
    """
    retention = Retention(keep_versions, keep_days, keep_rollbacks, keep_releases)
    steps = run_steps("/v1/gc", GcRequest(dry_run, retention), GcResult)
    versions = [version for step in steps for version in step.versions]
    totals = {name: sum(getattr(step, name) for step in steps) for name in _TOTALS}
    if as_json:
        print_json({"dry_run": dry_run, "versions": versions, **totals})
        return
    print_table(
        ("program", "version", "release", "pushed"),
        ((v.program, v.version, v.release, when(v.pushed_at)) for v in versions),
    )
    counts = ", ".join(f"{name} {count:,}" for name, count in totals.items())
    click.echo(f"{'Would remove' if dry_run else 'Removed'}: versions {len(versions):,}, {counts}.")
