"""Compare what robots need with what versions hold."""

import functools
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from jaxdepot.protocol.fleet import FleetTarget, Gap
from jaxdepot.protocol.target import Target, why_unfit, why_unfit_by_name
from jaxdepot_registry.catalog.channels import channels_of
from jaxdepot_registry.catalog.offers import parse_target
from jaxdepot_registry.catalog.tables import artifacts, versions
from jaxdepot_registry.fleet.states import signatures_in
from jaxdepot_registry.fleet.tables import machines, robots


class Demand(NamedTuple):
    """Robots that are alike in machine and in what they ask for."""

    program: str
    machine: str
    target: Target
    channel: str | None
    version: int | None  # what they pin, or else run; None on a channel
    signatures: dict[str, str]
    robots: int
    any_trace_settings: bool  # whether they can load a build that was traced with other settings


class _Builds:
    """One program's versions, each read when it is first asked about."""

    def __init__(self, connection: sa.Connection, program: str) -> None:
        self._connection = connection
        self._program = program
        self._builds: dict[int | None, list[tuple[str, Target]]] = {None: []}

    def asked_for(self, demand: Demand) -> list[int | None]:
        """A rollout is meant to reach the whole channel, so its version counts for every robot."""
        if demand.channel is None:
            return [demand.version or self._newest()]
        return self._channels.get(demand.channel) or [self._newest()]

    def has(self, version: int | None, demand: Demand, signature: str | None) -> bool:
        if version not in self._builds:
            query = sa.select(artifacts.c.signature, artifacts.c.target).where(
                artifacts.c.program == self._program,
                artifacts.c.version == version,
                ~artifacts.c.damaged,
            )
            rows = self._connection.execute(query)
            self._builds[version] = [(built, parse_target(target)) for built, target in rows]
        fit = why_unfit_by_name if demand.any_trace_settings else why_unfit
        return any(
            signature in (None, built) and fit(target, demand.target) is None
            for built, target in self._builds[version]
        )

    @functools.cached_property
    def _channels(self) -> dict[str, list[int | None]]:
        found: dict[str, list[int | None]] = {}
        for channel in channels_of(self._connection, [self._program]):
            found[channel.name] = [channel.serving]
            staged = channel.rollout and channel.rollout.version
            if staged and staged != channel.serving and self._newest(versions.c.number == staged):
                found[channel.name].append(staged)
        return found

    def _newest(self, *where: sa.ColumnElement[bool]) -> int | None:
        """Return the newest such version that is not yanked."""
        query = sa.select(sa.func.max(versions.c.number)).where(
            versions.c.program == self._program, ~versions.c.yanked, *where
        )
        return self._connection.execute(query).scalar()


def fleet_targets(connection: sa.Connection, among: sa.ColumnElement[bool]) -> list[FleetTarget]:
    """Return each kind of machine among these robots, with what the versions they ask for lack."""
    builds = functools.cache(functools.partial(_Builds, connection))
    return [
        _target(alike, builds(alike[0].program), builds(alike[0].program).asked_for)
        for alike in _by_machine(_demands(connection, among))
    ]


def targets_against(
    connection: sa.Connection, program: str, version: int, channel: str | None = None
) -> list[FleetTarget]:
    """Return what a version lacks for each kind of machine of a program, or of one channel."""
    among = robots.c.program == program
    if channel is not None:
        among &= robots.c.channel == channel
    builds = _Builds(connection, program)
    return [
        _target(alike, builds, lambda _: [version])
        for alike in _by_machine(_demands(connection, among))
    ]


def _demands(connection: sa.Connection, among: sa.ColumnElement[bool]) -> list[Demand]:
    alike = (robots.c[name] for name in ("program", "machine", "channel", "wanted", "version"))
    columns = [*alike, robots.c.uses, robots.c.cause]
    groups = (
        sa.select(*columns, sa.func.count().label("robots")).where(among).group_by(*columns)
    ).subquery()
    query = sa.select(groups, machines.c.target).join(machines, machines.c.id == groups.c.machine)
    return [
        Demand(
            row.program,
            row.machine,
            parse_target(row.target),
            row.channel,
            None if row.channel else row.wanted or row.version,
            signatures_in(row.uses),
            row.robots,
            # By name they can, but for a robot of 0.1, which names the setting as its miss's cause.
            bool(row.channel or row.wanted) and not (row.cause or "").startswith(("jax_", "mesh")),
        )
        for row in connection.execute(query).all()
    ]


def _by_machine(demands: Iterable[Demand]) -> list[list[Demand]]:
    """Group demands, with each program's most common machine first."""
    groups: dict[tuple[str, str], list[Demand]] = {}
    for demand in demands:
        groups.setdefault((demand.program, demand.machine), []).append(demand)
    return sorted(
        groups.values(),
        key=lambda alike: (alike[0].program, -sum(d.robots for d in alike), alike[0].machine),
    )


def _target(
    alike: Sequence[Demand], builds: _Builds, asked_for: Callable[[Demand], Sequence[int | None]]
) -> FleetTarget:
    machine = alike[0].target
    inputs = {signature: words for d in alike for signature, words in d.signatures.items()}
    lacking: Counter[tuple[int | None, str | None]] = Counter()
    for demand in alike:
        for version in asked_for(demand):
            for signature in tuple(demand.signatures) or (None,):
                if not builds.has(version, demand, signature):
                    lacking[version, signature] += demand.robots
    gaps = [
        Gap(version, signature, inputs.get(signature or "", ""), count)
        for (version, signature), count in lacking.items()
    ]
    gaps.sort(key=lambda gap: (-(gap.version or 0), -gap.robots, gap.signature or ""))
    total = sum(demand.robots for demand in alike)
    return FleetTarget(
        alike[0].program, machine, total, tuple(sorted(inputs)), not gaps, tuple(gaps)
    )
