"""Boot reports that wait for the network, a file each."""

from collections.abc import Iterable
from pathlib import Path

from jaxdepot.cache import files, records
from jaxdepot.protocol import limits
from jaxdepot.protocol.reporting import BootReport

CAPACITY = 500  # past it, the oldest are dropped


class Spool:
    """A bounded queue of boot reports on disk."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def add(self, report: BootReport) -> bool:
        """Store a report, and return whether the disk took it."""
        waiting = sorted(files.names(self._folder))
        for name in waiting[: max(0, len(waiting) + 1 - CAPACITY)]:
            files.remove(self._folder / name)
        # Numbered, not dated: a robot's clock often starts in 1970.
        last = max((int(name[:12]) for name in waiting if name[:12].isdecimal()), default=0)
        try:
            records.write(self._folder / f"{last + 1:012}-{report.id}.json", report)
        except OSError:
            return False
        return True

    def waiting(self) -> dict[str, BootReport]:
        """Return the reports by file name, oldest first."""
        names = sorted(files.names(self._folder))
        found = {n: records.read(self._folder / n, BootReport, limits.REPORT_BYTES) for n in names}
        return {name: report for name, report in found.items() if report}

    def remove(self, names: Iterable[str]) -> None:
        """Remove reports that were delivered."""
        for name in names:
            files.remove(self._folder / name)
