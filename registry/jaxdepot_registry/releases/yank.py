"""Withdraw a version, or restore it."""

from dataclasses import dataclass

import sqlalchemy as sa

from jaxdepot.protocol.releasing import Channel, ChannelYank, Outcome
from jaxdepot_registry.access import audit
from jaxdepot_registry.access.callers import Caller
from jaxdepot_registry.catalog import channels
from jaxdepot_registry.catalog.programs import lock_programs, require_version
from jaxdepot_registry.catalog.tables import versions
from jaxdepot_registry.database import now
from jaxdepot_registry.releases import warnings
from jaxdepot_registry.storage.store import BlobStore


@dataclass(frozen=True)
class Yank:
    """Withdraws or restores a version. Channels keep their place, so that it can be undone."""

    program: str
    version: int
    yanked: bool = True  # False restores it
    reason: str = ""

    def apply(self, connection: sa.Connection, store: BlobStore, caller: Caller) -> Outcome:
        """Mark the version, and work out what each channel serves. Raises `RefusedError`."""
        program, version = self.program, self.version
        lock_programs(connection, caller, [program])
        found = channels.channels_of(connection, [program])
        if not self._mark(connection, caller):
            return Outcome(())
        changes, notes = [], []
        for before in found:
            channels.refresh_serving(connection, program, before.name)
            after = channels.require_channel(connection, program, before.name)
            if after != before:
                notes += self._record(connection, caller, after)
                changes.append(warnings.assess_change(connection, before, after))
                notes += warnings.split_release(connection, caller, changes[-1])
        if self.yanked:
            notes += warnings.pinned(connection, program, version)
            notes += warnings.same_code(connection, program, version)
        each = [warning for change in changes for warning in change.warnings]
        return Outcome(tuple(changes), (*each, *notes))

    def _mark(self, connection: sa.Connection, caller: Caller) -> bool:
        """Store the version's state, and return whether it was the other one."""
        row = require_version(connection, self.program, self.version)
        reason = (self.reason.strip() or row.yank_reason) if self.yanked else ""
        if (row.yanked, row.yank_reason) != (self.yanked, reason):
            this = (versions.c.program == self.program) & (versions.c.number == self.version)
            mark = versions.update().where(this).values(yanked=self.yanked, yank_reason=reason)
            connection.execute(mark)
            audit.record(
                connection,
                caller,
                "version.yank" if self.yanked else "version.unyank",
                self.program,
                f"{self.program}@{self.version}",
                before={"yanked": row.yanked, "reason": row.yank_reason},
                after={"yanked": self.yanked, "reason": reason},
            )
        return row.yanked != self.yanked

    def _record(self, connection: sa.Connection, caller: Caller, channel: Channel) -> list[str]:
        """Add this to the history of a channel that it changed, and warn about its rollout."""
        rollout = channel.rollout
        staged = rollout is not None and rollout.version == self.version
        event = ChannelYank(self.version, self.yanked, staged, channel.serving, caller.name, now())
        channels.record_yank(connection, channel, event)
        if not (rollout and staged):
            return []
        if self.yanked:
            row = channels.find_row(connection, self.program, channel.name)
            return warnings.left_behind(connection, caller, row, [self.program])
        return [
            f"the rollout of version {self.version} to {rollout.percent}% of {channel.name} "
            "starts again. A rollback ends it for good"
        ]
