"""Answer robots. This is the hot path: a hit is one indexed statement, built at import."""

from collections.abc import Iterable, Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy import bindparam

from jaxdepot.protocol import limits
from jaxdepot.protocol.names import Reference, program_name
from jaxdepot.protocol.resolving import Answer, Flags, Query, ResolveRequest, ResolveResponse
from jaxdepot.protocol.target import Target
from jaxdepot_registry.access.callers import Caller
from jaxdepot_registry.catalog.channels import require_channel, rollout_rank
from jaxdepot_registry.catalog.matching import match
from jaxdepot_registry.catalog.offers import offer_from
from jaxdepot_registry.catalog.programs import require_program, require_version
from jaxdepot_registry.catalog.rows import CandidateRow
from jaxdepot_registry.catalog.tables import (
    artifacts,
    channels,
    former_ids,
    versioned_artifacts,
    versions,
)
from jaxdepot_registry.errors import RefusedError
from jaxdepot_registry.resources import Resources

# Unchanged code that is released at every commit piles up under one key, so searches are bounded.
_WINDOW = limits.OFFERS + limits.REJECTIONS
_WIDE_WINDOW = 512
_NEIGHBOURS = 3  # other builds shown when nothing has the key

_NAME: sa.BindParameter[str] = bindparam("name")


def _candidates(revision: sa.ColumnElement[Any]) -> sa.Select[Any]:
    columns = {**dict(versions.c.items()), **dict(artifacts.c.items()), "revision": revision}
    return (
        sa.select(*(columns[field] for field in CandidateRow._fields))
        .select_from(versioned_artifacts)
        .where(artifacts.c.program == _NAME)
    )


_CANDIDATES = _candidates(sa.null())
_THE_CHANNEL = (channels.c.program == _NAME) & (channels.c.name == bindparam("channel"))


def _newest(query: sa.Select[Any], count: int) -> sa.Select[Any]:
    # With a literal limit, PostgreSQL can keep one plan for the prepared statement.
    return query.order_by(artifacts.c.serial.desc()).limit(sa.literal_column(str(count)))


def _searches(*columns: str) -> tuple[sa.Select[Any], sa.Select[Any]]:
    """Return a search for the newest matches, and a deeper one among those that may fit."""
    matches = _CANDIDATES.where(*(artifacts.c[name] == bindparam(name) for name in columns))
    likely = matches.where(
        artifacts.c.backend == bindparam("backend"), artifacts.c.jaxlib == bindparam("jaxlib")
    )
    return _newest(matches, _WINDOW), _newest(likely, _WIDE_WINDOW)


def _channel_version() -> sa.ScalarSelect[int]:
    staged = versions.alias("staged")
    rank = sa.case(
        (channels.c.rollout_by_robot, bindparam("robot_rank", type_=sa.Integer)),
        else_=bindparam("rank", type_=sa.Integer),
    )
    in_rollout = sa.and_(
        staged.c.program == channels.c.program,
        staged.c.number == channels.c.rollout_version,
        channels.c.rollout_percent > rank,
        ~staged.c.yanked,
    )
    # With no good version left, the yanked one is named, and its artifacts are rejected.
    return (
        sa.select(sa.func.coalesce(staged.c.number, channels.c.serving, channels.c.version))
        .select_from(channels.outerjoin(staged, in_rollout))
        .where(_THE_CHANNEL)
        .scalar_subquery()
    )


_BY_KEY = _searches("function_hash", "signature")
_BY_PROGRAM_HASH = _searches("program_hash")
_SAME_FUNCTION = _newest(
    _CANDIDATES.where(artifacts.c.function_hash == bindparam("function_hash")), _NEIGHBOURS
)
_SAME_NAME = _newest(_CANDIDATES, _NEIGHBOURS)
_REVISION = sa.select(channels.c.revision).where(_THE_CHANNEL).scalar_subquery()
_BY_CHANNEL = _candidates(_REVISION).where(artifacts.c.version == _channel_version())
_BY_NUMBER = _CANDIDATES.where(artifacts.c.version == bindparam("number"))
_BY_LABEL = _CANDIDATES.where(versions.c.release == bindparam("release"))

_FLAG_COLUMNS = artifacts.c.program, versions.c.yanked, artifacts.c.needs_trace
_IDS: sa.BindParameter[Any] = bindparam("ids", expanding=True)
_FLAGS = sa.union_all(
    sa.select(artifacts.c.id, *_FLAG_COLUMNS)
    .select_from(versioned_artifacts)
    .where(artifacts.c.id.in_(_IDS)),
    sa.select(former_ids.c.id, *_FLAG_COLUMNS)
    .select_from(versioned_artifacts.join(former_ids))
    .where(former_ids.c.id.in_(_IDS)),
)


def resolve(resources: Resources, caller: Caller, request: ResolveRequest) -> ResolveResponse:
    """Answer each query for a machine, and return the flags of the artifacts that it holds."""
    if request.robot_id:
        caller.require_robot(request.robot_id)
    machine, database = request.machine, resources.database
    # A release moves several channels at once, and must never be seen half done.
    several = sum(query.reference is not None for query in request.queries) > 1
    with database.snapshot() if several else database.read() as connection:
        found = [
            _find(connection, caller, query, machine, request.robot_id)
            for query in request.queries
            if machine
        ]
        flags = _held_flags(connection, caller, request.held)

    answers = []
    for query, candidates in zip(request.queries, found, strict=True):
        if isinstance(candidates, str):
            answers.append(Answer(absent=candidates))
            continue
        assert machine is not None
        offers, portable, rejected = match(query, machine, candidates)
        named = {c.id for c in (*offers, *portable)} | {r.artifact for r in rejected}
        flags |= {c.id: Flags(c.id, c.yanked, c.needs_trace) for c in candidates if c.id in named}
        answers.append(
            Answer(
                candidates[0].version if query.reference else None,
                tuple(offer_from(candidate, resources.store) for candidate in offers),
                tuple(offer_from(candidate, resources.store) for candidate in portable),
                tuple(rejected),
                revision=candidates[0].revision,
            )
        )
    return ResolveResponse(tuple(answers), tuple(flags.values()))


def _find(
    connection: sa.Connection, caller: Caller, query: Query, machine: Target, robot_id: str | None
) -> list[CandidateRow] | str:
    """Return a query's candidates, newest first, or else what is absent."""
    reference = Reference.parse(query.reference) if query.reference else None
    name = reference.name if reference else program_name(query.name or "")
    if not caller.may_access(name):
        return caller.why_not(repr(name))
    try:
        if reference:
            return _by_reference(connection, reference, robot_id)
        return _by_hash(connection, name, query, machine)
    except RefusedError as unknown:
        return str(unknown)


def _by_hash(
    connection: sa.Connection, name: str, query: Query, machine: Target
) -> list[CandidateRow] | str:
    values = {**vars(query), "name": name, "backend": machine.backend, "jaxlib": machine.jaxlib}
    newest, deeper = _BY_PROGRAM_HASH if query.program_hash else _BY_KEY
    found = _fetch(connection, newest, values)
    if len(found) == _WINDOW and not match(query, machine, found).offers:
        found = _newest_first({*found, *_fetch(connection, deeper, values)})
    if not found and query.function_hash:
        found = _fetch(connection, _SAME_FUNCTION, values) or _fetch(connection, _SAME_NAME, values)
    if found:
        return found
    require_program(connection, name)
    if query.program_hash:
        return f"{name} has no build with the program hash {query.program_hash[:12]}"
    return f"{name} has no artifacts"


def _by_reference(
    connection: sa.Connection, reference: Reference, robot_id: str | None
) -> list[CandidateRow] | str:
    name = reference.name
    if reference.channel:
        ranks = {"rank": rollout_rank(name, robot_id), "robot_rank": rollout_rank(None, robot_id)}
        values = {"name": name, "channel": reference.channel, **ranks}
        if not (found := _fetch(connection, _BY_CHANNEL, values)):
            if _fetch(connection, _BY_LABEL, {"name": name, "release": reference.channel}):
                return f"{reference} is a release, not a channel: write == in place of @"
            require_channel(connection, name, reference.channel)
    elif reference.version:
        if not (
            found := _fetch(connection, _BY_NUMBER, {"name": name, "number": reference.version})
        ):
            require_version(connection, name, reference.version)
    elif not (found := _fetch(connection, _BY_LABEL, {"name": name, "release": reference.release})):
        require_program(connection, name)
        return f"{name} has no release {reference.release!r}: see `jaxdepot ls {name}`"
    return _newest_first(found) or f"{reference} has no artifacts"


def _fetch(
    connection: sa.Connection, query: sa.Select[Any], values: dict[str, Any]
) -> list[CandidateRow]:
    return list(map(CandidateRow._make, connection.execute(query, values).all()))


def _newest_first(candidates: Iterable[CandidateRow]) -> list[CandidateRow]:
    return sorted(candidates, key=lambda candidate: -candidate.serial)


def _held_flags(connection: sa.Connection, caller: Caller, held: Sequence[str]) -> dict[str, Flags]:
    rows = connection.execute(_FLAGS, {"ids": list(held)}).all() if held else []
    return {
        artifact: Flags(artifact, yanked, needs_trace)
        for artifact, program, yanked, needs_trace in rows
        if caller.may_access(program)
    }
