"""Sign in with a token, and out again."""

import re

from fastapi import APIRouter, Request, Response

from jaxdepot_registry.errors import RefusedError
from jaxdepot_registry.http.requests import resources_of
from jaxdepot_registry.web import sessions
from jaxdepot_registry.web.guards import Form, PageRoute, SessionForm, redirect
from jaxdepot_registry.web.rendering import render

router = APIRouter(route_class=PageRoute)

# Browsers read "//host" and "/\host" as other sites.
_OWN_PAGE = re.compile(r"/(?![/\\])[!-~]*")
_WHY_NOT = {"token_revoked": "That token was revoked.", "token_expired": "That token has expired."}


@router.get("/sign-in")
def sign_in_page(request: Request, next: str = "/") -> Response:
    """Show the form that asks for a token."""
    return render(request, "sign_in", next=next, error=None)


@router.post("/sign-in")
def sign_in(request: Request, form: Form) -> Response:
    """Begin a session, and go on to the page that was wanted."""
    wanted = form.get("next", "/")
    try:
        cookie = sessions.begin(resources_of(request), form.get("token", "").strip())
    except RefusedError as error:
        if error.status != 401:
            raise
        why = _WHY_NOT.get(error.code, "This registry does not know that token.")
        return render(request, "sign_in", status=403, next=wanted, error=why)
    response = redirect(wanted if _OWN_PAGE.fullmatch(wanted) else "/")
    # Behind a proxy that ends TLS, the browser's own word is the one to go by.
    is_secure = request.headers.get("origin", request.url.scheme).startswith("https")
    response.set_cookie(
        sessions.COOKIE, cookie, sessions.LIFETIME, secure=is_secure, httponly=True, samesite="lax"
    )
    return response


@router.post("/sign-out")
def sign_out(_form: SessionForm) -> Response:
    """Delete the session's cookie."""
    response = redirect("/sign-in")
    response.delete_cookie(sessions.COOKIE, httponly=True)
    return response
