"""The versions that this robot has rejected, each until its channel moves to it anew."""

from pathlib import Path

from jaxdepot.cache import files
from jaxdepot.protocol.documents import sha256
from jaxdepot.protocol.names import Reference

_UNKNOWN = "unknown"  # the revision, until the registry next answers


class Rejections:
    """Keeps each as an empty file, `rejected.REFERENCE.VERSION.REVISION`.

    The revision is the first that is heard after the rejection. That of the load would not do: a
    rollout that has widened since then would end the rejection before it had ever held.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._unsaved: set[str] = set()  # these hold for this process, where the disk takes nothing

    def add(self, reference: Reference, version: int) -> None:
        """Record a rejection without waiting for the disk. `sync` makes it outlast a power cut."""
        self._mark(f"{_prefix(reference)}{version}.{_UNKNOWN}")

    def sync(self) -> None:
        """Wait for the disk."""
        files.sync(self._folder, *self._folder.parents[:2])

    def holds(self, reference: Reference, version: int | None) -> bool:
        """Return whether this robot has rejected a version, as that reference."""
        return bool(self._names(f"{_prefix(reference)}{version}."))

    def note_answer(self, reference: Reference, version: int, revision: int | None) -> None:
        """Lift a rejection if the channel means that version at another revision than it did."""
        for name in self._names(_prefix(reference)) if revision else ():
            rejected, _, since = name.rpartition(".")
            if since == _UNKNOWN:
                self._mark(f"{rejected}.{revision}")
                self._forget(name)
            elif rejected.endswith(f".{version}") and since != str(revision):
                self._forget(name)

    def _mark(self, name: str) -> None:
        try:
            self._folder.mkdir(parents=True, exist_ok=True)  # `files` would wait for the disk
            files.mark(self._folder / name)
        except OSError:
            self._unsaved.add(name)

    def _forget(self, name: str) -> None:
        files.remove(self._folder / name)
        self._unsaved.discard(name)

    def _names(self, start: str) -> list[str]:
        names = {*files.names(self._folder), *self._unsaved}
        return [name for name in names if name.startswith(start)]


def _prefix(reference: Reference) -> str:
    return f"rejected.{sha256(str(reference).encode())[:32]}."
