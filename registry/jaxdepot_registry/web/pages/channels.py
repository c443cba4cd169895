"""One program's channels: their history, and promoting, rolling back and yanking."""

from fastapi import APIRouter, Request, Response

from jaxdepot.protocol.names import channel_name, version_number
from jaxdepot.protocol.releasing import YankRequest
from jaxdepot_registry.catalog import browsing
from jaxdepot_registry.http.parameters import ChannelName, ProgramName, VersionNumber
from jaxdepot_registry.http.requests import resources_of
from jaxdepot_registry.releases.promotion import Promotion
from jaxdepot_registry.releases.rollback import Rollback
from jaxdepot_registry.releases.yank import Yank
from jaxdepot_registry.web.confirming import Dialog, ask, carry_out
from jaxdepot_registry.web.guards import Operator, PageRoute, SessionForm, Viewer
from jaxdepot_registry.web.parameters import Paged, Text, staging, whole_number
from jaxdepot_registry.web.rendering import render

router = APIRouter(prefix="/programs/{name}", route_class=PageRoute)


@router.get("/channels/{channel}")
def channel_page(
    session: Viewer, request: Request, name: ProgramName, channel: ChannelName, paging: Paged
) -> Response:
    """Show a channel's history."""
    database, caller = resources_of(request).database, session.caller
    return render(
        request,
        "channel",
        channel=browsing.get_channel(database, caller, name, channel),
        moves=browsing.list_moves(database, caller, name, channel, paging),
    )


@router.get("/promote")
def promote_page(
    session: Operator, request: Request, name: ProgramName, channel: Text = "", version: Text = ""
) -> Response:
    """Show what a promotion would do."""
    number = browsing.version_named(resources_of(request).database, session.caller, name, version)
    promotion = Promotion(channel_name(channel), {name: number}, {}, *staging(request.query_params))
    return ask(request, session, _promoting(name, promotion))


@router.post("/channels/{channel}/promote")
def promote(
    session: Operator, request: Request, name: ProgramName, channel: ChannelName, form: SessionForm
) -> Response:
    """Promote a version, as the submitted form says."""
    versions = {name: version_number(form.get("version", ""))}
    revisions = {name: whole_number(form.get("revision", ""), "revision")}
    promotion = Promotion(channel, versions, revisions, *staging(form), force="force" in form)
    return carry_out(request, session, _promoting(name, promotion), form.get("previewed"))


@router.get("/channels/{channel}/rollback")
def rollback_page(
    session: Operator, request: Request, name: ProgramName, channel: ChannelName
) -> Response:
    """Show where a rollback would lead."""
    return ask(request, session, _rolling_back(name, channel, None))


@router.post("/channels/{channel}/rollback")
def roll_back(
    session: Operator, request: Request, name: ProgramName, channel: ChannelName, form: SessionForm
) -> Response:
    """Roll a channel back, if it is still as its form showed it."""
    dialog = _rolling_back(name, channel, whole_number(form.get("revision", ""), "revision"))
    return carry_out(request, session, dialog, form.get("previewed"))


@router.get("/versions/{number}/yank")
def yank_page(
    session: Operator, request: Request, name: ProgramName, number: VersionNumber
) -> Response:
    """Show what yanking a version would do, or restoring it if it is yanked."""
    version = browsing.get_version(resources_of(request).database, session.caller, name, number)
    wanted = Yank(name, number, not version.yanked, version.yank_reason)
    return ask(request, session, _yanking(wanted))


@router.post("/versions/{number}/yank")
def yank(
    session: Operator, request: Request, name: ProgramName, number: VersionNumber, form: SessionForm
) -> Response:
    """Yank or restore a version, as the submitted form says."""
    reason = YankRequest(form.get("reason", "").strip()).reason
    dialog = _yanking(Yank(name, number, "undo" not in form, reason))
    return carry_out(request, session, dialog, form.get("previewed"))


def _promoting(name: str, promotion: Promotion) -> Dialog:
    page, channel, version = f"/programs/{name}", promotion.channel, promotion.versions[name]
    fields = {"version": version, "percent": promotion.percent, "halt_after": promotion.halt_after}
    action = f"{page}/channels/{channel}/promote"
    return Dialog(promotion, "Promote", f"{name} v{version} to {channel}", action, page, fields)


def _rolling_back(name: str, channel: str, revision: int | None) -> Dialog:
    page, rollback = f"/programs/{name}", Rollback(channel, {name: revision})
    action = f"{page}/channels/{channel}/rollback"
    return Dialog(rollback, "Roll back", f"{name}@{channel}", action, page)


def _yanking(wanted: Yank) -> Dialog:
    page, subject = f"/programs/{wanted.program}", f"{wanted.program} v{wanted.version}"
    action = f"{page}/versions/{wanted.version}/yank"
    if wanted.yanked:
        return Dialog(wanted, "Yank", subject, action, page)
    return Dialog(wanted, "Restore", subject, action, page, {"undo": "yes"})
