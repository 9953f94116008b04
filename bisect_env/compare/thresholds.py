"""Parses the conditions of `--bad-if`. `bad_if` checks runs against them."""

import math
import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_EQUALITIES = {"==": operator.eq, "!=": operator.ne}
_STATES: Mapping[str, Callable[[float], bool]] = {
    "is nan": math.isnan,
    "is inf": math.isinf,
    "is not finite": lambda value: not math.isfinite(value),
}
_NUMBER = r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|(?:inf(?:inity)?|nan)\b)"
_TEST = re.compile(
    rf"(?P<subject>.*?)(?: ?(?P<operator>[<>]=?|[=!]=) *(?P<limit>{_NUMBER})| (?P<state>is +(?:nan|inf|not +finite)))",
    re.IGNORECASE | re.ASCII,
)
_IN_TEXT = re.compile(rf"(?<![\w.]){_NUMBER}", re.IGNORECASE | re.ASCII)
_THOUSANDS_SEPARATOR = re.compile(r"(?:(?<=[1-9])|(?<=\d\d)),(?=\d{3}\b)")
_EXAMPLES = r"such as 'accuracy: (\S+) < 0.5' or 'loss: (\S+) is nan'"


@dataclass(frozen=True)
class Threshold:
    subject: str
    """An output's name, or a pattern with one group."""
    operator: str
    limit: float | None = None

    @property
    def pattern(self) -> re.Pattern[str] | None:
        return re.compile(self.subject, re.MULTILINE) if _is_pattern(self.subject) else None

    @property
    def condition(self) -> str:
        return self.operator if self.limit is None else f"{self.operator} {self.limit:g}"

    def is_met(self, value: float) -> bool:
        """A NaN is on the bad side of any limit: a loss that has diverged is not a small one."""
        if self.limit is None:
            return _STATES[self.operator](value)
        if self.operator in _ORDERS:
            return math.isnan(value) or bool(_ORDERS[self.operator](value, self.limit))
        return bool(_EQUALITIES[self.operator](value, self.limit))


def parse(text: str) -> Threshold:
    """Raises ValueError."""
    match = _TEST.fullmatch(text.strip())
    if match is None:
        conditions = "<, <=, >, >=, == or != and a number, or in is nan, is inf or is not finite"
        raise ValueError(f"expected it to end in {conditions}, {_EXAMPLES}")
    subject = match["subject"].rstrip()
    if not subject:
        raise ValueError(f"expected a pattern or an output's name first, {_EXAMPLES}")
    try:
        groups = re.compile(subject).groups if _is_pattern(subject) else 1
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"expected a regular expression before the condition ({error})") from None
    if groups != 1 or subject.endswith((":", "=")):
        raise ValueError(f"expected a pattern with one group around the number, {_EXAMPLES}")
    if match["state"]:
        return Threshold(subject, " ".join(match["state"].lower().split()))
    if math.isnan(float(match["limit"])):
        raise ValueError("expected 'is nan', since no number compares with a NaN")
    return Threshold(subject, match["operator"], float(match["limit"]))


def last_number(pattern: re.Pattern[str], text: str) -> tuple[float, str] | None:
    """The number, and the text that matched. The group may hold more, as with `0.93,` or `tensor(0.93)`."""
    for match in reversed(list(pattern.finditer(text))):
        if number := _IN_TEXT.search(_THOUSANDS_SEPARATOR.sub("", match[1] or "")):
            return float(number[0]), " ".join(match[0].split())[-120:]
    return None


def _is_pattern(subject: str) -> bool:
    return bool(re.search(r"[(\\]", subject))
