"""Choosing the builds for one reference, or for several that must be of one release.

A single reference is a set of one, whose builds need no release label.
"""

import dataclasses
from collections.abc import Callable, Iterable, Sequence

from jaxdepot.errors import NoArtifactError
from jaxdepot.loading.by_name import ByName
from jaxdepot.loading.context import Loaded
from jaxdepot.protocol.manifest import Manifest

_Step = Callable[[ByName], Loaded | None]


def load_builds(searches: Sequence[ByName], running: Sequence[Loaded]) -> list[Loaded] | None:
    """Load what the references mean, and else the best that the disk has: all of them, or none.

    For an update, what is `running` goes ahead of anything older, unless it was taken back.
    """
    pairs = list(zip(searches, running, strict=False))
    may_keep = bool(running) and all(search.may_keep(loaded) for search, loaded in pairs)
    if may_keep and all(search.means(loaded) for search, loaded in pairs):
        return list(running)
    wanted, older = _labels(searches)
    if loaded := _first_whole(searches, wanted, ByName.load_wanted):
        return loaded
    if may_keep:
        return [dataclasses.replace(loaded, fell_back=True) for loaded in running]
    if len(searches) == 1:
        return _first_whole(searches, older, ByName.load_older)
    return _first_whole(searches, older, lambda search: search.load_wanted() or search.load_older())


def last_resort(searches: Sequence[ByName]) -> list[Loaded] | None:
    """Try what is quarantined or rejected, since a build that may fail is better than none."""
    if not any(search.context.log.has_cause("quarantined", "rejected") for search in searches):
        return None
    wanted, older = _labels(searches)
    return _first_whole(searches, dict.fromkeys([*wanted, *older]), ByName.last_resort)


def require_one_release(manifests: Sequence[Manifest]) -> None:
    """Raise `NoArtifactError` unless the builds of several programs have one release label."""
    labels = {manifest.release for manifest in manifests}
    if len({manifest.name for manifest in manifests}) > 1 and (len(labels) > 1 or None in labels):
        words = dict.fromkeys(f"{m.name} is {m.release or 'unlabelled'}" for m in manifests)
        raise NoArtifactError("these are not of one release", list(words))


def _labels(searches: Sequence[ByName]) -> tuple[list[str | None], list[str | None]]:
    """Return the label that the references mean, if they agree, and the others that all have."""
    if len(searches) == 1:
        return [None], [None]
    known = [search.releases() for search in searches]
    meant = [search.wanted_release() for search in searches]
    agreed = meant[:1] if len(set(meant)) == 1 and meant[0] else []
    if not agreed:
        words = (
            f"{s.reference} is {m or 'unlabelled or unknown'}"
            for s, m in zip(searches, meant, strict=True)
        )
        _note_all(searches, f"these are not of one release: {', '.join(words)}")
    shared = [label for label in known[0] if label not in agreed and all(label in k for k in known)]
    return agreed, [*sorted(shared, key=lambda label: not all(k[label] for k in known))]


def _first_whole(
    searches: Sequence[ByName], labels: Iterable[str | None], step: _Step
) -> list[Loaded] | None:
    # A rejected one goes first, or each update would load and warm the others for nothing.
    in_order = sorted(searches, key=lambda search: not search.wants_rejected())
    for label in labels:
        found: dict[ByName, Loaded] = {}
        for search in in_order:
            if not (loaded := search.in_each_runtime(step, label)):
                if label:
                    _note_all(searches, f"release {label} has no usable {search.reference}")
                break
            found[search] = loaded
        else:
            return [found[search] for search in searches]
    return None


def _note_all(searches: Sequence[ByName], reason: str) -> None:
    for search in searches:
        search.context.log.note("release", "release", reason)
