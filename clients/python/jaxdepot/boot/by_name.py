"""The ladder for `load("name@channel")` and pins, where the robot may have no source."""

import contextlib
import dataclasses
from collections.abc import Generator, Iterator, Sequence
from typing import Any

from jaxdepot.boot import trust
from jaxdepot.boot.by_function import by_function
from jaxdepot.boot.candidate import Candidate
from jaxdepot.boot.job import Job, Ladder, Loaded
from jaxdepot.boot.trail import Miss, MissError
from jaxdepot.boot.warm import own_examples
from jaxdepot.cache.hearsay import Meaning
from jaxdepot.calling import lapack
from jaxdepot.calling.assembly import caller_for, examples_from
from jaxdepot.calling.flat import Flat
from jaxdepot.calling.signature import DescribedSignature
from jaxdepot.errors import NoArtifactError, NoSuchSignatureError, SignatureError
from jaxdepot.program import Arguments, Program
from jaxdepot.protocol.manifest import artifact_id
from jaxdepot.protocol.names import Reference
from jaxdepot.protocol.resolving import Answer, Query
from jaxdepot.protocol.target import specificity, why_not_portable, why_unfit_by_name

_REMEMBERED_RUNS = 64


def by_name(
    job: Job, reference: Reference, args: tuple[Any, ...] | None, fallback: Program | None
) -> Ladder:
    # The robot will call whatever it gets as it would call its fallback.
    given = (
        (args, {}) if args is not None else (fallback.args, fallback.kwargs) if fallback else None
    )
    search = _Search(job, reference, given)
    if loaded := (yield from search.run()):
        return loaded
    if fallback is None:
        kind = NoSuchSignatureError if search.signature_differed else NoArtifactError
        raise job.failure(f"{reference} cannot be loaded, and there is no fallback", kind)
    loaded = yield from by_function(job, fallback)
    loaded.fell_back = True
    return loaded


class _Search:
    def __init__(self, job: Job, reference: Reference, given: Arguments | None) -> None:
        self.signature_differed = False
        self._job = job
        self._reference = reference
        self._given = given
        self._query = Query(reference=str(reference))
        self._cache = job.supply.cache
        self._meaning = Meaning()
        job.channel, job.wanted = reference.channel, reference.version

    def run(self) -> Generator[Query | None, Any, Loaded | None]:
        job = self._job
        answer: Answer | None = yield from job.ask(self._query)
        self._meaning = self._cache.hearsay.meaning(self._reference)
        if answer and answer.absent:
            job.trail.note("registry", Miss("absent", answer.absent))
        # A pin means what it meant, also to a registry that has lost it.
        is_lost = answer and answer.absent and not self._reference.channel
        candidates = self._remembered() if answer is None or is_lost else self._offered(answer)
        job.wanted = job.wanted or self._meaning.version
        candidates = self._usable(candidates)
        self._prefetch(candidates)
        yield None
        loaded = self._load_one_of(candidates)
        if answer is not None and (loaded is None or loaded.source == "portable"):
            job.note_rejections(answer.rejected)
        if loaded is None and self._reference.channel:
            loaded = self._last_run(passed={candidate.entry.id for candidate in candidates})
        return loaded

    def _offered(self, answer: Answer) -> list[Candidate]:
        offers = {
            artifact_id(offer.manifest): offer
            for offer in (*answer.offers, *answer.portable)
            if offer.version == answer.version
        }
        if not (answer.absent or offers or answer.rejected):
            self._job.trail.note("registry", Miss("absent", "it offers nothing"))
        found = [Candidate.offered(self._job.supply, offer) for offer in offers.values()]
        # The robot's own copy may be whole where the registry's is not.
        if damaged := {r.artifact for r in answer.rejected if r.cause == "damaged"}:
            cached = self._cached().values()
            found += [
                c for c in cached if c.entry.id in damaged and c.entry.version == answer.version
            ]
        ids = tuple(candidate.entry.id for candidate in found)
        self._remember(Meaning(answer.version, ids, self._meaning.ran))
        return found

    def _remembered(self) -> list[Candidate]:
        """A pin can also be met by whatever else brought that version into the cache."""
        cached = self._cached()
        found = [cached[id_] for id_ in self._meaning.artifacts if id_ in cached]
        if not found and not self._reference.channel:
            found = [
                Candidate(self._job.supply, entry)
                for entry in self._cache.numbered_entries(self._reference.name)
                if not trust.why_not_asked_for(entry, self._query)
            ]
            found.sort(key=lambda candidate: -specificity(candidate.entry.manifest.target))
        if not found:
            self._job.trail.note("cache", Miss("absent", f"it holds nothing for {self._reference}"))
        return found

    def _last_run(self, passed: set[str]) -> Loaded | None:
        ran = [candidate for candidate in self._ran() if candidate.entry.id not in passed]
        newest = {c.entry.manifest.signature: c for c in reversed(self._usable(ran))}
        loaded = self._load_one_of([*newest.values()])
        if loaded:
            loaded.fell_back = True
            self._job.trail.note("channel", Miss("", f"version {loaded.version} ran on it last"))
        return loaded

    def _ran(self) -> list[Candidate]:
        """Return what has run through this reference and is still cached, highest version first."""
        cached = self._cached()
        return [cached[id_] for id_ in self._meaning.ran if id_ in cached]

    def _cached(self) -> dict[str, Candidate]:
        entries = list(self._cache.signed_entries(self._reference.name))
        return {entry.id: Candidate(self._job.supply, entry) for entry in reversed(entries)}

    def _usable(self, candidates: Sequence[Candidate]) -> list[Candidate]:
        """Return those that are genuine, and that can run here in one form or the other."""
        usable = []
        for candidate in candidates:
            miss = self._job.why_not(candidate, self._query, why_unfit_by_name)
            if miss is None or self._has_portable_form(candidate):
                usable.append(candidate)
            else:
                self._job.pass_over(candidate, miss)
        return usable

    def _has_portable_form(self, candidate: Candidate) -> bool:
        miss = self._job.why_not(candidate, self._query, why_not_portable)
        return miss is None and candidate.entry.manifest.portable is not None

    def _prefetch(self, candidates: Sequence[Candidate]) -> None:
        first = {c.entry.manifest.signature: c for c in reversed(candidates)}
        for candidate in first.values():
            manifest = candidate.entry.manifest
            candidate.prefetch([manifest.interface])
            if len(first) == 1 and why_unfit_by_name(manifest.target, self._job.machine) is None:
                examples = manifest.examples if self._given is None else None
                candidate.prefetch([manifest.executable, examples, *manifest.constants])

    def _load_one_of(self, candidates: Sequence[Candidate]) -> Loaded | None:
        chosen = self._with_signature(candidates)
        for original, candidate, is_portable in self._ways(chosen):
            with self._job.trying(candidate):
                loaded = self._load(candidate, is_portable)
                for used in {original, candidate}:
                    self._job.note_unkept(used.keep())
                loaded.version, loaded.artifact = original.entry.version, original.entry.id
                self._record_run(original)
                return loaded
        return None

    def _ways(self, chosen: Sequence[Candidate]) -> Iterator[tuple[Candidate, Candidate, bool]]:
        """Yield an artifact, what to load for it, and whether to compile that: fastest first."""
        job = self._job
        for candidate in chosen:
            if mismatch := why_unfit_by_name(candidate.entry.manifest.target, job.machine):
                job.pass_over(candidate, Miss(mismatch.what, str(mismatch)))
            else:
                yield candidate, candidate, False
        originals = {candidate.entry.id: candidate for candidate in chosen}
        for entry in self._cache.local_entries(self._reference.name):
            original = originals.get(entry.twin or "")
            if (
                original
                and entry.manifest.interface == original.entry.manifest.interface
                and entry.manifest.program_hash == original.entry.manifest.program_hash
                and why_unfit_by_name(entry.manifest.target, job.machine) is None
            ):
                yield original, Candidate(job.supply, entry, local=True), False
        for candidate in filter(self._has_portable_form, chosen):
            if job.allow_compile:
                yield candidate, candidate, True
            else:
                job.pass_over(candidate, Miss("", "its portable form needs allow_compile"))

    def _with_signature(self, candidates: Sequence[Candidate]) -> list[Candidate]:
        """Return the candidates with the one signature that the robot's arguments select."""
        matching = []
        for candidate in candidates:
            with self._job.trying(candidate):
                self._check_arguments(candidate)
                matching.append(candidate)
        if self._given is None:
            matching = self._as_it_ran(matching) or matching
        choices = {c.entry.manifest.signature: c.entry.manifest.inputs for c in matching}
        if len(choices) > 1:
            what = (
                "pass args= to choose one" if self._given is None else "the arguments fit them all"
            )
            reason = f"there are {len(choices)} signatures; {what}: {' or '.join(choices.values())}"
            self._job.trail.note("signature", Miss("signature", reason))
            self.signature_differed = True
            return []
        return matching

    def _as_it_ran(self, candidates: Sequence[Candidate]) -> list[Candidate]:
        """A signature that CI adds to a channel's version must not stop a robot from booting."""
        if len({candidate.entry.manifest.signature for candidate in candidates}) < 2:
            return []
        ran = {candidate.entry.manifest.signature for candidate in self._ran()}
        return [candidate for candidate in candidates if candidate.entry.manifest.signature in ran]

    def _check_arguments(self, candidate: Candidate) -> None:
        if self._given is None:
            return
        args, kwargs = self._given
        signature = DescribedSignature(self._reference.name, candidate.interface())
        try:
            indices = signature.locate(len(args), list(kwargs))
            for index, value in zip(indices, [*args, *kwargs.values()], strict=True):
                signature.check(index, value)
            # `args` has no way to give keywords, so only those may be left out.
            if any(
                not p.by_keyword for i, p in enumerate(signature.parameters) if i not in indices
            ):
                signature.locate_all(len(args), list(kwargs))
        except SignatureError as error:
            self.signature_differed = True
            raise MissError("signature", str(error).splitlines()[0]) from None

    def _load(self, candidate: Candidate, is_portable: bool) -> Loaded:
        job, manifest = self._job, candidate.entry.manifest
        job.signature, job.inputs = manifest.signature, manifest.inputs
        code = manifest.portable if is_portable and manifest.portable else manifest.executable
        # The two forms are judged apart, so that one can serve where the other kills.
        attempt = code.digest if is_portable else candidate.entry.id
        job.check_quarantine(attempt)
        with job.trail.timed("fetch"):
            candidate.prefetch([code, *manifest.constants])
            interface = candidate.interface()
            lapack.prepare(interface.custom_calls)
            data, constants = candidate.content(code), candidate.constants({})
            signature = DescribedSignature(manifest.name, interface)
            examples = own_examples(signature, *self._given) if self._given else None
            if examples is None and manifest.examples:
                with contextlib.suppress(MissError):
                    stored = candidate.content(manifest.examples)
                    examples = examples_from(stored, signature, interface.pack)
        with self._cache.quarantine.attempt(attempt):
            if is_portable:
                from jaxdepot.boot.compiling import compile_portable

                flat = compile_portable(job, candidate, data, constants)
            else:
                with job.trail.timed("load"):
                    flat = Flat.load(data, interface, job.machine.backend, constants)
            runner = caller_for(flat, signature, interface.pack, interface.output_leaves)
            loaded = Loaded(runner, "registry" if candidate.was_downloaded else "cache", examples)
            if is_portable:
                loaded.source = "portable"
            return job.finish(loaded, interface.effects)

    def _record_run(self, original: Candidate) -> None:
        """Earlier versions stay on record, for after a yank. Later ones were taken back."""
        entry = original.entry
        if not self._reference.channel or self._meaning.ran[:1] == (entry.id,):
            return
        earlier = [candidate.entry for candidate in self._ran()]
        kept = [
            other
            for other in earlier
            if other.manifest.signature != entry.manifest.signature
            or (other.version or 0) < (entry.version or 0)
        ]
        ran = sorted([entry, *kept], key=lambda e: (-(e.version or 0), e.id))[:_REMEMBERED_RUNS]
        self._remember(dataclasses.replace(self._meaning, ran=tuple(e.id for e in ran)))

    def _remember(self, meaning: Meaning) -> None:
        self._meaning = meaning
        self._cache.hearsay.remember(self._reference, meaning)
