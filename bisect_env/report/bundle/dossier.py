"""All that a results folder says of one exhibit. The folder may be a stranger's, so every path is checked."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from bisect_env.compare.numbers import Array
from bisect_env.errors import UsageError
from bisect_env.model.environment import Lock
from bisect_env.model.finding import Boundary, Change, Finding
from bisect_env.model.probe import HOME
from bisect_env.model.record import Case, Exhibit, Side
from bisect_env.model.run import Leg, Output, Run
from bisect_env.report import saved
from bisect_env.report.bundle import vetting
from bisect_env.report.bundle.script.source import Source


@dataclass(frozen=True)
class Seen:
    """One recorded run."""

    results: Path
    stem: str
    first_stem: str
    """That of the same leg's first run, which has the arrays where this one's are no different."""
    leg: Leg
    run: Run

    def file(self, suffix: str) -> Path:
        return saved.file(self.results, f"{self.stem}.{suffix}")

    def text(self, suffix: str) -> str:
        path = self.file(suffix)
        return path.read_bytes().decode(errors="replace") if path.is_file() else ""

    def written(self, name: str) -> Path | None:
        """A file that the run wrote, if it was kept."""
        places = (
            saved.file(self.results, f"{stem}.files/{vetting.path(name)}") for stem in (self.stem, self.first_stem)
        )
        return next(filter(Path.is_file, places), None) if name in {each.name for each in self.run.kept} else None

    def output(self, name: str, kind: str = "outputs") -> Output | None:
        return next((each for each in getattr(self.run, kind) if each.name == name), None)

    def value(self, name: str, kind: str = "outputs") -> Array | str | None:
        if (output := self.output(name, kind)) is None:
            return None
        own = self.stem if self.file(f"{kind}.npz").is_file() else self.first_stem
        path = saved.existing(self.results, f"{own}.{kind}.npz")
        with saved.reading(path), np.load(path, allow_pickle=False) as arrays:
            values: Array = arrays[f"arr_{getattr(self.run, kind).index(output)}"]
        return bytes(values).decode(errors="replace") if output.dtype == "text" else values


class Half:
    """The good or the bad side."""

    def __init__(self, results: Path, name: str, side: Side) -> None:
        self.results, self.name, self.side = results, name, side
        described = saved.load(saved.SetupFile, results, f"{side.folder}/setup.json")
        self.label: str = described.label
        self.lock: Lock = described.setup.lock
        vetting.of_side(side, self.lock)
        numbers = [1, *(number for number in (2, 3) if self._file(f"{number}-1.json").exists())]
        self.samples = [[self._seen(number, leg) for leg in range(1, len(side.launches) + 1)] for number in numbers]
        if not side.launches:
            raise UsageError(f"{results / saved.CASE} is damaged: it does not say how the probe was started")

    @property
    def runs(self) -> list[Seen]:
        """Those that stand for it, one for each leg."""
        return self.samples[0]

    @cached_property
    def versions(self) -> dict[str, str]:
        """Also under the names that were asked for."""
        versions = self.lock.versions
        return versions | {asked: versions[name] for name, asked in self.lock.stands_for.items() if name in versions}

    def report(self, vendor: str) -> str | None:
        path = self._file(f"environment-{vendor}.txt")
        return path.read_text(encoding="utf-8", errors="replace") if path.is_file() else None

    def _file(self, name: str) -> Path:
        return saved.file(self.results, f"{self.side.folder}/{name}")

    def _seen(self, number: int, leg: int) -> Seen:
        folder = self.side.folder
        found = saved.load(saved.RunFile, self.results, f"{folder}/{number}-{leg}.json")
        return Seen(self.results, f"{folder}/{number}-{leg}", f"{folder}/1-{leg}", found.leg, found.run)


@dataclass(frozen=True)
class Dossier:
    results: Path
    finding: Finding
    case: Case
    exhibit: Exhibit
    boundary: Boundary | None
    bad: Half
    good: Half | None

    @property
    def halves(self) -> list[Half]:
        return [self.good, self.bad] if self.good else [self.bad]

    @property
    def settings(self) -> Mapping[str, Any]:
        return self.finding.settings

    @property
    def accused(self) -> tuple[Change, ...]:
        """The culprits or, where none was looked for, the axis."""
        if self.boundary:
            return self.boundary.culprits or (Change(self.boundary.axis, self.boundary.before, self.boundary.after),)
        axis = self.bad.label.split(" ")[0]
        return (Change(axis, None, self.bad.label.partition(" ")[2]),)

    @property
    def absent(self) -> list[str]:
        """The probe's files that the results only name."""
        return [*self.case.probe.shared, *self.case.withheld]

    @property
    def to_supply(self) -> list[str]:
        """Those of them that the probe does not download by itself."""
        return [name for name in self.absent if not name.startswith(HOME)]

    @cached_property
    def source(self) -> Source:
        script = self.case.probe.script
        return Source(self.probe_file(script).read_bytes() if script else b"")

    def probe_file(self, name: str) -> Path:
        return saved.existing(self.results, f"probe/{name}")


def read(results: Path) -> list[Dossier]:
    finding = saved.finding(results)
    if not finding.boundaries and finding.outcome != "everywhere":
        why = "no change was found" if finding.outcome == "none" else f"the search was inconclusive ({finding.reason})"
        raise UsageError(f"there is nothing to report: {why}")
    if not saved.file(results, saved.CASE).exists():
        raise UsageError(
            f"{results} has no {saved.CASE}",
            "Name the results of one search, not merged ones. If they are old, the same search writes them anew.",
        )
    case = saved.load(Case, results, saved.CASE)
    boundaries = finding.boundaries or (None,)
    if case.schema > saved.SCHEMA or len(case.exhibits) != len(boundaries):
        raise UsageError(f"{results / saved.CASE} does not go with {saved.RESULT}, or is of a later release")
    vetting.of_case(case, finding.settings.get("apt", ()))
    return [
        Dossier(
            results,
            finding,
            case,
            each,
            at,
            Half(results, "bad", each.bad),
            Half(results, "good", each.good) if each.good else None,
        )
        for each, at in zip(case.exhibits, boundaries, strict=True)
    ]
