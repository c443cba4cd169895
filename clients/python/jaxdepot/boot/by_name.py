"""The ladder for `load("name@channel")` and pins, where the robot may have no source."""

import contextlib
import itertools
from collections.abc import Collection, Generator, Iterable, Iterator, Sequence
from typing import Any

from jaxdepot.boot.backends import machine_for_artifact, on_own_backend
from jaxdepot.boot.by_function import by_function
from jaxdepot.boot.candidate import Candidate
from jaxdepot.boot.job import Job, Ladder, Loaded
from jaxdepot.boot.trail import Miss, MissError
from jaxdepot.boot.warm import own_examples
from jaxdepot.cache.store import Entry
from jaxdepot.calling import lapack
from jaxdepot.calling.assembly import caller_for, examples_from
from jaxdepot.calling.flat import Flat
from jaxdepot.calling.signature import DescribedSignature
from jaxdepot.errors import NoArtifactError, NoSuchSignatureError, SignatureError
from jaxdepot.program import Arguments, Program
from jaxdepot.protocol.names import Reference
from jaxdepot.protocol.resolving import Answer, Query
from jaxdepot.protocol.target import (
    specificity,
    trace_distance,
    why_not_portable,
    why_unfit_by_name,
)

_why_unfit = on_own_backend(why_unfit_by_name)
_why_not_portable = on_own_backend(why_not_portable)


def by_name(
    job: Job, reference: Reference, args: tuple[Any, ...] | None, fallback: Program | None
) -> Ladder:
    """Load the best build of a reference, else `fallback`, else a build that is quarantined."""
    # The robot will call whatever it gets as it would call its fallback.
    given = (
        (args, {}) if args is not None else (fallback.args, fallback.kwargs) if fallback else None
    )
    search = _Search(job, reference, given)
    if loaded := (yield from search.run()):
        return loaded
    try:
        if fallback is not None:
            loaded = yield from by_function(job, fallback)
            loaded.fell_back = True
            return loaded
    except NoArtifactError:
        if loaded := search.last_resort():
            return loaded
        raise
    if loaded := search.last_resort():
        return loaded
    kind = NoSuchSignatureError if search.signature_differed else NoArtifactError
    raise job.failure(f"{reference} cannot be loaded, and there is no fallback", kind)


class _Search:
    """Tries what the registry offers, then every build on disk that the reference has meant."""

    def __init__(self, job: Job, reference: Reference, given: Arguments | None) -> None:
        self.signature_differed = False
        self._job = job
        self._reference = reference
        self._given = given
        self._query = Query(reference=str(reference))
        self._cache = job.supply.cache
        self._tried: list[Sequence[Candidate]] = []
        self._heeds_quarantine = True
        job.channel, job.wanted = reference.channel, reference.version

    def run(self) -> Generator[Query | None, Any, Loaded | None]:
        job = self._job
        answer: Answer | None = yield from job.ask(self._query)
        offered = self._usable(self._offered(answer)) if answer else []
        job.wanted = job.wanted or (answer.version if answer else None)
        self._prefetch(offered)
        yield None
        loaded = self._load_one_of(offered)
        if answer is not None and (loaded is None or loaded.source == "portable"):
            job.note_rejections(answer.rejected)
        return loaded or self._from_disk(answer is not None, {c.entry.id for c in offered})

    def last_resort(self) -> Loaded | None:
        """Try the quarantined builds: one that may kill the process beats none at all."""
        if not self._job.trail.quarantined:
            return None
        self._heeds_quarantine = False
        self._job.trail.note("cache", Miss("", "nothing else is left, so quarantine is set aside"))
        return next(filter(None, map(self._load_one_of, list(self._tried))), None)

    def _offered(self, answer: Answer) -> list[Candidate]:
        offers = {
            offer.manifest: offer
            for offer in (*answer.offers, *answer.portable)
            if offer.version == answer.version
        }
        if answer.absent or not (offers or answer.rejected):
            self._job.trail.note("registry", Miss("absent", answer.absent or "it offers nothing"))
        return [Candidate.offered(self._job.supply, offer) for offer in offers.values()]

    def _from_disk(self, has_answer: bool, passed: Collection[str]) -> Loaded | None:
        """Try each version that is not withdrawn, from the registry's last answer down."""
        job, resolved = self._job, self._cache.metadata.resolved(self._reference)
        if not has_answer:
            job.wanted = job.wanted or resolved.version
        is_empty = not has_answer
        for _, artifacts in itertools.groupby(resolved.best_first(), resolved.offered.get):
            found = [Candidate(job.supply, entry) for entry in self._entries(artifacts)]
            found.sort(key=lambda candidate: -specificity(candidate.entry.manifest.target))
            is_empty = is_empty and not found
            if loaded := self._load_one_of(self._usable(found), passed):
                return loaded
        if is_empty:
            job.trail.note("cache", Miss("absent", f"it holds nothing for {self._reference}"))
        return None

    def _entries(self, artifacts: Iterable[str]) -> Iterator[Entry]:
        for artifact in artifacts:
            yield from self._cache.signed_entries(self._reference.name, artifact)

    def _usable(self, candidates: Sequence[Candidate]) -> list[Candidate]:
        """Return those that are genuine and can run here, nearest to our settings first."""
        usable = []
        for candidate in candidates:
            miss = self._job.why_not(candidate, self._query, _why_unfit)
            if miss is None or self._has_portable_form(candidate):
                usable.append(candidate)
            else:
                self._job.pass_over(candidate, miss)
        return sorted(usable, key=self._distance)

    def _distance(self, candidate: Candidate) -> int:
        return trace_distance(candidate.entry.manifest.target, self._job.machine)

    def _has_portable_form(self, candidate: Candidate) -> bool:
        miss = self._job.why_not(candidate, self._query, _why_not_portable)
        return miss is None and candidate.entry.manifest.portable is not None

    def _prefetch(self, candidates: Sequence[Candidate]) -> None:
        first = {c.entry.manifest.signature: c for c in reversed(candidates)}
        for candidate in first.values():
            manifest = candidate.entry.manifest
            candidate.prefetch([manifest.interface])
            if len(first) == 1 and _why_unfit(manifest.target, self._job.machine) is None:
                examples = manifest.examples if self._given is None else None
                candidate.prefetch([manifest.executable, examples, *manifest.constants])

    def _load_one_of(
        self, candidates: Sequence[Candidate], passed: Collection[str] = ()
    ) -> Loaded | None:
        """Load one of a single version's builds, but none that has `passed`, and record the run."""
        job = self._job
        self._tried.append(candidates)
        chosen = [c for c in self._with_signature(candidates) if c.entry.id not in passed]
        for original, candidate, is_portable in self._ways(chosen):
            with job.trying(candidate):
                loaded = self._load(candidate, is_portable)
                self._cache.metadata.record_run(self._reference, original.entry)
                for used in {original, candidate}:
                    job.note_unkept(used.keep())
                loaded.version, loaded.artifact = original.entry.version, original.entry.id
                if self._reference.channel and loaded.version != job.wanted:
                    loaded.fell_back = True
                    reason = f"version {loaded.version} is the best of its builds on this disk"
                    job.trail.note("channel", Miss("", reason))
                return loaded
        return None

    def _ways(self, chosen: Sequence[Candidate]) -> Iterator[tuple[Candidate, Candidate, bool]]:
        """Yield an artifact, what to load for it, and whether to compile that: fastest first."""
        job = self._job
        for candidate in chosen:
            if mismatch := _why_unfit(candidate.entry.manifest.target, job.machine):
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
                and _why_unfit(entry.manifest.target, job.machine) is None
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
        nearest = [c for c in matching if self._distance(c) == self._distance(matching[0])]
        choices = {c.entry.manifest.signature: c.entry.manifest.inputs for c in nearest}
        if len(choices) > 1:
            what = (
                "pass args= to choose one" if self._given is None else "the arguments fit them all"
            )
            reason = f"there are {len(choices)} signatures; {what}: {' or '.join(choices.values())}"
            self._job.trail.note("signature", Miss("signature", reason))
            self.signature_differed = True
            return []
        return [c for c in matching if c.entry.manifest.signature in choices]

    def _as_it_ran(self, candidates: Sequence[Candidate]) -> list[Candidate]:
        """Return the candidates of a signature that has run here or, if none has, is on disk.

        A signature that CI adds to a version must not stop a robot from booting.
        """
        if len({candidate.entry.manifest.signature for candidate in candidates}) < 2:
            return []
        resolved = self._cache.metadata.resolved(self._reference)
        known = {*resolved.ran.values()} or {
            entry.manifest.signature for entry in self._entries(resolved.offered)
        }
        return [
            candidate for candidate in candidates if candidate.entry.manifest.signature in known
        ]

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
        job.machine = machine_for_artifact(manifest.target, job.machine)
        job.signature, job.inputs = manifest.signature, manifest.inputs
        code = manifest.portable if is_portable and manifest.portable else manifest.executable
        # The two forms are judged apart, so that one can serve where the other kills.
        attempt = code.digest if is_portable else candidate.entry.id
        if self._heeds_quarantine:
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
