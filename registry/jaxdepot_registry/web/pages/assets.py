"""The style sheet and the icon."""

from importlib.resources import files

from fastapi import APIRouter, Response

from jaxdepot_registry.web.guards import PageRoute

router = APIRouter(prefix="/static", route_class=PageRoute)


@router.get("/style.css")
def style_sheet() -> Response:
    """Serve the style sheet."""
    return _asset("style.css", "text/css")


@router.get("/icon.svg")
def icon() -> Response:
    """Serve the icon."""
    return _asset("icon.svg", "image/svg+xml")


def _asset(name: str, media_type: str) -> Response:
    content = (files("jaxdepot_registry.web") / "static" / name).read_bytes()
    return Response(content, headers={"Cache-Control": "max-age=300"}, media_type=media_type)
