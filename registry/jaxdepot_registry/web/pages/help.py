"""The glossary and the REST API's reference, which need no token."""

from fastapi import APIRouter, Request, Response

from jaxdepot_registry.web.guards import PageRoute, Visitor
from jaxdepot_registry.web.rendering import render

router = APIRouter(route_class=PageRoute)


@router.get("/help")
def help_page(_session: Visitor, request: Request) -> Response:
    """Explain the words that the pages use."""
    return render(request, "help")


@router.get("/docs")
def api_page(_session: Visitor, request: Request) -> Response:
    """Show every route of the OpenAPI document, with its examples."""
    sections: dict[str, list[object]] = {}
    for path, methods in request.app.openapi()["paths"].items():
        for method, operation in methods.items():
            route = {"method": method.upper(), "path": path, **operation}
            sections.setdefault(operation["tags"][0], []).append(route)
    return render(request, "api", sections=sections)
