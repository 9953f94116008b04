"""Reads each column of a table as an output."""

import codecs
import contextlib
import csv
import itertools
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from typing import IO, TypeVar

import numpy as np

from bisect_env.compare import text
from bisect_env.trials.output_writer import CHUNK, OutputWriter

T = TypeVar("T")
MOST_COLUMNS = 200
_CELLS_AT_ONCE = 1 << 15
_LONGEST_LINE = 1 << 16
_NUMBER = re.compile(r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|nan|inf(?:inity)?)", re.IGNORECASE | re.ASCII)
_WHOLE = re.compile(r"[-+]?\d{1,15}", re.ASCII)


class _Column:
    """Its cells wait on disk, both as numbers and as words, until it is known which they are."""

    def __init__(self, held: contextlib.ExitStack) -> None:
        self._numbers = held.enter_context(tempfile.SpooledTemporaryFile(1 << 16))  # noqa: SIM115
        self._words = held.enter_context(tempfile.SpooledTemporaryFile(1 << 16))  # noqa: SIM115
        self._count, self.is_numeric, self._is_whole = 0, True, True
        self._units: set[float] = set()

    def add(self, cells: Sequence[str]) -> None:
        self._count += len(cells)
        self._words.write("".join(f"{cell}\n" for cell in cells).encode())
        self.is_numeric = self.is_numeric and all(_NUMBER.fullmatch(cell) for cell in cells if cell)
        if self.is_numeric:
            self._is_whole = self._is_whole and all(map(_WHOLE.fullmatch, cells))
            self._units.update(map(text.last_digit, set(cells)))
            self._numbers.write(np.array([float(cell or "nan") for cell in cells]).tobytes())

    def write(self, name: str, writer: OutputWriter, *, is_mixed: bool) -> None:
        self._numbers.seek(0)
        self._words.seek(0)
        if not self.is_numeric:
            writer.words(name, self._words)
            return
        # The finest counts: among numbers of any length, 0.5 has not been rounded.
        units = self._units - {0.0}
        chunks = (np.frombuffer(data) for data in iter(lambda: self._numbers.read(CHUNK), b""))
        dtype, storage = ("int", "int64") if self._is_whole else ("float", "float64")
        writer.numbers(name, dtype, storage, (self._count,), chunks, min(units, default=0.0), is_mixed=is_mixed)


def read(name: str, file: IO[bytes], writer: OutputWriter) -> bool:
    """An output for each column. False, with nothing added, unless it is a table."""
    try:
        return _read_columns(name, file, writer)
    except csv.Error:
        return False


def _read_columns(name: str, file: IO[bytes], writer: OutputWriter) -> bool:
    file.seek(0)
    delimiter = chr(max(b",\t;", key=file.readline(_LONGEST_LINE).count))
    rows = ([cell.strip() for cell in row] for row in csv.reader(_lines(file), delimiter=delimiter) if row)
    top = next(rows, [])
    if not 0 < len(top) <= MOST_COLUMNS:
        return False
    has_header = not any(map(_NUMBER.fullmatch, top))
    body = itertools.chain([] if has_header else [top], rows)
    with contextlib.ExitStack() as held:
        columns = [_Column(held) for _ in top]
        for batch in _batches(body, _CELLS_AT_ONCE // len(top)):
            if any(len(row) != len(top) for row in batch):
                return False
            for column, cells in zip(columns, zip(*batch, strict=True), strict=True):
                column.add(cells)
        is_mixed = not all(each.is_numeric for each in columns)  # its rows have names, and so may be of many kinds
        for number, (title, column) in enumerate(zip(top, columns, strict=True), 1):
            column.write(f"{name}:{title if has_header and title else number}", writer, is_mixed=is_mixed)
    return True


def _lines(file: IO[bytes]) -> Iterator[str]:
    """One that is very long comes in parts, each cut between two words."""
    file.seek(0)
    decode, rest = codecs.getincrementaldecoder("utf-8-sig")("replace").decode, ""
    while part := file.readline(_LONGEST_LINE):
        line = rest + decode(part)
        is_whole = len(part) < _LONGEST_LINE or line.endswith("\n")
        cut = len(line) if is_whole else max(map(line.rfind, " ,\t")) + 1 or len(line)
        yield line[:cut]
        rest = line[cut:]
    yield rest


def _batches(items: Iterable[T], size: int) -> Iterator[list[T]]:
    iterator = iter(items)
    return iter(lambda: list(itertools.islice(iterator, size)), [])
