"""What the fresh process does: load and run an artifact as a robot with no source does."""

import importlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import jax

from jaxdepot.arguments.checks import InterfaceChecker
from jaxdepot.arguments.interface import Interface
from jaxdepot.runtimes.jax import arrays, filtering, jax_private
from jaxdepot.runtimes.jax.runtime import JaxRuntime
from jaxdepot.runtimes.protocol import Runner


@dataclass(frozen=True)
class VerifyTask:
    """What the builder hands to the fresh process."""

    name: str
    backend: str
    modules: list[str]  # to import if an FFI target is missing
    payload: bytes
    portable: bytes | None
    interface: bytes
    constants: list[bytes]
    examples: bytes


def steps(task: VerifyTask) -> Iterator[tuple[str, Any]]:
    """Load and run both forms, and yield the name and the outcome of each step as it ends."""
    runtime, interface = JaxRuntime(), Interface.decode(task.interface)
    checker = InterfaceChecker(task.name, interface, runtime.trees, lambda _: None)

    def load(code: bytes) -> Runner:
        constants = [memoryview(constant) for constant in task.constants]
        return runtime.load(code, constants, interface, checker, task.backend)

    def run(runner: Runner) -> list[Any]:
        args, kwargs = runtime.examples(task.examples, interface, checker)()
        result = runner.call(*args, **kwargs)
        return arrays.leaves_on_host(filtering.wrap(result) if interface.filters else result)

    try:
        runner = load(task.payload)
    except jax.errors.JaxRuntimeError:
        for module in task.modules:
            importlib.import_module(module)
        runner = load(task.payload)
    yield "load", jax_private.xla_options()
    yield "run", run(runner)
    if task.portable:
        runner = load(runtime.compile(task.portable, interface, task.backend))
        yield "compile portable", None
        yield "run portable", run(runner)
