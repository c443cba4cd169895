"""The fleet: its summary with charts, and its robots one by one."""

from fastapi import APIRouter, Request, Response

from jaxdepot.protocol.names import program_name, version_number
from jaxdepot_registry.api import registry_of
from jaxdepot_registry.fleet import survey
from jaxdepot_registry.web import charts
from jaxdepot_registry.web.guards import PageRoute, Viewer
from jaxdepot_registry.web.parameters import Paged, Text
from jaxdepot_registry.web.rendering import render

router = APIRouter(prefix="/fleet", route_class=PageRoute)


@router.get("")
def fleet_page(session: Viewer, request: Request, program: Text = "") -> Response:
    database, caller = registry_of(request).database, session.caller
    name = program_name(program) if program else None
    fleet = survey.summarise(database, caller, name)
    times = survey.time_histogram(database, caller, name, charts.TIME_BOUNDS)
    return render(
        request,
        "fleet",
        program=name,
        fleet=fleet,
        columns=charts.histogram(times),
        sources=charts.SOURCES,
    )


@router.get("/robots")
def robots_page(
    session: Viewer,
    request: Request,
    paging: Paged,
    program: Text = "",
    robot: Text = "",
    version: Text = "",
    source: Text = "",
    cause: Text = "",
    missed: Text = "",
    traced: Text = "",
) -> Response:
    """With `robot`, its reports. Without, the last load of each."""
    wanted = survey.LoadFilter(
        program=program_name(program) if program else None,
        robot_id=robot or None,
        version=version_number(version) if version else None,
        source=source or None,
        cause=cause or None,
        missed=bool(missed) or None,
        traced=bool(traced) or None,
    )
    listing = survey.list_reports if robot else survey.list_robots
    loads = listing(registry_of(request).database, session.caller, paging, wanted)
    return render(request, "robots", loads=loads, wanted=wanted, sources=charts.SOURCES)
