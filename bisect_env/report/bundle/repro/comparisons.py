"""Finds a comparison for repro.py that fails on the bad side's recorded runs, and passes on the good side's."""

import contextlib
import itertools
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from bisect_env.model.finding import Difference
from bisect_env.report.bundle.fault import SavedFault, SavedSide
from bisect_env.report.bundle.repro import tolerance, words
from bisect_env.report.bundle.repro.check import Check
from bisect_env.report.bundle.repro.tolerance import Pair
from bisect_env.report.saved_run import Kind, SavedRun

Runs = tuple[SavedRun, SavedRun]
"""The run that is checked, and the one that it is compared with."""
_MOST_TRIED = 200
_MAY_VARY = re.compile(r"[/\[~\n]|0x|\d\.\d")
"""A returned text with a path, an address, a decimal or several lines is better compared in one word than whole."""


def best(fault: SavedFault) -> Check | None:
    """The first candidate that separates the sides or, if none does, the first."""
    first = None
    for check in itertools.islice(_candidates(fault), _MOST_TRIED):
        if check.separates:
            return check
        first = first or check
    return first


def on_output(check: Check, run: SavedRun, name: str) -> Check:
    """`check` on an output, which `probe()` returned or which was read from a file."""
    output = run.output(name)
    if output is None or not output.file:
        return replace(check, source="output", name=name)
    if is_numpy_file(output.file):
        member, holds_text = name[len(output.file) + 1 :], output.dtype == "text"
        return replace(check, source="file", name=output.file, reader="array", member=member, holds_text=holds_text)
    return replace(check, source="file", name=output.file, reader="text")


def is_numpy_file(name: str) -> bool:
    return name.lower().endswith((".npy", ".npz"))


def _candidates(fault: SavedFault) -> Iterator[Check]:
    difference = fault.exhibit.difference
    if difference is None:
        return
    if fault.good is None and "baseline" in difference.against:
        yield from _against_a_baseline(fault.bad.runs, difference)
    for pairing in _pairings(fault, difference):
        bad_runs = _runs(pairing, fault, fault.bad)
        for check in _readings(pairing, bad_runs, difference):
            bad = _values(check, bad_runs)
            good = _values(check, _runs(pairing, fault, fault.good)) if fault.good else None
            allowed = tolerance.between(bad, good, difference)
            expected = bad[1] if check.against == "expected" else None
            yield replace(check, expected=expected, tolerance=allowed, separates=allowed.separates(bad, good))


def _against_a_baseline(runs: list[SavedRun], difference: Difference) -> Iterator[Check]:
    """Of the other machine's result, the results hold only the one value that `difference` names."""
    leg = next((at for at, run in enumerate(runs) if difference.against.startswith(f"{run.leg.label} ")), 0)
    run, check = runs[leg], Check("expected", "stdout", leg, reader="text")
    if output := run.output(difference.output):
        check = on_output(replace(check, reader="text" if output.dtype == "text" else "whole"), run, output.name)
    got = _value(check, run)
    if isinstance(got, str):
        want = got.replace(difference.actual, difference.expected)
        for place in words.differing(want, got, difference, ()):
            pair = place.read(got), place.read(want)
            allowed = tolerance.between(pair, None, difference)
            yield replace(check, reader="word", word=place, expected=pair[1], tolerance=allowed)
    elif got is not None and difference.kind in ("numbers", "nan"):
        with contextlib.suppress(ValueError, IndexError):
            number = float({"True": "1", "False": "0"}.get(difference.expected, difference.expected))
            allowed = tolerance.between((got[difference.index], number), None, difference)
            yield replace(check, index=difference.index, expected=number, tolerance=allowed)


def _pairings(fault: SavedFault, difference: Difference) -> Iterator[Check]:
    """Which leg is compared with what. First comes what the search compared, as `difference.against` words it."""
    legs, is_unstable = [run.leg for run in fault.bad.runs], fault.exhibit.symptom == "unstable"
    for at, leg in enumerate(legs):
        if difference.against in ("reference()", f"{leg.label} against reference()"):
            yield Check("reference", "output", at)
        for other_at, other in enumerate(legs):
            if is_unstable and leg.copy and other == replace(leg, copy=0):
                yield Check("repeat", "output", at, other_at)
            elif difference.against == f"{leg.label} against {other.label}" and not (leg.copy or other.copy):
                yield Check("other leg", "output", at, other_at)
    if is_unstable:
        yield Check("repeat", "output")
    elif fault.good:
        yield Check("expected", "output")


def _runs(check: Check, fault: SavedFault, side: SavedSide) -> Runs:
    """The recorded runs that stand for what repro.py would do on `side`."""
    first = side.runs[check.leg]
    second = side.samples[1][check.leg] if len(side.samples) > 1 else first
    if check.against == "expected" and fault.good:
        return (first if side is fault.bad else second), fault.good.runs[check.leg]
    if check.against == "repeat" and check.leg == check.other_leg:
        return second, first
    return first, first if check.against == "reference" else side.runs[check.other_leg]


def _readings(pairing: Check, runs: Runs, difference: Difference) -> Iterator[Check]:
    """Each part of the result that could be compared. The one that the search named comes first."""
    names = dict.fromkeys(output.name for run in runs for output in run.record.outputs)
    if difference.output not in names and pairing.against != "reference":
        yield from _on_words(replace(pairing, source="stdout"), runs, difference)
    for name in sorted(names, key=lambda name: name != difference.output):
        if pairing.against == "reference" and not runs[0].output(name, "reference"):
            continue
        check = on_output(pairing, runs[0] if runs[0].output(name) else runs[1], name)
        if check.source == "file":
            yield from _on_words(check, runs, difference) if check.reader == "text" else [check]
        elif difference.kind == "dtype" and name == difference.output:
            yield replace(check, reader="dtype")
        elif all(output.dtype == "text" for run in runs if (output := run.output(name))):
            if any(_MAY_VARY.search(str(run.value(name))) for run in runs):
                yield from _on_words(check, runs, difference)
            yield replace(check, reader="text")
        else:
            yield check


def _on_words(check: Check, runs: Runs, difference: Difference) -> Iterator[Check]:
    got, want = _values(replace(check, reader="text"), runs)
    versions = {version for run in runs for version in run.record.versions.values()}
    for place in words.differing(want or "", got or "", difference, versions):
        yield replace(check, reader="word", word=place)


def _values(check: Check, runs: Runs) -> Pair:
    return _value(check, runs[0]), _value(check, runs[1], "reference" if check.against == "reference" else "outputs")


def _value(check: Check, run: SavedRun, kind: Kind = "outputs") -> Any:
    """What repro.py would read from `run`."""
    if check.reader == "dtype":
        output = run.output(check.name, kind)
        return output.dtype if output else None
    value: Any
    if check.source == "stdout":
        value = run.text("stdout")
    elif check.source == "file" and check.reader != "array":
        value = run.written_text(check.name)
    else:
        value = run.value(f"{check.name}:{check.member}" if check.member else check.name, kind)
    return check.word.read(str(value)) if check.word else value
