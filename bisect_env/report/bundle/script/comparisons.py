"""Finds a comparison for repro.py that fails on the bad side's recorded runs, and passes on the good side's."""

import contextlib
import itertools
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from bisect_env.model.finding import Difference
from bisect_env.report.bundle.dossier import Dossier, Half, Seen
from bisect_env.report.bundle.script import tolerance, words
from bisect_env.report.bundle.script.check import Check
from bisect_env.report.bundle.script.tolerance import Pair

_MOST_TRIED = 200


def best(dossier: Dossier) -> Check | None:
    first = None
    for check in itertools.islice(_comparisons(dossier), _MOST_TRIED):
        if check.parts:
            return check
        first = first or check
    return first


def of_output(check: Check, seen: Seen, name: str) -> Check:
    """It was returned, or read from a file."""
    output = seen.output(name)
    if output is None or not output.file:
        return replace(check, source="output", name=name)
    if output.file.lower().endswith((".npy", ".npz")):
        return replace(check, source="file", name=output.file, reader="array", pattern=name[len(output.file) + 1 :])
    return replace(check, source="file", name=output.file, reader="text")


def _comparisons(dossier: Dossier) -> Iterator[Check]:
    difference = dossier.exhibit.difference
    if difference is None:
        return
    if dossier.good is None and "baseline" in difference.against:
        yield from _from_a_baseline(dossier.bad.runs, difference)
    for base in _footings(dossier, difference):
        bad, good = (_runs(base, dossier, half) for half in (dossier.bad, dossier.good))
        assert bad is not None
        for check in _readings(base, bad, difference):
            shown = _values(check, bad)
            clean = good and _values(check, good)
            within = tolerance.between(shown, clean, difference)
            expected = shown[1] if check.against == "expected" else None
            yield replace(check, expected=expected, tolerance=within, parts=within.parts(shown, clean))


def _from_a_baseline(runs: list[Seen], difference: Difference) -> Iterator[Check]:
    """Of the other machine's result, the results hold only the place where it differs."""
    leg = next((at for at, each in enumerate(runs) if difference.against.startswith(f"{each.leg.label} ")), 0)
    seen, check = runs[leg], Check("expected", "stdout", leg, reader="text")
    if output := seen.output(difference.output):
        check = of_output(replace(check, reader="text" if output.dtype == "text" else "whole"), seen, output.name)
    got = _value(check, seen)
    if isinstance(got, str):
        want = got.replace(difference.actual, difference.expected)
        for spot in words.spots(want, got, difference, ()):
            pair = spot.read(got), spot.read(want)
            within = tolerance.between(pair, None, difference)
            yield replace(check, reader="word", spot=spot, expected=pair[1], tolerance=within)
    elif got is not None and difference.kind in ("numbers", "nan"):
        with contextlib.suppress(ValueError, IndexError):
            pair = (
                got[difference.index],
                float({"True": "1", "False": "0"}.get(difference.expected, difference.expected)),
            )
            within = tolerance.between(pair, None, difference)
            yield replace(check, index=difference.index, expected=pair[1], tolerance=within)


def _footings(dossier: Dossier, difference: Difference) -> Iterator[Check]:
    """Which leg is held to what."""
    legs = [each.leg for each in dossier.bad.runs]
    for at, leg in enumerate(legs):
        if difference.against in ("reference()", f"{leg.label} against reference()"):
            yield Check("reference", "output", at)
        for other, twin in enumerate(legs):
            is_copy = dossier.exhibit.symptom == "unstable" and leg.copy and twin == replace(leg, copy=0)
            if is_copy or (difference.against == f"{leg.label} against {twin.label}" and not (leg.copy or twin.copy)):
                yield Check("repeat" if is_copy else "twin", "output", at, other)
    if dossier.exhibit.symptom == "unstable":
        yield Check("repeat", "output")
    elif dossier.good:
        yield Check("expected", "output")


def _runs(check: Check, dossier: Dossier, half: Half | None) -> tuple[Seen, Seen] | None:
    """The run that is looked at, and the one that it is held to."""
    if half is None:
        return None
    again = half.samples[min(1, len(half.samples) - 1)][check.leg]
    if check.against == "expected" and dossier.good:
        return (half.runs[check.leg] if half is dossier.bad else again), dossier.good.runs[check.leg]
    if check.against == "repeat" and check.leg == check.twin:
        return again, half.runs[check.leg]
    return half.runs[check.leg], half.runs[check.leg if check.against == "reference" else check.twin]


def _readings(base: Check, runs: tuple[Seen, Seen], difference: Difference) -> Iterator[Check]:
    """The output that the search named comes first."""
    names = [output.name for seen in runs for output in seen.run.outputs]
    if difference.output not in names and base.against != "reference":
        yield from _words(replace(base, source="stdout"), runs, difference)
    for name in sorted(dict.fromkeys(names), key=lambda name: name != difference.output):
        check = of_output(base, runs[0] if runs[0].output(name) else runs[1], name)
        outputs = [found for seen in runs if (found := seen.output(name))]
        if base.against == "reference" and not runs[0].output(name, "reference"):
            continue
        if check.source == "file" and check.reader == "text":
            yield from _words(check, runs, difference)
        elif check.source == "file":
            yield check
        elif difference.kind == "dtype" and name == difference.output:
            yield replace(check, reader="dtype")
        elif all(each.dtype == "text" for each in outputs):
            if any(re.search(r"[/\[~\n]|0x|\d\.\d", str(seen.value(name))) for seen in runs):
                yield from _words(check, runs, difference)
            yield replace(check, reader="text")
        else:
            yield check


def _words(check: Check, runs: tuple[Seen, Seen], difference: Difference) -> Iterator[Check]:
    got, want = _values(replace(check, reader="text"), runs)
    versions = {version for seen in runs for version in seen.run.versions.values()}
    for spot in words.spots(want or "", got or "", difference, versions):
        yield replace(check, reader="word", spot=spot)


def _values(check: Check, runs: tuple[Seen, Seen]) -> Pair:
    return _value(check, runs[0]), _value(check, runs[1], "reference" if check.against == "reference" else "outputs")


def _value(check: Check, seen: Seen, kind: str = "outputs") -> Any:
    if check.reader == "dtype":
        return (output := seen.output(check.name, kind)) and output.dtype
    value: Any
    if check.source == "file" and check.reader != "array":
        value = path.read_bytes().decode(errors="replace") if (path := seen.written(check.name)) else ""
    elif check.source == "stdout":
        value = seen.text("stdout")
    else:
        value = seen.value(check.name + f":{check.pattern}" * bool(check.pattern), kind)
    return check.spot.read(str(value)) if check.spot else value
