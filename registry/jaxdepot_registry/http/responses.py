"""Answers in JSON."""

from collections.abc import Callable

import msgspec
from fastapi import Response

from jaxdepot_registry.http.capacity import DATABASE_WORKERS


async def respond(work: Callable[..., object], *arguments: object, status: int = 200) -> Response:
    """Do work on the database in a thread, and answer with its result."""
    return json_response(await DATABASE_WORKERS.run(work, *arguments), status)


def json_response(value: object, status: int = 200) -> Response:
    """Return a wire object as an answer."""
    return Response(msgspec.json.encode(value), status, media_type="application/json")
