"""`jaxdepot token`: make, list and revoke tokens. Each needs an admin's JAXDEPOT_TOKEN."""

import re
from datetime import datetime, timezone

import click

from jaxdepot.cli.output import json_option, print_json, print_table, when
from jaxdepot.errors import InvalidError
from jaxdepot.protocol.access import ROLES, IssuedToken, Role, Token, TokenRequest
from jaxdepot.protocol.errors import excerpt
from jaxdepot.remote.registry import connect

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400, "y": 365 * 86400}


@click.group("token")
def command() -> None:
    """Make, list and revoke tokens. JAXDEPOT_TOKEN must be an admin's."""


@command.command()
@click.argument("name")
@click.option("--role", required=True, type=click.Choice(ROLES, case_sensitive=False))
@click.option("--pattern", "patterns", multiple=True, help="Limit it to these names: 'arm-*'.")
@click.option("--robot-id", metavar="ID", help="Bind a token of the robot role to this one robot.")
@click.option("--expires", metavar="DURATION", help="Such as 30m, 12h or 90d. By default, never.")
@json_option
def create(
    name: str,
    role: Role,
    patterns: tuple[str, ...],
    robot_id: str | None,
    expires: str | None,
    as_json: bool,
) -> None:
    """Make a token and print it, this once.

    robot loads and reports. pull also reads the catalog and the fleet. push is pull, and may push.
    release is pull, and may promote, roll back and yank. admin may do everything.
    """
    each = tuple(part for pattern in patterns for part in pattern.split(","))
    request = TokenRequest(
        name, role, each, None if expires is None else _seconds(expires), robot_id
    )
    issued = connect().call("POST", "/v1/tokens", IssuedToken, request)
    if as_json:
        print_json(issued)
    else:
        click.echo(issued.secret)


@command.command("list")
@json_option
def list_tokens(as_json: bool) -> None:
    """List tokens, newest first."""
    tokens = list(connect().list("/v1/tokens", Token))
    if as_json:
        print_json(tokens)
        return
    headings = "id", "name", "role", "programs", "created", "expires", "state"
    empty = "No tokens yet: `jaxdepot token create` makes one."
    print_table(headings, map(_cells, tokens), empty)


def _cells(token: Token) -> tuple[object, ...]:
    programs, times = ", ".join(token.patterns) or "*", (token.created_at, token.expires_at)
    role = f"{token.role} {token.robot_id or ''}"
    return token.id, token.name, role, programs, *map(when, times), _state(token)


@command.command()
@click.argument("which", metavar="ID_OR_NAME")
@json_option
def revoke(which: str, as_json: bool) -> None:
    """Revoke a token, by its id or its name."""
    registry = connect()
    token = _choose(list(registry.list("/v1/tokens", Token)), which.strip())
    revoked = registry.call("DELETE", f"/v1/tokens/{token.id}", Token, repeatable=True)
    if as_json:
        print_json(revoked)
    else:
        click.echo(f"Token {revoked.id} ({excerpt(revoked.name)}) is revoked.")


def _choose(tokens: list[Token], which: str) -> Token:
    matches = [t for t in tokens if str(t.id) == which] or [
        t for t in tokens if t.name.casefold() == which.casefold()
    ]
    if not matches:
        # What was typed is not repeated: it may be the secret itself.
        raise InvalidError("no token has that id or name: see `jaxdepot token list`")
    active = [token for token in matches if _state(token) == "active"]
    if len(active) > 1:
        ids = ", ".join(str(token.id) for token in active)
        raise InvalidError(f"several tokens have that name: give one of the ids {ids}")
    return (active or matches)[0]


def _state(token: Token) -> str:
    if token.revoked_at:
        return "revoked"
    expired = token.expires_at and token.expires_at <= datetime.now(timezone.utc)
    return "expired" if expired else "active"


def _seconds(text: str) -> int:
    match = re.fullmatch(r"([0-9]{1,10})\s*([smhdwy])", text.strip().lower())
    if not match:
        raise InvalidError(
            f"{excerpt(text)} is no duration: write a number and s, m, h, d, w or y, such as 90d"
        )
    return int(match[1]) * _SECONDS[match[2]]
