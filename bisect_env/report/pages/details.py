"""What the page shows of a boundary's two runs, from boundaries/N/. A part that is missing or damaged is left out."""

import contextlib
import difflib
import itertools
from dataclasses import dataclass
from pathlib import Path

from bisect_env.errors import UsageError
from bisect_env.model.finding import Boundary, Difference
from bisect_env.report import saved_run
from bisect_env.report.pages.heatmap import Heatmap, heatmap
from bisect_env.report.saved_run import Kind, SavedRun
from bisect_env.trials import saved

_MOST_BYTES = 200_000
_MOST_LINES, _LONGEST_LINE = 24, 240


@dataclass
class Details:
    heatmap: Heatmap | None = None
    good_side_stands_in: bool = False
    """What the bad side was compared with is not in the folder, as with a baseline."""
    dtype: str = ""
    earlier: tuple[str, ...] = ()
    """The outputs that are computed before the first that differs."""
    diff: tuple[str, ...] = ()
    """Of what was printed."""
    ending: str = ""
    """The last lines of a run that failed."""


def details(folder: Path, number: int, boundary: Boundary) -> Details:
    found = Details()
    sides = ("after", "before") if boundary.direction == "fixed" else ("before", "after")
    with contextlib.suppress(OSError, UsageError), saved.reading(folder):
        good, bad = (_first_runs(folder, f"boundaries/{number}/{side}") for side in sides)
        if boundary.difference:
            _add_difference(found, boundary.difference, good, bad)
        elif failed := next((run for run in bad if run.record.exit_code != 0), None):
            found.ending = _ending(failed)
    return found


def _first_runs(folder: Path, side: str) -> list[SavedRun]:
    modes = itertools.takewhile(lambda mode: saved.file(folder, f"{side}/1-{mode}.json").is_file(), itertools.count(1))
    return [saved_run.load(folder, side, 1, mode) for mode in modes]


def _ending(run: SavedRun) -> str:
    text = run.record.raised.traceback if run.record.raised else _log(run, "stderr", end=True)
    text = text if text.strip() else _log(run, "stdout", end=True)
    return "\n".join(line[:_LONGEST_LINE] for line in text.splitlines()[-_MOST_LINES:])


def _add_difference(found: Details, difference: Difference, good: list[SavedRun], bad: list[SavedRun]) -> None:
    pair = _pairs(good, bad).get(difference.against)
    found.good_side_stands_in = pair is None
    expected, actual = pair or (good[0], bad[0])
    if (output := actual.output(difference.output)) is None:
        found.diff = _diff(expected, actual)
        return
    found.dtype = output.dtype
    found.earlier = tuple(each.name for each in actual.outputs()[: actual.outputs().index(output)])
    kind: Kind = "reference" if expected is actual else "outputs"
    other = expected.output(output.name, kind)
    if other and difference.kind in ("numbers", "nan") and output.dtype != "text":
        found.heatmap = heatmap(expected.stored_at(other, kind), actual.stored_at(output), difference)


def _pairs(good: list[SavedRun], bad: list[SavedRun]) -> dict[str, tuple[SavedRun, SavedRun]]:
    """The expected and the actual run, for each value of `Difference.against`. A run is paired with itself for
    its `reference()`."""
    modes = {run.mode.label: run for run in reversed(bad)}
    pairs = {f"{one} against {other}": (modes[other], modes[one]) for one in modes for other in modes}
    pairs |= {f"{label} against reference()": (run, run) for label, run in modes.items()}
    pairs |= {"": (good[0], bad[0]), "reference()": (bad[0], bad[0])}
    if copies := [run for run in bad if run.mode.copy and run.mode.label == bad[0].mode.label]:
        pairs["a second run"] = bad[0], copies[0]
    return pairs


def _diff(*runs: SavedRun) -> tuple[str, ...]:
    left, right = ([line[:_LONGEST_LINE] for line in _log(run, "stdout").splitlines()[:2000]] for run in runs)
    return tuple(itertools.islice(difflib.unified_diff(left, right, n=1, lineterm=""), 2, 2 + _MOST_LINES))


def _log(run: SavedRun, stream: str, *, end: bool = False) -> str:
    """Reads only the start of a log, or its `end`, since it may be too long for a page."""
    path = saved.existing(run.results, f"{run.stem}.{stream}")
    with path.open("rb") as log:
        log.seek(max(path.stat().st_size - _MOST_BYTES, 0) if end else 0)
        return log.read(_MOST_BYTES).decode(errors="replace")
