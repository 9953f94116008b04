"""The forms that times, addresses and temporary paths take in text.

Such a form is only a reason to suspect that something is no result. `noise` sets it aside once it is seen to move.
"""

import re

NUMBER = r"[-+]?(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?"

_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*"
_WEEKDAY = r"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,? +)?"
_DATE = rf"\d{{4}}[-/]\d\d[-/]\d\d|{_WEEKDAY}{_MONTH} +\d\d?,?(?: \d{{4}})?|{_WEEKDAY}\d\d? {_MONTH} \d{{4}}"
_FRACTION = r"\.\d+|,(?:\d{3}){1,3}(?!\.?\d)"  # after a comma, anything else is a table's next cell
_CLOCK = rf"\d{{1,2}}:\d\d:\d\d(?:{_FRACTION})?(?: ?[AP]M)?(?:Z|[-+]\d\d:?\d\d| UTC| GMT)?"
_CTIME = rf"{_WEEKDAY}{_MONTH} +\d\d? {_CLOCK} \d{{4}}(?!\.?\d)"

_UNIT = r"(?:[nuµμm]?s|m?secs?|(?:milli|micro|nano)?seconds?|minutes?)"
_UNIT_OR_RATE = rf"(?:{_UNIT}(?:/\w+)?|(?:it|steps?|samples|batch|tokens|images)/s(?:ec)?)(?![\w=/]|[-.][a-z])"
# In "loss 0.53 it/s 12" and "first: 0.53 second: 0.11", what looks like the unit of 0.53 may label the next number.
_NEXT_LABEL = rf"(?:[\w/]+ ?[:=][ \[(]*|(?:\w+/\w+|second) +){NUMBER}(?! ?{_UNIT_OR_RATE})"
_WITH_A_UNIT = rf"(?<![\w.])(?:\d+h ?)?(?:\d+m(?:in)? ?)?{NUMBER}(?: (?!{_NEXT_LABEL}))?{_UNIT_OR_RATE}"
_IN_A_PROGRESS_BAR = r"(?<=\[)\d\d:\d\d(?=<)|(?<=<)\d\d:\d\d(?=,)"  # tqdm's [00:03<00:00, ...]

_TEMPORARY_PATH = r"(?:<(?:tmp|home)>|(?<![\w>])/(?:var/)?tmp|/dev/shm)/[^\s'\",;:|)\]]+"
_TIMESTAMP = rf"\b(?:{_CTIME}|(?:(?:{_DATE})[T ,]+)?{_CLOCK}|\d{{4}}[-/]\d\d[-/]\d\d(?:[T ]\d\d:\d\d)?)"
_ADDRESS = r"(?<=at )0x[0-9a-fA-F]{6,}\b|\b0x[0-9a-f]{12}\b"
_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
INCIDENTAL = "|".join([_TEMPORARY_PATH, _UUID, _TIMESTAMP, _ADDRESS, _WITH_A_UNIT, _IN_A_PROGRESS_BAR])

_GROUPED = r"[1-9]\d{0,2}(?:[,_]\d{3})++(?:\.\d++)?+(?![,_]?\d|,\w)"
_GROUPED_AFTER_A_LABEL = re.compile(rf"(?:(?<=[ \t=$])|(?<=\D:))[-+]?{_GROUPED}")
_GROUPED_FIRST = re.compile(rf"(?m)^[-+]?{_GROUPED}")
_TABLE_ROW = re.compile(rf"(?m)^(?![-+]?{_GROUPED})[\w.+-]*,[\w.+-]")
_ESCAPES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|\x08")


def plain(text: str) -> str:
    """Removes colours and other instructions to a terminal, which are no part of a result."""
    return _ESCAPES.sub("", text)


def without_separators(text: str) -> str:
    """1,234.5 becomes 1234.5, except where it may be two numbers: in a list, or as a row of a table."""
    patterns = [_GROUPED_AFTER_A_LABEL] if _TABLE_ROW.search(text) else [_GROUPED_AFTER_A_LABEL, _GROUPED_FIRST]
    for pattern in patterns if "," in text or "_" in text else ():
        text = pattern.sub(lambda number: re.sub("[,_]", "", number[0]), text)
    return text


def scrub(text: str) -> str:
    """For telling whether two messages are the same one."""
    return re.sub(INCIDENTAL, " ", text)


def visible_lines(text: str) -> list[str]:
    """A terminal shows only what follows a line's last carriage return: a progress bar ends as its final state."""
    return [line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n")]
