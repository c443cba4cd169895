"""What an executable remembers of its load, so that it can be rejected or updated."""

import contextlib
import dataclasses
import logging
import os
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from jaxdepot.arguments.interface import Parameter
from jaxdepot.cache.rejections import Rejections
from jaxdepot.loading.context import Loaded
from jaxdepot.program import Program
from jaxdepot.protocol.documents import one_line
from jaxdepot.protocol.names import Reference
from jaxdepot.protocol.reporting import REASON_LENGTH, BootReport

Deliver = Callable[[Sequence[BootReport]], None]


@dataclass(frozen=True)
class Request:
    """One program to load, with the arguments of `Client.load` that belong to it."""

    what: Program | Reference
    args: tuple[Any, ...] | None = None
    fallback: Program | None = None
    allow_compile: bool = True
    warm: bool = True
    runtime: str | None = None  # in place of the setting
    together: tuple[Reference, ...] = ()  # the whole set that must be of one release with it


@dataclass
class LoadRecord:
    """A finished load. Each update that keeps it refreshes `report`."""

    request: Request
    loaded: Loaded
    report: BootReport
    parameters: Sequence[Parameter]  # of a build that was loaded by name
    rejections: Rejections
    deliver: Deliver
    is_rejected: bool = False

    def reject(self, reason: str) -> None:
        """Name the rejection on disk, and leave all waiting to a thread that then ends."""
        if self.is_rejected:
            return
        self.is_rejected = True
        what, version = self.request.what, self.loaded.version
        if isinstance(what, Reference) and self.loaded.entry and version:
            self.rejections.add(what, version)
        try:
            threading.Thread(target=self._tell, args=(reason,), name="jaxdepot").start()
        except RuntimeError:  # no thread is to be had
            self._tell(reason)

    def note_kept(self) -> None:
        """Allow another rejection where an update has found that the last one has ended."""
        if isinstance(what := self.request.what, Reference) and self.loaded.entry:
            self.is_rejected = self.rejections.holds(what, self.loaded.version) and self.is_rejected

    def _tell(self, reason: str) -> None:
        if threading.current_thread().name == "jaxdepot":
            with contextlib.suppress(OSError):  # a real-time policy is inherited
                os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))
        self.rejections.sync()
        report = dataclasses.replace(
            self.report,
            id=os.urandom(16).hex(),
            at=max(0.0, time.time()),
            source="failed",
            wanted=self.loaded.version,
            cause="rejected",
            reason=one_line(str(reason), REASON_LENGTH),
        )
        log = logging.getLogger("jaxdepot")
        log.warning("%s: version %s is rejected: %s", report.program, report.version, report.reason)
        self.deliver([report])
