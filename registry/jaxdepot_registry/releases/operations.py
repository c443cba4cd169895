"""Run a promotion, a rollback or a yank in one transaction, or preview it."""

from dataclasses import replace
from typing import Protocol

import sqlalchemy as sa

from jaxdepot.protocol.browsing import Version
from jaxdepot.protocol.documents import encode, sha256
from jaxdepot.protocol.releasing import ChannelChange, Outcome
from jaxdepot.protocol.wording import what_it_serves
from jaxdepot_registry.access.callers import Caller
from jaxdepot_registry.catalog.browsing import describe_version
from jaxdepot_registry.errors import RefusedError
from jaxdepot_registry.releases.yank import Yank
from jaxdepot_registry.resources import Resources
from jaxdepot_registry.storage.store import BlobStore


class Operation(Protocol):
    """A change to channels."""

    def apply(self, connection: sa.Connection, store: BlobStore, caller: Caller) -> Outcome:
        """Make the change in the connection's transaction. Raises `RefusedError`."""


def preview(resources: Resources, caller: Caller, operation: Operation) -> Outcome:
    """Return what an operation would do now, or raise what it would raise."""
    with resources.database.dry_run() as connection:
        return operation.apply(connection, resources.store, caller)


def perform(
    resources: Resources, caller: Caller, operation: Operation, previewed: str | None = None
) -> Outcome:
    """Carry an operation out. With `previewed`, only if its outcome still has that `digest`."""
    with resources.database.write() as connection:
        outcome = operation.apply(connection, resources.store, caller)
        has_effects = outcome.changes or outcome.warnings
        if previewed and has_effects and digest(outcome) != previewed:
            detail = "the channels or their robots have changed since the preview"
            raise RefusedError(409, "preview_outdated", detail)
        return outcome


def perform_on_channel(resources: Resources, caller: Caller, operation: Operation) -> ChannelChange:
    """Carry out an operation on one channel, and return its change with every warning."""
    outcome = perform(resources, caller, operation)
    return replace(*outcome.changes, warnings=outcome.warnings)


def perform_yank(resources: Resources, caller: Caller, yank: Yank) -> Version:
    """Yank or restore a version, and return it with the outcome."""
    with resources.database.write() as connection:
        outcome = yank.apply(connection, resources.store, caller)
        return replace(describe_version(connection, yank.program, yank.version), outcome=outcome)


def digest(outcome: Outcome) -> str:
    """Hash what an operator agrees to. Counts of robots keep changing, so they are left out."""
    served = [(c.after.program, c.after.name, what_it_serves(c.after)) for c in outcome.changes]
    return sha256(encode([served, len(outcome.warnings)]))
