"""Watching which lines run, in the few functions where a line would spoil the key."""

import sys
from collections.abc import Mapping, Sequence
from types import FrameType
from typing import Any

from jaxdepot.source.fingerprint.graph import Hazard


class Branches:
    """`if DEBUG: print(time.time())` needs no trace while `DEBUG`, which the key covers, is off."""

    def __init__(self, hazards: Mapping[int, Sequence[Hazard]]) -> None:
        self.reasons: dict[Hazard, None] = {}
        self._hazards = hazards

    def enter(self, frame: FrameType) -> bool:
        """Note that a frame starts. Return whether later ones of its code can be ignored."""
        hazards = self._hazards.get(id(frame.f_code), ())
        is_free = sys.gettrace() in (None, _ignore)  # else a debugger or coverage has the hook
        self.reasons.update((s, None) for s in hazards if not (s.line and is_free))
        if all(hazard in self.reasons for hazard in hazards):
            return True
        sys.settrace(_ignore)  # a frame's own hook works only while the thread has one
        frame.f_trace = self._on_line
        return False

    def stop(self) -> None:
        """Remove the line hook."""
        if sys.gettrace() is _ignore:
            sys.settrace(None)

    def _on_line(self, frame: FrameType, event: str, argument: Any) -> Any:
        for hazard in self._hazards[id(frame.f_code)]:
            if hazard.line == frame.f_lineno:
                self.reasons[hazard] = None
        return self._on_line


def _ignore(frame: FrameType, event: str, argument: Any) -> None:
    return None
