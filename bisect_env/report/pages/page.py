"""report.html and constraints.txt. They are made from the folder as written, so they hold nothing private."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from bisect_env.host import files
from bisect_env.model.finding import Boundary, Change, Finding, Listing, Verdict
from bisect_env.report import phrases, saved, summary
from bisect_env.report.lines import RAN, Line, lines_of
from bisect_env.report.pages import chart, closeups, markup, strips
from bisect_env.report.pages.closeups import Closeup
from bisect_env.report.pinning import formats
from bisect_env.report.pinning.advice import advise

CONSTRAINTS = "constraints.txt"
_MOST_CHARTS = 3
_SWITCHES = {"cured": ("good", "cures it"), "still-bad": ("bad", "does not cure it")}


@dataclass(frozen=True)
class _Section:
    boundary: Boundary
    title: str
    closeup: Closeup
    changes: Sequence[tuple[Change, Change | None]]
    """Each with the step within it that is to blame, if any. Those come first."""


@dataclass(frozen=True)
class _Gap:
    status: str
    versions: str
    why: str


def write(folder: Path) -> None:
    finding = saved.finding(folder)
    files.write_atomically(folder / CONSTRAINTS, formats.text(advise(finding)))
    files.write_atomically(folder / markup.PAGE, render(folder, finding))


def render(folder: Path, finding: Finding) -> str:
    lines, advice = lines_of(finding), advise(finding)
    grid = strips.grid(lines)
    shown = [line for line in lines if line.boundaries] if grid else lines
    return markup.render(
        "report",
        finding=finding,
        headline=phrases.headline(finding),
        advice=advice,
        remarks=list(formats.remarks(advice)),
        grid=grid,
        strips=[] if grid else [(_name(line), strips.strip(line, _first_number(finding, line))) for line in lines],
        charts=[(_name(line), drawn) for line in shown[:_MOST_CHARTS] if (drawn := chart.chart(line))],
        hits=[(_name(line), _ran(line)) for line in shown[:_MOST_CHARTS] if _is_flaky(line)],
        sections=[_section(folder, finding, number, each) for number, each in enumerate(finding.boundaries, 1)],
        gaps=list(dict.fromkeys(gap for line in lines for gap in _gaps(line))),
        ran=[(_name(line), verdict, strips.tile(line, verdict)) for line in lines for verdict in _ran(line)],
        statuses={verdict.status for verdict in finding.versions},
        settings={key: json.dumps(value, ensure_ascii=False) for key, value in finding.settings.items()},
        took=summary.duration(finding.seconds),
        switch=lambda answer: _SWITCHES.get(answer, ("untestable", "could not be tried")),
        phrases=phrases,
    )


def _name(line: Line) -> str:
    return line.axis + phrases.held(line.held)


def _ran(line: Line) -> list[Verdict]:
    return [verdict for verdict in line.verdicts if verdict.status in RAN]


def _first_number(finding: Finding, line: Line) -> int:
    return finding.boundaries.index(line.boundaries[0]) + 1 if line.boundaries else 1


def _is_flaky(line: Line) -> bool:
    return any(each.flaky for each in line.boundaries) or any(0 < each.hits < each.runs for each in _ran(line))


def _section(folder: Path, finding: Finding, number: int, boundary: Boundary) -> _Section:
    blamed = {
        name: each
        for each in boundary.culprits
        for name in (each.name, *finding.packages.get(each.name, Listing()).builds)
    }
    changes = [(each, blamed.get(each.name)) for each in boundary.changes]
    changes += [(each, each) for each in boundary.culprits if each not in [culprit for _, culprit in changes]]
    changes.sort(key=lambda pair: pair[1] is None)
    return _Section(boundary, phrases.what(finding, boundary), closeups.closeup(folder, number, boundary), changes)


def _gaps(line: Line) -> Iterator[_Gap]:
    for some in line.stretches:
        if (status := some[0].status) in ("untestable", "excluded"):
            yield _Gap(status, f"{line.axis} {phrases.span(some)}{phrases.held(line.held)}", some[0].detail or "")
    if spans := [phrases.span(some) for some in line.stretches if some[0].status == "untested"]:
        versions = f"{line.axis} {', '.join(spans)}{phrases.held(line.held)}"
        yield _Gap(
            "untested", versions, "A fault that comes and goes among these would be missed. sweep runs them all."
        )
