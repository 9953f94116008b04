"""Removes from text what is plainly no result: colours, times, addresses and temporary paths."""

import re
from collections.abc import Iterable

NUMBER = r"[-+]?(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?"
_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*"
_DAY = r"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,? +)?"
_CLOCK = r"\d{1,2}:\d\d:\d\d(?:[.,]\d+)?(?: ?[AP]M)?(?:Z|[-+]\d\d:?\d\d| UTC| GMT)?"
_UNIT = r"(?:[nuµμm]?s|m?secs?|(?:milli|micro|nano)?seconds?|minutes?)"
_COUNTED = r"(?:iter|step|epoch|eval|call|tr[yi]|attempt|round|pass)"
_DATE = rf"\d{{4}}[-/]\d\d[-/]\d\d|{_DAY}{_MONTH} +\d\d?,?(?: \d{{4}})?|{_DAY}\d\d? {_MONTH} \d{{4}}"
# A date alone is left in: it is as likely to be a result as to be today's.
NOISE = {
    "temporary paths": re.compile(r"(?:<(?:tmp|home)>|(?<![\w>])/(?:var/)?tmp|/dev/shm)/[^\s'\",;:)\]]+"),
    "timestamps": re.compile(rf"\b(?:(?:{_DATE})[T ,]+)?{_CLOCK}(?: \d{{4}}\b)?"),
    "addresses": re.compile(r"(?<=at )0x[0-9a-fA-F]{6,}\b|\b0x[0-9a-f]{12}\b"),
    "timings": re.compile(
        rf"(?<![\w.]){NUMBER} ?(?:{_UNIT}(?:/\w+)?|(?:it|steps?|samples|batch|tokens|images)/s(?:ec)?)(?![\w=/])"
        rf"|(?i:\b(?:took|elapsed(?:[ _]time)?|(?:wall|run|cpu)[ _-]?time)\b[ :=]*{NUMBER}"
        rf"(?: ?{_UNIT}\b|(?![\w.]*\d| ?{_COUNTED})))"
    ),
}
_ESCAPES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|\x08")


def plain(text: str) -> str:
    """Without colours and other instructions to a terminal."""
    return _ESCAPES.sub("", text)


def scrub(text: str, kinds: Iterable[str] = NOISE) -> tuple[str, frozenset[str]]:
    """The text without these kinds of noise, and the kinds that it had."""
    left_out = set()
    for name in kinds:
        text, count = NOISE[name].subn(" ", text)
        if count:
            left_out.add(name)
    return text, frozenset(left_out)


def visible_lines(text: str) -> list[str]:
    """A terminal shows only what follows a line's last carriage return: a progress bar ends as its final state."""
    return [line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n")]
