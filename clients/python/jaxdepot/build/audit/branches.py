"""Watching which lines run, in the few functions where a line would spoil the key."""

import sys
from collections.abc import Mapping, Sequence
from types import FrameType
from typing import Any

from jaxdepot.identity.graph import Suspicion


class Branches:
    """`if DEBUG: print(time.time())` needs no trace while `DEBUG`, which the key covers, is off."""

    def __init__(self, suspicions: Mapping[int, Sequence[Suspicion]]) -> None:
        self.reasons: dict[Suspicion, None] = {}
        self._suspicions = suspicions

    def enter(self, frame: FrameType) -> bool:
        """Note that a frame starts. Return whether later ones of its code can be ignored."""
        suspicions = self._suspicions.get(id(frame.f_code), ())
        is_free = sys.gettrace() in (None, _ignore)  # else a debugger or coverage has the hook
        self.reasons.update((s, None) for s in suspicions if not (s.line and is_free))
        if all(suspicion in self.reasons for suspicion in suspicions):
            return True
        sys.settrace(_ignore)  # a frame's own hook works only while the thread has one
        frame.f_trace = self._on_line
        return False

    def stop(self) -> None:
        if sys.gettrace() is _ignore:
            sys.settrace(None)

    def _on_line(self, frame: FrameType, event: str, argument: Any) -> Any:
        for suspicion in self._suspicions[id(frame.f_code)]:
            if suspicion.line == frame.f_lineno:
                self.reasons[suspicion] = None
        return self._on_line


def _ignore(frame: FrameType, event: str, argument: Any) -> None:
    return None
