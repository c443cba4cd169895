"""Exporting a native build for C and C++, from the registry or the cache."""

import contextlib
import functools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jaxdepot.cache.cache import Cache
from jaxdepot.errors import Error, NoArtifactError
from jaxdepot.executable import JitRunner
from jaxdepot.loading.by_name import ByName
from jaxdepot.loading.context import LoadContext
from jaxdepot.loading.fetcher import Fetcher
from jaxdepot.loading.load_log import LoadLog
from jaxdepot.protocol.names import Reference
from jaxdepot.protocol.target import Target, as_native
from jaxdepot.remote.registry import RegistryClient
from jaxdepot.runtimes.native.export import write_library
from jaxdepot.runtimes.native.image import Image
from jaxdepot.runtimes.native.runtime import NativeRuntime
from jaxdepot.runtimes.protocol import Runner
from jaxdepot.settings import Settings


@dataclass(frozen=True)
class Exported:
    """The files that an export wrote."""

    name: str
    version: int | None
    artifact: str | None
    source: str  # "registry" or "cache"
    library: str
    header: str


class _Unopened(NativeRuntime):
    """Takes a build as a robot's load does, with every check, and keeps it without running it."""

    def __init__(self, machine: Target | None) -> None:
        super().__init__()
        self._machine = machine
        self.builds: list[tuple[Image, Sequence[memoryview]]] = []

    def target(self, backend: str | None = None, arguments: object = None) -> Target:
        return self._machine or super().target()

    def load(self, code: bytes, constants: Sequence[memoryview], *_: Any, **__: Any) -> Runner:
        self.builds.append((Image.decode(code), constants))
        return JitRunner(print)  # it is never called, as nothing is warmed


def export(
    reference: Reference,
    folder: Path,
    settings: Settings,
    machine: Target | None = None,
    inputs: str = "",
) -> Exported:
    """Write the verified library and header of what a reference means, for this machine or another.

    `inputs` chooses among signatures, by a part of their words.

    Raises:
        NoArtifactError: that version has no native build which fits. No older one stands in.
        Error: the folder cannot be written.
    """
    runtime = _Unopened(
        machine and (machine if machine.runtime == "native" else as_native(machine))
    )
    fetcher = Fetcher(settings, Cache(settings), functools.cache(lambda: RegistryClient(settings)))
    context = LoadContext(fetcher, LoadLog(reference.name), False, False, ("native",))
    context.runtime = runtime
    with contextlib.closing(fetcher):
        loaded = ByName(context, reference, None, None, inputs).load_wanted()
    if loaded is None:
        raise NoArtifactError(
            f"{reference} has no native build for {context.machine}", context.log.lines
        )
    image, constants = runtime.builds[-1]
    try:
        paths = write_library(folder, image, constants, f"{reference.name}@{loaded.version}")
    except OSError as error:
        raise Error(f"cannot write to {folder}: {error.strerror}") from None
    return Exported(
        reference.name, loaded.version, loaded.artifact, loaded.source, *map(str, paths)
    )
