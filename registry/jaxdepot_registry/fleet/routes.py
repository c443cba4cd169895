"""Reports in, and the fleet's state out."""

from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query, Request, Response
from pydantic import AfterValidator

from jaxdepot.protocol.browsing import Page
from jaxdepot.protocol.fleet import Fleet, FleetTarget, Load
from jaxdepot.protocol.names import MAX_VERSION, channel_name
from jaxdepot.protocol.reporting import ReportReceipt
from jaxdepot_registry.api import (
    Paged,
    ProgramFilter,
    Puller,
    describe,
    json_response,
    read_body,
    registry_of,
    respond,
    typed_text,
)
from jaxdepot_registry.fleet import examples, states, survey
from jaxdepot_registry.fleet.intake import Intake

router = APIRouter(prefix="/v1")


_Text = Annotated[str, AfterValidator(typed_text)]


async def _filter(
    program: ProgramFilter = None,
    robot_id: Annotated[_Text | None, Query(examples=["arm-017"])] = None,
    version: Annotated[int | None, Query(ge=1, le=MAX_VERSION)] = None,
    channel: Annotated[str, AfterValidator(channel_name)] | None = None,
    source: Literal["cache", "registry", "portable", "compiled", "failed"] | None = None,
    cause: Annotated[_Text | None, Query(examples=["jaxlib"])] = None,
    missed: Annotated[bool | None, Query(description="Only misses, or only hits.")] = None,
    traced: Annotated[bool | None, Query(description="Only loads that traced, or not.")] = None,
) -> survey.LoadFilter:
    return survey.LoadFilter(
        program, robot_id or None, version, channel, source, cause or None, missed, traced
    )


Filtered = Annotated[survey.LoadFilter, Depends(_filter)]


def _intake(request: Request) -> Intake:
    state, registry = request.app.state, registry_of(request)
    if not hasattr(state, "intake"):
        state.intake = Intake(registry.database, registry.settings.report_days)
    intake: Intake = state.intake
    return intake


@router.post(
    "/reports", tags=["robots"], **describe(ReportReceipt, ReportReceipt(1), body=examples.BATCH)
)
async def report_boots(caller: Puller, request: Request) -> Response:
    """Say how loads went, oldest first. Each report is judged alone, and a repeat counts once."""
    good, refused = states.judge(await read_body(request), caller)
    if good:
        await _intake(request).store(good)
    return json_response(ReportReceipt(len(good), tuple(refused)))


@router.get("/fleet", tags=["fleet"], **describe(Fleet, examples.FLEET))
async def get_fleet(caller: Puller, request: Request, program: ProgramFilter = None) -> Response:
    """What runs, how fast it loaded, why robots missed, and what CI must build."""
    return await respond(survey.summarise, registry_of(request).database, caller, program)


@router.get(
    "/fleet/targets", tags=["fleet"], **describe(Page[FleetTarget], Page((examples.TARGET,)))
)
async def list_fleet_targets(
    caller: Puller, request: Request, program: ProgramFilter = None
) -> Response:
    """The kinds of machine that robots report, the most common first, on one page."""
    return await respond(survey.list_targets, registry_of(request).database, caller, program)


@router.get("/fleet/robots", tags=["fleet"], **describe(Page[Load], Page((examples.LOAD,))))
async def list_robots(
    caller: Puller, request: Request, paging: Paged, wanted: Filtered
) -> Response:
    """The last load of each program on each robot, by robot."""
    return await respond(survey.list_robots, registry_of(request).database, caller, paging, wanted)


@router.get("/fleet/reports", tags=["fleet"], **describe(Page[Load], Page((examples.LOAD,))))
async def list_reports(
    caller: Puller, request: Request, paging: Paged, wanted: Filtered
) -> Response:
    """Every report that is still kept, the last to arrive first."""
    return await respond(survey.list_reports, registry_of(request).database, caller, paging, wanted)
