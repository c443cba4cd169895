"""The ladder for `load(program)`: by key, then by program hash, then compile."""

import contextlib
import dataclasses
import functools
from collections.abc import Generator, Iterable, Iterator
from typing import TYPE_CHECKING, Any

import jax

from jaxdepot.boot.backends import machine_for_call
from jaxdepot.boot.candidate import Candidate
from jaxdepot.boot.job import Job, Ladder, Loaded
from jaxdepot.boot.trail import Miss, MissError, describe
from jaxdepot.boot.warm import own_examples
from jaxdepot.cache.store import Entry, key_tag, program_tag
from jaxdepot.calling import arrays, lapack
from jaxdepot.calling.assembly import caller_for, examples_from
from jaxdepot.calling.flat import Flat
from jaxdepot.calling.output_tree import follow_recipe
from jaxdepot.calling.signature import OwnSignature, Tree
from jaxdepot.errors import BuildError
from jaxdepot.identity.key import Identity, identify
from jaxdepot.identity.requirements import unmet
from jaxdepot.normal_form import Call
from jaxdepot.pausing import collector_paused
from jaxdepot.program import Program
from jaxdepot.protocol.documents import sha256
from jaxdepot.protocol.resolving import Answer, Query
from jaxdepot.protocol.target import specificity, why_unfit

if TYPE_CHECKING:
    from jaxdepot.build.trace import Trace


def by_function(job: Job, program: Program) -> Ladder:
    try:
        with job.trail.timed("identify"):
            call = Call.of(program)
            job.machine = machine_for_call(call.dynamic, call.options)
            identity = identify(call)
    except Exception as error:  # noqa: BLE001 - a new jax may break a private call; then compile
        return _compile_plainly(job, program, error)
    if job.supply.settings.always_trace:  # what it compiles must not stand in the real key's way
        identity = dataclasses.replace(identity, function_hash=sha256(b"always_trace"))
    job.signature, job.inputs = identity.signature, identity.inputs
    search = _Search(job, call, identity)
    if loaded := (yield from search.by_key()):
        return loaded

    from jaxdepot.build.trace import trace

    try:
        with job.trail.timed("trace"):
            traced = trace(call, identity, audit=not search.needs_trace)
    except BuildError:
        raise
    except Exception as error:  # noqa: BLE001 - if it is the user's own, plain JAX raises it again
        failure = error
    else:
        loaded = yield from search.by_program_hash(traced)
        return loaded or search.last_resort() or search.compile(traced)
    return _compile_plainly(job, program, failure)


def _compile_plainly(job: Job, program: Program, error: Exception) -> Loaded:
    from jaxdepot.boot.compiling import compile_plainly

    reason = f"it cannot be looked up with jax {jax.__version__}: {describe(error)}"
    job.trail.note("identity", Miss("load_failed", reason))
    return compile_plainly(job, program)


@collector_paused()
def why_libraries_differ(entry: Entry, identity: Identity) -> Miss | None:
    mismatch = next(unmet(entry.manifest.requirements, identity), None)
    return Miss("requirements", str(mismatch)) if mismatch else None


class _Search:
    def __init__(self, job: Job, call: Call, identity: Identity) -> None:
        self._job = job
        self._call = call
        self._identity = identity
        self._cache = job.supply.cache
        self._key = Query(call.name, identity.function_hash, identity.signature)
        self._tag = key_tag(identity.function_hash, identity.signature)
        self._failed: set[str] = set()
        self._quarantined: list[tuple[Candidate, Tree]] = []
        self.needs_trace = job.supply.settings.always_trace
        # The registry's artifact of this very program, where there is one that cannot be loaded.
        self._twin: tuple[str, int | None] | None = None

    def by_key(self) -> Generator[Query | None, Any, Loaded | None]:
        if self._job.supply.settings.always_trace:
            self._job.trail.note("identity", Miss("needs_trace", "always_trace is set"))
            return None
        if loaded := self._first_of(self._cached(self._tag), self._key, None):
            return loaded
        if self.needs_trace:
            # A trace is likely to find it in the cache, with no wait for the network.
            return None
        self._job.trail.note("cache", Miss("absent", "nothing usable for this code and signature"))
        return (yield from self._from_registry(self._key, None))

    def by_program_hash(self, traced: "Trace") -> Generator[Query | None, Any, Loaded | None]:
        query, outputs = (
            Query(self._call.name, program_hash=traced.program_hash),
            traced.staged.outputs,
        )
        cached = self._cached(program_tag(traced.program_hash))
        return self._first_of(cached, query, outputs) or (
            yield from self._from_registry(query, outputs)
        )

    def last_resort(self) -> Loaded | None:
        """Try the quarantined builds if compiling is forbidden, since nothing else is left."""
        for candidate, outputs in () if self._job.allow_compile else self._quarantined:
            with self._job.trying(candidate):
                return self._load(candidate, outputs)
        return None

    def compile(self, traced: "Trace") -> Loaded:
        from jaxdepot.boot.compiling import compile_traced

        twin, version = self._twin or (None, None)
        loaded = compile_traced(self._job, traced, twin, version, self._has_gap(traced))
        loaded.yanked = twin is not None and self._cache.metadata.flags(twin).yanked
        return loaded

    def _cached(self, tag: str) -> Iterator[Candidate]:
        supply, name = self._job.supply, self._call.name
        signed = self._cache.signed_entries(name, tag)
        for entry in sorted(signed, key=lambda entry: -specificity(entry.manifest.target)):
            yield Candidate(supply, entry)
        for entry in self._cache.local_entries(name, tag):
            yield Candidate(supply, entry, local=True)

    def _from_registry(
        self, query: Query, outputs: Tree
    ) -> Generator[Query | None, Any, Loaded | None]:
        job = self._job
        answer: Answer | None = yield from job.ask(query)
        if answer is None:
            return None
        usable = self._usable((Candidate.offered(job.supply, o) for o in answer.offers), query)
        for rank, candidate in enumerate(usable):
            self._prefetch(candidate)
            if rank == 0:
                yield None
            if loaded := self._try(candidate, outputs):
                return loaded
        job.note_rejections(answer.rejected)
        if answer.absent and outputs is None:
            job.trail.note("registry", Miss("absent", answer.absent))
        for rejection in answer.rejected:
            if rejection.same_program:
                self._meet_twin(rejection.artifact, rejection.version)
        return None

    def _first_of(
        self, candidates: Iterable[Candidate], query: Query, outputs: Tree
    ) -> Loaded | None:
        attempts = (self._try(candidate, outputs) for candidate in self._usable(candidates, query))
        return next(filter(None, attempts), None)

    def _usable(self, candidates: Iterable[Candidate], query: Query) -> Iterator[Candidate]:
        for candidate in candidates:
            entry = candidate.entry
            if entry.id in self._failed:
                continue
            miss = self._job.why_not(candidate, query, why_unfit)
            # A trace has shown what the libraries do, so only a key leans on requirements.
            if miss is None and query is self._key:
                with self._job.trail.timed("requirements"):
                    miss = why_libraries_differ(entry, self._identity)
            if miss is None:
                yield candidate
                continue
            self._job.pass_over(candidate, miss)
            self.needs_trace |= miss.cause == "needs_trace"
            if miss.cause == "yanked":
                self._meet_twin(entry.id, entry.version)

    def _meet_twin(self, artifact: str, version: int | None) -> None:
        self._twin = self._twin or (artifact, version)

    def _prefetch(self, candidate: Candidate) -> None:
        manifest = candidate.entry.manifest
        constants = [
            blob for blob in manifest.constants if blob.digest not in self._identity.arrays
        ]
        examples = manifest.examples if self._job.warm and not self._has_examples else None
        candidate.prefetch([manifest.interface, manifest.executable, examples, *constants])

    @functools.cached_property
    def _has_examples(self) -> bool:
        return all(map(arrays.is_real, jax.tree.leaves(self._call.dynamic)))

    def _try(self, candidate: Candidate, outputs: Tree) -> Loaded | None:
        with self._job.trying(candidate):
            try:
                self._job.check_quarantine(candidate.entry.id)
                return self._load(candidate, outputs)
            except MissError as error:
                if error.miss.cause == "quarantined":
                    self._quarantined.append((candidate, outputs))
                # A blob that the cache has lost may yet come from the registry.
                if error.miss.cause != "absent":
                    self._failed.add(candidate.entry.id)
                    if not candidate.local:
                        self._meet_twin(candidate.entry.id, candidate.entry.version)
                raise
        return None

    def _load(self, candidate: Candidate, outputs: Tree) -> Loaded:
        job, call, entry = self._job, self._call, candidate.entry
        with job.trail.timed("fetch"):
            interface = candidate.interface()
            lapack.prepare(interface.custom_calls)
            payload = candidate.content(entry.manifest.executable)
            constants = candidate.constants(self._identity.arrays)
        with self._cache.quarantine.attempt(entry.id):
            with job.trail.timed("load"):
                if outputs is None:
                    inputs = jax.tree.structure(call.dynamic)
                    outputs = follow_recipe(
                        interface.output_recipe or b"", inputs, self._identity.anchors
                    )
                signature = OwnSignature(call, outputs)
                flat = Flat.load(payload, interface, job.machine.backend, constants)
                runner = caller_for(flat, signature, interface.pack, interface.output_leaves)
            examples = own_examples(signature, call.args, call.kwargs)
            if examples is None and job.warm and entry.manifest.examples:
                with contextlib.suppress(MissError):
                    data = candidate.content(entry.manifest.examples)
                    examples = examples_from(data, signature, interface.pack)
            loaded = Loaded(runner, "registry" if candidate.was_downloaded else "cache", examples)
            job.finish(loaded, interface.effects)
        job.note_unkept(candidate.keep())
        loaded.version, loaded.artifact = entry.version, entry.twin if candidate.local else entry.id
        loaded.yanked = entry.twin is not None and self._cache.metadata.flags(entry.twin).yanked
        return loaded

    def _has_gap(self, traced: "Trace") -> bool:
        """A key that stands for other code here than it did before can no longer be believed."""
        others = [
            candidate.entry
            for candidate in self._cached(self._tag)
            if candidate.entry.manifest.program_hash != traced.program_hash
            and candidate.entry.manifest.requirements == traced.findings.requirements
            and why_unfit(candidate.entry.manifest.target, self._job.machine) is None
        ]
        for entry in others:
            self._cache.metadata.mark_needs_trace(entry.id)
        return bool(others)
