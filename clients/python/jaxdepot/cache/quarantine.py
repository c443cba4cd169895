"""Keeping a robot away from an artifact that kills it.

A load holds a lock on a marker file, and removes it when it ends in any orderly way. So a marker
that nobody holds is a crash. A power cut looks the same, which is why no verdict is final.

Loads that run side by side crash for one cause, so they count once: a marker is numbered by the
crashes that came before its load began, and markers with one number are one crash.
"""

import contextlib
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from jaxdepot.cache import files

CRASHES = 2
# One more try comes after this long, or after this many boots for a robot with no good clock.
# Each further crash doubles both.
RETRY_SECONDS = 24 * 3600
RETRY_BOOTS = 10


def is_quarantined(crashes: int, age: float, boots: int) -> bool:
    """Return whether to avoid an artifact. `age` and `boots` count from its last crash."""
    if crashes < CRASHES:
        return False
    factor = 1 << min(crashes - CRASHES, 10)
    return age < RETRY_SECONDS * factor and boots < RETRY_BOOTS * factor


class _Crash(NamedTuple):
    when: int
    number: str
    marker: Path


class Quarantine:
    """Counts the crashes of each artifact's loads."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def holds(self, artifact: str, *, count_boot: bool = False) -> bool:
        """Return whether to keep away from an artifact while there is another way to boot."""
        crashes = self._crashes(artifact)
        if not crashes:
            return False
        when, _, marker = max(crashes)
        try:
            # Each boot that passes the artifact over adds a byte to the newest marker.
            quarantined = is_quarantined(_count(crashes), time.time() - when, marker.stat().st_size)
        except OSError:
            return False
        if quarantined and count_boot:
            with contextlib.suppress(OSError), marker.open("ab") as file:
                file.write(b".")
        return quarantined

    def has_crashed(self, artifact: str) -> bool:
        """Return whether an artifact's last load ended its process."""
        return bool(self._crashes(artifact))

    @contextlib.contextmanager
    def attempt(self, artifact: str) -> Iterator[None]:
        """Wrap loading and warming. Getting through clears the artifact's record."""
        crashes = self._crashes(artifact)
        # Later than every earlier crash, whatever the clock has done since.
        when = max([int(time.time()), *(crash.when + 1 for crash in crashes)])
        marker = self._folder / f"{artifact}.{when}.{os.urandom(4).hex()}.{_count(crashes)}"
        partial = marker.with_name(files.TEMPORARY + marker.name)
        with contextlib.ExitStack() as stack:
            try:
                files.make_folder(self._folder)
                file = stack.enter_context(partial.open("wb"))
                stack.callback(files.remove, marker)
                # Locked before it has its name, so that no other process sees a crash.
                files.try_lock(file.fileno())
                partial.rename(marker)
            except OSError:
                files.remove(partial)
            yield
        self.release(artifact)

    def release(self, artifact: str) -> None:
        """Forget an artifact's crashes."""
        for crash in self._crashes(artifact):
            files.remove(crash.marker)

    def _crashes(self, artifact: str) -> list[_Crash]:
        found = []
        for name in files.names(self._folder):
            if name.startswith(f"{artifact}."):
                marker, parts = self._folder / name, name.split(".")
                with contextlib.suppress(OSError, ValueError), files.opened(marker) as descriptor:
                    if files.try_lock(descriptor) and os.fstat(descriptor).st_nlink:
                        # The first release's markers end with their random part, so each counts.
                        found.append(_Crash(int(parts[1]), parts[-1], marker))
        return found


def _count(crashes: list[_Crash]) -> int:
    return len({crash.number for crash in crashes})
