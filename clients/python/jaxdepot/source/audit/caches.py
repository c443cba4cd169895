"""Accounting for what `functools` caches hold, since a cached value hides the code behind it."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager

from jaxdepot.protocol.manifest import Requirement
from jaxdepot.source.fingerprint.code_origin import library_of
from jaxdepot.source.fingerprint.identity import examine
from jaxdepot.source.fingerprint.memos import Memo, MemoEntry
from jaxdepot.source.fingerprint.values.jax_objects import TRACER
from jaxdepot.source.libraries import requirements
from jaxdepot.source.libraries.requirements import NEEDED, UNKNOWN, call_digest, value_digest
from jaxdepot.source.libraries.state import LibraryState


class CachedValues:
    """Each value is computed again where the audit can see it.

    A robot may hold that result or nothing. A value that was cached before the trace and is not
    that result is state, which a robot must hold too.
    """

    def __init__(self, state: LibraryState) -> None:
        self._state = state
        self._before: list[dict[str, str]] = []  # for each memo, results by their call
        self._after: list[list[MemoEntry]] = []
        self._digests: dict[str, str] = {}

    def note_new_caches(self) -> None:
        """Hash the caches that have come within reach, before the trace can use them."""
        for memo in self._state.memos[len(self._before) :]:
            _drop_tracers(memo)
            state, entries = self._state, memo.entries()
            digests = {call_digest(e, state): value_digest(e.result, state) for e in entries}
            self._before.append(digests)

    def end_trace(self) -> None:
        """Note what each cache holds after the trace."""
        for memo in self._state.memos:
            self._after.append(memo.entries())
            _drop_tracers(memo)

    def recompute(
        self, watching: Callable[[], AbstractContextManager[None]]
    ) -> Iterator[tuple[str, str]]:
        """Compute each value again. Yield the caches that cannot be read, with their library."""
        number = -1
        while (number := number + 1) < len(self._before):  # recomputing may reach further caches
            memo = self._state.memos[number]
            entries = self._after[number] if number < len(self._after) else memo.entries()
            results = {call: NEEDED + digest for call, digest in self._before[number].items()}
            for entry in entries:
                if not _holds_tracer((entry.args, entry.kwargs)):
                    call = call_digest(entry, self._state)
                    fresh = self._fresh(memo, entry, watching)
                    if call not in results or results[call] == NEEDED + fresh != NEEDED + UNKNOWN:
                        results[call] = fresh
            if memo.is_full():  # the trace may have used entries that are gone
                results["others"] = UNKNOWN
            if NEEDED + UNKNOWN in results.values():
                yield memo.label, library_of(memo.function, self._state.analysis.origins)
                results = {call: text for call, text in results.items() if UNKNOWN not in text}
            self._digests |= {f"{number}:{call}": results[call] for call in sorted(results)}

    def requirements(self) -> list[Requirement]:
        """Return the requirement that lists the cached values, if there are any."""
        return [requirements.listing(requirements.CACHED, self._digests)] if self._digests else []

    def _fresh(
        self, memo: Memo, entry: MemoEntry, watching: Callable[[], AbstractContextManager[None]]
    ) -> str:
        try:
            with watching():
                result = memo.function(*memo.bound, *entry.args, **entry.kwargs)
        except Exception:  # noqa: BLE001  then no robot's value can be checked against it
            return UNKNOWN
        return value_digest(result, self._state)


def _drop_tracers(memo: Memo) -> None:
    """Clear a cache that holds a tracer, which would break the next trace."""
    if any(_holds_tracer(entry.result) for entry in memo.entries()):
        memo.clear()


def _holds_tracer(value: object) -> bool:
    return any(doubt.endswith(TRACER) for doubt in examine(value)[1])
