"""`jaxdepot target`: what this machine can run."""

import click

from jaxdepot.cli.output import json_option, print_json
from jaxdepot.errors import InvalidError
from jaxdepot.protocol.documents import one_line
from jaxdepot.protocol.target import NATIVE
from jaxdepot.settings import Settings


@click.command("target")
@click.option("--backend", help="cpu, cuda, … or native  [default: the one that a load would use]")
@json_option
def command(backend: str | None, as_json: bool) -> None:
    """Print this machine's target, for `push --target` and `pull --target`.

    Run it on a robot, in the environment that its program runs in. The output is JSON either way.

    \b
        jaxdepot target > robot.json
    """
    from jaxdepot.runtimes.protocol import open_runtime, runtime_names  # with NumPy, as for `pull`

    backend = backend.strip().lower() if backend else None
    chosen = "native" if backend == NATIVE else "jax" if backend else Settings.load().runtime
    try:
        machine = open_runtime(runtime_names(chosen)[0]).target(backend)
    except RuntimeError as error:
        raise InvalidError(f"JAX cannot start that backend: {one_line(str(error), 300)}") from None
    print_json(machine)
