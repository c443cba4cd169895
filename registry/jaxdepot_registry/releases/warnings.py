"""What an operator should know about a change: which robots it leaves with nothing to load."""

from collections.abc import Collection

import sqlalchemy as sa

from jaxdepot.protocol.documents import one_line
from jaxdepot.protocol.releasing import Channel, ChannelChange
from jaxdepot.protocol.wording import count_robots
from jaxdepot_registry.access.callers import Caller
from jaxdepot_registry.catalog.channels import staged_together
from jaxdepot_registry.catalog.programs import require_version
from jaxdepot_registry.catalog.rows import ChannelRow
from jaxdepot_registry.catalog.tables import artifacts, channels, versioned_artifacts, versions
from jaxdepot_registry.fleet.coverage import in_gap, targets_against
from jaxdepot_registry.fleet.tables import robots

_GAPS_SHOWN = 4
_ROBOTS_NAMED = 3


def assess_change(connection: sa.Connection, before: Channel, after: Channel) -> ChannelChange:
    """Return a change, with the robots that cannot load what the channel serves after it."""
    program, name, count = after.program, after.name, robots_on(connection, after)
    if after.serving is None:
        stranded = _names(connection, _on_channel(program, name), count)
        who = f", so {count_robots(count)} cannot load it{stranded}" if count else ""
        found = [f"{program}@{name} has no good version left{who}. Promote one"]
    else:
        found = cannot_load(connection, program, after.serving, name)
    if after.rollout and not after.rollout_stopped:
        found += cannot_load(connection, program, after.rollout.version, name)
    return ChannelChange(before, after, tuple(found), count)


def robots_on(connection: sa.Connection, channel: Channel) -> int:
    """Count the robots that last loaded a program through this channel."""
    return _count(connection, _on_channel(channel.program, channel.name))


def cannot_load(connection: sa.Connection, program: str, version: int, channel: str) -> list[str]:
    """Say which artifacts of a version are damaged, and which robots find no executable in it."""
    damaged = sa.select(artifacts.c.id).where(
        artifacts.c.program == program, artifacts.c.version == version, artifacts.c.damaged
    )
    lines = [
        f"the artifact {artifact[:12]} of {program}@{version} is damaged"
        for artifact in connection.execute(damaged).scalars()
    ]
    kinds = targets_against(connection, program, version, channel)
    gaps = [(kind, gap) for kind in kinds for gap in kind.gaps]
    shown = gaps if len(gaps) <= _GAPS_SHOWN + 1 else gaps[:_GAPS_SHOWN]
    for kind, gap in shown:
        build = f"build of {one_line(gap.inputs, 120)}" if gap.inputs else "build"
        names = _names(connection, _on_channel(program, channel) & in_gap(kind, gap), gap.robots)
        lines.append(
            f"{program}@{version} has no {build} for {count_robots(gap.robots)} on {channel} "
            f"({kind.target}){names}"
        )
    if rest := len(gaps) - len(shown):
        lines.append(f"it lacks {rest:,} more builds that robots on {channel} use")
    return lines


def pinned(connection: sa.Connection, program: str, version: int) -> list[str]:
    """Say which robots ask for this very version, and so get nothing once it is yanked."""
    among = (robots.c.program == program) & robots.c.channel.is_(None)
    among &= robots.c.wanted == version
    if not (count := _count(connection, among)):
        return []
    return [
        f"no other version takes the place of {program}@{version} for {count_robots(count)} "
        f"that asked for it by number or label{_names(connection, among, count)}"
    ]


def same_code(connection: sa.Connection, program: str, version: int) -> list[str]:
    """Name the other versions, not yanked, that share a program hash with this one."""
    own = artifacts.alias("own").c
    hashes = sa.select(own.program_hash).where(own.program == program, own.version == version)
    query = (
        sa.select(artifacts.c.version)
        .select_from(versioned_artifacts)
        .where(artifacts.c.program == program, artifacts.c.program_hash.in_(hashes))
        .where(~versions.c.yanked)
    )
    others = connection.scalars(query.distinct().order_by(artifacts.c.version)).all()
    if not others:
        return []
    return [
        "robots that have the source can still load the same code as version "
        f"{one_line(', '.join(map(str, others)), 200)}: yank that too"
    ]


def left_behind(
    connection: sa.Connection, caller: Caller, channel: ChannelRow | None, moving: Collection[str]
) -> list[str]:
    """Name the programs that were staged with this channel's, and are not `moving` with it."""
    if channel is None or channel.rollout_version is None:
        return []
    together = (row.program for row in staged_together(connection, channel) if not row.yanked)
    others = [name for name in together if name not in moving and caller.may_access(name)]
    if not others:
        return []
    return [
        f"{channel.program} was staged on {channel.name} with {', '.join(others)}, whose rollout "
        "goes on unchanged: `jaxdepot release` moves them together"
    ]


def split_release(connection: sa.Connection, caller: Caller, change: ChannelChange) -> list[str]:
    """Name the programs that still give this channel's robots the release that it has left."""
    before, after = change.before, change.after
    if before is None or before.serving is None or before.serving == after.serving:
        return []
    if (label := require_version(connection, after.program, before.serving).release) is None:
        return []
    its_robots = sa.select(robots.c.robot_id).where(_on_channel(after.program, after.name))
    theirs = robots.alias("theirs").c
    shares_robots = sa.exists().where(
        theirs.program == channels.c.program,
        theirs.channel == after.name,
        theirs.robot_id.in_(its_robots),
    )
    served = (versions.c.program == channels.c.program) & (versions.c.number == channels.c.serving)
    query = (
        sa.select(channels.c.program)
        .join(versions, served)
        .where(channels.c.name == after.name, versions.c.release == label, shares_robots)
        .where(caller.access_filter(channels.c.program))
    )
    if not (others := sorted(connection.scalars(query))):
        return []
    return [
        f"{after.program}@{after.name} leaves release {label}, which its robots still get of "
        f"{one_line(', '.join(others), 200)}: if they must match, roll those back too"
    ]


def _on_channel(program: str, channel: str) -> sa.ColumnElement[bool]:
    return (robots.c.program == program) & (robots.c.channel == channel)


def _count(connection: sa.Connection, among: sa.ColumnElement[bool]) -> int:
    return connection.execute(sa.select(sa.func.count()).where(among)).scalar_one()


def _names(connection: sa.Connection, among: sa.ColumnElement[bool], count: int) -> str:
    """Return the ids of the first few of `count` robots, to end a sentence with."""
    query = sa.select(robots.c.robot_id).where(among).order_by(robots.c.key).limit(_ROBOTS_NAMED)
    ids = [one_line(robot_id, 40) for robot_id in connection.scalars(query)][:count]
    more = f" and {count - len(ids):,} more" if count > len(ids) else ""
    return f": {', '.join(ids)}{more}" if ids else ""
