"""Sort a query's candidates into offers and rejections. No I/O."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from jaxdepot.protocol import limits
from jaxdepot.protocol.resolving import Query, Rejection
from jaxdepot.protocol.target import (
    Target,
    specificity,
    trace_distance,
    why_not_portable,
    why_unfit,
    why_unfit_by_name,
)
from jaxdepot_registry.catalog.offers import parse_target
from jaxdepot_registry.catalog.rows import CandidateRow


class Matches(NamedTuple):
    """A query's candidates, sorted. Each list has its best first."""

    offers: list[CandidateRow]
    portable: list[CandidateRow]
    rejected: list[Rejection]


def match(query: Query, machine: Target, candidates: Sequence[CandidateRow]) -> Matches:
    """Sort candidates, given newest first, into offers, portable forms and rejections."""
    fitting, rejected = [], []
    for candidate in candidates:
        if rejection := why_rejected(query, machine, candidate):
            rejected.append(rejection)
        else:
            fitting.append(candidate)
    fitting.sort(key=lambda candidate: _rank(parse_target(candidate.target), machine))
    # That a build for the other runtime does not fit is news only where there is no other.
    targets = {candidate.id: parse_target(candidate.target) for candidate in candidates if rejected}
    if any(target.runtime == machine.runtime for target in targets.values()):
        rejected = [
            rejection
            for rejection in rejected
            if rejection.cause == "yanked" or targets[rejection.artifact].runtime == machine.runtime
        ]
    # A yank is what a robot most needs to hear, so the limit cuts it last.
    rejected.sort(key=lambda rejection: rejection.cause != "yanked")
    portable = _portable(machine, candidates) if query.reference else []
    return Matches(_within_limit(fitting), _within_limit(portable), rejected[: limits.REJECTIONS])


def why_rejected(query: Query, machine: Target, candidate: CandidateRow) -> Rejection | None:
    """Return why a candidate's executable cannot be offered to this machine, or None."""

    def rejection(cause: str, reason: str, same_program: bool = False) -> Rejection:
        return Rejection(candidate.id, candidate.version, cause, reason, same_program)

    by_key = query.function_hash is not None
    for part in ("function_hash", "signature") if by_key else ():
        built, here = getattr(candidate, part), getattr(query, part)
        if built != here:
            return rejection(part, f"{part}: built for {built[:12]}, here {here[:12]}")

    by_hash = query.reference is None
    if candidate.yanked:
        why = f": {candidate.yank_reason}" if candidate.yank_reason else ""
        return rejection("yanked", f"version {candidate.version} was yanked{why}", by_hash)
    needs_trace = by_key and candidate.needs_trace
    fit = why_unfit if by_hash else why_unfit_by_name
    if mismatch := fit(parse_target(candidate.target), machine):
        return rejection(mismatch.what, str(mismatch), by_hash and not needs_trace)
    if needs_trace:
        return rejection("needs_trace", "needs a trace: its key does not cover all that it reads")
    if candidate.damaged:
        return rejection("damaged", "one of its blobs is missing or damaged: push it again")
    return None


def _rank(built_for: Target, machine: Target) -> tuple[bool, int, int]:
    """Order builds that fit. Equal settings come first: a robot of 0.1 loads no others."""
    differs = built_for.settings != machine.settings
    return differs, trace_distance(built_for, machine), -specificity(built_for)


def _portable(machine: Target, candidates: Iterable[CandidateRow]) -> list[CandidateRow]:
    usable = [
        candidate
        for candidate in candidates
        if candidate.portable
        and not (candidate.yanked or candidate.damaged)
        and why_not_portable(parse_target(candidate.target), machine) is None
    ]

    def rank(candidate: CandidateRow) -> tuple[int, bool]:
        # `jax.export` promises little between versions, so this machine's own goes ahead.
        built_for = parse_target(candidate.target)
        return trace_distance(built_for, machine), built_for.jax != machine.jax

    return sorted(usable, key=rank)


def _within_limit(best_first: list[CandidateRow]) -> list[CandidateRow]:
    """Cut to the limit, dropping every signature's runners-up before any signature's best."""
    if len(best_first) <= limits.OFFERS:
        return best_first
    seen: Counter[str] = Counter()
    ranked = []
    for index, candidate in enumerate(best_first):
        ranked.append((seen[candidate.signature], index))
        seen[candidate.signature] += 1
    kept = sorted(index for _, index in sorted(ranked)[: limits.OFFERS])
    return [best_first[index] for index in kept]
