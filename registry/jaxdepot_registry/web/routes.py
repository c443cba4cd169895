"""Every page. They are no part of the REST API, so OpenAPI leaves them out."""

from fastapi import APIRouter

from jaxdepot_registry.web.pages import (
    assets,
    audit,
    channels,
    fleet,
    help,
    programs,
    releases,
    signing_in,
)

router = APIRouter(include_in_schema=False)
for _pages in (programs, channels, releases, fleet, audit, help, signing_in, assets):
    router.include_router(_pages.router)
