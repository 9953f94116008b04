"""report.html and constraints.txt. They are made from the folder as written, so they hold nothing private."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from bisect_env.compare.wording import describe
from bisect_env.host import files
from bisect_env.model.axis import subject_of
from bisect_env.model.finding import Boundary, Change, Code, Finding, Listing
from bisect_env.pinning.timelines import Timeline, timelines_of
from bisect_env.report import phrases
from bisect_env.report.pages import chart, markup, tiles
from bisect_env.report.pages.details import Details, details
from bisect_env.report.pinning import formats
from bisect_env.report.pinning.advice import advise
from bisect_env.trials import saved

CONSTRAINTS = "constraints.txt"
_MOST_CHARTS = 3


@dataclass(frozen=True)
class _Section:
    boundary: Boundary
    title: str
    details: Details
    changes: Sequence[tuple[Change, Change | None]]
    """Each with the step within it that is to blame, if any. Those come first."""
    texts: Mapping[str, str]
    """The patch and the shortest script, by their headings."""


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
    timelines, advice = timelines_of(finding), advise(finding)
    grid = tiles.grid(timelines)
    charted = [each for each in timelines if each.boundaries or not grid][:_MOST_CHARTS]
    return markup.render(
        "report",
        finding=finding,
        headline=phrases.headline(finding),
        advice=advice,
        remarks=list(formats.remarks(advice)),
        grid=grid,
        strips=[(_name(each), tiles.strip(each, _first_number(finding, each))) for each in timelines if not grid],
        charts=[(_name(each), drawn) for each in charted if (drawn := chart.chart(each))],
        hits=[(_name(each), each.ran) for each in charted if each.is_flaky],
        sections=[_section(folder, finding, number, each) for number, each in enumerate(finding.boundaries, 1)],
        gaps=list(dict.fromkeys(gap for timeline in timelines for gap in _gaps(timeline))),
        ran=[(_name(each), verdict, tiles.tile(each, verdict)) for each in timelines for verdict in each.ran],
        statuses={verdict.status for verdict in finding.versions},
        settings={key: json.dumps(value, ensure_ascii=False) for key, value in finding.settings.items()},
        took=phrases.duration(finding.seconds),
        phrases=phrases,
        describe=describe,
        subject_of=subject_of,
    )


def _name(timeline: Timeline) -> str:
    return timeline.axis + phrases.held(timeline.held)


def _first_number(finding: Finding, timeline: Timeline) -> int:
    return finding.boundaries.index(timeline.boundaries[0]) + 1 if timeline.boundaries else 1


def _section(folder: Path, finding: Finding, number: int, boundary: Boundary) -> _Section:
    blamed = {
        name: each
        for each in boundary.culprits
        for name in (each.name, *finding.packages.get(each.name, Listing()).builds)
    }
    changes = [(each, blamed.get(each.name)) for each in boundary.changes]
    changes += [(each, each) for each in boundary.culprits if each not in [culprit for _, culprit in changes]]
    changes.sort(key=lambda pair: pair[1] is None)
    code = boundary.code or Code()
    paths = {"This patch takes it back": code.patch, "The shortest script that shows it": code.script}
    texts = {heading: text for heading, path in paths.items() if (text := saved.text(folder, path))}
    return _Section(boundary, phrases.what(finding, boundary), details(folder, number, boundary), changes, texts)


def _gaps(timeline: Timeline) -> Iterator[_Gap]:
    axis, held = timeline.axis, phrases.held(timeline.held)
    for stretch in timeline.stretches("untestable", "excluded"):
        yield _Gap(stretch[0].status, f"{axis} {phrases.span(stretch)}{held}", stretch[0].detail or "")
    if untested := ", ".join(map(phrases.span, timeline.stretches("untested"))):
        why = "A fault that comes and goes among these would be missed. sweep runs them all."
        yield _Gap("untested", f"{axis} {untested}{held}", why)
