"""A progress line for transfers that take long enough to be noticed."""

import sys
import threading
import time

_QUIET_SECONDS = 0.5
_REDRAW_SECONDS = 0.1


class Progress:
    """Counts the bytes of several transfers, and draws them only on a terminal."""

    def __init__(self, label: str, total: int = 0) -> None:
        self._label = label
        self._total = total
        self._done = 0
        self._drawn = False
        self._lock = threading.Lock()
        self._visible = sys.stderr is not None and not sys.stderr.closed and sys.stderr.isatty()
        self._next_draw = time.monotonic() + _QUIET_SECONDS

    def expect(self, count: int) -> None:
        """Add bytes to the total."""
        with self._lock:
            self._total += count

    def advance(self, count: int) -> None:
        """Count bytes as done."""
        with self._lock:
            self._done = min(self._done + count, self._total)
            if self._visible and time.monotonic() >= self._next_draw:
                self._next_draw = time.monotonic() + _REDRAW_SECONDS
                self._drawn = True
                bar = "#" * (24 * self._done // self._total)
                size = f"{self._done / 1e6:.1f} of {self._total / 1e6:.1f} MB"
                print(f"\r{self._label} [{bar:-<24}] {size}", end="", file=sys.stderr, flush=True)

    def close(self) -> None:
        """Erase the line."""
        with self._lock:
            if self._drawn and self._visible:
                print("\r\x1b[K", end="", file=sys.stderr, flush=True)
            self._visible = False
