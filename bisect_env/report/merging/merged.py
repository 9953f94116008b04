"""Results of one probe from several machines, as a table of version against hardware."""

import itertools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from bisect_env.errors import UsageError
from bisect_env.model import codec
from bisect_env.model.finding import Device, Finding, Outcome
from bisect_env.pinning.ranges import parse
from bisect_env.pinning.timelines import RAN, timelines_of
from bisect_env.report import phrases, replacing
from bisect_env.report.merging.columns import Key, MergedCell, Rightness, columns_of
from bisect_env.report.pages import markup
from bisect_env.report.pages.tiles import Grid, Tile
from bisect_env.report.pinning.advice import advise
from bisect_env.trials import saved

MERGED = "merged.json"
_MARKS = {markup.PAGE: markup.MARK, MERGED: '{\n  "probe": '}
_OF_THE_MACHINE = {"device", "backend", "jobs", "share-gpus", "ray", "gpu-model", "base-image", "bake", "cache-size"}
_OF_THE_SEARCH = {"axis", "good", "bad", "pre", "skip", "try", "baseline", "quick", "fresh", "max-builds", "max-time"}
_OF_REPEATS = {"confidence", "min-rate"}
"""They say how often a version is run, which matters only for a fault that not every run shows."""


@dataclass(frozen=True)
class Machine:
    name: str
    results: str
    device: Device
    backend: str
    outcome: Outcome
    headline: str
    pin: str


@dataclass(frozen=True)
class MergedRow:
    axis: str
    value: str
    cells: tuple[MergedCell | None, ...]
    """One for each machine. None: its search did not have the version."""


@dataclass(frozen=True)
class Merged:
    probe: str
    probe_digest: str
    summary: tuple[str, ...]
    machines: tuple[Machine, ...]
    versions: tuple[MergedRow, ...]
    notes: tuple[str, ...]
    schema: int = 1


def merge(findings: Mapping[str, Finding]) -> Merged:
    """`findings` is by the name of each folder."""
    (first_folder, first), *_ = findings.items()
    for folder, finding in findings.items():
        if not finding.probe_digest:
            raise UsageError(f"{folder} does not say which probe it ran", "Run it again with this release.")
        if finding.probe_digest != first.probe_digest:
            raise UsageError(
                f"{first_folder} ({first.probe}) and {folder} ({finding.probe}) are results of different probes",
                "The script, its data, its arguments and its parameters must be the same.",
            )
    names = _names(findings)
    machines = tuple(
        Machine(name, folder, each.device, each.backend, each.outcome, phrases.headline(each), advise(each).line)
        for name, (folder, each) in zip(names, findings.items(), strict=True)
    )
    columns, doubts = columns_of(list(findings.values()), names)
    keys = _ordered([key for column in columns for key in column])
    rows = [MergedRow(*key, tuple(column.get(key) for column in columns)) for key in keys]
    summary = tuple(_disagreements(rows, machines)) or (_agreement(rows),)
    notes = (*doubts, *_differing_settings(findings, machines))
    return Merged(first.probe, first.probe_digest, summary, machines, tuple(rows), notes)


def as_json(merged: Merged) -> str:
    return codec.dumps(merged, indent=2) + "\n"


def write(out: Path, merged: Merged) -> None:
    """Only an earlier merge is ever replaced."""
    if (out / saved.RESULT).exists():
        raise UsageError(f"--out: {out} holds the results of a search", "Name another folder.")
    replacing.check(out, tuple(_MARKS), lambda path: replacing.has_mark(path, _MARKS[path.name]))
    with replacing.draft(out, tuple(_MARKS)) as draft:
        (draft / MERGED).write_text(as_json(merged))
        (draft / markup.PAGE).write_text(_page(merged), encoding="utf-8")


def shown(merged: Merged) -> dict[str, list[MergedRow]]:
    """Groups by axis the versions that some machine tried. The others would only be empty rows."""
    tried = (row for row in merged.versions if any(each and each.status in (*RAN, "untestable") for each in row.cells))
    return {axis: list(rows) for axis, rows in itertools.groupby(tried, lambda row: row.axis)}


def _page(merged: Merged) -> str:
    names = [machine.name for machine in merged.machines]
    grids = [
        Grid(axis, names, [(row.value, [_tile(each) if each else None for each in row.cells]) for row in rows])
        for axis, rows in shown(merged).items()
    ]
    return markup.render("merged", merged=merged, grids=grids)


def _tile(cell: MergedCell) -> Tile:
    letter = {"unchanged": "=", "changed": "\u2260"}.get(cell.answer or "", "")
    return Tile("", cell.status, cell.word, cell.detail or cell.word, letter)


def _names(findings: Mapping[str, Finding]) -> list[str]:
    """The hardware, with the folder where two have the same."""
    names = [each.device.name or each.device.kind for each in findings.values()]
    counts = Counter(names)
    return [f"{name} ({folder})" if counts[name] > 1 else name for name, folder in zip(names, findings, strict=True)]


def _ordered(keys: Sequence[Key]) -> Iterator[Key]:
    for axis in dict.fromkeys(axis for axis, _ in keys):
        values = list(dict.fromkeys(value for name, value in keys if name == axis))
        versions = {value: version for value in values if (version := parse(value))}
        if len(versions) == len(values):
            values.sort(key=versions.__getitem__)
        yield from ((axis, value) for value in values)


def _disagreements(rows: Sequence[MergedRow], machines: Sequence[Machine]) -> Iterator[str]:
    """Words each stretch of versions over which the machines disagree in one way."""
    for (axis, answers), group in itertools.groupby(_compared(rows), lambda row: (row.axis, _answers(row))):
        if {"wrong", "changed"} & set(answers) and len(set(answers) - {None}) > 1:
            some = list(group)
            on = [
                f"{answer} on {' and '.join(names)}"
                for answer in ("wrong", "changed", "right", "unchanged")
                if (names := [each.name for each, given in zip(machines, answers, strict=True) if given == answer])
            ]
            yield f"{axis} {' to '.join(dict.fromkeys([some[0].value, some[-1].value]))}: {', '.join(on)}."


def _compared(rows: Sequence[MergedRow]) -> list[MergedRow]:
    return [row for row in rows if sum(map(bool, _answers(row))) > 1]


def _answers(row: MergedRow) -> tuple[Rightness | None, ...]:
    return tuple(cell.answer if cell else None for cell in row.cells)


def _agreement(rows: Sequence[MergedRow]) -> str:
    if not _compared(rows):
        return "No version has an answer from more than one machine."
    return "The machines agree on every version that more than one has an answer for."


def _differing_settings(findings: Mapping[str, Finding], machines: Sequence[Machine]) -> Iterator[str]:
    """A tolerance or a variable that differs can pass for a difference of hardware."""
    keys = {key for each in findings.values() for key in each.settings} - _OF_THE_MACHINE - _OF_THE_SEARCH
    is_flaky = any(timeline.is_flaky for each in findings.values() for timeline in timelines_of(each))
    for key in sorted(keys if is_flaky else keys - _OF_REPEATS):
        given = [each.settings.get(key, "the default") for each in findings.values()]
        if any(each != given[0] for each in given):
            where = "; ".join(f"{value} on {machine.name}" for value, machine in zip(given, machines, strict=True))
            yield f"--{key} was not the same everywhere, so the hardware may not be the cause: {where}."
