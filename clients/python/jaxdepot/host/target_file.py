"""Another machine's target, from the file that `jaxdepot target` wrote on it."""

import dataclasses
from pathlib import Path
from typing import Any

from jaxdepot.errors import InvalidError
from jaxdepot.host.text_files import read_text
from jaxdepot.protocol import limits
from jaxdepot.protocol.documents import decode
from jaxdepot.protocol.target import Target


def read_target_file(path: Path) -> Target:
    """Parse a target file, however it was saved. Raises `InvalidError`."""
    try:
        if not (text := read_text(path, limits.MANIFEST_BYTES).strip()):
            raise InvalidError("the target file is empty")
        target = decode(text.encode(errors="replace"), Target, "the target file")
    except OSError as error:
        raise InvalidError(f"cannot read the target file {path}: {error.strerror}") from None
    except InvalidError as error:
        advice = "Write one on the robot with `jaxdepot target > robot.json`."
        raise InvalidError(f"{error}. {advice}") from None
    words = ("backend", "jaxlib", "jax", "os", "arch", "cpu")
    tidied: dict[str, Any] = {name: getattr(target, name).strip().lower() for name in words}
    features = sorted({name.strip().lower() for name in target.cpu_features})
    return dataclasses.replace(target, cpu_features=(*features,), **tidied)
