"""Where a chart's marks go, in percent of its box, so that it fits any width with no script."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

SOURCES = ("cache", "registry", "portable", "compiled", "failed")
TIME_BOUNDS = (0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 60)  # seconds


@dataclass(frozen=True)
class Segment:
    """The part of a column that one source makes up."""

    source: str
    loads: int
    top: float
    height: float


@dataclass(frozen=True)
class Column:
    """One bar of the histogram of boot times."""

    left: float
    width: float
    bound: float | None  # where it ends; None for the last
    span: str  # its range in words
    loads: int
    top: float
    segments: tuple[Segment, ...]


def histogram(counts: Mapping[str, Sequence[int]]) -> list[Column]:
    """Stack each source's counts, which are by `TIME_BOUNDS`."""
    totals = [sum(column) for column in zip(*counts.values(), strict=True)]
    columns = []
    for index, total in enumerate(totals):
        top, segments = 100.0, []
        for source in SOURCES:
            if source in counts and (loads := counts[source][index]):
                # One robot that took a minute must show beside a thousand that did not.
                height = max(100 * loads / max(totals), 1.2)
                top -= height
                segments.append(Segment(source, loads, round(top, 2), round(height, 2)))
        width = 100 / len(totals)
        bound = TIME_BOUNDS[index] if index < len(TIME_BOUNDS) else None
        columns.append(Column(index * width, width, bound, _span(index), total, top, (*segments,)))
    return columns


def _span(index: int) -> str:
    if index == len(TIME_BOUNDS):
        return f"{TIME_BOUNDS[-1]} s or more"
    return f"{TIME_BOUNDS[index - 1] if index else 0} to {TIME_BOUNDS[index]} s"
