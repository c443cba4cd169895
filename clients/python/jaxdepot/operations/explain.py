"""Why a robot would miss, down to the part that differs. Nothing is compiled or loaded."""

from dataclasses import dataclass, field

from jaxdepot.cache.cache import Cache
from jaxdepot.errors import RegistryError
from jaxdepot.loading.candidate import Candidate
from jaxdepot.loading.fetcher import Fetcher
from jaxdepot.loading.load_log import Miss, MissError
from jaxdepot.program import Program
from jaxdepot.protocol import limits
from jaxdepot.protocol.browsing import ArtifactDetail
from jaxdepot.protocol.documents import decode
from jaxdepot.protocol.manifest import artifact_id
from jaxdepot.protocol.outline import Difference, Outline, compare_outlines
from jaxdepot.protocol.resolving import Answer, Offer, Query, Rejection
from jaxdepot.protocol.target import Target, why_unfit
from jaxdepot.remote.registry import RegistryClient
from jaxdepot.runtimes.protocol import open_runtime
from jaxdepot.settings import Settings
from jaxdepot.source.canonical import CanonicalProgram
from jaxdepot.source.fingerprint.identity import identify
from jaxdepot.source.libraries.requirements import first_unmet
from jaxdepot.source.specs import find_programs, users_code
from jaxdepot.source.tracing.trace import Trace, trace
from jaxdepot.source.tracing.unsupported import why_unserializable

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
    """How one program would load, and the stored artifacts that come nearest."""

    name: str
    outcome: str  # "hit", "hit after a trace" or "miss"
    version: int | None
    function_hash: str
    signature: str
    inputs: str
    target: str
    notes: list[str] = field(default_factory=list)
    nearest: list[Comparison] = field(default_factory=list)  # the closest first


def queries_for(spec: str) -> list[Query]:
    """Return the queries by which a robot will find the programs of a `MODULE:ATTR`."""
    programs = map(CanonicalProgram.of, find_programs(spec))
    traces = (trace(program, identify(program)) for program in programs)
    return [_queries(traced)[bool(traced.findings.needs_trace)] for traced in traces]


def explain(spec: str, settings: Settings, machine: Target | None) -> list[Explanation]:
    """Say how each program of a `MODULE:ATTR` would load on a machine, by default this one."""
    registry, explanations = RegistryClient(settings), []
    for program in find_programs(spec):
        fetcher = Fetcher(settings, Cache(settings), lambda: registry)
        with users_code(f"tracing {program.name}"):
            explanations.append(_Explainer(program, fetcher, registry, machine).explain())
    return explanations


def _queries(traced: Trace) -> tuple[Query, Query]:
    name, identity = traced.staged.program.name, traced.identity
    by_key = Query(name, identity.function_hash, identity.signature)
    return by_key, Query(name, program_hash=traced.program_hash)


class _Explainer:
    def __init__(
        self, program: Program, fetcher: Fetcher, registry: RegistryClient, machine: Target | None
    ) -> None:
        self._fetcher, self._registry = fetcher, registry
        self._machine = machine or open_runtime().target()
        self._identity = identify(CanonicalProgram.of(program))
        self._outline = self._identity.outline()  # before the trace can change it

    def explain(self) -> Explanation:
        identity = self._identity
        traced = trace(identity.program, identity)
        queries, answers = _queries(traced), []
        for answer in self._fetcher.resolve(queries, self._machine):
            if isinstance(answer, Miss):
                raise RegistryError(f"cannot ask the registry: {answer.reason}")
            answers.append(answer)
        by_key, by_hash = map(self._first_usable, queries, answers)
        by_key = None if self._fetcher.settings.always_trace else by_key
        notes = [f"it needs a trace, since {reason}" for reason in traced.findings.needs_trace]
        if why := why_unserializable(traced.staged):
            notes.append(f"it cannot be pushed: {why}")
        notes += filter(None, [answers[0].absent])
        nearest = [] if by_key else self._nearest(answers)
        if nearest and any(map(_is_array, nearest[0].differences)):
            notes.append(
                "an array's bytes differ. One computed at import can differ in its last bits "
                "between CPUs: save it to a file and load that, or push one --release from each."
            )
        hit = by_key or by_hash
        outcome = "hit" if by_key else "hit after a trace" if by_hash else "miss"
        found = identity.program.name, outcome, hit.entry.version if hit else None
        key = identity.function_hash, identity.signature, identity.inputs
        return Explanation(*found, *key, str(self._machine), notes, nearest)

    def _why_not(self, candidate: Candidate, query: Query) -> str | None:
        if miss := candidate.why_not(query, self._machine, why_unfit):
            return miss.reason
        required = candidate.entry.manifest.requirements if query.function_hash else ()
        if mismatch := first_unmet(required, self._identity):
            return str(mismatch)
        if self._fetcher.cache.quarantine.holds(candidate.entry.id):
            return "it is quarantined here; `jaxdepot cache clear` lifts that"
        return None

    def _first_usable(self, query: Query, answer: Answer) -> Candidate | None:
        candidates = (Candidate.offered(self._fetcher, offer) for offer in answer.offers)
        return next((c for c in candidates if self._why_not(c, query) is None), None)

    def _nearest(self, answers: list[Answer]) -> list[Comparison]:
        offers = {artifact_id(o.manifest): o for answer in answers for o in answer.offers}
        rejected = {r.artifact: r for answer in reversed(answers) for r in answer.rejected}
        for artifact in [id_ for id_ in rejected if id_ not in offers][:_COMPARED]:
            stored = self._registry.call("GET", f"/v1/artifacts/{artifact}", ArtifactDetail)
            offers[artifact] = Offer(stored.version, stored.manifest, stored.signatures)
        found = [self._compare(offer, rejected.get(id_)) for id_, offer in offers.items()]
        found.sort(key=lambda c: (len(c.differences), len(c.reasons), -(c.version or 0)))
        return found[:_COMPARED]

    def _compare(self, offer: Offer, rejection: Rejection | None) -> Comparison:
        candidate, identity = Candidate.offered(self._fetcher, offer), self._identity
        manifest = candidate.entry.manifest
        same_key = manifest.key == (identity.function_hash, identity.signature)
        why = self._why_not(candidate, Query(manifest.name, *manifest.key))
        if not why and rejection and (same_key or rejection.cause == "damaged"):
            why = rejection.reason
        reasons = [why] if why else []
        if manifest.function_hash != identity.function_hash:
            reasons.append("its code differs")
        if manifest.signature != identity.signature:
            reasons.append(f"its input signature differs: {manifest.inputs}")
        differences = () if same_key else _differences(candidate, self._outline)
        return Comparison(offer.version, candidate.entry.id, tuple(reasons), differences)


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
