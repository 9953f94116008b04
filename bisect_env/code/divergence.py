"""Lines up the calls of two runs, and finds those that were given, or gave back, something else."""

import difflib
import math
from collections import Counter
from collections.abc import Iterator, Set
from dataclasses import dataclass
from typing import Any

from bisect_env.code.traces import Call, Trace

_ROUNDING = {"float64": 1e-12, "complex128": 1e-12, "float16": 1e-2, "bfloat16": 5e-2}
_USUAL_ROUNDING = 2e-5
_NOTHING = ("None", "an exception")
_OFTEN, _EARLY_LEADS = 20, 3
Slot = tuple[str, str]
"""A function, and one of its arguments or its result."""


@dataclass(frozen=True)
class Mismatch:
    call: Call
    """Of the second run."""
    slot: Slot
    is_a_result: bool
    is_of_an_array: bool
    is_of_values: bool
    """Both are arrays of one shape and type, so what differs is in their elements."""
    is_plumbing: bool
    """It only passes through a wrapper's `*args`, or through a helper that is called all the time."""
    what: str


def mismatches(expected: Trace, actual: Trace, *, least: float = 0.0, noise: Set[Slot] = frozenset()) -> list[Mismatch]:
    """In the order of time. Numbers count only if their relative difference is above rounding, and above `least`."""
    found, calls = [], Counter((call.file, call.line) for call, is_the_end in actual.events if not is_the_end)
    for one, other, is_the_end in _aligned(expected, actual):
        wanted, got = (one.result, other.result) if is_the_end else (one.arguments, other.arguments)
        for name, value in got.items():
            slot = actual.name(other), name
            if name in wanted and slot not in noise and (what := _difference(wanted[name], value, least)):
                forms = [
                    (each.get("shape"), each.get("dtype")) for each in (wanted[name], value) if isinstance(each, dict)
                ]
                is_of_values = len(forms) == 2 and forms[0] == forms[1]
                is_busy = calls[other.file, other.line] >= _OFTEN and not other.layer
                is_plumbing = is_busy or name.startswith(("args[", "kwargs["))
                found.append(
                    Mismatch(other, slot, is_the_end, bool(forms), is_of_values, is_plumbing, f"`{name}` {what}")
                )
    return found


def first(found: list[Mismatch], *, results_too: bool) -> Mismatch | None:
    """Arrays come first: releases pass each other many new options that change nothing.

    A result that differs for the same arguments may only come from a getter of what differed long before. So results
    count only on request, or where no argument differs.
    """

    def rank(each: Mismatch) -> tuple[bool, ...]:
        return not each.is_of_an_array, each.is_a_result and not results_too, each.is_plumbing

    return min(found, key=rank, default=None)


def leads(found: list[Mismatch]) -> list[Mismatch]:
    """Those that say most about where to look: the earliest of all, and the earliest arrays."""
    earliest: dict[Slot, Mismatch] = {}
    for each in found:
        earliest.setdefault(each.slot, each)
    arrays = (first(found, results_too=too) for too in (True, False))
    return [*list(earliest.values())[:_EARLY_LEADS], *filter(None, arrays)]


def _aligned(expected: Trace, actual: Trace) -> Iterator[tuple[Call, Call, bool]]:
    """Two calls match by their function, their layer and the line that made them, if both sides have that line.

    Calls that only one side has are left out first, so that a new decorator does not shift all that it wraps.
    """
    names = {call: trace.name(call) for trace in (expected, actual) for call, _ in trace.events}
    made = [{(names[call], call.site) for call, _ in trace.events} for trace in (expected, actual)]
    common, sites = ({name for name, _ in made[0]} & {name for name, _ in made[1]}) - {""}, made[0] & made[1]
    kept = [[each for each in trace.events if names[each[0]] in common] for trace in (expected, actual)]

    def key(call: Call, is_the_end: bool) -> tuple[object, ...]:
        return names[call], call.layer.partition(" ")[0], (names[call], call.site) in sites and call.site, is_the_end

    def caller(call: Call) -> Call | None:
        return next((each for each in call.stack[1:] if each in paired), None)

    paired: dict[Call, Call] = {}
    one, other = ([key(*each) for each in events] for events in kept)
    for block in difflib.SequenceMatcher(None, one, other, autojunk=False).get_matching_blocks():
        for at in range(block.size):
            (first, is_the_end), (second, _) = kept[0][block.a + at], kept[1][block.b + at]
            above = caller(first)
            if not is_the_end and (above and paired[above]) is caller(second):
                paired |= {first: second, second: first}
            if paired.get(first) is second:
                yield first, second, is_the_end


def _difference(expected: Any, actual: Any, least: float) -> str | None:
    if expected == actual:
        return None
    if isinstance(expected, dict) and isinstance(actual, dict):
        return _between_arrays(expected, actual, least)
    both = expected, actual
    numbers = list(map(_as_a_number, both))
    if numbers[0] is not None and numbers[1] is not None:
        is_close = math.isclose(numbers[0], numbers[1], rel_tol=max(least, _USUAL_ROUNDING))
        is_exact = isinstance(expected, int) and isinstance(actual, int)
        if (is_close and not is_exact) or repr(expected) == repr(actual):
            return None
    elif any(str(each).startswith("<") for each in both) and not any(each in _NOTHING for each in both):
        return None  # classes are renamed and wrapped all the time
    return f"is {_in_words(actual)}, not {_in_words(expected)}"


def _between_arrays(expected: dict[str, Any], actual: dict[str, Any], least: float) -> str | None:
    for part in ("shape", "dtype"):
        if expected.get(part) != actual.get(part):
            return f"has the {part} {_spelt(actual.get(part))}, not {_spelt(expected.get(part))}"
    match expected.get("sums"), actual.get("sums"):
        case [float(size), float(a), float(b), int(odd)], [float(other_size), float(c), float(d), int(other_odd)]:
            if odd != other_odd:
                return f"has {'more' if other_odd > odd else 'fewer'} values that are NaN or infinite"
            gap = max(abs(a - c), abs(b - d), abs(size - other_size)) / (max(size, other_size) or 1)
            if gap > max(least, _ROUNDING.get(str(actual.get("dtype")), _USUAL_ROUNDING)):
                is_single = _as_a_number(actual) is not None
                return (
                    f"is {c:g}, not {a:g}" if is_single else f"has other values (relative difference about {gap:.1g})"
                )
    return None


def _as_a_number(value: Any) -> float | None:
    """The first weight of a projection is 1, so that of a single element is the element."""
    match value:
        case int() | float():
            return float(value)
        case {"shape": list(shape), "sums": [_, float(number), _, 0]} if all(size == 1 for size in shape):
            return number
    return None


def _in_words(value: Any) -> str:
    if (number := _as_a_number(value)) is not None:
        return str(value) if isinstance(value, int) else f"{number:g}"
    if isinstance(value, dict):
        return f"an array of shape {_spelt(value.get('shape'))}"
    return f"a {value[1:-1]}" if str(value).startswith("<") else str(value)


def _spelt(part: Any) -> str:
    return str(tuple(part) if isinstance(part, list) else part)
