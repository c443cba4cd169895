"""One time budget for all of a caller's waiting on the network, and threads that it can cancel."""

import contextlib
import socket
import threading
import time
from collections.abc import Callable, Iterable
from typing import Any, Generic, TypeVar

from jaxdepot.errors import RegistryError

T = TypeVar("T")

# Bytes per second. A slower link is crawling; a faster one earns the time that it takes.
REAL_PROGRESS = 16 * 1024

_JOIN_SECONDS = 0.2  # only a thread in a name look-up or a connect takes this long to end
_current = threading.local()


class Task(Generic[T]):
    """Runs work on a daemon thread. If none can start, `wait` runs it in the caller's."""

    def __init__(self, work: Callable[[], T]) -> None:
        self.socket: socket.socket | None = None  # the one that the work may be blocked on
        self._work = work
        self._error: Exception | None = None
        self._done = threading.Event()
        self.thread: threading.Thread | None = None
        with contextlib.suppress(RuntimeError):
            thread = threading.Thread(target=self._run, name="jaxdepot", daemon=True)
            thread.start()
            self.thread = thread

    def _run(self) -> None:
        _current.task = self
        try:
            self._value = self._work()
        except Exception as error:  # noqa: BLE001 - raised again by `result`
            self._error = error
        finally:
            _current.task = None
            self._done.set()

    def wait(self, seconds: float | None = None) -> bool:
        """Return whether the work has ended."""
        if self.thread is None and not self._done.is_set():
            self._run()
        return self._done.wait(seconds)

    def result(self) -> T:
        self.wait()
        if self._error:
            raise self._error
        return self._value


def watch_socket(blocking: socket.socket | None) -> None:
    """Name the socket that this thread is about to wait on, so that `cancel` can wake it."""
    if task := getattr(_current, "task", None):
        task.socket = blocking


def cancel(tasks: Iterable[Task[Any]]) -> None:
    """End tasks whose budget is spent, so that no thread wakes later beside a control loop."""
    deadline = time.monotonic() + _JOIN_SECONDS
    while (alive := [t for t in tasks if t.thread and t.thread.is_alive()]) and (
        time.monotonic() < deadline
    ):
        for blocking in filter(None, [task.socket for task in alive]):
            with contextlib.suppress(OSError):
                # The plain socket's method: TLS's own would pull its state from under the reader.
                socket.socket.shutdown(blocking, socket.SHUT_RDWR)
        assert alive[0].thread
        alive[0].thread.join(0.01)


class Patience:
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
        with self._lock:
            return self._settle()

    def credit(self, transferred: int) -> None:
        with self._lock:
            if self._settle() > 0:
                self._left = min(self.limit, self._left + transferred / REAL_PROGRESS)

    def give_up(self) -> None:
        with self._lock:
            self._left = 0
        self._given_up.set()

    def check(self) -> None:
        if self.left <= 0:
            raise RegistryError(f"the registry was silent or too slow for {self.limit:g} s")

    def sleep(self, seconds: float) -> None:
        """Pause between two tries. Raises `RegistryError` as soon as the caller gives up."""
        self._given_up.wait(seconds)
        self.check()

    def wait(self, task: Task[T]) -> T:
        """Return the task's result. Once the budget is spent, cancel it: `RegistryError`."""
        try:
            self.wait_for(task.wait)
        except BaseException:
            self.give_up()
            cancel([task])
            raise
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
