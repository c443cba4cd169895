"""Loading a `Program`: by its lookup key, then by its program hash, and else by compiling it."""

import dataclasses
import functools
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

from jaxdepot.cache.store import key_tag, program_tag
from jaxdepot.errors import NoArtifactError
from jaxdepot.loading.artifact import load_artifact
from jaxdepot.loading.candidate import Candidate
from jaxdepot.loading.context import LoadContext, Loaded
from jaxdepot.loading.load_log import Miss, MissError
from jaxdepot.program import Program
from jaxdepot.protocol.documents import sha256
from jaxdepot.protocol.resolving import Query
from jaxdepot.protocol.target import as_native, specificity, why_unfit
from jaxdepot.runtimes.jax.arrays import private_bytes
from jaxdepot.runtimes.jax.machine import backend_for
from jaxdepot.runtimes.jax.pytrees import PYTREES, Tree
from jaxdepot.source.canonical import CanonicalProgram
from jaxdepot.source.checks import SourceChecker
from jaxdepot.source.fingerprint.identity import identify
from jaxdepot.source.libraries.requirements import first_unmet
from jaxdepot.source.output_tree import follow_recipe

if TYPE_CHECKING:
    from jaxdepot.source.tracing.trace import Trace


class ByFunction:
    """Looks in the cache and then in the registry: first with no trace, and then with one.

    Where the native runtime can fall back to jax, each way is tried in both before the next.
    """

    def __init__(self, context: LoadContext, program: Program) -> None:
        self._context, self._log, self._cache = context, context.log, context.fetcher.cache
        self._contexts = [context, *filter(None, [context.in_jax])]
        in_jax = self._contexts[-1]
        runtime = in_jax.runtime
        with self._log.timed("identify"):
            self._program = canonical = CanonicalProgram.of(program)
            in_jax.machine = runtime.target(backend_for(canonical.dynamic, canonical.options))
            context.machine = in_jax.machine if context is in_jax else as_native(in_jax.machine)
            identity = identify(canonical)
        self._needs_trace = context.fetcher.settings.always_trace
        if self._needs_trace:  # what it compiles must not stand in the way of the real key
            identity = dataclasses.replace(identity, function_hash=sha256(b"always_trace"))
            self._log.note("identity", "needs_trace", "always_trace is set")
        context.signature, context.inputs = identity.signature, identity.inputs
        self._identity = identity
        self._key = Query(canonical.name, identity.function_hash, identity.signature)
        self._tag = key_tag(identity.function_hash, identity.signature)
        self._why_unmet = functools.cache(lambda required: first_unmet(required, identity))
        self._failed: set[str] = set()
        self._quarantined: list[tuple[LoadContext, Candidate, Tree]] = []
        # The registry's artifact of this very program, and its version, if it cannot be loaded.
        self._upstream: tuple[str, int | None] | None = None
        # With a hit, or a trace that is likely to find one, the network is not waited for.
        is_cached = any(self._usable(self._cached(self._tag), self._key))
        self.query = None if is_cached or self._needs_trace else self._key

    def prefetch(self) -> None:
        """Start downloading the best offer."""
        if self.query and (best := next(self._offered(self.query), None)):
            self._prefetch(best)

    def load(self) -> Loaded:
        """Return the first that works. Raises `NoArtifactError` if it may not compile."""
        if loaded := self._in_each_runtime(self._by_key):
            return loaded
        from jaxdepot.source.tracing.trace import trace

        # The audit is slow, and serves only a compile. So skip it where a trace has hit before.
        metadata, name = self._cache.metadata, self._program.name
        skips = not self._needs_trace and any(map(metadata.was_traced_to, self._cache.ids(name)))
        with self._log.timed("trace"):
            traced = trace(self._program, self._identity, audit=not (self._needs_trace or skips))
        if loaded := self._in_each_runtime(lambda: self._by_program_hash(traced)):
            return loaded
        if skips and self._context.allow_compile:
            with self._log.timed("trace"):
                traced = trace(self._program, self._identity)
        return self._compile(traced) if self._context.allow_compile else self._last_resort()

    def _in_each_runtime(self, step: Callable[[], Loaded | None]) -> Loaded | None:
        """Try a step in each runtime. If all fail, the last, which is jax, stays in force."""
        for context in self._contexts:
            self._context = context
            if loaded := step():
                return loaded
        return None

    def _by_key(self) -> Loaded | None:
        loaded = self._first_of(self._usable(self._cached(self._tag), self._key))
        if loaded or self._needs_trace:
            return loaded
        self._log.note("cache", "absent", "nothing usable for this code and signature")
        return self._first_of(self._offered(self._key))

    def _by_program_hash(self, traced: "Trace") -> Loaded | None:
        query = Query(self._program.name, program_hash=traced.program_hash)
        cached = self._usable(self._cached(program_tag(traced.program_hash)), query)
        outputs = traced.staged.outputs
        return self._first_of(cached, outputs) or self._first_of(self._offered(query), outputs)

    def _compile(self, traced: "Trace") -> Loaded:
        from jaxdepot.loading.local_compile import compile_and_keep

        # A key that stands for other code here than it did before can no longer be believed.
        rivals = [
            entry
            for entry in (candidate.entry for candidate in self._cached(self._tag))
            if entry.manifest.program_hash != traced.program_hash
            and entry.manifest.requirements == traced.findings.requirements
            and why_unfit(entry.manifest.target, self._context.machine) is None
        ]
        for entry in rivals:
            self._cache.metadata.mark_needs_trace(entry.id)
        upstream_id, version = self._upstream or (None, None)
        loaded = compile_and_keep(self._context, traced, upstream_id, version, bool(rivals))
        return self._with_yank(loaded, upstream_id)

    def _last_resort(self) -> Loaded:
        """Try the quarantined builds, since one that may crash is better than none."""
        for context, candidate, outputs in self._quarantined:
            self._context = context
            with candidate.trying(self._log):
                return self._load(candidate, outputs, despite_quarantine=True)
        message = f"no artifact of {self._log.name} can be loaded, and allow_compile is False"
        raise NoArtifactError(message, self._log.lines)

    def _cached(self, tag: str) -> Iterator[Candidate]:
        fetcher, name = self._context.fetcher, self._program.name
        signed = filter(self._context.runs, self._cache.signed_entries(name, tag))
        for entry in sorted(signed, key=lambda entry: -specificity(entry.manifest.target)):
            yield Candidate(fetcher, entry)
        for entry in filter(self._context.runs, self._cache.local_entries(name, tag)):
            yield Candidate(fetcher, entry, is_local=True)

    def _offered(self, query: Query) -> Iterator[Candidate]:
        """Yield the registry's usable offers. Past the last, note why there were no more."""
        if answer := self._context.ask(query):
            offers = (Candidate.offered(self._context.fetcher, offer) for offer in answer.offers)
            yield from self._usable(offers, query)
            self._log.note_rejections(answer.rejected)
            if answer.absent and query is self._key:
                self._log.note("registry", "absent", answer.absent)
            same = ((r.artifact, r.version) for r in answer.rejected if r.same_program)
            self._upstream = self._upstream or next(same, None)

    def _usable(self, candidates: Iterable[Candidate], query: Query) -> Iterator[Candidate]:
        for candidate in (c for c in candidates if c.entry.id not in self._failed):
            entry = candidate.entry
            miss = candidate.why_not(query, self._context.machine, why_unfit)
            # A trace has shown what the libraries do, so only a key depends on requirements.
            if miss is None and query is self._key:
                with self._log.timed("requirements"):
                    mismatch = self._why_unmet(entry.manifest.requirements)
                miss = Miss("requirements", str(mismatch)) if mismatch else None
            if miss is None:
                yield candidate
                continue
            candidate.pass_over(self._log, *miss)
            self._needs_trace |= miss.cause == "needs_trace"
            if miss.cause == "yanked":
                self._upstream = self._upstream or (entry.id, entry.version)

    def _prefetch(self, candidate: Candidate) -> None:
        manifest, own = candidate.entry.manifest, self._identity.arrays
        needs_examples = self._context.warm and not PYTREES.has_values(self._program.dynamic)
        examples = manifest.examples if needs_examples else None
        constants = (blob for blob in manifest.constants if blob.digest not in own)
        candidate.prefetch([manifest.interface, manifest.executable, examples, *constants])

    def _first_of(self, candidates: Iterable[Candidate], outputs: Tree = None) -> Loaded | None:
        for candidate in candidates:
            with candidate.trying(self._log):
                try:
                    return self._load(candidate, outputs)
                except MissError as error:
                    self._note_failure(candidate, outputs, error.miss.cause)
                    raise
        return None

    def _note_failure(self, candidate: Candidate, outputs: Tree, cause: str) -> None:
        if cause == "quarantined":
            self._quarantined.append((self._context, candidate, outputs))
        if cause != "absent":  # a blob that the cache has lost may yet come from the registry
            self._failed.add(candidate.entry.id)
            if not candidate.is_local:
                self._upstream = self._upstream or (candidate.entry.id, candidate.entry.version)

    def _load(self, candidate: Candidate, outputs: Tree, **how: bool) -> Loaded:
        program, own = self._program, self._identity.arrays
        self._prefetch(candidate)
        if is_by_key := outputs is None:
            outputs = follow_recipe(candidate.interface.output_recipe or b"", self._identity)
        wanted = (blob.digest for blob in candidate.entry.manifest.constants)
        copies = {digest: private_bytes(own[digest]) for digest in wanted if digest in own}
        checker, given = SourceChecker(program, outputs), (program.args, program.kwargs)
        checker.takes_numpy_forms = self._context.machine.runtime == "native"
        loaded = load_artifact(self._context, candidate, checker, given, copies, **how)
        self._cache.metadata.note_found(candidate.entry.id, by_trace=not is_by_key)
        return self._with_yank(loaded, candidate.entry.upstream_id)

    def _with_yank(self, loaded: Loaded, upstream_id: str | None) -> Loaded:
        loaded.yanked = upstream_id is not None and self._cache.metadata.flags(upstream_id).yanked
        return loaded
