"""Where channels point and have pointed. Whoever moves one holds its program's lock."""

import hashlib
from collections.abc import Collection
from typing import Any

import sqlalchemy as sa

from jaxdepot.protocol.releasing import Channel, Rollout
from jaxdepot_registry.access import audit
from jaxdepot_registry.access.callers import Caller
from jaxdepot_registry.catalog.programs import require_program
from jaxdepot_registry.catalog.rows import ChannelMoveRow, ChannelRow
from jaxdepot_registry.catalog.tables import channel_moves, channels, versions
from jaxdepot_registry.database import fetch_all, fetch_one, now, upsert
from jaxdepot_registry.errors import RefusedError


def rollout_rank(program: str, robot_id: str | None) -> int:
    """Return a robot's lasting place from 0 to 99. It is in each rollout to a higher percent.

    A robot with no id gets 100, which is in none.
    """
    if not robot_id:
        return 100
    digest = hashlib.sha256(f"{program}\0{robot_id}".encode()).digest()
    return int.from_bytes(digest[:8], "big") % 100


def channels_of(connection: sa.Connection, programs: Collection[str]) -> list[Channel]:
    """Return all channels of these programs, by name."""
    query = sa.select(channels).where(channels.c.program.in_(programs)).order_by(channels.c.name)
    return [channel_from(row) for row in fetch_all(connection, query, ChannelRow)]


def find_channel(connection: sa.Connection, program: str, name: str) -> Channel | None:
    """Return a channel, or None."""
    query = sa.select(channels).where(channels.c.program == program, channels.c.name == name)
    row = fetch_one(connection, query, ChannelRow)
    return channel_from(row) if row else None


def require_channel(connection: sa.Connection, program: str, name: str) -> Channel:
    """Return a channel. Raises `RefusedError`, which names those that exist."""
    if channel := find_channel(connection, program, name):
        return channel
    require_program(connection, program)
    known = ", ".join(channel.name for channel in channels_of(connection, [program])[:20])
    raise RefusedError(
        404, "unknown_channel", f"{program} has no channel {name!r}; it has {known or 'none'}"
    )


def move(
    connection: sa.Connection,
    caller: Caller,
    action: str,
    program: str,
    name: str,
    version: int,
    rollout: Rollout | None = None,
) -> Channel:
    """Point a channel, new or old, and record it. A move to where it is changes nothing."""
    before = find_channel(connection, program, name)
    if before and (before.version, before.rollout) == (version, rollout):
        return before
    state = {
        "version": version,
        "rollout_version": rollout.version if rollout else None,
        "rollout_percent": rollout.percent if rollout else None,
        "revision": before.revision + 1 if before else 1,
    }
    insert = upsert(connection, channels).values(
        program=program, name=name, updated_at=now(), **state
    )
    connection.execute(
        insert.on_conflict_do_update(
            index_elements=["program", "name"], set_={**state, "updated_at": now()}
        )
    )
    connection.execute(
        channel_moves.insert().values(
            program=program,
            channel=name,
            action=action,
            undone=False,
            actor=caller.name,
            at=now(),
            **state,
        )
    )
    refresh_serving(connection, program, name)
    audit.record(
        connection,
        caller,
        f"channel.{action}",
        program,
        f"{program}@{name}",
        before={"version": before.version, "rollout": before.rollout} if before else None,
        after={"version": version, "rollout": rollout},
    )
    return require_channel(connection, program, name)


def last_good_move(
    connection: sa.Connection, program: str, name: str, other_than: int | None = None
) -> ChannelMoveRow | None:
    """Return the newest move that no rollback undid, to a version that is not yanked, or None."""
    moves = channel_moves.c
    query = _good_moves(program, name)
    if other_than is not None:
        query = query.where(moves.version != other_than)
    return fetch_one(connection, query.order_by(moves.revision.desc()).limit(1), ChannelMoveRow)


def versions_in_reach(connection: sa.Connection, program: str, rollbacks: int) -> set[int]:
    """Return the versions that a program's channels name, or would after so many rollbacks."""
    moves = channel_moves.c
    reach = set()
    for channel in channels_of(connection, [program]):
        reach |= {channel.version, channel.rollout.version if channel.rollout else channel.version}
        earlier = (
            _good_moves(program, channel.name)
            .with_only_columns(moves.version)
            .group_by(moves.version)
            .order_by(sa.func.max(moves.revision).desc())
        )
        # The first is the one that it serves.
        reach.update(connection.scalars(earlier.limit(1 + rollbacks)))
    return reach


def _good_moves(program: str, name: str) -> sa.Select[Any]:
    moves = channel_moves.c
    its_version = (versions.c.program == moves.program) & (versions.c.number == moves.version)
    return (
        sa.select(channel_moves)
        .join_from(channel_moves, versions, its_version)
        .where(moves.program == program, moves.channel == name, ~moves.undone, ~versions.c.yanked)
    )


def refresh_serving(connection: sa.Connection, program: str, name: str) -> None:
    """Work out what a channel serves, after a move or a yank, so that no resolve has to."""
    good = last_good_move(connection, program, name)
    this = channels.update().where(channels.c.program == program, channels.c.name == name)
    connection.execute(this.values(serving=good.version if good else None))


def channel_from(row: ChannelRow) -> Channel:
    """Return a channel's row in its wire form."""
    return Channel(
        row.program,
        row.name,
        row.version,
        row.serving,
        rollout_from(row),
        row.revision,
        row.updated_at,
    )


def rollout_from(row: ChannelRow | ChannelMoveRow) -> Rollout | None:
    """Return the rollout that a row holds, or None."""
    if row.rollout_version is None or row.rollout_percent is None:
        return None
    return Rollout(row.rollout_version, row.rollout_percent)
