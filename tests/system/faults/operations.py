"""What CI, robots and operators do. Each runs in a process of its own, set up by its variables."""

import contextlib
import importlib
import io
import json
import os
import resource
import sys
import threading
from dataclasses import dataclass

import jaxdepot
from tests.support.world import unchecked
from tests.system.faults import editions


@dataclass(frozen=True)
class Wish:
    """What a robot loads: a reference, the source of an edition, or the one with the other."""

    reference: str | None
    source: int | None


@dataclass(frozen=True)
class Boot:
    answer: tuple[int, int]
    report: "jaxdepot.Report"


def push(edition, latest=True):
    # The signed provenance tells which edition an artifact holds, also if no receipt arrives.
    os.environ["CI_JOB_URL"] = str(edition)
    with unchecked():
        return jaxdepot.Client().push(
            editions.program(edition), release=editions.label(edition), latest=latest
        )


def boot(wish, file_bytes=None):
    """Load, call and report. With `file_bytes`, a write past that size of file fails."""
    if file_bytes is not None:
        sys.dont_write_bytecode = True  # Python would leave its own files cut short
        resource.setrlimit(resource.RLIMIT_FSIZE, (file_bytes, file_bytes))
    # As in a bundled program, reports then go by a thread, which dies with a killed robot.
    sys.frozen = True
    client = jaxdepot.Client()
    source = None if wish.source is None else editions.program(wish.source)
    loaded = client.load(wish.reference, fallback=source) if wish.reference else client.load(source)
    result = _called(loaded)
    for thread in threading.enumerate():
        if thread.name == "jaxdepot":
            thread.join(0.3)
    return result


def load_each(versions):
    """Load versions with no source and no compile. An error takes the place of each that fails."""
    client, results = jaxdepot.Client(), {}
    client._reporter.send = lambda reports: None  # a report would keep them from collection
    for version in versions:
        try:
            loaded = client.load(f"{editions.NAME}@{version}", allow_compile=False)
            results[version] = _called(loaded)
        except jaxdepot.Error as error:
            results[version] = str(error)
    return results


def command(name, *arguments):
    """Run a `jaxdepot` command, and return what it prints with `--json`."""
    runner = importlib.import_module(f"jaxdepot.cli.commands.{name}").command
    # `fsck` exits with 1 once it has printed what is damaged.
    with contextlib.redirect_stdout(io.StringIO()) as output, contextlib.suppress(SystemExit):
        runner.main([*map(str, arguments), "--json"], standalone_mode=False)
    return json.loads(output.getvalue())


def _called(executable):
    return Boot(tuple(part.item() for part in executable(editions.X)), executable.report)
