"""Running work in a fresh process, step by step, with a time limit for each step."""

import contextlib
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax

from jaxdepot.protocol.documents import one_line
from jaxdepot.runtimes.jax import flags
from jaxdepot.runtimes.jax.machine import xla_flags_in_force

Work = Callable[[], Iterable[tuple[str, Any]]]  # yields each step's name and outcome as it ends


@dataclass(frozen=True)
class Outcomes:
    """How far a fresh process came."""

    steps: dict[str, Any]  # the outcome of each step that ended
    crash: str | None = None  # what became of the next step; None when its time ran out


def run(work: Work, limits: Mapping[str, float], variables: Mapping[str, str] = {}) -> Outcomes:
    """Run picklable work with this process's path, flags and settings, each step for its limit."""
    settings = {k: v for k, v in jax.config.values.items() if isinstance(v, bool | int | str)}
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
        "XLA_FLAGS": flags.format_xla_flags(xla_flags_in_force()),
        # The builder may hold most of a GPU's memory already.
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
        **variables,
    }
    with tempfile.TemporaryDirectory(prefix="jaxdepot-") as name:
        folder = Path(name)
        (folder / "work").write_bytes(pickle.dumps((settings, work)))
        command = [sys.executable, "-c", f"from {__name__} import main; main()", name]
        with (folder / "log").open("wb") as log:
            process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=environment
            )
        steps: dict[str, Any] = {}
        try:
            for step, limit in limits.items():
                deadline = time.monotonic() + limit
                while process.poll() is None and not (folder / step).exists():
                    if time.monotonic() > deadline:
                        return Outcomes(steps)
                    time.sleep(0.005)
                if not (folder / step).exists():
                    return Outcomes(steps, _crash(process.wait(), folder / "log"))
                steps[step] = pickle.loads((folder / step).read_bytes())
            return Outcomes(steps)
        finally:
            process.kill()
            process.wait()


def _crash(status: int, log: Path) -> str:
    how = f"was killed by {signal.Signals(-status).name}" if status < 0 else "failed"
    last_words = log.read_text(errors="replace").strip().splitlines()[-3:]
    return one_line(" ".join([f"{how}.", *last_words]), 600)


def main() -> None:
    """Run the fresh process: read the work from a folder, and write a file there for each step."""
    folder = Path(sys.argv.pop())
    settings, work = pickle.loads((folder / "work").read_bytes())
    current = jax.config.values
    for name, value in settings.items():
        if name in current and current[name] != value:
            # Some can be set only by a context manager. Those shape a trace, and not a run.
            with contextlib.suppress(Exception):
                jax.config.update(name, value)
    for step, outcome in work():
        (folder / "partial").write_bytes(pickle.dumps(outcome))
        (folder / "partial").rename(folder / step)
