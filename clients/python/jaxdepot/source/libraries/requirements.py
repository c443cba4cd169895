"""What a trace depended on beyond its key, and whether this process has the same."""

import importlib.util
import os
import sys
from collections.abc import Iterator, Sequence

import jax

from jaxdepot.host.collector import collector_paused
from jaxdepot.protocol.documents import sha256
from jaxdepot.protocol.manifest import Requirement
from jaxdepot.protocol.target import Mismatch
from jaxdepot.source.fingerprint.identity import Identity, examine
from jaxdepot.source.fingerprint.memos import MemoEntry
from jaxdepot.source.libraries.packages import package_hash
from jaxdepot.source.libraries.state import LibraryState, label_of

# A requirement's name is one of these, and then, for the first four, what it is about.
PACKAGE, VERSION = "package ", "version of "
VARIABLE, OPTIONAL = "environment variable ", "optional module "
DEVICES, STATE, CACHED = "number of devices", "library state", "cached values"
ASSUMED = "assumed pure"  # among a package's `reads`
UNKNOWN, NEEDED = "unknown", "!"  # a cached value that cannot be read; one that must be there
_DIGITS = 20


def current(name: str) -> Requirement:
    """Return a requirement that is one value, as this process has it."""
    subject = name.rpartition(" ")[2]
    if name.startswith(PACKAGE):
        value = package_hash(subject)[:_DIGITS]
    elif name.startswith(VERSION):
        value = str(importlib.import_module(subject).__version__)
    elif name.startswith(VARIABLE):  # hashed, since manifests are no place for secrets
        text = os.environ.get(name.removeprefix(VARIABLE))
        value = "unset" if text is None else _short(text)
    elif name.startswith(OPTIONAL):
        value = "installed" if _is_installed(subject) else "absent"
    elif name == DEVICES:
        place = f"process {jax.process_index()} of {jax.process_count()}"
        value = f"{jax.local_device_count()} of {jax.device_count()}, {place}"
    else:
        raise LookupError("this jaxdepot does not know such a requirement")
    return Requirement(name, value)


def listing(name: str, digests: dict[str, str]) -> Requirement:
    """Return a requirement that is a series of values, so that a miss can say which differs."""
    reads = tuple(f"{what}={digest}" for what, digest in digests.items())
    return Requirement(name, _short(" ".join(reads)), reads)


def listed(requirement: Requirement) -> dict[str, str]:
    """Undo `listing`."""
    return dict(read.split("=") for read in requirement.reads)


@collector_paused()
def first_unmet(requirements: Sequence[Requirement], identity: Identity) -> Mismatch | None:
    """Return the first requirement that this process does not meet.

    A library that the trace imported late is imported here, as a trace would.
    """
    state = LibraryState(identity)
    for required in requirements:
        try:
            if required.name in (STATE, CACHED):
                check = _unmet_reads if required.name == STATE else _unmet_cached
                if mismatch := next(check(listed(required), state), None):
                    return mismatch
            elif (found := current(required.name).value) != required.value:
                return Mismatch(required.name, required.value, found)
        except Exception as error:  # noqa: BLE001  importing a library can raise anything
            return Mismatch(required.name, required.value, f"{type(error).__name__}: {error}")
    return None


def _unmet_reads(built: dict[str, str], state: LibraryState) -> Iterator[Mismatch]:
    for what, digest in built.items():
        if (found := state.read(what, digest)) != digest:
            yield Mismatch(label_of(what), digest, found)


def _unmet_cached(built: dict[str, str], state: LibraryState) -> Iterator[Mismatch]:
    """Compare what is cached here with what the builder computed for the same arguments."""
    by_memo: dict[int, dict[str, str]] = {}
    for what, digest in built.items():
        index, _, call = what.partition(":")
        by_memo.setdefault(int(index), {})[call] = digest
    for number, results in by_memo.items():
        memo = state.memos[number]
        held = {call_digest(entry, state): entry for entry in memo.entries()}
        for call in results.keys() | held.keys():
            digest = results.get(call, results.get("others", ""))
            if digest and (call in held or digest.startswith(NEEDED)):
                found = value_digest(held[call].result, state) if call in held else "absent"
                if found != digest.removeprefix(NEEDED) or found == UNKNOWN:
                    yield Mismatch(f"the cached value of {memo.label}", digest, found)


def call_digest(entry: MemoEntry, state: LibraryState) -> str:
    """Hash the arguments that a value is cached under."""
    return examine((entry.args, tuple(entry.kwargs.items())), state.analysis.origins)[0][:_DIGITS]


def value_digest(value: object, state: LibraryState) -> str:
    """Hash a cached value, or return `UNKNOWN`."""
    digest, doubts = examine(value, state.analysis.origins)
    return UNKNOWN if doubts else digest[:_DIGITS]


def _is_installed(module: str) -> bool:
    try:
        found = sys.modules[module] if module in sys.modules else importlib.util.find_spec(module)
    except ModuleNotFoundError:  # its parent is absent
        return False
    return found is not None


def _short(text: str) -> str:
    return sha256(text.encode(errors="backslashreplace"))[:_DIGITS]
