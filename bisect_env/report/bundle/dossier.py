"""All that a results folder says of one exhibit. The folder may be a stranger's, so every path is checked."""

import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any, TypeVar

import numpy as np

from bisect_env.compare.numbers import Array
from bisect_env.errors import UsageError
from bisect_env.model import codec
from bisect_env.model.environment import Lock
from bisect_env.model.finding import Boundary, Change, Finding
from bisect_env.model.record import Case, Exhibit, Side
from bisect_env.model.run import Leg, Output, Run, Setup
from bisect_env.report import saved
from bisect_env.report.bundle.script.source import Source

T = TypeVar("T")


@dataclass(frozen=True)
class _SetupFile:
    label: str
    setup: Setup


@dataclass(frozen=True)
class _RunFile:
    leg: Leg
    run: Run


def _load(kind: type[T], path: Path) -> T:
    try:
        return codec.loads(kind, path.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise UsageError(f"{path} is missing or damaged: {' '.join(str(error).split())[:200]}") from None


def plain_name(name: str) -> str:
    """`name`, which is to be a path below some folder."""
    parts = PurePosixPath(name).parts
    if not parts or parts[0].startswith("/") or ".." in parts or "\0" in name:
        raise UsageError(f"the results name the file {name!r}, which leads outside their folder")
    return name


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
        places = (saved.file(self.results, f"{stem}.files/{plain_name(name)}") for stem in (self.stem, self.first_stem))
        return next(filter(Path.is_file, places), None) if name in {each.name for each in self.run.kept} else None

    def output(self, name: str, kind: str = "outputs") -> Output | None:
        return next((each for each in getattr(self.run, kind) if each.name == name), None)

    def arrays_file(self, kind: str) -> Path:
        own = self.file(f"{kind}.npz")
        return own if own.is_file() else saved.file(self.results, f"{self.first_stem}.{kind}.npz")

    def value(self, name: str, kind: str = "outputs") -> Array | str | None:
        if (output := self.output(name, kind)) is None:
            return None
        try:
            with np.load(self.arrays_file(kind), allow_pickle=False) as arrays:
                values: Array = arrays[f"arr_{getattr(self.run, kind).index(output)}"]
        except (OSError, ValueError, KeyError, EOFError, TypeError, zipfile.BadZipFile) as error:
            raise UsageError(f"{self.arrays_file(kind)} is missing or damaged: {error}") from None
        return bytes(values).decode(errors="replace") if output.dtype == "text" else values


class Half:
    """The good or the bad side."""

    def __init__(self, results: Path, name: str, side: Side) -> None:
        self.results, self.name, self.side = results, name, side
        described = _load(_SetupFile, self._file("setup.json"))
        self.label: str = described.label
        self.lock: Lock = described.setup.lock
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
        found, folder = _load(_RunFile, self._file(f"{number}-{leg}.json")), self.side.folder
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

    @cached_property
    def source(self) -> Source:
        script = self.case.probe.script
        return Source(self.probe_file(script).read_bytes() if script else b"")

    def probe_file(self, name: str) -> Path:
        path = saved.file(self.results, f"probe/{plain_name(name)}")
        if not path.is_file():
            raise UsageError(f"{path} is missing")
        return path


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
    case = _load(Case, saved.file(results, saved.CASE))
    boundaries = finding.boundaries or (None,)
    if case.schema > saved.SCHEMA or len(case.exhibits) != len(boundaries):
        raise UsageError(f"{results / saved.CASE} does not go with {saved.RESULT}, or is of a later release")
    for name in (*case.probe.files, *case.probe.shared, *case.local):
        plain_name(name)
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
