"""Running a trace so that nothing hides from the observer, and judging what it saw."""

import itertools
import types
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from typing import TypeVar

from jaxdepot.protocol import limits
from jaxdepot.protocol.documents import encode, one_line
from jaxdepot.protocol.manifest import Requirement
from jaxdepot.runtimes.jax import jax_private
from jaxdepot.source.audit.observer import Observer
from jaxdepot.source.fingerprint import impurity
from jaxdepot.source.fingerprint.graph import Hazard, Node
from jaxdepot.source.fingerprint.identity import Identity, identify
from jaxdepot.source.libraries.requirements import ASSUMED, PACKAGE

T = TypeVar("T")

_REQUIREMENT_BYTES = limits.MANIFEST_BYTES // 2
_MAX_REASONS = 32
_SERIALS = itertools.count(1)


@dataclass(frozen=True)
class Findings:
    """What a trace depended on beside its key."""

    needs_trace: tuple[str, ...]  # why the key cannot vouch for the program; empty when it can
    requirements: tuple[Requirement, ...]


def audited(
    identity: Identity, trace: Callable[[], T], assume_pure: Collection[str] = ()
) -> tuple[T, Findings]:
    """Call `trace`, and report what it depended on. `assume_pure` packages give no reasons."""
    observer = Observer(identity, assume_pure)
    libraries, reasons = observer.libraries, observer.reasons
    if identify(identity.program).lookup_key != identity.lookup_key:
        reasons.append(Hazard(identity.place, "its state changed between hashing and tracing"))
    with jax_private.retracing(next(_SERIALS)), libraries.watching_modules():
        try:
            with observer.watching():
                result = trace()
        finally:
            libraries.cached.end_trace()
        for label, package in libraries.cached.recompute(observer.watching):
            problem = f"{label} holds a cached value that cannot be read"
            reasons.append(Hazard(identity.place, problem, package))
    try:
        requirements = libraries.requirements()
        if len(encode(requirements)) > _REQUIREMENT_BYTES:
            raise ValueError("there is more of them than a manifest can list")
    except Exception as error:  # noqa: BLE001  a library's files can fail in any way
        reasons.append(Hazard(identity.place, f"its libraries cannot be hashed ({error})"))
        requirements = []
    reasons = [*_live_doubts(identity, observer.ran), *observer.branches.reasons, *reasons]
    reasons += (*observer.generator.reasons(), *libraries.reasons)
    # One remedy serves a whole library, so its first reason is enough.
    first = {
        r.package or explained(r): r for r in reversed(reasons) if r.package not in assume_pure
    }
    lines = dict.fromkeys(explained(r) for r in reasons if r in first.values())
    assumed = {PACKAGE + package for package in assume_pure}
    marked = (replace(r, reads=(ASSUMED,)) if r.name in assumed else r for r in requirements)
    return result, Findings(tuple(lines)[:_MAX_REASONS], tuple(marked))


def explained(reason: Hazard) -> str:
    """Put a reason to trace in words, with its place and a remedy."""
    remedies = (fix for problem, fix in impurity.REMEDIES.items() if problem in reason.problem)
    remedy = next(remedies, "work out the plain values that it gives at import, or load by name")
    if reason.package:
        remedy = f"if that cannot change the program, push with --assume-pure {reason.package}"
    return one_line(f"{reason.place[-160:]}: {one_line(reason.problem, 200)}: {remedy}", 500)


def _live_doubts(identity: Identity, ran: Collection[int]) -> Iterator[Hazard]:
    """Yield the key's doubts, but for those about objects that only code which never ran names."""
    for doubt in identity.analysis.doubts:
        pending, seen = [(doubt.node, "")], {doubt.node}
        for node, place in pending:
            if node.parent is None:
                yield Hazard(place or identity.place, str(doubt), doubt.package)
                break
            for holder, edge in zip(node.holders, node.edges, strict=True):
                if holder and holder not in seen:
                    code = _code_naming(holder, edge)
                    if code is None or id(code) in ran:
                        seen.add(holder)
                        here = f"{code.co_filename}:{code.co_firstlineno}" if code else ""
                        pending.append((holder, place or here))


def _code_naming(holder: Node, edge: str) -> types.CodeType | None:
    """Return a function's code, if an edge is a global that it names."""
    is_global = type(holder.value) is types.FunctionType and edge.startswith("::")
    return holder.value.__code__ if is_global else None
