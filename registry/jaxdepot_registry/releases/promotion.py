"""Point one channel of one or more programs at a version each."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field

import sqlalchemy as sa

from jaxdepot.protocol.names import channel_name, program_name, release_label
from jaxdepot.protocol.releasing import (
    ChannelChange,
    Outcome,
    PromoteRequest,
    ReleasePromoteRequest,
)
from jaxdepot.protocol.wording import count_robots
from jaxdepot_registry.access.callers import Caller
from jaxdepot_registry.catalog import channels
from jaxdepot_registry.catalog.channels import Staging
from jaxdepot_registry.catalog.programs import lock_programs, require_label, require_version
from jaxdepot_registry.catalog.rows import ChannelRow, VersionRow
from jaxdepot_registry.database import now
from jaxdepot_registry.errors import RefusedError
from jaxdepot_registry.fleet.rollouts import failed_robots
from jaxdepot_registry.releases import warnings
from jaxdepot_registry.releases.results import changed_results
from jaxdepot_registry.releases.revisions import require_revision
from jaxdepot_registry.storage.store import BlobStore


@dataclass(frozen=True)
class _Plan:
    """One program's part in a promotion."""

    version: VersionRow
    channel: ChannelRow | None

    @property
    def in_progress(self) -> ChannelRow | None:
        """The channel, if it is rolling this version out already."""
        staged = self.channel and self.channel.rollout_version
        return self.channel if staged == self.version.number else None

    @property
    def by_robot(self) -> bool:
        """Whether its rollout ranks robots as other programs' do. One in progress never changes."""
        if self.in_progress:
            return bool(self.in_progress.rollout_by_robot)
        return self.version.release is not None


@dataclass(frozen=True)
class Promotion:
    """Gives each program's version to all the robots on a channel, or to a percentage of them."""

    channel: str
    versions: Mapping[str, int | str]  # by program: a number, or a release label
    revisions: Mapping[str, int] = field(default_factory=dict)  # as last seen; none in a preview
    percent: int = 100
    halt_after: int | None = None
    force: bool = False

    @classmethod
    def of_program(cls, program: str, channel: str, request: PromoteRequest) -> "Promotion":
        """Return the promotion of one version."""
        how = request.percent, request.halt_after, request.force
        return cls(channel, {program: request.version}, {program: request.revision}, *how)

    @classmethod
    def of_release(cls, request: ReleasePromoteRequest) -> "Promotion":
        """Return the promotion of the versions that have one label."""
        revisions = {program_name(name): seen for name, seen in request.revisions.items()}
        versions = dict.fromkeys(revisions, release_label(request.release))
        how = request.percent, request.halt_after, request.force
        return cls(channel_name(request.channel), versions, revisions, *how)

    def apply(self, connection: sa.Connection, store: BlobStore, caller: Caller) -> Outcome:
        """Check every program, then move every channel. Raises `RefusedError`."""
        lock_programs(connection, caller, self.versions)
        plans = {program: self._plan(connection, program) for program in sorted(self.versions)}
        in_progress = [plan.in_progress for plan in plans.values() if plan.in_progress]
        self._require_room_for_failures(connection, in_progress)
        risks = {name: self._risks(connection, store, plan) for name, plan in plans.items()}
        needs_force = [risk for found in risks.values() for risk in found] + self._split(plans)
        if needs_force and not self.force:
            detail = f"{'; '.join(needs_force)}. To promote in spite of that, use --force"
            raise RefusedError(409, "needs_force", detail)

        rollout_id = next((r.rollout_id for r in in_progress if r.rollout_id), secrets.token_hex(8))
        changes, notes = [], []
        for program, plan in plans.items():
            left_behind = warnings.left_behind(connection, caller, plan.channel, plans)
            base, staging = self._destination(plan, rollout_id)
            forced = bool(risks[program])
            after = channels.move(
                connection, caller, "promote", program, self.channel, base, staging, forced=forced
            )
            before = channels.channel_from(plan.channel) if plan.channel else None
            robots = warnings.robots_on(connection, after)
            changes.append(ChannelChange(before, after, tuple(risks[program]), robots))
            notes += left_behind if before != after else []
        return Outcome(tuple(changes), (*needs_force, *notes), forced=bool(needs_force))

    def _plan(self, connection: sa.Connection, program: str) -> _Plan:
        wanted, reference = self.versions[program], f"{program}@{self.channel}"
        if isinstance(wanted, str):
            version = require_label(connection, program, wanted)
        else:
            version = require_version(connection, program, wanted)
        if version.yanked:
            raise RefusedError(
                409,
                "version_yanked",
                f"{program}@{version.number} is yanked: promote another version, "
                f"or first run `jaxdepot yank {program} {version.number} --undo`",
            )
        row = channels.find_row(connection, program, self.channel)
        channel = channels.channel_from(row) if row else None
        require_revision(connection, reference, channel, self.revisions.get(program))
        if self.percent < 100 and (row is None or row.serving is None):
            raise RefusedError(
                409,
                "no_base_version",
                f"{reference} has no version for the robots outside a rollout: "
                "first promote one to 100%",
            )
        if self.percent < 100 and row and row.serving == version.number:
            raise RefusedError(
                409,
                "already_serving",
                f"{reference} already serves version {version.number} to every robot outside a "
                "rollout: stage another version, or roll back",
            )
        return _Plan(version, row)

    def _require_room_for_failures(
        self, connection: sa.Connection, in_progress: list[ChannelRow]
    ) -> None:
        """Refuse a limit that is reached already, which no further report might come to enforce."""
        failed = len(failed_robots(connection, in_progress)) if self.halt_after else 0
        if self.halt_after and failed >= self.halt_after:
            raise RefusedError(
                409,
                "already_failed",
                f"this rollout has already failed on {count_robots(failed)}: "
                "roll it back, or give a higher --halt-after",
            )

    def _risks(self, connection: sa.Connection, store: BlobStore, plan: _Plan) -> list[str]:
        program, version = plan.version.program, plan.version.number
        found = warnings.cannot_load(connection, program, version, self.channel)
        if plan.channel:
            found += changed_results(connection, store, plan.channel, version)
        return found

    def _split(self, plans: Mapping[str, _Plan]) -> list[str]:
        """Warn of rollouts that were begun before releases reached the same robots."""
        if self.percent == 100 or len(plans) == 1:
            return []
        return [
            f"the rollout of {program} that is in progress keeps its robots, which are not those "
            "of the other programs: roll it back first"
            for program, plan in plans.items()
            if not plan.by_robot
        ]

    def _destination(self, plan: _Plan, rollout_id: str) -> tuple[int, Staging | None]:
        number, row = plan.version.number, plan.in_progress
        if self.percent == 100 or plan.channel is None:
            return number, None
        started_at = (row.rollout_started_at or row.updated_at) if row else now()
        halt_after = self.halt_after or (row.rollout_halt_after if row else None)
        staging = Staging(number, self.percent, rollout_id, plan.by_robot, started_at, halt_after)
        return plan.channel.version, staging
