"""One time budget for all of a caller's waiting on the network."""

import contextlib
import threading
import time
from collections.abc import Callable
from typing import Generic, TypeVar

from jaxdepot.errors import RegistryError

T = TypeVar("T")

# Bytes per second. A slower link is crawling; a faster one earns the time that it takes.
MIN_BYTES_PER_SECOND = 16 * 1024


class Task(Generic[T]):
    """Runs work on a daemon thread, which can be abandoned. With none to be had, `wait` runs it."""

    def __init__(self, work: Callable[[], T]) -> None:
        self._work = work
        self._error: Exception | None = None
        self._done = threading.Event()
        self.thread: threading.Thread | None = None
        with contextlib.suppress(RuntimeError):
            thread = threading.Thread(target=self._run, name="jaxdepot", daemon=True)
            thread.start()
            self.thread = thread

    def _run(self) -> None:
        try:
            self._value = self._work()
        except Exception as error:  # noqa: BLE001 - raised again by `result`
            self._error = error
        finally:
            self._done.set()

    def wait(self, seconds: float | None = None) -> bool:
        """Return whether the work has ended."""
        if self.thread is None and not self._done.is_set():
            self._run()
        return self._done.wait(seconds)

    def result(self) -> T:
        """Wait for the work, and return its value or raise its exception."""
        self.wait()
        if self._error:
            raise self._error
        return self._value


class TimeoutBudget:
    """A budget of seconds, which waiting spends and arriving bytes earn back.

    Socket timeouts bound neither a name look-up nor a server that drips bytes. This does. Only
    time spent in `wait_for` counts, so tracing between two requests costs nothing.
    """

    def __init__(self, seconds: float) -> None:
        self.limit = seconds
        self._left = seconds
        self._waiting_since: float | None = None
        self._given_up = threading.Event()
        self._lock = threading.Lock()

    @property
    def left(self) -> float:
        """The seconds that remain."""
        with self._lock:
            return self._settle()

    def credit(self, transferred: int) -> None:
        """Earn time back for bytes that arrived."""
        with self._lock:
            if self._settle() > 0:
                self._left = min(self.limit, self._left + transferred / MIN_BYTES_PER_SECOND)

    def give_up(self) -> None:
        """Spend all that remains."""
        with self._lock:
            self._left = 0
        self._given_up.set()

    def check(self) -> None:
        """Raise `RegistryError` if nothing remains."""
        if self.left <= 0:
            raise RegistryError(f"the registry was silent or too slow for {self.limit:g} s")

    def sleep(self, seconds: float) -> None:
        """Pause between two tries. Raises `RegistryError` as soon as the caller gives up."""
        self._given_up.wait(seconds)
        self.check()

    def wait(self, task: Task[T]) -> T:
        """Return the task's result, or raise `RegistryError` once the budget is spent."""
        self.wait_for(task.wait)
        return task.result()

    def wait_for(self, wait: Callable[[float], bool]) -> None:
        """Call `wait(seconds)` until it is true, or raise `RegistryError` at the budget's end."""
        self._run_clock(True)
        try:
            while not wait(self.left):
                self.check()
        finally:
            self._run_clock(False)

    def _run_clock(self, running: bool) -> None:
        with self._lock:
            self._settle()
            self._waiting_since = time.monotonic() if running else None

    def _settle(self) -> float:
        if self._waiting_since is not None:
            now = time.monotonic()
            self._left = max(0.0, self._left - (now - self._waiting_since))
            self._waiting_since = now
        return self._left
