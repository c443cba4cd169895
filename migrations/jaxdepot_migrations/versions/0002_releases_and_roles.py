"""Rollouts that span programs and halt by themselves, a fuller history, and tokens for one robot.

Every new column may be NULL, so replicas of the previous release can write during an upgrade.
"""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_COLUMNS: dict[str, dict[str, sa.types.TypeEngine[Any]]] = {
    "channels": {
        "rollout_id": sa.Text(),
        "rollout_by_robot": sa.Boolean(),
        "rollout_started_at": sa.DateTime(timezone=True),
        "rollout_halt_after": sa.Integer(),
    },
    "channel_moves": {"forced": sa.Boolean(), "reason": sa.Text(), "yanks": sa.Text()},
    "tokens": {"robot_id": sa.Text()},
}

# A rollout in progress began with the first move since the channel last staged something else.
_DATE_ROLLOUTS = """
UPDATE channels SET rollout_started_at = (
    SELECT min(move.at) FROM channel_moves move
    WHERE move.program = channels.program AND move.channel = channels.name AND move.revision > (
        SELECT coalesce(max(other.revision), 0) FROM channel_moves other
        WHERE other.program = channels.program AND other.channel = channels.name
            AND coalesce(other.rollout_version, 0) != channels.rollout_version
    )
)
WHERE rollout_version IS NOT NULL
"""


def upgrade() -> None:
    for table, columns in _COLUMNS.items():
        for name, kind in columns.items():
            op.add_column(table, sa.Column(name, kind, nullable=True))
    op.create_index("ix_versions_release_program", "versions", ["release", "program"])
    op.execute(_DATE_ROLLOUTS)
