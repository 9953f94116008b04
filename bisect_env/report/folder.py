"""The results folder. It stands without the cache; docs/results.md describes it."""

import functools
import gzip
import os
import re
import shutil
import time
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from bisect_env.compare.numbers import Array, array, pieces
from bisect_env.compare.text import records
from bisect_env.host import files
from bisect_env.model import codec
from bisect_env.model.codec import digest
from bisect_env.model.finding import Finding
from bisect_env.model.probe import METADATA
from bisect_env.model.record import Case, Record, Shown
from bisect_env.model.run import Output, Run, Trial
from bisect_env.report import replacing
from bisect_env.report.pages import markup, page
from bisect_env.report.pinning import formats
from bisect_env.report.privacy import said, user_files
from bisect_env.report.privacy.scrubbing import Scrubber
from bisect_env.store import Store
from bisect_env.trials import saved
from bisect_env.trials.saved import CASE, RESULT

_MARKS = {markup.PAGE: markup.MARK, page.CONSTRAINTS: formats.MARK}
"""Each of these must show that it is ours, since a project may well have a constraints.txt of its own."""
_PARTS = ("probe", "runs", "boundaries", "everywhere", "newest", "arrays", "said", "wheels", *_MARKS, CASE, RESULT)
_MOST_ARRAY_BYTES = 1 << 30
_MOST_WHEEL_BYTES = 50 << 20


def check(folder: Path) -> None:
    """Only an earlier result is ever replaced."""

    def is_ours(path: Path) -> bool:
        if path.name in _MARKS:
            return replacing.has_mark(path, _MARKS[path.name])
        return replacing.has_keys(folder, RESULT, {"schema", "outcome", "boundaries"})

    replacing.check(folder, _PARTS, is_ours)


def write(folder: Path, record: Record, store: Store, scrub: Scrubber) -> tuple[Finding, str]:
    """Returns the finding without its secrets, and the text of result.json, which also lacks paths and names."""
    began, scrub = time.monotonic(), user_files.scrubber_for(scrub, record)
    with replacing.draft(folder, _PARTS) as draft:
        writer = _Writer(store, scrub)
        case = user_files.copy_probe(_with_opened_files(record, store), draft / "probe", scrub)
        (draft / CASE).write_text(scrub.json(case) + "\n")
        for number, trial in enumerate(record.trials, 1):
            writer.runs(draft / "runs" / f"{number:03}-{file_name(scrub(trial.label))}", trial)
        for place, shown in record.shown.items():
            writer.side(draft / place, shown)
        for run in _worth_keeping(record):
            writer.blobs(draft, run)
        _copy_smallest(record.wheels, draft / "wheels")
        finding = replace(record.finding, seconds=round(record.finding.seconds + time.monotonic() - began, 1))
        return _finish(draft, finding, {}, scrub)


def add_code(folder: Path, finding: Finding, patches: Mapping[str, str], scrub: Scrubber) -> tuple[Finding, str]:
    """Replaces the finding and the files that `explain` writes, and keeps the rest."""
    with replacing.draft(folder, _PARTS) as draft:
        replacing.keep(folder, draft, [part for part in _PARTS if part not in (*_MARKS, RESULT)])
        return _finish(draft, finding, patches, scrub)


def _finish(draft: Path, finding: Finding, patches: Mapping[str, str], scrub: Scrubber) -> tuple[Finding, str]:
    """A patch is a package's own code, and applies only as it is, so nothing is taken out of it."""
    for path, patch in patches.items():
        files.write_atomically(draft / path, patch)
    (draft / RESULT).write_text(text := scrub.json(finding) + "\n")
    page.write(draft)
    return codec.loads(Finding, scrub.json(finding, only_secrets=True)), text


def file_name(label: str) -> str:
    """A long one ends in a hash, since labels such as images often differ only at the end."""
    name = re.sub(r"[^A-Za-z0-9.+=_-]+", "-", label).strip(".-") or "empty"
    return name if len(name) <= 80 else f"{name[:71]}-{digest(label)[:8]}"


def write_arrays(path: Path, named: Iterable[tuple[str, Array]]) -> None:
    """Writes what np.savez would, but a piece at a time, and for any names: an output may be called `file`."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, values in named:
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                header = {"descr": values.dtype.str, "fortran_order": False, "shape": values.shape}
                np.lib.format.write_array_header_1_0(member, header)
                member.writelines(piece.tobytes() for piece in pieces(values))


def _with_opened_files(record: Record, store: Store) -> Case:
    """Drops the files that no run opened, if that is known. A shared file may be opened unseen, and is only named."""
    probe = record.case.probe
    lists = {run.opened for trial in record.trials for sample in trial.samples for run in sample.runs}
    if None in lists:
        return record.case
    opened = {os.fsdecode(name) for blob in filter(None, lists) for name in bytes(store.read(blob)).split(b"\0")}
    kept = opened | {probe.script, *probe.shared}
    files = {name: path for name, path in probe.files.items() if name in kept or name.startswith(METADATA)}
    return replace(record.case, probe=replace(probe, files=files))


def _worth_keeping(record: Record) -> Iterator[Run]:
    """The runs that a bundle reads, and then for each mode of each version the one that --baseline does."""
    for shown in record.shown.values():
        yield from (run for sample in shown.trial.samples[:2] for run in sample.runs)
    for trial in record.trials:
        for runs in zip(*(sample.runs for sample in trial.samples if not sample.seed), strict=False):
            yield from [run for run in runs if not run.is_cut_short][:1]


def _copy_smallest(wheels: Iterable[Path], into: Path) -> None:
    room = _MOST_WHEEL_BYTES
    for size, path in sorted((path.stat().st_size, path) for path in wheels):
        if (room := room - size) >= 0:
            into.mkdir(exist_ok=True)
            shutil.copyfile(path, into / path.name)


class _Writer:
    def __init__(self, store: Store, scrub: Scrubber) -> None:
        self._store, self._scrub = store, scrub
        self._room = _MOST_ARRAY_BYTES
        self._has_said: set[str] = set()
        self._log = functools.lru_cache(maxsize=4)(lambda blob: self._cleaned(bytes(store.read(blob))))

    def runs(self, place: Path, trial: Trial) -> None:
        place.mkdir(parents=True)
        (place / "requirements.txt").write_text(self._scrub(trial.setup.lock.requirements_text), encoding="utf-8")
        (place / "setup.json").write_text(self._scrub.json(saved.SetupFile(trial.label, trial.setup)))
        for number, sample in enumerate(trial.samples, 1):
            for index, (mode, run) in enumerate(zip(sample.modes, sample.runs, strict=True), 1):
                (place / f"{number}-{index}.json").write_text(self._scrub.json(saved.RunFile(mode, run)))
                for stream, blob in (("stdout", run.stdout), ("stderr", run.stderr)):
                    (place / f"{number}-{index}.{stream}").write_bytes(self._log(blob))

    def side(self, place: Path, shown: Shown) -> None:
        """The runs, with the arrays and files of the first sample, and of the second where those differ."""
        self.runs(place, shown.trial)
        first = shown.trial.samples[0]
        for number, sample in enumerate(shown.trial.samples[:2], 1):
            for index, run in enumerate(sample.runs, 1):
                if number == 1 or run.arrays != first.runs[index - 1].arrays:
                    self._arrays(place / f"{number}-{index}", run)
                    self._files(place / f"{number}-{index}.files", run)
        for vendor, text in shown.reports.items():
            (place / f"environment-{file_name(vendor)}.txt").write_text(self._scrub(text), encoding="utf-8")

    def blobs(self, folder: Path, run: Run) -> None:
        """Each is kept once, by its digest. Arrays with private text are left out, as editing would move offsets."""
        if run.arrays and not self._has_private_text(run):
            self._raw(folder, run.arrays)
        if run.said and (not run.objects or self._raw(folder, run.objects)) and run.said not in self._has_said:
            self._has_said.add(run.said)
            size = self._store.path(run.objects).stat().st_size if run.objects else 0
            content = said.public(list(records(bytes(self._store.read(run.said)), size)), self._scrub)
            if content is not None:
                (folder / "said").mkdir(exist_ok=True)
                (folder / saved.said_path(run)).write_bytes(gzip.compress(content, compresslevel=3, mtime=0))

    def _raw(self, folder: Path, blob: str) -> bool:
        """Whether there was room for it."""
        source, target = self._store.path(blob), folder / saved.arrays_path(blob)
        if not target.exists() and (size := source.stat().st_size) <= self._room:
            self._room -= size
            target.parent.mkdir(exist_ok=True)
            shutil.copyfile(source, target)
        return target.exists()

    def _has_private_text(self, run: Run) -> bool:
        texts = (
            bytes(array(run, each, self._store.read)) for each in (*run.outputs, *run.reference) if each.dtype == "text"
        )
        return any(self._cleaned(text) != text for text in texts)

    def _arrays(self, stem: Path, run: Run) -> None:
        """Named by position, as a probe's own names may be anything; the run's record lists them in this order."""
        for kind, outputs in (("outputs", run.outputs), ("reference", run.reference)):
            if outputs:
                named = ((f"arr_{at}", self._array(run, output)) for at, output in enumerate(outputs))
                write_arrays(Path(f"{stem}.{kind}.npz"), named)

    def _files(self, into: Path, run: Run) -> None:
        for kept in run.kept if run.files else ():
            content = np.frombuffer(self._store.read(run.files or ""), np.uint8, kept.size, kept.offset)
            user_files.copy_written(content, into / self._scrub(kept.name), self._scrub)

    def _array(self, run: Run, output: Output) -> Array:
        values = array(run, output, self._store.read)
        return np.frombuffer(self._cleaned(bytes(values)), np.uint8) if output.dtype == "text" else values

    def _cleaned(self, content: bytes) -> bytes:
        return user_files.edited(content, self._scrub)
