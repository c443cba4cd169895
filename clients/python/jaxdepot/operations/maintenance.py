"""Running `gc` or `fsck` on the registry, which does each in steps."""

import dataclasses
from typing import TypeVar

from jaxdepot.protocol.maintenance import FsckRequest, FsckResult, GcRequest, GcResult
from jaxdepot.remote.registry import connect
from jaxdepot.remote.timeouts import TimeoutBudget

Step = TypeVar("Step", GcResult, FsckResult)

_STEP_SECONDS = 900  # a step may have to read one blob of 4 GiB


def run_steps(path: str, request: GcRequest | FsckRequest, kind: type[Step]) -> list[Step]:
    """Repeat a request with each answer's cursor, and return the answers."""
    registry, steps = connect(), list[Step]()
    while not steps or steps[-1].next is not None:
        request = dataclasses.replace(request, cursor=steps[-1].next if steps else None)
        steps.append(registry.post(path, kind, request, TimeoutBudget(_STEP_SECONDS)))
    return steps
