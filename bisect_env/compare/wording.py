"""Differences and warnings in words."""

import re
from collections.abc import Sequence

from bisect_env.compare import noise
from bisect_env.model.finding import Difference

_WARNING = re.compile(r"\b(\w*Warning): +(.+)")
_MOST_WARNINGS = _MOST_NAMES = 5


def describe(difference: Difference) -> str:
    against = f" ({difference.against})" if difference.against else ""
    return _what(difference) + against


def _what(difference: Difference) -> str:
    name, expected, actual = difference.output, difference.expected, difference.actual
    if difference.kind == "text":
        return f"{name} has {actual!r} in place of {expected!r}"
    if difference.kind == "missing":
        return f"{name} is {actual}"
    if difference.kind in ("shape", "dtype"):
        return f"{name} has {difference.kind} {actual} in place of {expected}"
    in_text = difference.index and (name == "stdout" or name.endswith((".txt", ".log", ".json")))
    where = f"line {difference.index[0]}" if in_text else list(difference.index)
    example = f"{actual} in place of {expected}" + (f" at {where}" if where else "")
    share = f" in {difference.count} of {difference.size} values" if difference.count and difference.size > 1 else ""
    if difference.rel_error is None:
        return f"{name} differs{share}: {example}"
    return f"{name} is off by up to {difference.abs_error:.2g} (relative {difference.rel_error:.2g}){share}: {example}"


def some_of(names: Sequence[str]) -> str:
    """The first few, and how many more there are."""
    listed, others = ", ".join(names[:_MOST_NAMES]), len(names) - _MOST_NAMES
    return f"{listed} and {others} more" if others > 0 else listed


def new_warnings(good_stderr: str, bad_stderr: str) -> tuple[str, ...]:
    """Warnings that only the bad side prints. They often name the cause."""
    known = _warnings(good_stderr)
    return tuple(text for key, text in _warnings(bad_stderr).items() if key not in known)[:_MOST_WARNINGS]


def _warnings(stderr: str) -> dict[str, str]:
    found = (f"{kind}: {message.strip()[:300]}" for kind, message in _WARNING.findall(stderr))
    return {re.sub(r"\d+", "", noise.scrub(text)[0]): text for text in found}
