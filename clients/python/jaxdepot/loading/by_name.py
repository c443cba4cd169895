"""Loading `"name@channel"` or a pinned version, where the robot may have no source."""

import functools
import itertools
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence

from jaxdepot.arguments.checks import InterfaceChecker
from jaxdepot.arguments.interface import Parameter
from jaxdepot.arguments.selection import Arguments
from jaxdepot.cache.store import CacheEntry
from jaxdepot.errors import NoArtifactError, NoSuchSignatureError, SignatureError
from jaxdepot.loading.artifact import load_artifact
from jaxdepot.loading.candidate import Candidate
from jaxdepot.loading.context import LoadContext, Loaded
from jaxdepot.loading.load_log import MissError, describe
from jaxdepot.protocol import target
from jaxdepot.protocol.names import Reference
from jaxdepot.protocol.resolving import Query
from jaxdepot.protocol.target import Mismatch, Target


class ByName:
    """Finds the builds of one reference. `releases` says in which order they are tried."""

    def __init__(
        self,
        context: LoadContext,
        reference: Reference,
        given: Arguments | None,
        inputs: str | None = None,  # in place of arguments: words that the signature must have
        parameters: Sequence[Parameter] = (),  # and the arrays and trees that it must take
    ) -> None:
        self.query = Query(reference=str(reference))
        self.context, self._log, self._cache = context, context.log, context.fetcher.cache
        self.reference, self._given, self._inputs = reference, given, inputs
        self._required = parameters
        self.parameters: Sequence[Parameter] = ()  # of the build that it loaded last
        self.failure: type[NoArtifactError] = NoArtifactError  # what to raise if nothing loads
        self._release: str | None = None  # the only one that is tried, if set
        self._is_last_resort = self._is_on_disk = False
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

    def in_each_runtime(
        self, step: Callable[["ByName"], Loaded | None], release: str | None
    ) -> Loaded | None:
        """Try a step on the builds of one release or of any, and then in jax if that may follow."""
        self._release = release
        if (loaded := step(self)) or not self._in_jax:
            return loaded
        if loaded := self._in_jax.in_each_runtime(step, release):
            other = self._in_jax.context
            self.context.signature, self.context.inputs = other.signature, other.inputs
            self.parameters = self._in_jax.parameters
        return loaded

    @functools.cached_property
    def _in_jax(self) -> "ByName | None":
        if not (context := self.context.in_jax):
            return None
        try:
            return ByName(context, self.reference, self._given, self._inputs, self._required)
        except Exception as error:  # noqa: BLE001 - a jax that is broken must not stop a native boot
            self._log.note("runtime", "", f"jax cannot be used: {describe(error)}")
            return None

    def means(self, running: Loaded) -> bool:
        """Return whether the reference still means what runs, as far as is known."""
        return running.entry is not None and self._wanted in (None, running.version)

    def may_keep(self, running: Loaded) -> bool:
        """Return whether what runs has not been yanked, rolled back or rejected."""
        return running.entry is None or not (
            self._cache.metadata.flags(running.entry.id).yanked
            or running.entry.id in self._cache.metadata.resolved(self.reference).withdrawn
            or self._cache.rejections.holds(self.reference, running.version)
        )

    def wants_rejected(self) -> bool:
        """Return whether the reference means a version that this robot has rejected."""
        return self._cache.rejections.holds(self.reference, self._wanted)

    def wanted_release(self) -> str | None:
        """Return the label of the version that the reference means, if it has one."""
        entries = [c.entry for c in self._offered] or self._on_disk()
        labels = (entry.manifest.release for entry in entries if entry.version == self._wanted)
        return next(labels, None) or (self._in_jax and self._in_jax.wanted_release()) or None

    def releases(self) -> dict[str, bool]:
        """Return the labels that it may serve, best first, and whether each has run here."""
        ran, wanted = self._cache.metadata.resolved(self.reference).ran, self.wanted_release()
        found = {wanted: False} if wanted else {}
        for entry in self._on_disk():
            if label := entry.manifest.release:
                found[label] = found.get(label, False) or entry.id in ran
        return found

    def _on_disk(self) -> list[CacheEntry]:
        name, resolved = self.reference.name, self._cache.metadata.resolved(self.reference)
        return [e for a in resolved.best_first() for e in self._cache.signed_entries(name, a)]

    @functools.cached_property
    def _wanted(self) -> int | None:
        answer = self.context.ask(self.query)
        known = answer.version if answer else self._cache.metadata.resolved(self.reference).version
        return self.reference.version or known

    def load_wanted(self) -> Loaded | None:
        """Try the version that the reference means: as it is offered, then as the disk has it."""
        answer, self.context.wanted = self.context.ask(self.query), self._wanted
        loaded = self._load_one_of(self._offered)
        if answer and (loaded is None or loaded.source == "portable"):
            self._log.note_rejections(answer.rejected)
        return loaded or self._from_disk(self._is_wanted)

    def _is_wanted(self, version: int | None) -> bool:
        return version == self._wanted or not self.reference.channel

    def load_older(self) -> Loaded | None:
        """Try the other versions on disk that the channel has meant."""
        loaded = self._from_disk(lambda version: not self._is_wanted(version))
        if not (self._is_on_disk or self.context.ask(self.query)):
            self._log.note("cache", "absent", f"it holds nothing for {self.reference}")
        return loaded

    @functools.cached_property
    def _offered(self) -> list[Candidate]:
        if not (answer := self.context.ask(self.query)):
            return []
        both = *answer.offers, *answer.portable
        offers = {offer.manifest: offer for offer in both if offer.version == answer.version}
        if answer.absent or not (offers or answer.rejected):
            self._log.note("registry", "absent", answer.absent or "it offers nothing")
        return self._usable([Candidate.offered(self.context.fetcher, o) for o in offers.values()])

    def _from_disk(self, is_tried: Callable[[int | None], bool]) -> Loaded | None:
        """Try versions that are not withdrawn, from the registry's last answer down."""
        resolved = self._cache.metadata.resolved(self.reference)
        passed = {candidate.entry.id for candidate in self._offered}
        for version, artifacts in itertools.groupby(resolved.best_first(), resolved.offered.get):
            entries = self._entries(artifacts if is_tried(version) else ())
            found = [Candidate(self.context.fetcher, entry) for entry in entries]
            found.sort(key=lambda candidate: -target.specificity(candidate.entry.manifest.target))
            self._is_on_disk = self._is_on_disk or bool(found)
            if found and (loaded := self._load_one_of(self._usable(found), passed)):
                return loaded
        return None

    def last_resort(self) -> Loaded | None:
        """Try again, with the builds that are quarantined or rejected."""
        self._log.note("cache", "", "nothing else is left, so what was set aside is tried")
        self._is_last_resort = True
        return self.load_wanted() or self.load_older()

    def _entries(self, artifacts: Iterable[str]) -> Iterator[CacheEntry]:
        for artifact in artifacts:
            entries = self._cache.signed_entries(self.reference.name, artifact)
            yield from filter(self.context.runs, entries)

    def _why_unfit(self, built_for: Target, _: object = None) -> Mismatch | None:
        return target.why_unfit_by_name(built_for, self.context.machine_for(built_for.backend))

    def _has_portable_form(self, candidate: Candidate) -> bool:
        def fit(built_for: Target, _: Target) -> Mismatch | None:
            return target.why_not_portable(built_for, self.context.machine_for(built_for.backend))

        miss = candidate.why_not(self.query, self.context.machine, fit)
        return miss is None and candidate.entry.manifest.portable is not None

    def _usable(self, candidates: Sequence[Candidate]) -> list[Candidate]:
        """Return those that are genuine and can run here, nearest to our settings first."""
        usable = []
        for candidate in candidates:
            miss = candidate.why_not(self.query, self.context.machine, self._why_unfit)
            if miss is None or self._has_portable_form(candidate):
                usable.append(candidate)
            else:
                candidate.pass_over(self._log, *miss)
        return sorted(usable, key=self._distance)

    def _distance(self, candidate: Candidate) -> int:
        return target.trace_distance(candidate.entry.manifest.target, self.context.machine)

    def _load_one_of(
        self, candidates: Sequence[Candidate], passed: Collection[str] = ()
    ) -> Loaded | None:
        """Load one of a single version's builds, but none that has `passed`, and record the run."""
        context = self.context
        candidates = [candidate for candidate in candidates if self._admits(candidate)]
        chosen = [c for c in self._with_signature(candidates) if c.entry.id not in passed]
        for original, candidate, is_portable in self._ways(chosen):
            with candidate.trying(self._log):
                manifest = candidate.entry.manifest
                context.machine = context.machine_for(manifest.target.backend)
                context.signature, context.inputs = manifest.signature, manifest.inputs
                how = {"is_portable": is_portable, "despite_quarantine": self._is_last_resort}
                checker = self._checker(candidate)
                loaded = load_artifact(context, candidate, checker, self._given, {}, **how)
                if original is not candidate:
                    self._log.note_unkept(original.keep())
                self.parameters = candidate.interface.parameters
                loaded.entry, loaded.version = original.entry, original.entry.version
                if self.reference.channel and loaded.version != self._wanted:
                    loaded.fell_back = True
                    reason = f"version {loaded.version} is the best of its builds on this disk"
                    self._log.note("channel", "", reason)
                return loaded
        return None

    def _admits(self, candidate: Candidate) -> bool:
        if self._release not in (None, candidate.entry.manifest.release):
            return False
        is_rejected = self._cache.rejections.holds(self.reference, candidate.entry.version)
        if is_rejected and not self._is_last_resort:
            candidate.pass_over(self._log, "rejected", "this robot has rejected it")
        return self._is_last_resort or not is_rejected

    def _ways(self, chosen: Sequence[Candidate]) -> Iterator[tuple[Candidate, Candidate, bool]]:
        """Yield an artifact, what to load for it, and whether to compile that: fastest first."""
        for candidate in chosen:
            if mismatch := self._why_unfit(candidate.entry.manifest.target):
                candidate.pass_over(self._log, mismatch.what, str(mismatch))
            else:
                yield candidate, candidate, False
        originals = {candidate.entry.id: candidate for candidate in chosen}
        for entry in self._cache.local_entries(self.reference.name):
            original = originals.get(entry.upstream_id or "")
            if (
                original
                and entry.manifest.interface == original.entry.manifest.interface
                and entry.manifest.program_hash == original.entry.manifest.program_hash
                and self._why_unfit(entry.manifest.target) is None
            ):
                yield original, Candidate(self.context.fetcher, entry, is_local=True), False
        for candidate in filter(self._has_portable_form, chosen):
            if self.context.allow_compile:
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
            self.failure = NoSuchSignatureError
            return []
        return [c for c in matching if c.entry.manifest.signature in choices]

    def _as_it_ran(self, candidates: Sequence[Candidate]) -> list[Candidate]:
        """Return the candidates of a signature that has run here or, if none has, is on disk.

        A signature that CI adds to a version must not stop a robot from booting.
        """
        if len({candidate.entry.manifest.signature for candidate in candidates}) < 2:
            return []
        resolved = self._cache.metadata.resolved(self.reference)
        on_disk = (entry.manifest.signature for entry in self._entries(resolved.offered))
        known = {*resolved.ran.values()} or {*on_disk}
        return [c for c in candidates if c.entry.manifest.signature in known]

    def _check_arguments(self, candidate: Candidate) -> None:
        if self._inputs and self._inputs not in (inputs := candidate.entry.manifest.inputs):
            raise MissError("signature", f"its inputs are {inputs}")
        # The words name no keys, and only count the arrays of a large tree.
        if self._required and _arrays(self._required) != _arrays(candidate.interface.parameters):
            raise MissError("signature", "it takes other arrays or trees than what runs")
        try:
            if self._given:
                self._checker(candidate).check_leading(*self._given)
        except SignatureError as error:
            self.failure = NoSuchSignatureError
            raise MissError("signature", str(error).splitlines()[0]) from None

    def _checker(self, candidate: Candidate) -> InterfaceChecker:
        trees = self.context.runtime.trees
        checker = InterfaceChecker(self.reference.name, candidate.interface, trees, _fingerprint)
        checker.takes_numpy_forms = self.context.machine.runtime == "native"
        return checker


def _arrays(parameters: Sequence[Parameter]) -> list[object]:
    return [(parameter.leaves, parameter.tree) for parameter in parameters]


def _fingerprint(value: object) -> str | None:
    """Hash static data that the stored digest does not match, as the first release did."""
    try:
        from jaxdepot.source.fingerprint.identity import exact_fingerprint
    except ModuleNotFoundError:  # it needs jax
        return None
    return exact_fingerprint(value)
