"""Finds a way for repro.py to read the observation that the search named, and tries it on the recorded runs."""

import contextlib
import hashlib
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from bisect_env.compare import versions
from bisect_env.model.finding import Difference
from bisect_env.report.bundle.fault import SavedFault, SavedSide
from bisect_env.report.bundle.repro import statements, tolerance, words
from bisect_env.report.bundle.repro.check import Check
from bisect_env.report.bundle.repro.tolerance import Pair
from bisect_env.report.saved_run import Kind, SavedRun

Runs = tuple[SavedRun, SavedRun | None]
"""The run that is checked, and the one that it is compared with. Of a baseline's, the results hold only one value."""
_MOST_TRIED = 50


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
    member, holds_text = output.name[len(output.file) + 1 :], output.dtype == "text"
    check = replace(check, source="file", name=name.removesuffix(f":{member}"), member=member, holds_text=holds_text)
    if output.file.lower().endswith((".npy", ".npz")):
        return replace(check, reader="array")
    if (holds_text and not member) or run.output(f"{output.file}:words"):  # format 1 split a long text in two
        return replace(check, reader="text", member="", holds_text=True)
    return replace(check, reader="column" if output.file.lower().endswith((".csv", ".tsv")) else "pixels")


def _candidates(fault: SavedFault) -> Iterator[Check]:
    if (difference := fault.reproduction.difference) is None:
        return
    for pairing in _pairings(fault, difference):
        runs = _runs(pairing, fault, fault.bad)
        for check in _readings(pairing, fault, runs, difference):
            if runs[1] is None and not check.word:
                check = replace(check, index=difference.index)
            with contextlib.suppress(ValueError):  # the baseline's value is no number
                bad = _values(check, runs, difference)
                good = _values(check, _runs(pairing, fault, fault.good), difference) if fault.good else None
                allowed = tolerance.between(bad, good, difference)
                expected = bad[1] if check.against == "expected" else None
                yield replace(check, expected=expected, tolerance=allowed, separates=allowed.separates(bad, good))


def _pairings(fault: SavedFault, difference: Difference) -> Iterator[Check]:
    """Which mode is compared with what. First comes what the search compared, as `difference.against` words it."""
    modes, is_unstable = [run.mode for run in fault.bad.runs], fault.reproduction.symptom == "unstable"
    for at, mode in enumerate(modes):
        if difference.against in ("reference()", f"{mode.label} against reference()"):
            yield Check("reference", "output", at)
        elif difference.against.removeprefix(f"{mode.label} ").startswith("against the baseline"):
            yield Check("expected", "output", at)
        for other_at, other in enumerate(modes):
            if is_unstable and mode.copy and other == replace(mode, copy=0):
                yield Check("repeat", "output", at, other_at)
            elif difference.against == f"{mode.label} against {other.label}" and not (mode.copy or other.copy):
                yield Check("other mode", "output", at, other_at)
    if is_unstable:
        yield Check("repeat", "output")
    elif fault.good:
        yield Check("expected", "output")


def _runs(check: Check, fault: SavedFault, side: SavedSide) -> Runs:
    """The recorded runs that stand for what repro.py would do on `side`."""
    first = side.runs[check.mode]
    second = side.samples[1][check.mode] if len(side.samples) > 1 else first
    if check.against == "expected":
        return (first if side is fault.bad else second), fault.good.runs[check.mode] if fault.good else None
    if check.against == "repeat" and check.mode == check.other_mode:
        return first, second
    return first, first if check.against == "reference" else side.runs[check.other_mode]


def _readings(pairing: Check, fault: SavedFault, runs: Runs, difference: Difference) -> Iterator[Check]:
    """The likeliest first."""
    name, owner = difference.output, next((run for run in runs if run and run.output(difference.output)), None)
    if owner is None:
        if name in ("stdout", "stderr", "script"):
            yield from _on_words(_on_printed(pairing, fault, runs, difference), fault, runs, difference)
        return
    output = owner.output(name)
    if output and output.file and not all(side.runs[pairing.mode].output(name) for side in fault.sides):
        name = versions.hidden_in(name, owner.record)
    check = on_output(pairing, owner, name)
    if check.reader == "pixels" and not all("pillow" in side.versions for side in fault.sides):
        yield replace(check, reader="hash")
    elif check.source == "output" and difference.kind == "dtype":
        yield replace(check, reader="dtype")
    elif check.holds_text or (output and output.dtype == "text"):
        check = replace(check, reader="text") if check.source == "output" else check
        yield from _on_words([check], fault, runs, difference)
        yield check
    else:
        yield check


def _on_printed(pairing: Check, fault: SavedFault, runs: Runs, difference: Difference) -> Iterator[Check]:
    if difference.output != "script":
        yield replace(pairing, source="stderr" if difference.output == "stderr" else "stdout")
    if not all(run.has_said for run in filter(None, runs)):  # what was not kept would pass for nothing printed
        return
    for run in filter(None, runs):
        for statement in statements.behind(difference, run, fault):
            line = words.WordPlace(statements.LABEL, statement.times)
            yield replace(pairing, source="stdout", statement=statement, word=line)


def _on_words(texts: Iterable[Check], fault: SavedFault, runs: Runs, difference: Difference) -> Iterator[Check]:
    """A check of `texts` may already name its line. A version that is printed is no result."""
    found, printed = [], {version for run in filter(None, runs) for version in run.record.versions.values()}
    for check in dict.fromkeys(texts):
        got, want = (each or "" for each in _values(replace(check, word=None), runs, difference))
        nearest = (each for each in words.near(want, got, difference) if not fault.disclosure.is_private(each.label))
        lines = [check.word] if check.word else nearest
        for doubts, place in words.differing(want, got, difference, lines):
            if not {str(place.read(text)) for text in (got, want)} <= printed:
                found.append(((doubts[:-1], bool(check.statement), doubts[-1]), replace(check, word=place)))
    return (check for _, check in sorted(found, key=lambda each: each[0]))


def _values(check: Check, runs: Runs, difference: Difference) -> Pair:
    """What repro.py would read from each."""
    got = _value(check, runs[0])
    if runs[1]:
        want = _value(check, runs[1], "reference" if check.against == "reference" else "outputs")
    elif isinstance(got, str):
        want = check.statement.printed(runs[0], difference) if check.statement else got
        want = _undone(got, difference) if want == got else want
    else:
        got, want = got[check.index], float({"True": "1", "False": "0"}.get(difference.expected, difference.expected))
    return (check.word.read(got or ""), check.word.read(want or "")) if check.word else (got, want)


def _undone(text: str, difference: Difference) -> str:
    """Puts the expected value back, on its own line if that shows it: the same number on another may be right."""
    lines = text.split("\n")
    own = [at for at, line in enumerate(lines, 1) if at == difference.line and difference.actual in line]
    for at in own or range(1, len(lines) + 1):
        lines[at - 1] = lines[at - 1].replace(difference.actual, difference.expected)
    return "\n".join(lines)


def _value(check: Check, run: SavedRun, kind: Kind = "outputs") -> Any:
    if check.source in ("stdout", "stderr"):
        return check.statement.printed(run) if check.statement else run.text(check.source)
    if check.reader == "dtype":
        output = run.output(check.name, kind)
        return output.dtype if output else None
    if check.source == "file" and check.reader in ("text", "hash"):
        if (path := run.written_file(check.name)) is None:
            return None
        return run.written_text(check.name) if check.holds_text else hashlib.sha256(path.read_bytes()).hexdigest()
    return run.value(f"{check.name}:{check.member}" if check.member else check.name, kind)
