"""`--baseline`: another machine's outputs, read from its results folder. That may be a stranger's, so all is data."""

import contextlib
import functools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from packaging.version import InvalidVersion, Version

from bisect_env.compare.numbers import array
from bisect_env.compare.wording import some_of
from bisect_env.errors import UsageError
from bisect_env.model.finding import Finding
from bisect_env.model.probe import Probe
from bisect_env.model.run import Expected, Mode, Output, Run, label_of
from bisect_env.settings.schema import Settings
from bisect_env.store import read_buffer
from bisect_env.trials import jobs, records, saved

_LARGEST_JSON = 64 << 20
_LARGEST_LOG = 64 << 20
"""A run keeps 32 MiB of each stream, and what stands for a private word may be longer than the word."""
_MOST_CANDIDATES = 8
_NAMED_AN_OBJECT = re.compile(rb"<PIL\.|shape: \(\d|pyarrow\.\w+\n|.*\bnp\.\w+\(|.*(?:<NA>|\bNaT\b)")
"""Texts that format 1 kept in place of a picture, of a table, or of items that are now written plainly."""
_PICTURE = re.compile(r"(?i)\.(?:png|jpe?g|bmp|gif|tiff?|webp|p[pg]m)$")
_RAN = ("good", "bad", "tested")


class Baseline:
    def __init__(self, settings: Settings, probe: Probe, modes: Sequence[Mode]) -> None:
        self._folder = Path(settings.baseline or "")
        self._blobs: dict[str, Callable[[], Any]] = {}
        self._finding = self._checked(settings, probe)
        self._verdicts = {label_of(each.axis, each.value, each.held): each for each in self._finding.versions}
        self._known = dict(self._versions(modes))
        if not self._known:
            hint = "It needs a run that reached its end, with the same variants. Run that search again with --out."
            raise UsageError(f"--baseline: {self._folder} holds no outputs to compare with", hint)

    def for_version(self, label: str) -> tuple[Expected, ...]:
        """The same version's. Where the baseline lacks that, or found it bad, its nearest sound ones will do."""
        label = label.partition(" with ")[0]  # a swap or a switch has the baseline of its version
        same = [self._known[label]] if label in self._known else []
        if same and self._verdicts[label].status != "bad":
            return tuple(same)
        sound = [each for each in self._known if self._verdicts[each].status != "bad"]
        if not (sound or same):
            sound = list(self._known)
        return (*same, *(self._known[each] for each in self._nearest(label, sound)))

    def note(self, labels: Iterable[str]) -> str:
        lacking = [label for label in labels if label not in self._known]
        rest = f" It has no run of {some_of(lacking)}, so its nearest versions stood in." if lacking else ""
        if any(not run.said for each in self._known.values() for run in each.runs):
            rest += (
                " Some of its runs hold only the text of what was printed, and may lack indexes, masks, pictures and"
                " long texts. What they lack was not compared."
            )
        return f"Outputs were held to a baseline from {self._finding.device.name}.{rest}"

    def has(self, blob: str) -> bool:
        return blob in self._blobs

    def read(self, blob: str) -> Any:
        try:
            return self._blobs[blob]()
        except OSError as error:
            raise UsageError(f"--baseline: cannot read {blob.removeprefix('baseline:')}: {error.strerror}") from None

    def _checked(self, settings: Settings, probe: Probe) -> Finding:
        folder = self._folder
        try:
            finding = saved.load(Finding, folder, saved.RESULT, _LARGEST_JSON)
        except (UsageError, OSError):
            hint = "Name the folder that `run` or `sweep` wrote on the other machine."
            raise UsageError(f"--baseline: {folder} has no readable result.json", hint) from None
        if finding.schema > saved.SCHEMA:
            raise UsageError(f"--baseline: {folder} is from a newer release (schema {finding.schema})", "Upgrade.")
        if finding.probe_digest != jobs.probe_digest(probe, settings):
            hint = "The script, its data, its arguments and its parameters must all be the same."
            raise UsageError(f"--baseline: {folder} holds the results of another probe ({finding.probe})", hint)
        for flag, own in (("no-seed", settings.no_seed), ("output", list(settings.output))):
            if (finding.settings.get(flag) or None) != (own or None):
                raise UsageError(f"--baseline: {folder} was made with another --{flag}", "Give the same one here.")
        if settings.out and Path(settings.out).resolve() == folder.resolve():
            raise UsageError("--out would replace the --baseline", "Name another folder.")
        return finding

    def _versions(self, modes: Sequence[Mode]) -> Iterator[tuple[str, Expected]]:
        for place in sorted(self._folder.glob("runs/*/")):
            with contextlib.suppress(UsageError, OSError):  # what is damaged counts as not run
                label = saved.load(saved.SetupFile, self._folder, f"runs/{place.name}/setup.json", _LARGEST_JSON).label
                if label in self._verdicts and self._verdicts[label].status in _RAN:
                    runs = [self._first_run(place, mode) for mode in modes]
                    if all(runs):
                        yield label, Expected(f"the baseline's {label}", tuple(filter(None, runs)))

    def _first_run(self, place: Path, mode: Mode) -> Run | None:
        for path in sorted(place.glob("[0-9]*-[0-9]*.json"), key=lambda each: (len(each.name), each.name)):
            with contextlib.suppress(UsageError, OSError):
                if run := self._usable_run(f"runs/{place.name}/{path.stem}", mode):
                    return run
        return None

    def _usable_run(self, stem: str, mode: Mode) -> Run | None:
        """It reached its end with seed 0, on that machine's own device and not as its CPU mode."""
        found = saved.load(saved.RunFile, self._folder, f"{stem}.json", _LARGEST_JSON)
        run, theirs = found.run, found.leg
        ended = run.exit_code == 0 or (run.exit_code == 1 and run.tests and not run.raised)
        if not ended or (theirs.device, theirs.variant, theirs.seed) != (self._finding.device.kind, mode.variant, 0):
            return None
        stdout, stderr = (self._file(f"{stem}.{stream}", _LARGEST_LOG) for stream in ("stdout", "stderr"))
        arrays = self._file(saved.arrays_path(run.arrays or "none")) if run.outputs else None
        if arrays and not records.fit_in(run.outputs, len(self.read(arrays))):
            return None
        own = replace(run, stdout=stdout, stderr=stderr, arrays=arrays, reference=(), files=None, kept=())
        if not run.said:
            own = replace(own, outputs=tuple(each for each in own.outputs if self._is_still_kept_so(own, each)))
            if not own.outputs and (run.outputs or any(_PICTURE.search(each.name) for each in run.kept)):
                return None  # with its whole result left out, anything would agree with it
        return self._with_said(own)

    def _with_said(self, run: Run) -> Run:
        """Without both of its blobs, the run is one that has only the text."""
        if not saved.has_said(self._folder, run):
            return replace(run, said=None, objects=None)
        said = f"baseline:{self._folder / saved.said_path(run)}"
        self._blobs[said] = functools.partial(saved.said, self._folder, run)
        return replace(run, said=said, objects=run.objects and self._file(saved.arrays_path(run.objects)))

    def _is_still_kept_so(self, run: Run, output: Output) -> bool:
        """Whether a run of today would give this output of format 1 in the same form."""
        names = {each.name for each in run.outputs}
        if {f"{output.file}:words", f"{output.file}:numbers"} <= names:  # a long text, which was split in two
            return False
        text = bytes(array(run, output, self.read)) if output.dtype == "text" else b""
        if output.file:  # a table's words had lost their times, and a hash began sooner
            return not (text and output.name != output.file) and b"\nand the rest, with hash " not in text
        return not _NAMED_AN_OBJECT.match(text)

    def _nearest(self, label: str, known: Sequence[str]) -> list[str]:
        """Picks the nearest version on each side.

        Along another axis nothing is near, and each distinct result will do.
        """
        order = list(self._verdicts)
        if label in order:
            places: dict[str, Any] = {each: at for at, each in enumerate(order)}
        else:
            places = {each: version for each in (*order, label) if (version := _version(each, label))}
        if label not in places or not (placed := sorted(places.keys() & known, key=places.__getitem__)):
            return list({self._verdicts[each].group: each for each in known}.values())[-_MOST_CANDIDATES:]
        older = [each for each in placed if places[each] <= places[label]]
        return older[-1:] + placed[len(older) :][:1]

    def _file(self, relative: str, max_bytes: int | None = None) -> str:
        """The name of a blob that reads as this file."""
        path = saved.existing(self._folder, relative, max_bytes)
        self._blobs[f"baseline:{path}"] = functools.partial(read_buffer, path)
        return f"baseline:{path}"


def _version(label: str, like: str) -> Version | None:
    """If it is on the same axis."""
    axis, value, *_ = [*label.split(" "), ""]
    try:
        return Version(value) if axis == like.partition(" ")[0] else None
    except InvalidVersion:
        return None
