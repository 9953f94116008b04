"""Makes one statement of the probe print its objects in full, where their usual text does not show the difference.

That is so for an array that is cut short, for a bare expression, and for a log record that goes to no stream.
"""

import ast
import contextlib
import itertools
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bisect_env.compare import numbers, text
from bisect_env.compare.text import Printed
from bisect_env.model.finding import Difference
from bisect_env.report.bundle.fault import SavedFault
from bisect_env.report.saved_run import SavedRun

LABEL = "In full:"
_LOGGING = ("debug", "info", "warning", "warn", "error", "critical", "exception")
_PRINTING = ("print", "pprint", "pp", "write")
_MOST_RECORDS = 10
_DTYPE = re.compile(rf"(?<=[{text.ARRAY}\])}}]) (?:b?float|u?int|complex)\d+\b")
"""The guest adds it where the text shows it."""


@dataclass(frozen=True)
class Statement:
    file: str
    edited: str
    """The whole file, which then needs templates/plain.py.j2."""
    key: tuple[str, str, int]
    """The kind, the source and the line of its records."""
    times: int
    """How often it has run before the time that counts."""

    def records(self, run: SavedRun) -> list[Printed]:
        return [each for each in run.said if each[:3] == self.key]

    def printed(self, run: SavedRun, undone: Difference | None = None) -> str:
        """The line that it would have printed, but for punctuation. `undone` is put back to its expected value."""
        own = "".join(_in_full(each, run, undone) for each in self.records(run)[self.times :][:1])
        return f"{LABEL}\n" * self.times + f"{LABEL} {' '.join(own.splitlines())}\n"


def behind(difference: Difference, run: SavedRun, fault: SavedFault) -> Iterator[Statement]:
    """A record does not name its file, so that is the one which has its source at its line."""
    names = [name for name in fault.case.probe.files if name.endswith(".py") and name not in fault.omitted_files]
    for record, name in itertools.product(_records_at(difference, run)[:_MOST_RECORDS], names):
        with contextlib.suppress(ValueError, IndexError, SyntaxError, RecursionError):
            source = fault.probe_file(name).read_text("utf-8-sig")
            if record.source and source.split("\n")[record.line - 1].strip().startswith(record.source):
                times = [each is record for each in run.said if each[:3] == record[:3]].index(True)
                yield Statement(name, _edited(source, record), record[:3], times)


def _records_at(difference: Difference, run: SavedRun) -> list[Printed]:
    if difference.output == "script":
        own = (each for each in run.said if each.line == difference.line and each.kind in ("script", "log"))
        return sorted(own, key=lambda each: difference.actual not in (each.spelling or each.text))
    stream = text.Stream(run.text(difference.output))
    for record in run.said:
        if record.kind in (difference.output, "log"):
            stream.find(record)
    lines = stream.text.split("\n")[: difference.line or 1]
    end = len("\n".join(lines))
    return [each for at, each in stream.found if each.spelling and -len(lines[-1]) - len(each.text) < at - end <= 0]


def _in_full(record: Printed, run: SavedRun, undone: Difference | None) -> str:
    def listed(found: re.Match[str]) -> str:
        values = numbers.stored(record.arrays[int(found[1])], run.objects)
        fits = undone and (values.size, values.ndim) == (undone.size, len(undone.index))
        if undone and fits and str(values[undone.index]) == undone.actual:
            values = values.copy()
            values[undone.index] = undone.expected == "True" if values.dtype == bool else undone.expected
        return str((np.stack([values.real, values.imag], -1) if values.dtype.kind == "c" else values).tolist())

    spelling = (record.spelling or record.text).replace(text.EXACT, "").replace(text.UNREAD, "")
    spelling = _DTYPE.sub("", spelling) if "dtype" in record.text else spelling
    return re.sub(rf"{text.ARRAY}(\d+){text.ARRAY}", listed, spelling.replace(text.BREAK, " "))


def _edited(source: str, record: Printed) -> str:
    """Raises ValueError unless the line has exactly one statement or call that can have made the record."""
    with warnings.catch_warnings(action="ignore"):
        nodes = list(ast.walk(ast.parse(source)))
    if record.kind == "script":
        (node,) = (each.value for each in nodes if isinstance(each, ast.Expr) and each.lineno == record.line)
        values: list[ast.expr] = [ast.List([node])]
    else:
        names = _LOGGING if record.kind == "log" else _PRINTING
        calls = (each for each in nodes if isinstance(each, ast.Call) and _called(each) in names)
        (node,) = (each for each in calls if each.lineno <= record.line <= (each.end_lineno or 0))
        values = [_with_plain_values(each) for each in node.args]
    if record.kind == "log" and len(values) > 1:
        values = [ast.BinOp(values[0], ast.Mod(), _plain(ast.Tuple(values[1:])))]
    lines = source.encode().splitlines(keepends=True)
    before = b"".join(lines[: node.lineno - 1]) + lines[node.lineno - 1][: node.col_offset]
    after = b"".join(lines[(node.end_lineno or 0) - 1 :])[node.end_col_offset :]
    return f"{before.decode()}print_in_full({', '.join(map(ast.unparse, values))}){after.decode()}"


def _with_plain_values(expression: ast.expr) -> ast.expr:
    """What it formats is first made plain, since lists are never cut short."""
    for node in list(ast.walk(expression)):
        if isinstance(node, ast.FormattedValue) and node.format_spec is None:
            node.value = _plain(node.value)
        elif isinstance(node, ast.Call) and _called(node) in ("format", "str", "repr"):
            node.args = list(map(_plain, node.args))
        elif isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mod) and _is_text(node.left):
            node.right = _plain(node.right)
    return expression


def _plain(node: ast.expr) -> ast.expr:
    if isinstance(node, ast.Tuple):  # what follows % has to stay one
        return ast.Tuple(list(map(_plain, node.elts)))
    return node if isinstance(node, ast.Starred) else ast.Call(ast.Name("as_plain"), [node], [])


def _is_text(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, str)


def _called(call: ast.Call) -> str:
    return str(getattr(call.func, "id", None) or getattr(call.func, "attr", ""))
