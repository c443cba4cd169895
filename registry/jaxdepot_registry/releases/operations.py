"""Promote, roll back and yank. Each checks everything under the program's lock, then changes."""

import sqlalchemy as sa

from jaxdepot.protocol.browsing import Version
from jaxdepot.protocol.documents import one_line
from jaxdepot.protocol.releasing import Channel, ChannelChange, PromoteRequest, Rollout
from jaxdepot_registry.access import audit
from jaxdepot_registry.access.callers import Caller
from jaxdepot_registry.catalog import channels
from jaxdepot_registry.catalog.browsing import describe_version
from jaxdepot_registry.catalog.programs import require_program, require_version
from jaxdepot_registry.catalog.tables import artifacts, channel_moves, versions
from jaxdepot_registry.database import Database
from jaxdepot_registry.errors import RefusedError
from jaxdepot_registry.fleet.coverage import targets_against

_GAPS_SHOWN = 4


def promote(
    database: Database, caller: Caller, program: str, channel: str, request: PromoteRequest
) -> ChannelChange:
    """Point a channel at a version, for all robots or for a percentage of them."""
    caller.require_access(program)
    version = request.version
    with database.write() as connection:
        require_program(connection, program, lock=True)
        if require_version(connection, program, version).yanked:
            raise RefusedError(
                409,
                "version_yanked",
                f"{program}@{version} is yanked: promote another version, "
                f"or first run `jaxdepot yank {program} {version} --undo`",
            )
        before = channels.find_channel(connection, program, channel)
        _require_revision(f"{program}@{channel}", before, request.revision)
        base, rollout = _destination(f"{program}@{channel}", before, request)
        warnings = promotion_warnings(connection, program, channel, version)
        if warnings and not request.force:
            detail = f"{'; '.join(warnings)}. To promote it all the same, use --force"
            raise RefusedError(409, "needs_force", detail)
        after = channels.move(connection, caller, "promote", program, channel, base, rollout)
    return ChannelChange(before, after, tuple(warnings))


def promotion_warnings(
    connection: sa.Connection, program: str, channel: str, version: int
) -> list[str]:
    """Return the reasons that a channel's robots might be unable to load this version."""
    return _damage(connection, program, version) + _gaps(connection, program, version, channel)


def roll_back(
    database: Database, caller: Caller, program: str, channel: str, revision: int
) -> ChannelChange:
    """End a channel's rollout, or with none, return to its previous good version."""
    caller.require_access(program)
    with database.write() as connection:
        require_program(connection, program, lock=True)
        before = channels.require_channel(connection, program, channel)
        _require_revision(f"{program}@{channel}", before, revision)
        version = before.version if before.rollout else _undo_moves(connection, before)
        after = channels.move(connection, caller, "rollback", program, channel, version)
    return ChannelChange(before, after)


def set_yanked(
    database: Database, caller: Caller, program: str, version: int, yanked: bool, reason: str = ""
) -> Version:
    """Withdraw a version or restore it. Channels keep their place, so that it can be undone."""
    caller.require_access(program)
    with database.write() as connection:
        require_program(connection, program, lock=True)
        row = require_version(connection, program, version)
        reason = (reason.strip() or row.yank_reason) if yanked else ""
        if (row.yanked, row.yank_reason) != (yanked, reason):
            this = versions.update().where(
                versions.c.program == program, versions.c.number == version
            )
            connection.execute(this.values(yanked=yanked, yank_reason=reason))
            for channel in channels.channels_of(connection, [program]):
                channels.refresh_serving(connection, program, channel.name)
            audit.record(
                connection,
                caller,
                "version.yank" if yanked else "version.unyank",
                program,
                f"{program}@{version}",
                before={"yanked": row.yanked, "reason": row.yank_reason},
                after={"yanked": yanked, "reason": reason},
            )
        return describe_version(connection, program, version)


def _require_revision(reference: str, channel: Channel | None, seen: int) -> None:
    if seen == (channel.revision if channel else 0):
        return
    state = "does not exist, so its revision is 0"
    if channel:
        state = f"is at revision {channel.revision} and points to version {channel.version}"
        if rollout := channel.rollout:
            state += f", with version {rollout.version} at {rollout.percent}%"
    raise RefusedError(
        409,
        "channel_changed",
        f"{reference} has changed since you looked, so nothing was done. It {state}: "
        "try again if you still mean to",
    )


def _destination(
    reference: str, channel: Channel | None, request: PromoteRequest
) -> tuple[int, Rollout | None]:
    if request.percent == 100:
        return request.version, None
    if channel is None or channel.serving is None:
        raise RefusedError(
            409,
            "no_base_version",
            f"{reference} has no version for the robots outside a rollout: "
            "first promote one with no percentage",
        )
    if channel.serving == request.version:
        raise RefusedError(
            409,
            "already_serving",
            f"{reference} already serves version {request.version} to every robot outside a "
            "rollout: stage another version, or roll back",
        )
    return channel.version, Rollout(request.version, request.percent)


def _damage(connection: sa.Connection, program: str, version: int) -> list[str]:
    damaged = sa.select(artifacts.c.id).where(
        artifacts.c.program == program, artifacts.c.version == version, artifacts.c.damaged
    )
    return [
        f"the artifact {artifact[:12]} of {program}@{version} is damaged"
        for artifact in connection.execute(damaged).scalars()
    ]


def _gaps(connection: sa.Connection, program: str, version: int, channel: str) -> list[str]:
    """Say which of the channel's robots would find no executable in this version."""
    lines = []
    for kind in targets_against(connection, program, version, channel):
        for gap in kind.gaps:
            build = f"build of {one_line(gap.inputs, 120)}" if gap.inputs else "build"
            robots = "1 robot" if gap.robots == 1 else f"{gap.robots:,} robots"
            lines.append(
                f"{program}@{version} has no {build} for {robots} on {channel} ({kind.target})"
            )
    if len(lines) > _GAPS_SHOWN + 1:
        rest = len(lines) - _GAPS_SHOWN
        lines[_GAPS_SHOWN:] = [f"it lacks {rest:,} more builds that robots on {channel} use"]
    return lines


def _undo_moves(connection: sa.Connection, channel: Channel) -> int:
    """Strike out the moves since the previous good version, and every move to the present one."""
    program, name = channel.program, channel.name
    good = channels.last_good_move(connection, program, name, other_than=channel.version)
    if good is None:
        raise RefusedError(
            409,
            "nothing_to_roll_back",
            f"{program}@{name} has no good version from before version {channel.version}: "
            "promote the one that you want",
        )
    moves = channel_moves.c
    since = channel_moves.update().where(
        moves.program == program,
        moves.channel == name,
        (moves.revision > good.revision) | (moves.version == channel.version),
    )
    connection.execute(since.values(undone=True))
    return good.version
