"""Each machine's answer for each version, for `merge`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from bisect_env.model.finding import Finding, Status, Verdict
from bisect_env.pinning.ranges import parse, public
from bisect_env.pinning.timelines import RAN, Timeline, timelines_of
from bisect_env.report import phrases
from bisect_env.report.pages import tiles

Rightness = Literal["right", "wrong", "unchanged", "changed"]
"""The last two are against the oldest result on the same machine, where nothing says which is right."""
Key = tuple[str, str]
"""An axis with what is held, and a version on it."""
_ANSWERS: dict[Status, Rightness] = {"good": "right", "bad": "wrong"}


@dataclass(frozen=True)
class MergedCell:
    status: Status
    answer: Rightness | None = None
    inferred: bool = False
    """It was not run there, and the versions on both sides of it agree."""
    detail: str | None = None

    @property
    def word(self) -> str:
        return f"({self.answer})" if self.inferred else self.answer or tiles.WORDS.get(self.status, "ran")


def columns_of(findings: Sequence[Finding], names: Sequence[str]) -> tuple[list[dict[Key, MergedCell]], list[str]]:
    """With a note for each machine whose answers cannot stand beside the others'."""
    # A machine that lacks a crash or the like is right. Values need something to be compared with.
    symptoms = {verdict.symptom for each in findings for verdict in each.versions if verdict.status == "bad"}
    shows_by_itself = bool(symptoms - {None, "values"})
    entries = [
        list(_entries(each, "right" if shows_by_itself and each.outcome != "inconclusive" else "unchanged"))
        for each in findings
    ]
    doubted = {key for own in entries for key, _, cell in own if cell.answer in ("wrong", "changed")}
    columns, notes = [], []
    for finding, name, own in zip(findings, names, entries, strict=True):
        column = {key: cell for key, _, cell in own}
        trusted = [verdict for key, verdict, cell in own if key in doubted and cell.answer in ("right", "unchanged")]
        baselines = [each.held_to for each in trusted if each.held_to == f"{each.axis} {each.value}"]
        if baselines and not (shows_by_itself or finding.settings.get("bad-if")):
            column = {key: MergedCell("tested" if each.status in RAN else each.status) for key, each in column.items()}
            notes.append(
                f"{name} was held to its own {baselines[0]}, which is wrong or changed on another machine, so its "
                "verdicts are left out. Give every machine the same --good, or use --baseline."
            )
        columns.append(column)
    return columns, notes


def _entries(finding: Finding, unchanged: Rightness) -> Iterator[tuple[Key, Verdict, MergedCell]]:
    """Takes only a grid's first axis, so each cell counts once. `unchanged` is the answer for the oldest result."""
    timelines = timelines_of(finding)
    if tiles.grid(timelines):
        timelines = [each for each in timelines if each.axis == timelines[0].axis]
    for timeline in timelines:
        answers = [_answer(timeline, each, unchanged) for each in timeline.verdicts]
        for at, (verdict, row) in enumerate(zip(timeline.verdicts, _row_names(timeline), strict=True)):
            answer, inferred = answers[at], False
            if verdict.status == "untested" and finding.outcome != "inconclusive":
                older, newer = (next(filter(None, side), None) for side in (answers[at::-1], answers[at:]))
                if older and older == newer:
                    answer, inferred = older, True
            key = timeline.axis + phrases.held(timeline.held), row
            yield key, verdict, MergedCell(verdict.status, answer, inferred, verdict.detail)


def _row_names(timeline: Timeline) -> list[str]:
    """One release may be 2.4.0+cpu here and 2.4.0+rocm6.1 there, so the label goes unless it tells two apart."""
    values = [each.value for each in timeline.verdicts]
    if not timeline.is_versioned:
        return values
    releases = [str(public(version)) if (version := parse(value)) else value for value in values]
    return [each if releases.count(each) == 1 else value for each, value in zip(releases, values, strict=True)]


def _answer(timeline: Timeline, verdict: Verdict, unchanged: Rightness) -> Rightness | None:
    if verdict.status != "tested":
        return _ANSWERS.get(verdict.status)
    oldest = next(each for each in timeline.verdicts if each.status in ("good", "tested"))
    return unchanged if verdict.group == oldest.group else "changed"
