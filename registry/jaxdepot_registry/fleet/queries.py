"""What operators ask about the fleet. The database does the counting."""

import dataclasses
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa
from sqlalchemy import func

from jaxdepot.protocol.browsing import Page
from jaxdepot.protocol.fleet import Fleet, FleetTarget, Load, MissGroup, TraceGroup, VersionUse
from jaxdepot.protocol.reporting import TRACE_STEP
from jaxdepot_registry.access.callers import Caller
from jaxdepot_registry.catalog.offers import parse_target
from jaxdepot_registry.catalog.programs import require_program
from jaxdepot_registry.catalog.tables import programs, versions
from jaxdepot_registry.database import Database, Paging, has_value, matching
from jaxdepot_registry.fleet.coverage import fleet_targets
from jaxdepot_registry.fleet.rollouts import halts, rollout_health
from jaxdepot_registry.fleet.rows import ListedLoadRow
from jaxdepot_registry.fleet.tables import machines, reports, robots

_GROUPS = 200  # robots choose the causes and reasons, so their number has no other bound


@dataclass(frozen=True)
class LoadFilter:
    """Which loads to list.

    Each field up to `cause` is a column that must be equal, unless it is None.
    """

    program: str | None = None
    robot_id: str | None = None
    version: int | None = None
    channel: str | None = None
    source: str | None = None
    cause: str | None = None
    missed: bool | None = None
    traced: bool | None = None
    compiled: bool = False  # only those that compiled, their source or a portable form
    by_part: bool = False  # whether a part of the program, robot id or cause will do


def summarise(database: Database, caller: Caller, program: str | None = None) -> Fleet:
    """Add up the last load of each robot, for one program or for all."""
    among = _visible(robots, caller, program)
    with database.read() as connection:
        _require_known(connection, program)
        used, sources = _tally(connection, among)
        loads, hits = sum(use.robots for use in used), sum(use.hits for use in used)
        distinct = sa.select(func.count(robots.c.robot_id.distinct())).where(among)
        traces, traced_hits = _traces(connection, among)
        return Fleet(
            robots=loads if program else connection.execute(distinct).scalar_one(),
            loads=loads,
            hits=hits,
            hit_rate=hits / loads if loads else None,
            median_seconds=_percentile(connection, among, loads, 50),
            p95_seconds=_percentile(connection, among, loads, 95),
            sources=dict(sources.most_common()),
            versions=tuple(used),
            misses=tuple(_misses(connection, among)),
            rollouts=tuple(rollout_health(connection, caller, program)),
            unserved=tuple(t for t in fleet_targets(connection, among) if not t.served),
            traced_hits=traced_hits,
            traces=traces,
            halts=tuple(halts(connection, caller, program)),
        )


def list_targets(database: Database, caller: Caller, program: str | None) -> Page[FleetTarget]:
    """Return the kinds of machine that load a program, with the builds that each lacks.

    A program that is yet to be pushed has none, and is no error: CI asks before it pushes.
    """
    among = _visible(robots, caller, program)
    with database.read() as connection:
        return Page(tuple(fleet_targets(connection, among)))


def list_robots(
    database: Database, caller: Caller, paging: Paging, wanted: LoadFilter
) -> Page[Load]:
    """Return a page of each robot's last load, by robot."""
    return _list_loads(database, caller, paging, wanted, robots.c.key)


def list_reports(
    database: Database, caller: Caller, paging: Paging, wanted: LoadFilter
) -> Page[Load]:
    """Return a page of reports, the last to arrive first."""
    return _list_loads(database, caller, paging, wanted, reports.c.serial)


def is_robot(database: Database, robot_id: str) -> bool:
    """Return whether a robot has reported under exactly this id."""
    with database.read() as connection:
        return has_value(connection, reports.c.robot_id, robot_id)


def count_by_program(database: Database, names: Sequence[str]) -> dict[str, tuple[int, int]]:
    """Return the robots and the hits of each of these programs that has any."""
    query = (
        sa.select(robots.c.program, func.count(), func.count().filter(robots.c.cause.is_(None)))
        .where(robots.c.program.in_(names))
        .group_by(robots.c.program)
    )
    with database.read() as connection:
        return {program: (loads, hits) for program, loads, hits in connection.execute(query)}


def time_histogram(
    database: Database, caller: Caller, program: str | None, bounds: Sequence[float]
) -> dict[str, list[int]]:
    """Count last loads by source: below each of the rising `bounds`, then above them all."""
    seconds = robots.c.seconds
    bucket = sa.case(*((seconds < b, i) for i, b in enumerate(bounds)), else_=len(bounds))
    loads = sa.select(robots.c.source, bucket.label("bucket"))
    placed = loads.where(_visible(robots, caller, program)).subquery()
    counts: dict[str, list[int]] = {}
    with database.read() as connection:
        for row in connection.execute(sa.select(placed, func.count()).group_by(*placed.c)):
            counts.setdefault(row.source, [0] * (len(bounds) + 1))[row.bucket] = row[-1]
    return counts


def _visible(table: sa.Table, caller: Caller, program: str | None) -> sa.ColumnElement[bool]:
    if program is None:
        return caller.access_filter(table.c.program)
    caller.require_access(program)
    return table.c.program == program


def _require_known(connection: sa.Connection, program: str | None) -> None:
    reported = sa.select(robots.c.key).where(robots.c.program == program).limit(1)
    if program is not None and not connection.execute(reported).first():
        require_program(connection, program)


def _tally(
    connection: sa.Connection, among: sa.ColumnElement[bool]
) -> tuple[list[VersionUse], Counter[str]]:
    """Count loads by version and by source, in one pass so that the two agree."""
    keys = robots.c.program, robots.c.version, robots.c.source
    counts = func.count().label("loads"), func.count(robots.c.cause).label("misses")
    groups = sa.select(*keys, *counts).where(among).group_by(*keys).subquery()
    its_version = (versions.c.program == groups.c.program) & (versions.c.number == groups.c.version)
    query = sa.select(groups, versions.c.yanked).outerjoin(versions, its_version)
    loads: Counter[tuple[str, int | None, bool]] = Counter()
    hits = loads.copy()
    sources: Counter[str] = Counter()
    for row in connection.execute(query):
        key = row.program, row.version, bool(row.yanked)
        loads[key] += row.loads
        hits[key] += row.loads - row.misses
        sources[row.source] += row.loads
    used = [VersionUse(key[0], key[1], loads[key], hits[key], key[2]) for key in loads]
    return sorted(used, key=lambda use: (use.program, -(use.version or 0))), sources


def _percentile(
    connection: sa.Connection, among: sa.ColumnElement[bool], loads: int, percent: int
) -> float | None:
    """By nearest rank, so that it is a time that some robot took."""
    slower = loads * (100 - percent) // 100
    query = sa.select(robots.c.seconds).where(among).order_by(robots.c.seconds.desc())
    return connection.execute(query.offset(slower).limit(1)).scalar()


def _misses(connection: sa.Connection, among: sa.ColumnElement[bool]) -> list[MissGroup]:
    keys = robots.c.program, robots.c.cause
    query = (
        sa.select(*keys, func.count(), func.max(robots.c.reason))
        .where(among, robots.c.cause.is_not(None))
        .group_by(*keys)
        .order_by(func.count().desc(), *keys)
    )
    return [MissGroup(*row) for row in connection.execute(query.limit(_GROUPS))]


def _traces(
    connection: sa.Connection, among: sa.ColumnElement[bool]
) -> tuple[tuple[TraceGroup, ...], int]:
    """Return the largest groups of hits that traced, and the count of all such hits."""
    keys = robots.c.program, robots.c.reason
    query = (
        sa.select(*keys, func.count(), func.sum(func.count()).over())
        .where(among, robots.c.cause.is_(None), _has_traced(robots))
        .group_by(*keys)
        .order_by(func.count().desc(), *keys)
    )
    rows = connection.execute(query.limit(_GROUPS)).all()
    groups = tuple(TraceGroup(program, count, reason) for program, reason, count, _ in rows)
    return groups, int(rows[0][-1]) if rows else 0


def _has_traced(table: sa.Table) -> sa.ColumnElement[bool]:
    has_step: sa.ColumnElement[bool] = table.c.steps[TRACE_STEP].as_string().is_not(None)
    return has_step


def _list_loads(
    database: Database, caller: Caller, paging: Paging, wanted: LoadFilter, key: sa.Column[Any]
) -> Page[Load]:
    table = key.table
    query = sa.select(table, machines.c.target, _has_traced(table).label("traced")).join(
        machines, machines.c.id == table.c.machine
    )
    if wanted.missed is not None:
        query = query.where(
            table.c.cause.is_not(None) if wanted.missed else table.c.cause.is_(None)
        )
    if wanted.traced is not None:
        query = query.where(_has_traced(table) if wanted.traced else ~_has_traced(table))
    if wanted.compiled:
        query = query.where(table.c.source.in_(("portable", "compiled")))
    with database.read() as connection:
        program = wanted.program
        if wanted.by_part and program and not has_value(connection, programs.c.name, program):
            query, program = query.where(matching(connection, table.c.program, program)), None
        query = query.where(_visible(table, caller, program))
        _require_known(connection, program)
        for name in ("robot_id", "version", "channel", "source", "cause"):
            if (value := getattr(wanted, name)) is not None:
                column, by_part = table.c[name], wanted.by_part and name in ("robot_id", "cause")
                query = query.where(
                    matching(connection, column, value) if by_part else column == value
                )
        rows, cursor = paging.fetch(connection, query, key, ListedLoadRow)
    return Page(tuple(map(_load, rows)), cursor)


def _load(row: ListedLoadRow) -> Load:
    fields = {field.name: getattr(row, field.name) for field in dataclasses.fields(Load)}
    fields.update(machine=parse_target(row.target), quarantined=tuple(row.quarantined))
    return Load(**fields)
