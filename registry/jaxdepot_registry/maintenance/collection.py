"""Garbage collection, a bounded step at a time. The cursor is all of its state."""

import re
from collections.abc import Callable
from dataclasses import replace

from jaxdepot.protocol.maintenance import GcRequest, GcResult
from jaxdepot_registry.access.callers import Caller
from jaxdepot_registry.database.paging import bad_cursor
from jaxdepot_registry.maintenance import pruning, sweeping
from jaxdepot_registry.resources import Resources

# A phase takes the place where it stopped, and gives as `next` the new one, or None at its end.
_Phase = Callable[[Resources, Caller, GcRequest, str], GcResult]

# Each frees work for those after it. The pattern is that of its places.
_PHASES: dict[str, tuple[_Phase, str]] = {
    "reports": (pruning.expire_reports, ""),
    "uploads": (sweeping.forget_abandoned_pushes, "[0-9a-f]{64}"),
    "leftovers": (sweeping.delete_leftovers, r"uploads/[^\x00]{1,1000}"),
    "versions": (pruning.remove_old_versions, "[a-z0-9._-]{1,128}@[0-9]{1,10}"),
    "blobs": (sweeping.delete_unused_blobs, "[0-9a-f]{64}"),
}


def collect(resources: Resources, caller: Caller, request: GcRequest) -> GcResult:
    """Do one step of a collection, and give the next step's cursor in the result."""
    caller.require_all_programs("collecting garbage")
    names = list(_PHASES)
    name, _, place = (request.cursor or names[0]).partition(":")
    if name not in _PHASES or (place and not re.fullmatch(_PHASES[name][1], place)):
        raise bad_cursor(request.cursor or "")
    result = _PHASES[name][0](resources, caller, request, place)
    if result.next is not None:
        return replace(result, next=f"{name}:{result.next}")
    return replace(result, next=next(iter(names[names.index(name) + 1 :]), None))
