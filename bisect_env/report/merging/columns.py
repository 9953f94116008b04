"""Each machine's answer for each version, for `merge`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from bisect_env.model.finding import Finding, Status, Verdict
from bisect_env.report import phrases
from bisect_env.report.lines import RAN, Line, lines_of
from bisect_env.report.pages import strips
from bisect_env.report.pinning.ranges import parse, public

Answer = Literal["right", "wrong", "unchanged", "changed"]
"""The last two are against the oldest result on the same machine, where nothing says which is right."""
Key = tuple[str, str]


@dataclass(frozen=True)
class Cell:
    status: Status
    answer: Answer | None = None
    inferred: bool = False
    """It was not run there, and the versions on both sides of it agree."""
    detail: str | None = None

    @property
    def word(self) -> str:
        return f"({self.answer})" if self.inferred else self.answer or strips.WORDS.get(self.status, "ran")


def columns_of(findings: Sequence[Finding], names: Sequence[str]) -> tuple[list[dict[Key, Cell]], list[str]]:
    """With a note for each machine whose answers cannot stand beside the others'."""
    # A fault that shows by itself, as a crash does, is seen to be absent. Wrong values need something to be held to.
    bad = (verdict for each in findings for verdict in each.versions if verdict.status == "bad")
    by_itself = any(each.symptom not in (None, "values") for each in bad)
    own = [
        list(_cells(each, "right" if by_itself and each.outcome != "inconclusive" else "unchanged"))
        for each in findings
    ]
    accused = {key for cells in own for key, _, cell in cells if cell.answer in ("wrong", "changed")}
    columns, notes = [], []
    for finding, name, cells in zip(findings, names, own, strict=True):
        column = {key: cell for key, _, cell in cells}
        footings = (
            each.held_to
            for key, each, cell in cells
            if key in accused and cell.answer in ("right", "unchanged") and each.held_to == f"{each.axis} {each.value}"
        )
        if not (by_itself or finding.settings.get("bad-if")) and (footing := next(footings, None)):
            column = {key: Cell("tested" if each.status in RAN else each.status) for key, each in column.items()}
            notes.append(
                f"{name} was held to its own {footing}, which is wrong or changed on another machine, so its "
                "verdicts are left out. Give every machine the same --good, or use --baseline."
            )
        columns.append(column)
    return columns, notes


def _cells(finding: Finding, unchanged: Answer) -> Iterator[tuple[Key, Verdict, Cell]]:
    """One release may be 2.4.0+cpu here and 2.4.0+rocm6.1 there."""
    lines = lines_of(finding)
    for line in [each for each in lines if each.axis == lines[0].axis] if strips.grid(lines) else lines:
        answers = [_answer(line, each, unchanged) for each in line.verdicts]
        plain = [
            str(public(v)) if line.is_versioned and (v := parse(each.value)) else each.value for each in line.verdicts
        ]
        for at, verdict in enumerate(line.verdicts):
            beside = {next(filter(None, some), None) for some in (answers[at::-1], answers[at:])}
            infer = verdict.status == "untested" and finding.outcome != "inconclusive" and len(beside) == 1
            answer = beside.pop() if infer else answers[at]
            key = line.axis + phrases.held(line.held), plain[at] if plain.count(plain[at]) == 1 else verdict.value
            yield key, verdict, Cell(verdict.status, answer, infer and answer is not None, verdict.detail)


def _answer(line: Line, verdict: Verdict, unchanged: Answer) -> Answer | None:
    if verdict.status != "tested":
        return "right" if verdict.status == "good" else "wrong" if verdict.status == "bad" else None
    oldest = next(each for each in line.verdicts if each.status in ("good", "tested"))
    return unchanged if verdict.group == oldest.group else "changed"
