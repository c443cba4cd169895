"""Channels, and changing them. Each change has a page that says what it will do, then a POST.

That page carries the channel's revision, so a change that another operator makes meanwhile is
never overwritten.
"""

from fastapi import APIRouter, Request, Response

from jaxdepot.protocol.names import channel_name, version_number
from jaxdepot.protocol.releasing import PromoteRequest, YankRequest
from jaxdepot_registry.catalog import browsing, channels
from jaxdepot_registry.errors import RefusedError
from jaxdepot_registry.http.parameters import ChannelName, ProgramName, VersionNumber
from jaxdepot_registry.http.requests import resources_of
from jaxdepot_registry.releases import operations
from jaxdepot_registry.web.guards import Operator, PageRoute, SessionForm, Viewer, redirect
from jaxdepot_registry.web.parameters import Paged, Text, whole_number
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
    session: Operator,
    request: Request,
    name: ProgramName,
    channel: Text = "",
    version: Text = "",
    percent: Text = "100",
) -> Response:
    """Show what a promotion would do, with its warnings."""
    database, channel = resources_of(request).database, channel_name(channel)
    wanted = PromoteRequest(version_number(version), 0, whole_number(percent, "percent"))
    found = browsing.get_version(database, session.caller, name, wanted.version)
    with database.read() as connection:
        current = channels.find_channel(connection, name, channel)
        warnings = operations.promotion_warnings(connection, name, channel, wanted.version)
    return render(
        request,
        "promote",
        version=found,
        channel_name=channel,
        channel=current,
        percent=wanted.percent,
        warnings=warnings,
    )


@router.post("/channels/{channel}/promote")
def promote(
    session: Operator, request: Request, name: ProgramName, channel: ChannelName, form: SessionForm
) -> Response:
    """Promote a version, as the submitted form says."""
    wanted = PromoteRequest(
        version_number(form.get("version", "")),
        whole_number(form.get("revision", ""), "revision"),
        whole_number(form.get("percent", "100"), "percent"),
        force="force" in form,
    )
    try:
        operations.promote(resources_of(request).database, session.caller, name, channel, wanted)
    except RefusedError as error:
        if error.code != "needs_force":
            raise
        # Robots reported after the page was drawn. Drawn again, it shows their needs.
        again = {"channel": channel, "version": wanted.version, "percent": wanted.percent}
        return redirect(f"/programs/{name}/promote", **again)
    return redirect(f"/programs/{name}", done="promote")


@router.get("/channels/{channel}/rollback")
def rollback_page(
    session: Operator, request: Request, name: ProgramName, channel: ChannelName
) -> Response:
    """Show where a rollback would lead."""
    database = resources_of(request).database
    current = browsing.get_channel(database, session.caller, name, channel)
    with database.read() as connection:
        earlier = channels.last_good_move(connection, name, channel, other_than=current.version)
    destination = current.serving if current.rollout else earlier and earlier.version
    return render(request, "rollback", channel=current, destination=destination)


@router.post("/channels/{channel}/rollback")
def roll_back(
    session: Operator, request: Request, name: ProgramName, channel: ChannelName, form: SessionForm
) -> Response:
    """Roll a channel back, if it is still as its form showed it."""
    revision = whole_number(form.get("revision", ""), "revision")
    operations.roll_back(resources_of(request).database, session.caller, name, channel, revision)
    return redirect(f"/programs/{name}", done="rollback")


@router.get("/versions/{number}/yank")
def yank_page(
    session: Operator, request: Request, name: ProgramName, number: VersionNumber
) -> Response:
    """Show the form that yanks or restores a version."""
    version = browsing.get_version(resources_of(request).database, session.caller, name, number)
    return render(request, "yank", version=version)


@router.post("/versions/{number}/yank")
def yank(
    session: Operator, request: Request, name: ProgramName, number: VersionNumber, form: SessionForm
) -> Response:
    """Yank or restore a version, as the submitted form says."""
    database, yanked = resources_of(request).database, "undo" not in form
    reason = YankRequest(form.get("reason", "").strip()).reason
    operations.set_yanked(database, session.caller, name, number, yanked, reason)
    return redirect(f"/programs/{name}", done="yank" if yanked else "restore")
