"""Whether a robot may load an artifact. Pure functions: nothing here reads a blob."""

from collections.abc import Collection

from jaxdepot.cache.store import CacheEntry
from jaxdepot.loading.load_log import Miss
from jaxdepot.protocol.errors import InvalidError
from jaxdepot.protocol.names import Reference
from jaxdepot.protocol.resolving import Flags, Query
from jaxdepot.protocol.signing import why_untrusted


def why_not_genuine(entry: CacheEntry, trusted: Collection[str]) -> Miss | None:
    """Require a trusted signature, and a manifest that this release can read."""
    if why := why_untrusted(entry.text, entry.signatures, trusted):
        return Miss("untrusted", why)
    try:
        entry.manifest  # noqa: B018 - parsing is the check
    except InvalidError as error:
        return Miss("format", str(error))
    return None


def why_not_asked_for(entry: CacheEntry, query: Query) -> Miss | None:
    """Compare a manifest with the query, since the registry is not trusted to have done so."""
    manifest = entry.manifest
    wanted: dict[str, object] = {k: v for k, v in vars(query).items() if v and k != "reference"}
    if query.reference:
        reference = Reference.parse(query.reference)
        wanted = {field: getattr(reference, field) for field in ("name", "release", "version")}
    for field, value in wanted.items():
        found = entry.version if field == "version" else getattr(manifest, field)
        if value is not None and found != value:
            return Miss("untrusted", f"its {field} is {found}, but {value} was asked for")
    return None


def why_restricted(entry: CacheEntry, query: Query, flags: Flags) -> Miss | None:
    """Refuse what is yanked and, when it is asked for by key, what needs a trace."""
    if flags.yanked:
        return Miss("yanked", "it is yanked")
    if query.function_hash and entry.manifest.needs_trace:
        return Miss("needs_trace", f"it needs a trace, since {entry.manifest.needs_trace[0]}")
    if query.function_hash and flags.needs_trace:
        return Miss("needs_trace", "it needs a trace, since other code has the same key")
    return None
