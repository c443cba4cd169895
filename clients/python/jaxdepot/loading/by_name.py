"""Loading `"name@channel"` or a pinned version, where the robot may have no source."""

import functools
import itertools
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence

from jaxdepot.arguments.checks import InterfaceChecker
from jaxdepot.arguments.selection import Arguments
from jaxdepot.cache.store import CacheEntry
from jaxdepot.errors import NoArtifactError, NoSuchSignatureError, SignatureError
from jaxdepot.loading.artifact import load_artifact
from jaxdepot.loading.candidate import Candidate
from jaxdepot.loading.context import LoadContext, Loaded
from jaxdepot.loading.load_log import MissError
from jaxdepot.protocol import target
from jaxdepot.protocol.names import Reference
from jaxdepot.protocol.resolving import Query
from jaxdepot.protocol.target import Mismatch, Target


class ByName:
    """Tries in turn: the registry's offers, each build on disk, the fallback, and quarantine.

    Where the native runtime can fall back to jax, the version that the reference means goes ahead
    of an older one, whichever runtime has it.
    """

    def __init__(
        self,
        context: LoadContext,
        reference: Reference,
        given: Arguments | None,
        fallback: Callable[[], Loaded] | None,
        inputs: str | None = None,  # for an export, which has no arguments: words of a signature
    ) -> None:
        self.query = Query(reference=str(reference))
        self._context, self._log, self._cache = context, context.log, context.fetcher.cache
        self._reference, self._given, self._fallback = reference, given, fallback
        self._inputs = inputs
        self._tried: list[Sequence[Candidate]] = []
        self._signature_differed = self._despite_quarantine = self._is_on_disk = False
        self._in_jax: ByName | None = None
        context.channel, context.wanted = reference.channel, reference.version
        context.machine = context.runtime.target(arguments=given and given[0])

    def prefetch(self) -> None:
        """Start downloading each signature's interface, and all of a build that has no rival."""
        first = {c.entry.manifest.signature: c for c in reversed(self._offered)}
        for candidate in first.values():
            manifest = candidate.entry.manifest
            candidate.prefetch([manifest.interface])
            if len(first) == 1 and self._why_unfit(manifest.target) is None:
                examples = manifest.examples if self._given is None else None
                candidate.prefetch([manifest.executable, examples, *manifest.constants])

    def load(self) -> Loaded:
        """Return the first that works, or raise `NoArtifactError`."""
        for step in ByName.load_wanted, ByName._load_older:
            if loaded := step(self) or self._with_jax(step):
                return loaded
        try:
            if self._fallback:
                loaded = self._fallback()
                loaded.fell_back = True
                return loaded
            kind = NoSuchSignatureError if self._signature_differed else NoArtifactError
            message = f"{self._reference} cannot be loaded, and there is no fallback"
            raise kind(message, self._log.lines)
        except Exception as error:
            if self._context.allow_compile and not isinstance(error, NoArtifactError):
                raise  # the loader compiles the fallback plainly
            if loaded := self._last_resort() or self._with_jax(ByName._last_resort):
                return loaded
            raise

    def _with_jax(self, step: Callable[["ByName"], Loaded | None]) -> Loaded | None:
        context = self._context.in_jax
        if context is None:
            return None
        self._in_jax = self._in_jax or ByName(context, self._reference, self._given, None)
        if loaded := step(self._in_jax):
            self._context.signature, self._context.inputs = context.signature, context.inputs
        return loaded

    def load_wanted(self) -> Loaded | None:
        """Try the version that the reference means: as it is offered, then as the disk has it."""
        context = self._context
        answer = context.ask(self.query)
        known = answer.version if answer else self._cache.metadata.resolved(self._reference).version
        context.wanted = context.wanted or known
        loaded = self._load_one_of(self._offered)
        if answer and (loaded is None or loaded.source == "portable"):
            self._log.note_rejections(answer.rejected)
        return loaded or self._from_disk(self._is_wanted)

    def _is_wanted(self, version: int | None) -> bool:
        return version == self._context.wanted or not self._reference.channel

    def _load_older(self) -> Loaded | None:
        loaded = self._from_disk(lambda version: not self._is_wanted(version))
        if not (self._is_on_disk or self._context.ask(self.query)):
            self._log.note("cache", "absent", f"it holds nothing for {self._reference}")
        return loaded

    @functools.cached_property
    def _offered(self) -> list[Candidate]:
        if not (answer := self._context.ask(self.query)):
            return []
        both = *answer.offers, *answer.portable
        offers = {offer.manifest: offer for offer in both if offer.version == answer.version}
        if answer.absent or not (offers or answer.rejected):
            self._log.note("registry", "absent", answer.absent or "it offers nothing")
        return self._usable([Candidate.offered(self._context.fetcher, o) for o in offers.values()])

    def _from_disk(self, is_tried: Callable[[int | None], bool]) -> Loaded | None:
        """Try versions that are not withdrawn, from the registry's last answer down."""
        resolved = self._cache.metadata.resolved(self._reference)
        passed = {candidate.entry.id for candidate in self._offered}
        for version, artifacts in itertools.groupby(resolved.best_first(), resolved.offered.get):
            entries = self._entries(artifacts if is_tried(version) else ())
            found = [Candidate(self._context.fetcher, entry) for entry in entries]
            found.sort(key=lambda candidate: -target.specificity(candidate.entry.manifest.target))
            self._is_on_disk = self._is_on_disk or bool(found)
            if found and (loaded := self._load_one_of(self._usable(found), passed)):
                return loaded
        return None

    def _last_resort(self) -> Loaded | None:
        """Try the quarantined builds, since one that may crash is better than none."""
        if not self._log.quarantined:
            return None
        self._despite_quarantine = True
        self._log.note("cache", "", "nothing else is left, so quarantine is set aside")
        return next(filter(None, map(self._load_one_of, list(self._tried))), None)

    def _entries(self, artifacts: Iterable[str]) -> Iterator[CacheEntry]:
        for artifact in artifacts:
            entries = self._cache.signed_entries(self._reference.name, artifact)
            yield from filter(self._context.runs, entries)

    def _why_unfit(self, built_for: Target, _: object = None) -> Mismatch | None:
        return target.why_unfit_by_name(built_for, self._context.machine_for(built_for.backend))

    def _has_portable_form(self, candidate: Candidate) -> bool:
        def fit(built_for: Target, _: Target) -> Mismatch | None:
            return target.why_not_portable(built_for, self._context.machine_for(built_for.backend))

        miss = candidate.why_not(self.query, self._context.machine, fit)
        return miss is None and candidate.entry.manifest.portable is not None

    def _usable(self, candidates: Sequence[Candidate]) -> list[Candidate]:
        """Return those that are genuine and can run here, nearest to our settings first."""
        usable = []
        for candidate in candidates:
            miss = candidate.why_not(self.query, self._context.machine, self._why_unfit)
            if miss is None or self._has_portable_form(candidate):
                usable.append(candidate)
            else:
                candidate.pass_over(self._log, *miss)
        return sorted(usable, key=self._distance)

    def _distance(self, candidate: Candidate) -> int:
        return target.trace_distance(candidate.entry.manifest.target, self._context.machine)

    def _load_one_of(
        self, candidates: Sequence[Candidate], passed: Collection[str] = ()
    ) -> Loaded | None:
        """Load one of a single version's builds, but none that has `passed`, and record the run."""
        context = self._context
        self._tried.append(candidates)
        chosen = [c for c in self._with_signature(candidates) if c.entry.id not in passed]
        for original, candidate, is_portable in self._ways(chosen):
            with candidate.trying(self._log):
                manifest = candidate.entry.manifest
                context.machine = context.machine_for(manifest.target.backend)
                context.signature, context.inputs = manifest.signature, manifest.inputs
                how = {"is_portable": is_portable, "despite_quarantine": self._despite_quarantine}
                checker = self._checker(candidate)
                loaded = load_artifact(context, candidate, checker, self._given, {}, **how)
                self._cache.metadata.record_run(self._reference, original.entry)
                if original is not candidate:
                    self._log.note_unkept(original.keep())
                loaded.version = original.entry.version
                if self._reference.channel and loaded.version != context.wanted:
                    loaded.fell_back = True
                    reason = f"version {loaded.version} is the best of its builds on this disk"
                    self._log.note("channel", "", reason)
                return loaded
        return None

    def _ways(self, chosen: Sequence[Candidate]) -> Iterator[tuple[Candidate, Candidate, bool]]:
        """Yield an artifact, what to load for it, and whether to compile that: fastest first."""
        for candidate in chosen:
            if mismatch := self._why_unfit(candidate.entry.manifest.target):
                candidate.pass_over(self._log, mismatch.what, str(mismatch))
            else:
                yield candidate, candidate, False
        originals = {candidate.entry.id: candidate for candidate in chosen}
        for entry in self._cache.local_entries(self._reference.name):
            original = originals.get(entry.upstream_id or "")
            if (
                original
                and entry.manifest.interface == original.entry.manifest.interface
                and entry.manifest.program_hash == original.entry.manifest.program_hash
                and self._why_unfit(entry.manifest.target) is None
            ):
                yield original, Candidate(self._context.fetcher, entry, is_local=True), False
        for candidate in filter(self._has_portable_form, chosen):
            if self._context.allow_compile:
                yield candidate, candidate, True
            else:
                candidate.pass_over(self._log, "", "its portable form needs allow_compile")

    def _with_signature(self, candidates: Sequence[Candidate]) -> list[Candidate]:
        """Return the candidates with the one signature that the robot's arguments select."""
        matching = []
        for candidate in candidates:
            with candidate.trying(self._log):
                self._check_arguments(candidate)
                matching.append(candidate)
        if self._given is None and self._inputs is None:
            matching = self._as_it_ran(matching) or matching
        nearest = [c for c in matching if self._distance(c) == self._distance(matching[0])]
        choices = {c.entry.manifest.signature: c.entry.manifest.inputs for c in nearest}
        if len(choices) > 1:
            option = "args=" if self._inputs is None else "--inputs"
            what = "the arguments fit them all" if self._given else f"pass {option} to choose one"
            reason = f"there are {len(choices)} signatures; {what}: {' or '.join(choices.values())}"
            self._log.note("signature", "signature", reason)
            self._signature_differed = True
            return []
        return [c for c in matching if c.entry.manifest.signature in choices]

    def _as_it_ran(self, candidates: Sequence[Candidate]) -> list[Candidate]:
        """Return the candidates of a signature that has run here or, if none has, is on disk.

        A signature that CI adds to a version must not stop a robot from booting.
        """
        if len({candidate.entry.manifest.signature for candidate in candidates}) < 2:
            return []
        resolved = self._cache.metadata.resolved(self._reference)
        on_disk = (entry.manifest.signature for entry in self._entries(resolved.offered))
        known = {*resolved.ran.values()} or {*on_disk}
        return [c for c in candidates if c.entry.manifest.signature in known]

    def _check_arguments(self, candidate: Candidate) -> None:
        if self._inputs and self._inputs not in (inputs := candidate.entry.manifest.inputs):
            raise MissError("signature", f"its inputs are {inputs}")
        try:
            if self._given:
                self._checker(candidate).check_leading(*self._given)
        except SignatureError as error:
            self._signature_differed = True
            raise MissError("signature", str(error).splitlines()[0]) from None

    def _checker(self, candidate: Candidate) -> InterfaceChecker:
        trees = self._context.runtime.trees
        checker = InterfaceChecker(self._reference.name, candidate.interface, trees, _fingerprint)
        checker.takes_numpy_forms = self._context.machine.runtime == "native"
        return checker


def _fingerprint(value: object) -> str | None:
    """Hash static data that the stored digest does not match, as the first release did."""
    try:
        from jaxdepot.source.fingerprint.identity import exact_fingerprint
    except ModuleNotFoundError:  # it needs jax
        return None
    return exact_fingerprint(value)
