"""How a staged version fares against the one that it would replace."""

from collections.abc import Iterable, Sequence
from datetime import datetime

import sqlalchemy as sa

from jaxdepot.protocol.fleet import Cohort, Halt, RolloutHealth
from jaxdepot.protocol.reporting import REJECTED
from jaxdepot_registry.access.callers import REGISTRY, Caller
from jaxdepot_registry.catalog.channels import CHANNELS, staged_together
from jaxdepot_registry.catalog.rows import ChannelRow
from jaxdepot_registry.catalog.tables import channel_moves, channels, versions
from jaxdepot_registry.database import fetch_all
from jaxdepot_registry.fleet.coverage import Builds, Demand, demands
from jaxdepot_registry.fleet.states import has_failed
from jaxdepot_registry.fleet.tables import reports, robots

# Misses also come from the network and from which machines fell into the stage, and the robot
# still runs the right program. So they get a margin, where failures get none.
_MISS_MARGIN = 0.05


def rollout_health(
    connection: sa.Connection, caller: Caller = REGISTRY, program: str | None = None
) -> list[RolloutHealth]:
    """Return each rollout under way, less those of yanked versions, which reach nobody."""
    query = CHANNELS.where(~versions.c.yanked, _visible(caller, program))
    rows = fetch_all(connection, query.order_by(channels.c.program, channels.c.name), ChannelRow)
    return [_health(connection, caller, row) for row in rows]


def halts(
    connection: sa.Connection, caller: Caller = REGISTRY, program: str | None = None
) -> list[Halt]:
    """Return the rollouts that were halted, on channels that have not moved since."""
    moves = channel_moves.c
    query = (
        sa.select(moves.program, moves.channel, moves.reason, moves.at)
        .join_from(channels, channel_moves)
        .where(moves.revision == channels.c.revision, moves.action == "halt")
        .where(_visible(caller, program))
    )
    return fetch_all(connection, query.order_by(moves.program, moves.channel), Halt)


def failed_robots(connection: sa.Connection, staged: Iterable[ChannelRow]) -> set[str]:
    """Return the robots on which any of these staged versions has failed since its rollout began.

    This reads every report, since a robot's later load must not hide its failure.
    """
    failed = set()
    for row in staged:
        columns = reports.c.source, reports.c.wanted, reports.c.version, reports.c.quarantined
        query = sa.select(reports.c.robot_id, *columns).where(
            reports.c.program == row.program,
            reports.c.channel == row.name,
            reports.c.wanted == row.rollout_version,
            reports.c.received_at >= _start(row),
            # Most reports are plain hits, which need not leave the database.
            reports.c.cause.is_not(None)
            | reports.c.version.is_distinct_from(row.rollout_version)
            | (sa.cast(reports.c.quarantined, sa.Text) != "[]"),
        )
        failed |= {robot for robot, *load in connection.execute(query) if has_failed(*load)}
    return failed


def is_worse(new: Cohort, old: Cohort) -> bool:
    """Return whether the new version's robots fail more often, or miss clearly more often."""

    def excess(among_new: int, among_old: int) -> float:
        return among_new / max(new.robots, 1) - among_old / max(old.robots, 1)

    return excess(new.failures, old.failures) > 0 or excess(new.misses, old.misses) > _MISS_MARGIN


def _health(connection: sa.Connection, caller: Caller, row: ChannelRow) -> RolloutHealth:
    assert row.rollout_version is not None
    assert row.rollout_percent is not None
    new, old = row.rollout_version, row.serving or row.version
    on_channel = (robots.c.program == row.program) & (robots.c.channel == row.name)
    in_rollout = (robots.c.wanted == new) & (robots.c.received_at >= _start(row))
    on_new = demands(connection, on_channel & in_rollout)
    on_old = demands(connection, on_channel & (robots.c.wanted == old))
    builds = Builds(connection, row.program)

    def is_comparable(demand: Demand) -> bool:
        """A build that both versions lack says nothing about either."""
        return demand.cause == REJECTED or builds.serves(old, demand) or builds.serves(new, demand)

    sides = _cohort(new, on_new), _cohort(old, on_old)
    compared = (
        _cohort(new, [*filter(is_comparable, on_new)]),
        _cohort(old, [*filter(is_comparable, on_old)]),
    )
    others = (each.program for each in staged_together(connection, row))
    return RolloutHealth(
        row.program,
        row.name,
        row.rollout_percent,
        *sides,
        worse=is_worse(*compared),
        not_compared=sum(side.robots for side in sides) - sum(side.robots for side in compared),
        halt_after=row.rollout_halt_after,
        release=row.release,
        staged_with=tuple(p for p in others if p != row.program and caller.may_access(p)),
    )


def _cohort(version: int, groups: Sequence[Demand]) -> Cohort:
    failures = sum(group.robots for group in groups if group.failed)
    misses = sum(group.robots for group in groups if group.cause)
    return Cohort(version, sum(group.robots for group in groups), failures, misses)


def _start(row: ChannelRow) -> datetime:
    """Reports count by their arrival, since a robot's clock that is behind would hide failures."""
    return row.rollout_started_at or row.updated_at


def _visible(caller: Caller, program: str | None) -> sa.ColumnElement[bool]:
    allowed = caller.access_filter(channels.c.program)
    return allowed if program is None else allowed & (channels.c.program == program)
