"""Programs, their versions, and the difference between two."""

from fastapi import APIRouter, Request, Response

from jaxdepot.protocol.browsing import MAX_PAGE_SIZE, Artifact
from jaxdepot_registry.access.callers import Caller
from jaxdepot_registry.catalog import browsing, diffing
from jaxdepot_registry.database import Database, Paging
from jaxdepot_registry.fleet import queries
from jaxdepot_registry.fleet.coverage import targets_against
from jaxdepot_registry.http.parameters import ProgramName, VersionNumber
from jaxdepot_registry.http.requests import resources_of
from jaxdepot_registry.web.grid import build_grid
from jaxdepot_registry.web.guards import PageRoute, Viewer
from jaxdepot_registry.web.parameters import Paged, Text
from jaxdepot_registry.web.rendering import render

router = APIRouter(route_class=PageRoute)


@router.get("/")
def programs_page(session: Viewer, request: Request, paging: Paged, search: Text = "") -> Response:
    """Show the programs."""
    database = resources_of(request).database
    programs = browsing.list_programs(database, session.caller, paging, search)
    usage = queries.count_by_program(database, [program.name for program in programs.items])
    return render(request, "programs", programs=programs, usage=usage, search=search)


@router.get("/programs/{name}")
def program_page(session: Viewer, request: Request, name: ProgramName, paging: Paged) -> Response:
    """Show a program's channels, versions and robots."""
    database, caller = resources_of(request).database, session.caller
    fleet = queries.summarise(database, caller, name)
    return render(
        request,
        "program",
        program=browsing.get_program(database, caller, name),
        versions=browsing.list_versions(database, caller, name, paging),
        fleet=fleet,
        robots={use.version: use.robots for use in fleet.versions},
    )


@router.get("/programs/{name}/versions/{number}")
def version_page(
    session: Viewer, request: Request, name: ProgramName, number: VersionNumber
) -> Response:
    """Show a version's artifacts, and the builds that its robots would lack."""
    database = resources_of(request).database
    version = browsing.get_version(database, session.caller, name, number)
    artifacts = _artifacts(database, session.caller, name, number)
    with database.read() as connection:
        fleet = [] if version.yanked else targets_against(connection, name, number)
    grid = build_grid(artifacts, fleet)
    return render(request, "version", version=version, artifacts=artifacts, grid=grid)


@router.get("/programs/{name}/diff")
def diff_page(
    session: Viewer, request: Request, name: ProgramName, before: Text = "", after: Text = ""
) -> Response:
    """Show what differs between two versions."""
    resources, caller = resources_of(request), session.caller
    numbers = (browsing.version_named(resources.database, caller, name, v) for v in (before, after))
    diff = diffing.diff_versions(resources, caller, name, *numbers)
    return render(request, "diff", diff=diff)


def _artifacts(database: Database, caller: Caller, program: str, version: int) -> list[Artifact]:
    """Return all of a version's artifacts, in the order of their pushes."""
    wanted = browsing.ArtifactFilter(program, version)
    found: list[Artifact] = []
    cursor = None
    while True:
        page = browsing.list_artifacts(database, caller, Paging(cursor, MAX_PAGE_SIZE), wanted)
        found += page.items
        if (cursor := page.next) is None:
            return found[::-1]
