"""Reads all that a run showed into named columns: one row of the evidence table.

A column is a returned value, an output file, or one slot of a printed line with all the values that it takes in the
run. The words around the slots are columns too, one for each first word, so that a reworded line hides no number.
"""

import functools
import re
from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal

from bisect_env.compare import looks, numbers, slots, text
from bisect_env.compare.criteria import Criteria, Read
from bisect_env.compare.looks import Look
from bisect_env.compare.mode_text import ModeText
from bisect_env.compare.text import Line, Stream, Values
from bisect_env.model.run import Output, Run

STDOUT, STDERR, SCRIPT = "stdout", "stderr", "script"
"""The last stands for bare expressions, and for log records that went to neither stream."""
NAMED_BY = " named by "
"""In the key of a number that has no label, before the heading or the code that stands for one."""
_UNDECODED = "backslashreplace"
"""Bytes that are not UTF-8 stay distinct."""
_LONGEST_HEADING = 200
_CALL = re.compile(r"\b(?:p?print|pp|info|debug|warning|write)\((.*?)(?:, *\w+=.*)?\)\s*(?:#.*)?$")
_NAME_AND_NUMBER = re.compile(rf"[^\W\d][\w ]{{0,30}}[ :=] *{text.NUMBER}\s*")
"""A line that is nothing else is no library's message."""
_CUT_FRAME = re.compile(r"\d[\s,┆|]+(?:\.\.\.|…)[\s,┆|]+-?\d|^[\s│]+(?:\.\.\.|…)(?:\s[^\w]*+)?$|^\.\.\.?\s+\.\.\.")


@dataclass(frozen=True)
class Heading:
    key: str
    output: str
    name: str = ""
    look: Look = "unknown"
    form: Literal["array", "cells", "wording"] = "array"
    is_foreign: bool = False
    """A library, C code or a child process printed it."""
    is_optional: bool = False
    """It stands among a library's messages, so that it is compared only where both runs have it."""
    line: tuple[str, int] | None = field(default=None, compare=False)
    """Of cells: the text and the line in which it first stands."""

    @property
    def title(self) -> str:
        return self.name or self.output


@dataclass
class Column:
    heading: Heading
    cells: list[str] = field(default_factory=list)
    """Each slot's text, or each line's wording. For an array that was printed, a mark with its place in `arrays`."""
    lines: "array[int]" = field(default_factory=lambda: array("q"))
    shown: list[str] = field(default_factory=list)
    """Of wording: each line as it was."""
    sentences: int = 0
    """Of wording: a bit for each of the first lines that has no slot, or only those that a log's format adds."""
    beside: float = 0.0
    """The largest of the numbers that stand in a row with it."""
    output: Output | None = None
    """Of something that was returned or written. Text has its lines in other columns."""


@dataclass
class Row:
    columns: dict[str, Column] = field(default_factory=dict)
    arrays: list[Values] = field(default_factory=list)
    order: dict[str, Column] = field(default_factory=dict)
    """For each text, the first words of its lines."""
    unread: list[str] = field(default_factory=list)
    """In words, what it showed only in part."""
    tells_its_mode: bool = False

    def array_in(self, cell: str) -> Values | None:
        at = cell.strip(text.ARRAY) if cell.startswith(text.ARRAY) else ""
        return self.arrays[int(at)] if at.isdecimal() and int(at) < len(self.arrays) else None


def of(run: Run, criteria: Criteria, read: Read, hidden: ModeText | None = None) -> Row:
    """`hidden` is what a mode says about itself, where the row is to be compared with another mode's."""
    objects = read(run.objects) if run.objects else b""
    reader = text.Reader(criteria, objects)
    builder = _Builder(Row(arrays=reader.arrays), hidden)
    for output in run.outputs:
        if output.name != criteria.metric and not (output.file and run.exit_code is None):  # it may be half written
            builder.add_output(output, numbers.array(run, output, read), reader)
    if not run.sessions or criteria.match is not None:  # pytest's text is no result
        said = text.records(bytes(read(run.said)), len(objects)) if run.said else ()
        for name, lines, all_count in _printed(run, said, reader, read):
            builder.add_text(name, lines, all_count=all_count)
    return builder.row


def _printed(
    run: Run, said: Iterable[text.Printed], reader: text.Reader, read: Read
) -> Iterator[tuple[str, Iterable[Line], bool]]:
    """Each text, with whether its foreign lines count. They do on a script's stdout, which is all that it has."""
    streams = {name: Stream(_decoded(run, blob, read)) for name, blob in ((STDOUT, run.stdout), (STDERR, run.stderr))}
    elsewhere = []
    for record in said:
        places = (STDERR, STDOUT) if record.kind == "log" else [record.kind] if record.kind in streams else ()
        if not any(streams[each].find(record) for each in places) and record.kind not in streams:
            elsewhere.append(record)
    yield STDOUT, reader.lines(streams[STDOUT]), not run.has_returned
    yield STDERR, reader.lines(streams[STDERR]), False
    yield SCRIPT, (line for record in elsewhere for line in reader.lines_of(record)), True


def _decoded(run: Run, blob: str, read: Read) -> str:
    whole = bytes(read(blob)).decode(errors=_UNDECODED)
    for fact in ("python_build", "platform"):
        whole = whole.replace(run.facts.get(fact) or "\0\0", f"<{fact}>")
    return whole[: whole.rfind("\n") + 1] if run.is_cut_short and run.exit_code is None else whole


class _Builder:
    def __init__(self, row: Row, hidden: ModeText | None) -> None:
        self.row = row
        self._hidden = hidden

    def add_output(self, output: Output, values: numbers.Array, reader: text.Reader) -> None:
        name, is_text = output.name, output.dtype == "text"
        content = bytes(values).decode(errors=_UNDECODED) if is_text else values
        if self._hidden and (is_text or not output.shape) and self._hidden.covers(name, content):
            self.row.tells_its_mode = True
            return
        self.row.columns[name] = Column(Heading(name, name, look=looks.of(name)), output=output)
        if output.unread:
            self.row.unread.append(f"{name} is an object that could not be read")
        if isinstance(content, str):
            lines = reader.lines(Stream(content), is_printed=False) if output.file else _returned(content, reader)
            self.add_text(name, lines, all_count=True)

    def add_text(self, output: str, lines: Iterable[Line], *, all_count: bool) -> None:
        heading = ""
        for line in lines:
            is_optional = not (all_count or line.record)
            is_a_pair = is_optional and bool(_NAME_AND_NUMBER.fullmatch(line.text))
            if is_optional and not is_a_pair and (looks.of(line.text) == "unknown" or "Warning" in line.text):
                continue
            shown = self._without_the_mode(line.text) if self._hidden else line.text
            layout, cells = slots.split(shown)
            if not (layout.wording or cells):
                continue
            if not is_optional:
                self._add_wording(output, line, layout, cells)
            for slot, cell in zip(_named(layout.slots, heading, line), cells, strict=True):
                is_a_result = (
                    slot.look == "result" and is_optional and text.is_number(cell) and not text.is_integer(cell)
                )
                if not is_optional or is_a_result or is_a_pair:
                    self._add_cell(output, line, slot, cell, cells if slot.has_neighbours else (), is_optional)
            is_a_heading = not cells and shown.strip() not in ("True", "False", "None")
            heading = shown if is_a_heading else "" if layout.first_word else heading

    def _without_the_mode(self, line: str) -> str:
        assert self._hidden
        line = line.replace(text.EXACT, "")
        self.row.tells_its_mode |= any(len(phrase) > 1 for phrase in self._hidden.pattern.findall(line))
        return self._hidden.pattern.sub(" ", line)

    def _add_wording(self, output: str, line: Line, layout: slots.Layout, cells: list[str]) -> None:
        """Spacing is part of a sentence that the probe itself printed. Elsewhere it is only padding."""
        is_a_sentence = line.record and not (cells or self._hidden) and "\n" not in line.record.text.strip()
        first_word = layout.first_word if cells or " " in layout.wording else ""
        key = f"{output}: {first_word}"
        if (column := self.row.columns.get(key)) is None:
            look = looks.of(layout.wording)
            column = self.row.columns[key] = Column(Heading(key, output, "", look, "wording", not line.record))
        is_logged = line.record and line.record.kind == "log" and not slots.split(line.record.text)[1]
        if (is_logged or not cells) and len(column.cells) < 64:
            column.sentences |= 1 << len(column.cells)
        if output not in self.row.order:
            self.row.order[output] = Column(Heading(f"{output}:", output, look="result", form="wording"))
        for each, cell in ((column, line.text if is_a_sentence else layout.wording), (self.row.order[output], key)):
            each.cells.append(cell)
            each.lines.append(line.number)
            each.shown.append(line.text)
        if text.UNREAD in line.text or ((".." in line.text or "…" in line.text) and _CUT_FRAME.search(line.text)):
            self._note_unread(output, line)

    def _add_cell(
        self, output: str, line: Line, slot: slots.Slot, cell: str, row: Iterable[str], is_optional: bool
    ) -> None:
        key = f"{output}: {slot.key}{'?' * is_optional}"
        if (column := self.row.columns.get(key)) is None:
            name, look = slot.name, looks.of(output) if slot.look == "unknown" else slot.look
            is_foreign = not line.record and output in (STDOUT, STDERR)
            named = Heading(key, output, name, look, "cells", is_foreign, is_optional, (output, line.number))
            column = self.row.columns[key] = Column(named)
            column.beside = numbers.magnitude(text.floats(e for e in row if text.is_number(e) and "." in e))
        column.cells.append(cell)
        column.lines.append(line.number)
        if cell.startswith(text.ARRAY) and (values := self.row.array_in(cell)) and values.is_cut:
            self._note_unread(output, line)

    def _note_unread(self, output: str, line: Line) -> None:
        if len(self.row.unread) < 10:
            self.row.unread.append(f"line {line.number} of {output} shows only a part of an object")


def _named(own: tuple[slots.Slot, ...], heading: str, line: Line) -> tuple[slots.Slot, ...]:
    if not own or own[0].name:
        return own
    return _named_from_outside(own, heading.strip()[:_LONGEST_HEADING], line.record.source if line.record else "")


@functools.lru_cache(maxsize=1024)
def _named_from_outside(own: tuple[slots.Slot, ...], heading: str, source: str) -> tuple[slots.Slot, ...]:
    """Numbers with no words before them are named by the line above, if it is their heading, or by the probe's code."""
    call = _CALL.search(source)
    names = [heading.strip(": ") if heading.endswith(":") else call[1] if call else source] * len(own)
    if len(heading.split()) == len(own) and (len(own) > 1 or not source):
        names = [word.strip(":") for word in heading.split()]
    return tuple(
        slot
        if slot.name or not name
        else slot._replace(key=slot.key + NAMED_BY + name, name=name, look=_look(slot, name))
        for slot, name in zip(own, names, strict=True)
    )


def _look(slot: slots.Slot, name: str) -> Look:
    return looks.of(name) if slot.look == "unknown" else slot.look


def _returned(content: str, reader: text.Reader) -> Iterator[Line]:
    """The user's patterns do not apply. A single line is a sentence of the probe's own."""
    record = text.Printed("returned", "", 0, content, None, ())
    own = text.Reader(Criteria(), b"")
    own.arrays = reader.arrays
    return own.lines(Stream(content, [(0, record)]))
