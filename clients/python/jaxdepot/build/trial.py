"""The fresh process of `check`. It loads and runs an artifact as a robot with no source does."""

import importlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import jax

from jaxdepot import filtering, jax_private
from jaxdepot.calling import arrays, portable
from jaxdepot.calling.assembly import caller_for, examples_from
from jaxdepot.calling.flat import Flat, constants_from
from jaxdepot.calling.interface import Interface
from jaxdepot.calling.signature import DescribedSignature


@dataclass(frozen=True)
class Trial:
    """What the builder hands to the fresh process."""

    name: str
    backend: str
    modules: list[str]  # to import if an FFI target is missing
    payload: bytes
    portable: bytes | None
    interface: bytes
    constants: list[bytes]
    examples: bytes


def steps(trial: Trial) -> Iterator[tuple[str, Any]]:
    """Carry out a trial, and yield the name and the outcome of each step as it ends."""
    interface = Interface.decode(trial.interface)
    constants = constants_from(trial.constants, interface)
    try:
        flat = Flat.load(trial.payload, interface, trial.backend, constants)
    except jax.errors.JaxRuntimeError:
        for module in trial.modules:
            importlib.import_module(module)
        flat = Flat.load(trial.payload, interface, trial.backend, constants)
    yield "load", jax_private.xla_options()
    yield "run", run_once(trial.name, flat, interface, trial.examples)
    if trial.portable:
        compiled = portable.lower(trial.portable, interface, trial.backend).compile()
        yield "compile portable", None
        flat = Flat(compiled, constants)
        yield "run portable", run_once(trial.name, flat, interface, trial.examples)


def run_once(name: str, flat: Flat, interface: Interface, examples: bytes) -> list[Any]:
    """Call a program on its stored examples, and return the result's leaves on the host."""
    signature = DescribedSignature(name, interface)
    args, kwargs = examples_from(examples, signature, interface.pack)()
    caller = caller_for(flat, signature, interface.pack, interface.output_leaves)
    result = caller.call(*args, **kwargs)
    return arrays.leaves_on_host(filtering.wrap(result) if interface.filters else result)
