"""Name, log and count each request. Plain ASGI, which neither buffers bodies nor spawns tasks."""

import os
import re
import time

from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from structlog.contextvars import bind_contextvars, clear_contextvars

from jaxdepot.protocol.documents import one_line
from jaxdepot_registry.http.problems import problem_response
from jaxdepot_registry.telemetry import metrics
from jaxdepot_registry.telemetry.logs import log

_REQUEST_ID = re.compile(rb"[A-Za-z0-9._-]{1,64}")
_HUNG_UP = 499  # nginx's status for a client that left before the answer


class RequestLog:
    """Names, logs and counts each request, and turns a bug into a problem document."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Serve one request under its id, then log and count it."""
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        request_id = _request_id(scope)
        clear_contextvars()
        bind_contextvars(request_id=request_id)
        started = time.perf_counter()
        status = None

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [
                    *message["headers"],
                    (b"x-request-id", request_id.encode()),
                    (b"x-content-type-options", b"nosniff"),
                ]
            await send(message)

        try:
            await self._app(scope, receive, send_with_id)
        except ClientDisconnect:
            pass
        except Exception:  # noqa: BLE001 - the last resort: it is logged, and the caller is told
            log.exception("failed")
            # Once an answer has begun, leaving it unfinished is the only way to say so.
            if status is None:
                detail = f"the registry has a fault; its log has more under the id {request_id}"
                await problem_response(500, "internal", detail)(scope, receive, send_with_id)
        finally:
            seconds = time.perf_counter() - started
            route = getattr(scope.get("route"), "name", None) or "none"
            metrics.count_request(route, status or _HUNG_UP, seconds)
            log.info(
                "request",
                method=scope["method"],
                path=one_line(scope["path"], 300),
                status=status or _HUNG_UP,
                ms=round(seconds * 1000, 1),
            )


def _request_id(scope: Scope) -> str:
    """Take a proxy's id, so that its log and ours can be joined."""
    for name, value in scope["headers"]:
        if name == b"x-request-id" and _REQUEST_ID.fullmatch(value):
            return str(value.decode())
    return os.urandom(8).hex()
