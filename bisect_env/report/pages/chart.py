"""Lays out error against version. x is in per cent, so that it fits any width and its text keeps its size."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from bisect_env.compare.wording import describe
from bisect_env.model.finding import Verdict
from bisect_env.pinning.timelines import Timeline
from bisect_env.report.pages import tiles
from bisect_env.report.pages.tiles import Tile

_PLOT, _LANE, _MARGIN = 170, 30, 14
"""In pixels. A lane above the plot has the errors without a size, and one below it the identical results."""
_LOWEST, _HIGHEST = -8, 16
"""Powers of ten."""
_MOST_TICKS = 6
_MOST_LABELS, _MOST_LABELS_IF_NARROW = 36, 12
_LONGEST_LABEL = 16


@dataclass(frozen=True)
class Point:
    x: float
    y: float
    tile: Tile
    title: str
    label: str
    """Empty where there is no room."""
    if_narrow: bool
    """The label is shown on a narrow screen too."""


@dataclass(frozen=True)
class Chart:
    held_to: str
    points: Sequence[Point]
    ticks: Sequence[tuple[float, str]]
    tolerance: float
    boundaries: Sequence[float]
    bottom: float
    height: float
    has_unmeasured: bool
    has_floor: bool
    """A good version is above the tolerance."""


def chart(timeline: Timeline) -> Chart | None:
    """Returns None where no output differs from anything, as with a plain crash."""
    ran = timeline.ran
    if not any(each.difference for each in ran):
        return None
    logs = [log for each in ran if (log := _log(each)) is not None]
    low, high = math.floor(min([*logs, -1])), math.ceil(max([*logs, 1]))
    unmeasured = [each for each in ran if _log(each) is None and (each.difference or not each.held_to)]
    identical = [each for each in ran if _log(each) is None and each not in unmeasured]
    top = _MARGIN + _LANE * bool(unmeasured)
    plot = _PLOT if logs else 2 * _LANE
    floor = top + plot + _LANE * bool(identical)

    def y(log: float) -> float:
        return round(top + plot * (high - log) / (high - low), 1)

    sides = {value for boundary in timeline.boundaries for value in (boundary.before, boundary.after)}
    xs = {each.value: round(100 * (at + 0.5) / len(ran), 2) for at, each in enumerate(ran)}
    wide, narrow = (_labelled(ran, sides, most) for most in (_MOST_LABELS, _MOST_LABELS_IF_NARROW))
    points = []
    for at, each in enumerate(ran):
        log = _log(each)
        place = y(log) if log is not None else _MARGIN if each in unmeasured else floor
        label = _short(each.value) if at in wide else ""
        points.append(Point(xs[each.value], place, tiles.tile(timeline, each), _title(each), label, at in narrow))
    step = math.ceil((high - low) / _MOST_TICKS)
    ticks = [(y(power), _times(power)) for power in range(low, high + 1) if power % step == 0 and (logs or not power)]
    ticks += [(_MARGIN, "off scale")] * bool(unmeasured) + [(floor, "identical")] * bool(identical)
    return Chart(
        held_to=next((each.held_to for each in ran if each.held_to), ""),
        points=points,
        ticks=ticks,
        tolerance=y(0),
        boundaries=[round(xs[each.after] - 50 / len(ran), 2) for each in timeline.boundaries if each.after in xs],
        bottom=floor + _MARGIN,
        height=round(floor + _MARGIN + 18 + 5.6 * max(len(point.label) for point in points)),  # with slanted labels
        has_unmeasured=bool(unmeasured),
        has_floor=any(each.status == "good" and each.difference and each.difference.exceeds() for each in ran),
    )


def _log(verdict: Verdict) -> float | None:
    excess = verdict.difference.excess if verdict.difference else None
    return min(max(math.log10(excess), _LOWEST), _HIGHEST) if excess and excess > 0 else None


def _times(power: int) -> str:
    return f"{10.0**power:g}\u00d7" if -3 <= power <= 3 else f"1e{power}\u00d7"


def _title(verdict: Verdict) -> str:
    found = verdict.difference
    size = f"{found.excess:.3g} times the tolerance. " if found and found.excess else ""
    plain = "identical" if verdict.held_to else verdict.detail or "no result"
    return f"{verdict.axis} {verdict.value}: {size}{describe(found) if found else plain}"


def _labelled(ran: Sequence[Verdict], sides: set[str], most: int) -> set[int]:
    """The sides of boundaries first, then the ends, then any that have room."""
    gap, kept = math.ceil(len(ran) / most), set[int]()
    for at in sorted(range(len(ran)), key=lambda at: (ran[at].value not in sides, 0 < at < len(ran) - 1)):
        if all(abs(at - other) >= gap for other in kept):
            kept.add(at)
    return kept


def _short(value: str) -> str:
    return value if len(value) <= _LONGEST_LABEL else f"\u2026{value[1 - _LONGEST_LABEL :]}"
