"""The audit log."""

from fastapi import APIRouter, Request, Response

from jaxdepot_registry.access.audit import list_entries
from jaxdepot_registry.http.requests import resources_of
from jaxdepot_registry.web.guards import Admin, PageRoute
from jaxdepot_registry.web.parameters import Paged, Text
from jaxdepot_registry.web.rendering import render

router = APIRouter(route_class=PageRoute)


@router.get("/audit")
def audit_page(
    session: Admin, request: Request, paging: Paged, program: Text = "", action: Text = ""
) -> Response:
    """Show the audit log."""
    database, filters = resources_of(request).database, (program.lower(), action.lower())
    entries = list_entries(database, session.caller, paging, *filters, by_part=True)
    return render(request, "audit", entries=entries)
