"""`jaxdepot target`: what this machine can run."""

import click

from jaxdepot.cli.output import json_option, print_json
from jaxdepot.errors import InvalidError
from jaxdepot.protocol.documents import one_line


@click.command("target")
@click.option("--backend", help="cpu, cuda, …  [default: the one that JAX would use]")
@json_option
def command(backend: str | None, as_json: bool) -> None:
    """Print this machine's target, for `push --target` and `pull --target`.

    Run it on a robot, in the environment that its program runs in. The output is JSON either way.

    \b
        jaxdepot target > robot.json
    """
    from jaxdepot.runtimes.protocol import open_runtime  # with NumPy, as for `pull`

    try:
        machine = open_runtime().target(backend.strip().lower() if backend else None)
    except RuntimeError as error:
        raise InvalidError(f"JAX cannot start that backend: {one_line(str(error), 300)}") from None
    print_json(machine)
