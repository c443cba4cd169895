"""How a staged version fares against the one that it would replace."""

import sqlalchemy as sa

from jaxdepot.protocol.fleet import Cohort, RolloutHealth
from jaxdepot_registry.access.callers import REGISTRY, Caller
from jaxdepot_registry.catalog.channels import channel_from
from jaxdepot_registry.catalog.rows import ChannelRow
from jaxdepot_registry.catalog.tables import channels, versions
from jaxdepot_registry.database import fetch_all
from jaxdepot_registry.fleet.tables import robots

# Misses also come from the network and from which machines fell into the stage, and the robot
# still runs the right program. So they get a margin, where failures get none.
_MISS_MARGIN = 0.05


def rollout_health(
    connection: sa.Connection, caller: Caller = REGISTRY, program: str | None = None
) -> list[RolloutHealth]:
    """Return each rollout under way, less those of yanked versions, which reach nobody."""
    staged = (versions.c.program == channels.c.program) & (
        versions.c.number == channels.c.rollout_version
    )
    query = (
        sa.select(channels)
        .join(versions, staged)
        .where(~versions.c.yanked, caller.access_filter(channels.c.program))
        .order_by(channels.c.program, channels.c.name)
    )
    if program is not None:
        query = query.where(channels.c.program == program)
    found = []
    for channel in map(channel_from, fetch_all(connection, query, ChannelRow)):
        assert channel.rollout, "the join finds no others"
        numbers = channel.rollout.version, channel.serving or channel.version
        new, old = _cohorts(connection, channel.program, channel.name, numbers)
        found.append(
            RolloutHealth(
                channel.program, channel.name, channel.rollout.percent, new, old, is_worse(new, old)
            )
        )
    return found


def is_worse(new: Cohort, old: Cohort) -> bool:
    """Return whether the new version's robots fail more often, or miss clearly more often."""

    def excess(among_new: int, among_old: int) -> float:
        return among_new / max(new.robots, 1) - among_old / max(old.robots, 1)

    return excess(new.failures, old.failures) > 0 or excess(new.misses, old.misses) > _MISS_MARGIN


def _cohorts(
    connection: sa.Connection, program: str, channel: str, numbers: tuple[int, ...]
) -> list[Cohort]:
    count = sa.func.count
    query = (
        sa.select(robots.c.wanted, count(), count().filter(robots.c.failed), count(robots.c.cause))
        .where(robots.c.program == program, robots.c.channel == channel)
        .where(robots.c.wanted.in_(numbers))
        .group_by(robots.c.wanted)
    )
    found = {row.wanted: Cohort(*row) for row in connection.execute(query)}
    return [found.get(number, Cohort(number, 0, 0, 0)) for number in numbers]
