"""Writing a verified native build to a folder, for C and C++."""

import os
import secrets
from collections.abc import Iterable, Sequence
from pathlib import Path

from jaxdepot.runtimes.native.header import write_header
from jaxdepot.runtimes.native.image import Image


def write_library(
    folder: Path, image: Image, constants: Sequence[bytes | memoryview], title: str
) -> tuple[Path, Path]:
    """Write `libNAME.so` and `NAME.h`, and return their paths.

    Both are complete on disk before either replaces an earlier file, and a process that has the
    earlier library open keeps running it.

    Raises:
        OSError: the folder cannot be written.
    """
    folder.mkdir(parents=True, exist_ok=True)
    library, header = folder / f"lib{image.name}.so", folder / f"{image.name}.h"
    drafts = {path: folder / f".{path.name}.{secrets.token_hex(8)}" for path in (library, header)}
    try:
        _write(drafts[library], image.file_parts(constants), 0o777)
        _write(drafts[header], [write_header(image, title).encode()], 0o666)
        for path, draft in drafts.items():
            draft.replace(path)
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)
    return library, header


def _write(path: Path, parts: Iterable[bytes | memoryview], mode: int) -> None:
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
        file.writelines(parts)
        file.flush()
        os.fsync(file.fileno())
