"""The two steps of every change: a page that previews it, and the form that carries it out.

The form holds each channel's revision and the digest of the preview. So nobody overwrites a move
that they have not seen, or agrees to an outcome that they were not shown.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from fastapi import Request, Response

from jaxdepot.protocol.releasing import Outcome
from jaxdepot_registry.errors import RefusedError
from jaxdepot_registry.http.requests import resources_of
from jaxdepot_registry.releases import operations
from jaxdepot_registry.releases.operations import Operation
from jaxdepot_registry.releases.promotion import Promotion
from jaxdepot_registry.web.guards import redirect
from jaxdepot_registry.web.rendering import DONE_COOKIE, render
from jaxdepot_registry.web.sessions import Session


@dataclass(frozen=True)
class Dialog:
    """An operation, with the words and the addresses of its page."""

    operation: Operation
    verb: str  # on the button: "Promote", "Roll back", "Yank" or "Restore"
    subject: str  # follows the verb in the heading
    action: str  # where the form is sent
    back: str  # the page to return to
    fields: Mapping[str, object] = field(default_factory=dict)  # hidden in the form


def ask(request: Request, session: Session, dialog: Dialog, *, outdated: bool = False) -> Response:
    """Return the page that says what an operation would do, or why it would be refused."""
    operation = dialog.operation
    if isinstance(operation, Promotion):  # the page shows the warnings, and asks for consent
        operation = replace(operation, force=True)
    outcome, refusal = Outcome(()), None
    try:
        outcome = operations.preview(resources_of(request), session.caller, operation)
    except RefusedError as error:
        if error.status != 409:
            raise
        refusal = str(error)
    return render(
        request,
        "confirm",
        status=409 if outdated else 200,
        dialog=dialog,
        outcome=outcome,
        refusal=refusal,
        outdated=outdated,
        digest=operations.digest(outcome),
        revisions={c.after.program: c.before.revision if c.before else 0 for c in outcome.changes},
    )


def carry_out(
    request: Request, session: Session, dialog: Dialog, previewed: str | None
) -> Response:
    """Perform an operation. If its outcome is no longer the one previewed, ask again."""
    try:
        operations.perform(resources_of(request), session.caller, dialog.operation, previewed)
    except RefusedError as error:
        if error.code not in ("needs_force", "preview_outdated"):
            raise
        return ask(request, session, dialog, outdated=True)
    response = redirect(dialog.back)
    done = dialog.verb.lower().replace(" ", "-")
    response.set_cookie(DONE_COOKIE, done, max_age=60, httponly=True, samesite="lax")
    return response
