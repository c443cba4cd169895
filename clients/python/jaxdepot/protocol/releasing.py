"""Channels, rollouts and yanks."""

from dataclasses import dataclass
from datetime import datetime

from jaxdepot.protocol.documents import check_text
from jaxdepot.protocol.errors import InvalidError, excerpt
from jaxdepot.protocol.names import MAX_VERSION

REASON_LENGTH = 500


@dataclass(frozen=True)
class Rollout:
    """A version that is staged for some robots."""

    version: int
    percent: int  # of the robots that have an id


@dataclass(frozen=True)
class Channel:
    """A name that points to a version."""

    program: str
    name: str
    version: int  # where it points
    serving: int | None  # `version`, or after a yank the previous good one, if there is one
    rollout: Rollout | None
    revision: int  # counts its moves
    updated_at: datetime


@dataclass(frozen=True)
class ChannelMove:
    """One line of a channel's history: where it pointed from then on."""

    revision: int
    action: str  # "push", "promote" or "rollback"
    version: int
    rollout: Rollout | None
    undone: bool  # a rollback took it back, so the channel never returns to it by itself
    actor: str
    at: datetime


@dataclass(frozen=True)
class ChannelChange:
    """The outcome of a promotion or a rollback."""

    before: Channel | None
    after: Channel
    warnings: tuple[str, ...] = ()  # those that `force` overrode


@dataclass(frozen=True)
class PromoteRequest:
    """Where to point a channel."""

    version: int
    revision: int  # the channel's, as last seen; 0 for a new channel
    percent: int = 100
    force: bool = False

    def __post_init__(self) -> None:
        if not 1 <= self.version <= MAX_VERSION:
            raise InvalidError(
                f"{excerpt(self.version)} is no version number: versions count 1, 2, 3 …"
            )
        if not 1 <= self.percent <= 100:
            raise InvalidError(
                f"percent must be from 1 to 100, not {excerpt(self.percent)}; "
                "to end a rollout, roll back"
            )


@dataclass(frozen=True)
class RollbackRequest:
    """Takes a channel's last change back."""

    revision: int  # the channel's, as last seen


@dataclass(frozen=True)
class YankRequest:
    """Withdraws a version."""

    reason: str = ""

    def __post_init__(self) -> None:
        check_text(self.reason, "the reason", REASON_LENGTH)
