"""Releases: the programs that share a label, and moving them together."""

from collections.abc import Mapping
from typing import Annotated
from urllib.parse import urlencode

from fastapi import APIRouter, Query, Request, Response

from jaxdepot.protocol.names import channel_name, program_name, release_label
from jaxdepot.protocol.releasing import check_programs
from jaxdepot_registry.catalog import browsing
from jaxdepot_registry.http.requests import resources_of
from jaxdepot_registry.releases.promotion import Promotion
from jaxdepot_registry.releases.rollback import Rollback
from jaxdepot_registry.web.confirming import Dialog, ask, carry_out
from jaxdepot_registry.web.guards import Operator, PageRoute, SessionForm, Viewer
from jaxdepot_registry.web.parameters import Paged, Text, staging, whole_number
from jaxdepot_registry.web.rendering import render

router = APIRouter(prefix="/releases", route_class=PageRoute)

_Programs = Annotated[tuple[str, ...], Query(alias="program")]


@router.get("")
def releases_page(session: Viewer, request: Request, paging: Paged, release: Text = "") -> Response:
    """Show the release labels, or with `release`, the versions that have that one."""
    database, caller = resources_of(request).database, session.caller
    if not release:
        return render(request, "releases", labels=browsing.list_releases(database, caller, paging))
    versions = browsing.versions_of_release(database, caller, release_label(release))
    return render(request, "release", release=release, versions=versions)


@router.get("/promote")
def promote_release_page(
    session: Operator,
    request: Request,
    release: Text = "",
    channel: Text = "",
    names: _Programs = (),
) -> Response:
    """Show what promoting some programs of a release would do."""
    check_programs(names)
    versions = dict.fromkeys(map(program_name, names), release_label(release))
    promotion = Promotion(channel_name(channel), versions, {}, *staging(request.query_params))
    return ask(request, session, _promoting(release, promotion))


@router.post("/promote")
def promote_release(session: Operator, request: Request, form: SessionForm) -> Response:
    """Promote the programs that the submitted form names: all of them, or none."""
    release, channel = release_label(form.get("release", "")), channel_name(form.get("channel", ""))
    revisions = _revisions(form)
    versions = dict.fromkeys(revisions, release)
    promotion = Promotion(channel, versions, revisions, *staging(form), force="force" in form)
    return carry_out(request, session, _promoting(release, promotion), form.get("previewed"))


@router.get("/rollback")
def roll_back_release_page(
    session: Operator, request: Request, channel: Text = "", names: _Programs = ()
) -> Response:
    """Show where rolling several programs back would lead."""
    check_programs(names)
    rollback = Rollback(channel_name(channel), dict.fromkeys(map(program_name, names)))
    return ask(request, session, _rolling_back(rollback))


@router.post("/rollback")
def roll_back_release(session: Operator, request: Request, form: SessionForm) -> Response:
    """Roll back the programs that the submitted form names: all of them, or none."""
    rollback = Rollback(channel_name(form.get("channel", "")), _revisions(form))
    return carry_out(request, session, _rolling_back(rollback), form.get("previewed"))


def _revisions(form: Mapping[str, str]) -> dict[str, int]:
    """Read the field that says "ekf=3 policy=5"."""
    pairs = [word.partition("=") for word in form.get("revisions", "").split()]
    check_programs([name for name, _, _ in pairs])
    return {program_name(name): whole_number(seen, "a revision") for name, _, seen in pairs}


def _promoting(release: str, promotion: Promotion) -> Dialog:
    fields = {
        "release": release,
        "channel": promotion.channel,
        "percent": promotion.percent,
        "halt_after": promotion.halt_after,
    }
    subject, back = f"release {release} to {promotion.channel}", urlencode({"release": release})
    return Dialog(promotion, "Promote", subject, "/releases/promote", f"/releases?{back}", fields)


def _rolling_back(rollback: Rollback) -> Dialog:
    subject = f"{', '.join(sorted(rollback.revisions))} on {rollback.channel}"
    fields = {"channel": rollback.channel}
    return Dialog(rollback, "Roll back", subject, "/releases/rollback", "/", fields)
