"""What the page shows of a boundary's two runs, from boundaries/N/. A part that is missing or damaged is left out."""

import contextlib
import difflib
import itertools
from dataclasses import dataclass
from pathlib import Path

from bisect_env.errors import UsageError
from bisect_env.model.finding import Boundary, Difference
from bisect_env.model.run import Leg, Run
from bisect_env.report import saved
from bisect_env.report.pages import tensor

_MOST_BYTES = 200_000
_MOST_LINES, _LONGEST_LINE = 24, 240


@dataclass(frozen=True)
class _Process:
    stem: str
    leg: Leg
    run: Run


@dataclass
class Closeup:
    map: tensor.Map | None = None
    of_the_sides: bool = False
    """What the bad side was held to is not in the folder, as with a baseline, so the good side stands in."""
    dtype: str = ""
    earlier: tuple[str, ...] = ()
    """The outputs that are computed before the first that differs."""
    printed: tuple[str, ...] = ()
    """The lines that differ, as in a diff."""
    last_words: str = ""


def closeup(folder: Path, number: int, boundary: Boundary) -> Closeup:
    found = Closeup()
    sides = ("after", "before") if boundary.direction == "fixed" else ("before", "after")
    with contextlib.suppress(OSError, UsageError), saved.reading(folder):
        good, bad = (_processes(folder, f"boundaries/{number}/{side}") for side in sides)
        if boundary.difference:
            _compare(found, folder, boundary.difference, good, bad)
        elif failed := next((each for each in bad if each.run.exit_code != 0), None):
            text = (
                failed.run.raised.traceback if failed.run.raised else _text(folder, f"{failed.stem}.stderr", end=True)
            )
            text = text if text.strip() else _text(folder, f"{failed.stem}.stdout", end=True)
            found.last_words = "\n".join(line[:_LONGEST_LINE] for line in text.splitlines()[-_MOST_LINES:])
    return found


def _processes(folder: Path, side: str) -> list[_Process]:
    found = []
    for stem in (f"{side}/1-{leg}" for leg in itertools.count(1)):
        if not saved.file(folder, f"{stem}.json").is_file():
            break
        stored = saved.load(saved.RunFile, folder, f"{stem}.json")
        found.append(_Process(stem, stored.leg, stored.run))
    return found


def _compare(found: Closeup, folder: Path, difference: Difference, good: list[_Process], bad: list[_Process]) -> None:
    """`against` names the two that were compared. Where it is empty, they are the two sides."""
    by_label = {each.leg.label: each for each in reversed(bad)}
    pairs = {f"{one} against {other}": (by_label[other], by_label[one]) for one in by_label for other in by_label}
    pairs |= {f"{label} against reference()": (each, each) for label, each in by_label.items()}
    pairs |= {"": (good[0], bad[0]), "reference()": (bad[0], bad[0])}
    if copies := [each for each in bad if each.leg.copy and each.leg.label == bad[0].leg.label]:
        pairs["a second run"] = bad[0], copies[0]
    found.of_the_sides = difference.against not in pairs
    expected, actual = pairs.get(difference.against, pairs[""])
    names = [output.name for output in actual.run.outputs]
    if difference.output not in names:
        texts = (_text(folder, f"{each.stem}.stdout").splitlines() for each in (expected, actual))
        left, right = ([line[:_LONGEST_LINE] for line in lines[:2000]] for lines in texts)
        found.printed = tuple(itertools.islice(difflib.unified_diff(left, right, n=1, lineterm=""), 2, 2 + _MOST_LINES))
        return
    at = names.index(difference.output)
    found.earlier, found.dtype = tuple(names[:at]), actual.run.outputs[at].dtype
    kind = "reference" if expected is actual else "outputs"
    other = [output.name for output in getattr(expected.run, kind)].index(difference.output)
    if difference.kind in ("numbers", "nan") and found.dtype != "text":
        paths = saved.file(folder, f"{expected.stem}.{kind}.npz"), saved.file(folder, f"{actual.stem}.outputs.npz")
        found.map = tensor.differing((paths[0], other), (paths[1], at), difference)


def _text(folder: Path, relative: str, *, end: bool = False) -> str:
    path = saved.existing(folder, relative)
    with path.open("rb") as stream:
        stream.seek(max(path.stat().st_size - _MOST_BYTES, 0) if end else 0)
        return stream.read(_MOST_BYTES).decode(errors="replace")
