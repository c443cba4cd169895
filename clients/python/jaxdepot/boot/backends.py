"""Choose the backend that a load describes: on a robot with a GPU, some programs use the CPU."""

from collections.abc import Callable, Iterator
from typing import Any

import jax

from jaxdepot.identity.machine import this_machine
from jaxdepot.protocol.target import Mismatch, Target

Fit = Callable[[Target, Target], Mismatch | None]


def machine_for_call(arguments: Any, jit_options: dict[str, Any] | None = None) -> Target:
    """Describe this machine as the backend that `jax.jit` would run a call on."""
    return this_machine(next(_named_backends(arguments, jit_options or {}), None))


def _named_backends(arguments: Any, options: dict[str, Any]) -> Iterator[str]:
    if backend := options.get("backend"):
        yield backend
    if device := options.get("device"):
        yield device.platform
    shardings = jax.tree.leaves([options.get("in_shardings"), options.get("out_shardings")])
    for placed in (*shardings, *jax.tree.leaves(arguments)):
        # An array that was never put on a device follows the computation.
        if isinstance(placed, jax.Array) and not getattr(placed, "committed", False):
            continue
        sharding: Any = getattr(placed, "sharding", placed)
        is_abstract = isinstance(getattr(sharding, "mesh", None), jax.sharding.AbstractMesh)
        for device in () if is_abstract else getattr(sharding, "device_set", ()):
            yield device.platform


def machine_for_artifact(built_for: Target, machine: Target) -> Target:
    """Describe this machine as an artifact's backend, or return `machine` if it has no such."""
    if built_for.backend == machine.backend:
        return machine
    try:
        return this_machine(built_for.backend)
    except RuntimeError:
        return machine


def on_own_backend(fit: Fit) -> Fit:
    """Return a rule of fit that judges each artifact against its own backend."""
    return lambda built_for, machine: fit(built_for, machine_for_artifact(built_for, machine))
