"""The versions that this robot has rejected, each until its channel moves to it anew."""

from pathlib import Path

from jaxdepot.cache import files
from jaxdepot.protocol.documents import sha256
from jaxdepot.protocol.names import Reference

_UNKNOWN = "unknown"  # the revision, where the registry was away


class Rejections:
    """Keeps each as an empty file, `rejected.REFERENCE.VERSION.REVISION`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._unsaved: set[str] = set()  # these hold for this process, where the disk takes nothing

    def add(self, reference: Reference, version: int, revision: int | None) -> None:
        """Record a rejection without waiting for the disk. `sync` makes it outlast a power cut."""
        name = f"{_prefix(reference)}{version}.{revision or _UNKNOWN}"
        try:
            files.mark(self._folder / name)
        except OSError:
            self._unsaved.add(name)

    def sync(self) -> None:
        """Wait for the disk."""
        files.sync(self._folder)

    def holds(self, reference: Reference, version: int | None) -> bool:
        """Return whether this robot has rejected a version, as that reference."""
        return bool(self._names(reference, version))

    def note_answer(self, reference: Reference, version: int, revision: int | None) -> None:
        """Lift a rejection if the channel means that version at another revision than it did."""
        for name in self._names(reference, version) if revision else ():
            if not name.endswith(f".{revision}"):
                if name.endswith(_UNKNOWN):
                    self.add(reference, version, revision)
                files.remove(self._folder / name)
                self._unsaved.discard(name)

    def _names(self, reference: Reference, version: int | None) -> list[str]:
        names = {*files.names(self._folder), *self._unsaved}
        return [name for name in names if name.startswith(f"{_prefix(reference)}{version}.")]


def _prefix(reference: Reference) -> str:
    return f"rejected.{sha256(str(reference).encode())[:32]}."
