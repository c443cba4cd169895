"""Why a robot would miss, down to the part that differs. Nothing is compiled or loaded."""

import itertools
from dataclasses import dataclass, field

from jaxdepot.boot.by_function import why_libraries_differ
from jaxdepot.boot.candidate import Candidate
from jaxdepot.boot.job import Job
from jaxdepot.boot.supply import Supply
from jaxdepot.boot.trail import Miss, MissError, Trail
from jaxdepot.build.refusals import why_unserializable
from jaxdepot.build.trace import Trace, trace
from jaxdepot.errors import RegistryError
from jaxdepot.identity.key import Identity, identify
from jaxdepot.normal_form import Call
from jaxdepot.program import Program
from jaxdepot.protocol import limits
from jaxdepot.protocol.browsing import ArtifactDetail
from jaxdepot.protocol.documents import decode
from jaxdepot.protocol.outline import Difference, Outline, compare_outlines
from jaxdepot.protocol.resolving import Answer, Offer, Query
from jaxdepot.protocol.target import Target, why_unfit
from jaxdepot.remote.registry import Registry

_COMPARED = 5


@dataclass(frozen=True)
class Comparison:
    """One stored artifact, against the program as it is here."""

    version: int | None
    artifact: str
    reasons: tuple[str, ...]
    differences: tuple[Difference, ...]  # `before` is the artifact's side, and `after` this one


@dataclass(frozen=True)
class Explanation:
    name: str
    outcome: str  # "hit", "hit after a trace" or "miss"
    version: int | None
    function_hash: str
    signature: str
    inputs: str
    target: str
    notes: list[str] = field(default_factory=list)
    nearest: list[Comparison] = field(default_factory=list)  # the closest first


def query_for(program: Program) -> Query:
    """Return the query by which a robot will find this program."""
    call = Call.of(program)
    traced = trace(call, identify(call))
    return _by_program_hash(traced) if traced.findings.needs_trace else _by_key(traced)


def explain(program: Program, supply: Supply, registry: Registry, machine: Target) -> Explanation:
    call = Call.of(program)
    identity = identify(call)
    outline = identity.outline()
    traced = trace(call, identity)
    job = Job(supply, machine, Trail(call.name), allow_compile=False, warm=False)
    queries = _by_key(traced), _by_program_hash(traced)
    answers = []
    for answer in supply.resolve(queries, machine):
        if isinstance(answer, Miss):
            raise RegistryError(f"cannot ask the registry: {answer.reason}")
        answers.append(answer)
    by_key, by_hash = (
        _first_usable(job, identity, *pair) for pair in zip(queries, answers, strict=True)
    )
    by_key = None if supply.settings.always_trace else by_key
    notes = [f"it needs a trace, since {reason}" for reason in traced.findings.needs_trace]
    if why := why_unserializable(traced.staged):
        notes.append(f"it cannot be pushed: {why}")
    if answers[0].absent:
        notes.append(answers[0].absent)
    nearest = [] if by_key else _nearest(job, identity, registry, queries[0], answers, outline)
    if nearest and any(_is_array(difference) for difference in nearest[0].differences):
        notes.append(
            "an array's bytes differ. One that is computed at import can differ in its last bits "
            "between CPUs: save it to a file and load that, or push one --release from each CPU."
        )
    hit = by_key or by_hash
    outcome = "hit" if by_key else "hit after a trace" if by_hash else "miss"
    version = hit.entry.version if hit else None
    key = identity.function_hash, identity.signature, identity.inputs
    return Explanation(call.name, outcome, version, *key, str(machine), notes, nearest)


def _by_key(traced: Trace) -> Query:
    return Query(traced.staged.call.name, traced.identity.function_hash, traced.identity.signature)


def _by_program_hash(traced: Trace) -> Query:
    return Query(traced.staged.call.name, program_hash=traced.program_hash)


def _why_not(job: Job, identity: Identity, candidate: Candidate, query: Query) -> Miss | None:
    miss = job.why_not(candidate, query, why_unfit)
    if miss is None and query.function_hash:
        miss = why_libraries_differ(candidate.entry, identity)
    if miss is None and job.supply.cache.quarantine.holds(candidate.entry.id):
        miss = Miss("quarantined", "it is quarantined here; `jaxdepot cache clear` lifts that")
    return miss


def _first_usable(job: Job, identity: Identity, query: Query, answer: Answer) -> Candidate | None:
    candidates = (Candidate.offered(job.supply, offer) for offer in answer.offers)
    return next((c for c in candidates if _why_not(job, identity, c, query) is None), None)


def _nearest(
    job: Job,
    identity: Identity,
    registry: Registry,
    key: Query,
    answers: list[Answer],
    outline: Outline,
) -> list[Comparison]:
    candidates = {}
    for offer in itertools.chain.from_iterable(answer.offers for answer in answers):
        candidate = Candidate.offered(job.supply, offer)
        candidates[candidate.entry.id] = candidate
    rejected = {r.artifact: r for answer in reversed(answers) for r in answer.rejected}
    for artifact in itertools.islice((id_ for id_ in rejected if id_ not in candidates), _COMPARED):
        stored = registry.call("GET", f"/v1/artifacts/{artifact}", ArtifactDetail)
        offer = Offer(stored.version, stored.manifest, stored.signatures)
        candidates[artifact] = Candidate.offered(job.supply, offer)
    comparisons = []
    for artifact, candidate in candidates.items():
        manifest = candidate.entry.manifest
        same_key = (manifest.function_hash, manifest.signature) == (
            key.function_hash,
            key.signature,
        )
        own = Query(manifest.name, manifest.function_hash, manifest.signature)
        reasons = [miss.reason] if (miss := _why_not(job, identity, candidate, own)) else []
        if (
            not reasons
            and artifact in rejected
            and (same_key or rejected[artifact].cause == "damaged")
        ):
            reasons.append(rejected[artifact].reason)
        if manifest.function_hash != key.function_hash:
            reasons.append("its code differs")
        if manifest.signature != key.signature:
            reasons.append(f"its input signature differs: {manifest.inputs}")
        differences = () if same_key else _differences(candidate, outline)
        comparisons.append(
            Comparison(candidate.entry.version, artifact, tuple(reasons), differences)
        )
    comparisons.sort(key=lambda c: (len(c.differences), len(c.reasons), -(c.version or 0)))
    return comparisons[:_COMPARED]


def _differences(candidate: Candidate, here: Outline) -> tuple[Difference, ...]:
    blob = candidate.entry.manifest.outline
    try:
        data = bytes(candidate.stored(blob)) if blob else b"{}"
    except MissError as error:
        raise RegistryError(f"cannot read the outline of {candidate.label}: {error}") from None
    return tuple(compare_outlines(decode(data, Outline, "an outline", limits.OUTLINE_BYTES), here))


def _is_array(difference: Difference) -> bool:
    sides = difference.before or "", difference.after or ""
    return difference.section == "code" and all("float" in side and "[" in side for side in sides)
