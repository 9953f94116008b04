"""One run as a results folder holds it: its record, and the logs, arrays and files beside that."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np

from bisect_env.compare import versions
from bisect_env.compare.numbers import Array
from bisect_env.compare.text import Printed, records
from bisect_env.model.run import Mode, Output, Run
from bisect_env.store import read_buffer
from bisect_env.trials import saved

Kind = Literal["outputs", "reference"]
"""What `probe()` gave, or what `reference()` did."""
KINDS: tuple[Kind, ...] = ("outputs", "reference")
VERSION = "<version>"


@dataclass(frozen=True)
class SavedRun:
    results: Path
    stem: str
    """Such as boundaries/1/after/2-1, for the second run of the first mode."""
    first_stem: str
    """That of the mode's first run. A later run's arrays and files are stored only if they differ from the first's."""
    mode: Mode
    record: Run

    def text(self, stream: str) -> str:
        return _text(saved.file(self.results, f"{self.stem}.{stream}"))

    @property
    def has_said(self) -> bool:
        return saved.has_said(self.results, self.record)

    @cached_property
    def said(self) -> list[Printed]:
        """What the probe's own code printed, if the folder has kept that."""
        return list(records(saved.said(self.results, self.record), len(self.objects))) if self.has_said else []

    @cached_property
    def objects(self) -> Any:
        """The bytes of the arrays that `said` names."""
        blob = self.record.objects
        return read_buffer(saved.existing(self.results, saved.arrays_path(blob))) if blob else b""

    def outputs(self, kind: Kind = "outputs") -> tuple[Output, ...]:
        return self.record.outputs if kind == "outputs" else self.record.reference

    def output(self, name: str, kind: Kind = "outputs") -> Output | None:
        return next((each for each in self.outputs(kind) if self._is_called(each.name, name)), None)

    def _is_called(self, own: str, name: str) -> bool:
        """`name` may have a mark in place of a version, as `versions.hidden_in` gives it."""
        return own == name or (VERSION in name and versions.hidden_in(own, self.record) == name)

    def stored_at(self, output: Output, kind: Kind = "outputs") -> tuple[Path, int]:
        """The .npz file that holds an output, and its position there."""
        has_own = saved.file(self.results, f"{self.stem}.{kind}.npz").is_file()
        path = saved.existing(self.results, f"{self.stem if has_own else self.first_stem}.{kind}.npz")
        return path, self.outputs(kind).index(output)

    def value(self, name: str, kind: Kind = "outputs") -> Array | str | None:
        if (output := self.output(name, kind)) is None:
            return None
        path, position = self.stored_at(output, kind)
        with saved.reading(path), np.load(path, allow_pickle=False) as arrays:
            values: Array = arrays[f"arr_{position}"]
        return bytes(values).decode(errors="replace") if output.dtype == "text" else values

    def written_file(self, name: str) -> Path | None:
        """A file of --output, if it was kept."""
        kept = next((each.name for each in self.record.kept if self._is_called(each.name, name)), None)
        if kept is None:
            return None
        places = (saved.file(self.results, f"{stem}.files/{kept}") for stem in (self.stem, self.first_stem))
        return next(filter(Path.is_file, places), None)

    def written_text(self, name: str) -> str:
        path = self.written_file(name)
        return _text(path) if path else ""


def load(results: Path, folder: str, number: int, mode: int) -> SavedRun:
    """`number` and `mode` count from 1."""
    stem = f"{folder}/{number}-{mode}"
    stored = saved.load(saved.RunFile, results, f"{stem}.json")
    return SavedRun(results, stem, f"{folder}/1-{mode}", stored.leg, stored.run)


def _text(path: Path) -> str:
    return path.read_bytes().decode(errors="replace") if path.is_file() else ""
