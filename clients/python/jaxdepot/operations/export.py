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
from jaxdepot.loading.context import LoadContext, resolve
from jaxdepot.loading.fetcher import Fetcher
from jaxdepot.loading.load_log import LoadLog
from jaxdepot.loading.releases import require_one_release
from jaxdepot.protocol.names import Reference
from jaxdepot.protocol.target import Target, as_native
from jaxdepot.remote.registry import RegistryClient
from jaxdepot.runtimes.native.export import programs_together, replacing_together, write_library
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
    references: Sequence[Reference],
    folder: Path,
    settings: Settings,
    machine: Target | None = None,
    inputs: str = "",
    together: bool = False,
) -> list[Exported]:
    """Write the verified library and header of each reference, for this machine or another.

    `inputs` chooses among signatures, by a part of their words. `together` requires one release
    label of all, and replaces all their files at once.

    Raises:
        NoArtifactError: a version has no native build which fits. No older one stands in.
        Error: the folder cannot be written, or holds a set that this would break up.
    """
    machine = machine and (machine if machine.runtime == "native" else as_native(machine))
    fetcher = Fetcher(settings, Cache(settings), functools.cache(lambda: RegistryClient(settings)))
    runtime, searches, found = _Unopened(machine), [], []
    for reference in references:
        context = LoadContext(fetcher, LoadLog(reference.name), False, False, ("native",))
        context.runtime = runtime
        searches.append(ByName(context, reference, None, inputs))
    with contextlib.closing(fetcher):
        resolve([(search.context, search.query) for search in searches])
        for search in searches:
            if not ((loaded := search.load_wanted()) and loaded.entry):
                lack = f"{search.reference} has no native build for {search.context.machine}"
                if search.wants_rejected():
                    lack = f"this robot has rejected the version that {search.reference} means"
                raise NoArtifactError(lack, search.context.log.lines)
            found.append((search.reference, loaded.entry, loaded.source, *runtime.builds[-1]))
    if together:
        require_one_release([entry.manifest for _, entry, *_ in found])
    _require_whole_set(folder, {image.name for *_, image, _ in found}, together)
    exported = []
    try:
        with replacing_together(folder) if together else contextlib.nullcontext(folder) as draft:
            for reference, entry, source, image, constants in found:
                paths = write_library(draft, image, constants, f"{reference.name}@{entry.version}")
                written = (str(folder / path.name) for path in paths)
                exported.append(Exported(reference.name, entry.version, entry.id, source, *written))
    except OSError as error:
        raise Error(f"cannot write to {folder}: {error.strerror}") from None
    for reference, entry, *_ in found:
        fetcher.cache.metadata.record_run(reference, entry)
    return exported


def _require_whole_set(folder: Path, names: set[str], together: bool) -> None:
    held = programs_together(folder)
    if held - names if together else held & names:
        raise Error(
            f"{folder} holds the set {', '.join(sorted(held))}: export all of them with "
            "--together, use another folder, or delete their files"
        )
