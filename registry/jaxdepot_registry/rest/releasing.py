"""Channels and yanks."""

from fastapi import APIRouter, Request, Response

from jaxdepot.protocol.browsing import Page, Version
from jaxdepot.protocol.releasing import (
    Channel,
    ChannelChange,
    ChannelMove,
    PromoteRequest,
    RollbackRequest,
    YankRequest,
)
from jaxdepot_registry.catalog import browsing
from jaxdepot_registry.http.parameters import ChannelName, Paged, ProgramName, VersionNumber
from jaxdepot_registry.http.requests import Admin, Puller, read_json, resources_of
from jaxdepot_registry.http.responses import respond
from jaxdepot_registry.releases import operations
from jaxdepot_registry.rest import examples
from jaxdepot_registry.rest.openapi import describe

router = APIRouter(prefix="/v1/programs/{name}", tags=["releases"])


@router.get("/channels", **describe(Page[Channel], Page((examples.CHANNEL,))))
async def list_channels(
    caller: Puller, request: Request, name: ProgramName, paging: Paged
) -> Response:
    """List a program's channels, by name."""
    database = resources_of(request).database
    return await respond(browsing.list_channels, database, caller, name, paging)


@router.get("/channels/{channel}", **describe(Channel, examples.CHANNEL))
async def get_channel(
    caller: Puller, request: Request, name: ProgramName, channel: ChannelName
) -> Response:
    """Get a channel."""
    return await respond(
        browsing.get_channel, resources_of(request).database, caller, name, channel
    )


@router.get("/channels/{channel}/history", **describe(Page[ChannelMove], Page((examples.MOVE,))))
async def list_channel_history(
    caller: Puller, request: Request, name: ProgramName, channel: ChannelName, paging: Paged
) -> Response:
    """List a channel's moves, newest first."""
    database = resources_of(request).database
    return await respond(browsing.list_moves, database, caller, name, channel, paging)


@router.post(
    "/channels/{channel}/promote",
    **describe(ChannelChange, examples.PROMOTED, body=PromoteRequest(7, revision=3, percent=10)),
)
async def promote(
    caller: Admin, request: Request, name: ProgramName, channel: ChannelName
) -> Response:
    """Point a channel at a version. `revision` is the channel's as last seen, or 0 to make it."""
    wanted = await read_json(request, PromoteRequest)
    database = resources_of(request).database
    return await respond(operations.promote, database, caller, name, channel, wanted)


@router.post(
    "/channels/{channel}/rollback",
    **describe(ChannelChange, examples.ROLLED_BACK, body=RollbackRequest(revision=4)),
)
async def roll_back(
    caller: Admin, request: Request, name: ProgramName, channel: ChannelName
) -> Response:
    """End the rollout, or with none, return to the previous good version."""
    seen = await read_json(request, RollbackRequest)
    database = resources_of(request).database
    return await respond(operations.roll_back, database, caller, name, channel, seen.revision)


@router.put(
    "/versions/{version}/yank",
    **describe(Version, examples.YANKED, body=YankRequest(examples.YANKED.yank_reason)),
)
async def yank(
    caller: Admin, request: Request, name: ProgramName, version: VersionNumber
) -> Response:
    """Withdraw a version. Channels serve their previous good one, and pins get nothing."""
    reason = (await read_json(request, YankRequest)).reason
    database = resources_of(request).database
    return await respond(operations.set_yanked, database, caller, name, version, True, reason)


@router.delete("/versions/{version}/yank", **describe(Version, examples.VERSION))
async def undo_yank(
    caller: Admin, request: Request, name: ProgramName, version: VersionNumber
) -> Response:
    """Restore a yanked version. Channels that still point to it serve it again."""
    database = resources_of(request).database
    return await respond(operations.set_yanked, database, caller, name, version, False)
