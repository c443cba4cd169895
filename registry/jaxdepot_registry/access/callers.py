"""What the holder of a token may do."""

from dataclasses import dataclass
from fnmatch import fnmatchcase

import sqlalchemy as sa

from jaxdepot.protocol.access import ROLES, Role
from jaxdepot_registry.errors import RefusedError


@dataclass(frozen=True)
class Caller:
    """The holder of a token.

    Routes check the role. The functions that they call check the program's name.
    """

    name: str
    role: Role
    patterns: tuple[str, ...] = ()  # empty for all programs
    token: int | None = None

    def may_access(self, program: str) -> bool:
        """Return whether the token's patterns allow this program."""
        return not self.patterns or any(fnmatchcase(program, p) for p in self.patterns)

    def access_filter(self, program: sa.ColumnElement[str]) -> sa.ColumnElement[bool]:
        """Return `may_access` as a condition in SQL."""
        if not self.patterns:
            return sa.true()
        likes = (pattern.replace("_", "/_").replace("*", "%") for pattern in self.patterns)
        return sa.or_(*(program.like(like, escape="/") for like in likes))

    def require_role(self, role: Role) -> None:
        """Raise `RefusedError` unless the token has at least this role."""
        if ROLES.index(self.role) < ROLES.index(role):
            raise RefusedError(
                403,
                "role_too_low",
                f"this needs the {role} role, and the token {self.name!r} has {self.role}: "
                f"use one from `jaxdepot token create NAME --role {role}`",
            )

    def require_access(self, program: str) -> None:
        """Raise `RefusedError` unless the token's patterns allow this program."""
        if not self.may_access(program):
            raise RefusedError(403, "name_not_allowed", self.why_not(repr(program)))

    def require_all_programs(self, purpose: str) -> None:
        """Raise `RefusedError` if the token is limited to some programs."""
        if self.patterns:
            raise RefusedError(403, "name_not_allowed", self.why_not(purpose))

    def why_not(self, purpose: str) -> str:
        """Return a message that says that the token's patterns rule out `purpose`."""
        allowed = ", ".join(self.patterns)
        return f"the token {self.name!r} is limited to {allowed}: use another for {purpose}"


REGISTRY = Caller("(registry)", "admin")  # the actor of changes that nobody asked for
