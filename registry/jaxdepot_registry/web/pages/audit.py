"""The audit log."""

from fastapi import APIRouter, Request, Response

from jaxdepot.protocol.names import program_name
from jaxdepot_registry.access.audit import list_entries
from jaxdepot_registry.http.requests import resources_of
from jaxdepot_registry.web.guards import Operator, PageRoute
from jaxdepot_registry.web.parameters import Paged, Text
from jaxdepot_registry.web.rendering import render

router = APIRouter(route_class=PageRoute)


@router.get("/audit")
def audit_page(
    session: Operator, request: Request, paging: Paged, program: Text = "", action: Text = ""
) -> Response:
    """Show the audit log."""
    database, name = resources_of(request).database, program and program_name(program)
    entries = list_entries(database, session.caller, paging, name, action.lower())
    return render(request, "audit", entries=entries)
