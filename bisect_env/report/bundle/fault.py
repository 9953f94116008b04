"""Loads each fault of a results folder, with its good and bad side. The folder may be a stranger's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote

from bisect_env.errors import UsageError
from bisect_env.model.finding import Boundary, Change, Finding
from bisect_env.model.probe import HOME
from bisect_env.model.record import Case, Reproduction, Side
from bisect_env.report import saved_run
from bisect_env.report.bundle import validation
from bisect_env.report.bundle.disclosure import Disclosure
from bisect_env.report.bundle.probe_code import ProbeCode
from bisect_env.secrets.known import REDACTED
from bisect_env.settings.catalog import Catalog
from bisect_env.supply.pages import name_and_version
from bisect_env.trials import saved


class SavedSide:
    """The good or the bad environment, and its runs."""

    def __init__(self, name: str, results: Path, case: Case, side: Side, disclosure: Disclosure) -> None:
        self.name, self._results, self._case, self._folder = name, results, case, side.folder
        self.launches = tuple(map(disclosure.launch, side.launches))
        self.costs, self.python_specs = side.costs, side.python_specs
        stored = saved.load(saved.SetupFile, results, f"{side.folder}/setup.json")
        self.label, self.lock = stored.label, stored.setup.lock
        if not side.launches:
            raise UsageError(f"{results / saved.CASE} is damaged: it does not say how the probe was started")
        numbers = [1, *(number for number in (2, 3) if self._file(f"{number}-1.json").exists())]
        modes = range(1, len(side.launches) + 1)
        self.samples = [[saved_run.load(results, side.folder, number, mode) for mode in modes] for number in numbers]
        """Up to three, each with one run for each mode."""
        self.runs = self.samples[0]
        validation.check_side(side, self.lock, [run.record for sample in self.samples for run in sample])

    @cached_property
    def versions(self) -> dict[str, str]:
        """A build counts under the name that was asked for too, such as tensorflow for tensorflow-cpu."""
        versions = self.lock.versions
        return versions | {asked: versions[name] for name, asked in self.lock.stands_for.items() if name in versions}

    @cached_property
    def own_requirements(self) -> list[str]:
        """Lists what the search installed.

        A local file is asked for by version, since its path means nothing elsewhere.
        """
        return [
            f"{each.name}=={each.version}" if (each.url or "").startswith("file:") else each.requirement
            for each in self.lock.packages
        ]

    @property
    def inherits(self) -> bool:
        """It ran on top of an installation that --inherit named."""
        return bool(self.lock.inherited) and not self.lock.system.prebuilt

    @cached_property
    def requirements(self) -> list[str]:
        """Adds the inherited packages to the side's own, since the vendor does not have that installation."""
        inherited = [f"{name}=={version}" for name, version in self.lock.inherited.items() if self.inherits]
        return sorted([*self.own_requirements, *inherited])

    @cached_property
    def local_packages(self) -> list[str]:
        """File names of its packages that came from a folder and not from an index."""
        wanted = {(each.name, each.version) for each in self.lock.packages}
        named = {unquote(PurePosixPath(each.url).name) for each in self.lock.packages if each.url}
        return [name for name in self._case.local if name in named or name_and_version(name) in wanted]

    @cached_property
    def wheels(self) -> list[Path]:
        """Lists the files of `local_packages` that the results hold. Large ones were left out."""
        paths = (saved.file(self._results, f"wheels/{name}") for name in self.local_packages)
        return [path for path in paths if path.is_file()]

    def has_wheels_for(self, requirements: Sequence[str]) -> bool:
        """Whether its `requirements`, or its own, can be installed with no index."""
        held = {name_and_version(path.name) for path in self.wheels if path.suffix == ".whl"}
        return len(held) >= len(requirements)

    @property
    def indexes(self) -> list[str]:
        """The public ones that it needs beside the default index."""
        return [*self.lock.vendor.indexes, *self._case.indexes]

    def environment_report(self, vendor: str) -> str | None:
        path = self._file(f"environment-{vendor}.txt")
        return path.read_text(encoding="utf-8", errors="replace") if path.is_file() else None

    def _file(self, name: str) -> Path:
        return saved.file(self._results, f"{self._folder}/{name}")


@dataclass(frozen=True)
class SavedFault:
    """What one bundle is about: a boundary or, with no `boundary` and no `good`, a symptom that every version has."""

    results: Path
    finding: Finding
    case: Case
    reproduction: Reproduction
    boundary: Boundary | None
    bad: SavedSide
    good: SavedSide | None
    disclosure: Disclosure

    @property
    def sides(self) -> list[SavedSide]:
        return [self.good, self.bad] if self.good else [self.bad]

    @property
    def settings(self) -> Mapping[str, Any]:
        return self.finding.settings

    @property
    def is_a_fix(self) -> bool:
        """The bad side is the older one."""
        return self.boundary is not None and self.boundary.direction == "fixed"

    @property
    def blamed(self) -> tuple[Change, ...]:
        """The culprits or, where there are none, the axis."""
        if self.boundary:
            return self.boundary.culprits or (Change(self.boundary.axis, self.boundary.before, self.boundary.after),)
        axis, _, value = self.bad.label.partition(" ")
        return (Change(axis, None, value),)

    @property
    def omitted_files(self) -> list[str]:
        """The probe's files that the results only name: big, downloaded or private ones."""
        return [*self.case.probe.shared, *self.case.withheld]

    @property
    def files_to_supply(self) -> list[str]:
        """Lists the files that the bundle lacks and that the probe does not download."""
        return [name for name in (*self.omitted_files, *self.disclosure.left_out) if not name.startswith(HOME)]

    @property
    def secret_variables(self) -> list[str]:
        redacted = (name for each in self.bad.launches for name, value in each.env.items() if REDACTED in value)
        return sorted({*self.case.probe.secrets, *redacted, *self.disclosure.values})

    def differing_variables(self, side: SavedSide, mode: int) -> dict[str, str]:
        """Returns the variables that only `side` has. Its environment sets them, so that one repro.py serves both."""
        return {
            name: value
            for name, value in side.launches[mode].env.items()
            if any(other.launches[mode].env.get(name) != value for other in self.sides)
        }

    @cached_property
    def source(self) -> ProbeCode:
        script = self.case.probe.script
        return ProbeCode(self.probe_file(script).read_bytes() if script else b"")

    def probe_file(self, name: str) -> Path:
        return saved.existing(self.results, f"probe/{name}")


def load_faults(results: Path, catalog: Catalog, include: Sequence[str]) -> list[SavedFault]:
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
    validation.check_case(case, finding.settings.get("apt", ()))
    faults, disclosure = [], Disclosure(results, finding, case, catalog, include)
    for reproduction, boundary in zip(case.exhibits, boundaries, strict=True):
        bad = SavedSide("bad", results, case, reproduction.bad, disclosure)
        good = SavedSide("good", results, case, reproduction.good, disclosure) if reproduction.good else None
        labelled = replace(
            reproduction, difference=reproduction.difference and disclosure.label(reproduction.difference)
        )
        faults.append(SavedFault(results, finding, case, labelled, boundary, bad, good, disclosure))
    return faults
