"""Takes a definition of the bad release back to the good one's, as edits of whole statements in the bad file."""

import ast
import difflib
import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from bisect_env.code.definitions import (
    BLOCKS,
    FUNCTIONS,
    IMPORTS,
    Definition,
    Module,
    is_a_docstring,
    lines_of,
    meaning,
    names_in,
    parsed,
    span,
    start_their_lines,
)


@dataclass(frozen=True, order=True)
class Edit:
    """Puts `text` in the place of the lines from `start` up to `stop`, counted from 0."""

    file: str
    start: int
    stop: int
    text: str
    needs: tuple[tuple[str, "Edit"], ...] = ()
    """By name: imports and helpers that the text uses and the bad release no longer has."""


@dataclass(frozen=True)
class Pair:
    """A module of each release. They have different names where a definition has moved."""

    file: str
    good: Module
    bad: Module

    def taken_back(self, good: Definition, bad: Definition) -> list[Edit]:
        if isinstance(good.node, IMPORTS) or isinstance(bad.node, IMPORTS):
            return [self.added(good, after=bad)]
        return list(self._between([good.node], [bad.node], bad))

    def added(self, good: Definition, after: Definition) -> Edit:
        stop = span(after.node).stop
        return Edit(self.file, stop, stop, self._text_of(good, after.node), self._needs([good.node], after))

    def removed(self, bad: Definition) -> Edit:
        return Edit(self.file, span(bad.node).start, span(bad.node).stop, "")

    def _between(self, good: Sequence[ast.stmt], bad: Sequence[ast.stmt], within: Definition) -> Iterator[Edit]:
        """`bad` is not empty. Its docstring, and its comments between statements, stay."""
        old, new = ([each for each in side if not is_a_docstring(each)] for side in (good, bad))
        for a, b, c, d in _unlike(old, new):
            if b - a == d - c:
                for one, other in zip(old[a:b], new[c:d], strict=True):
                    yield from self._inside(one, other, within)
            else:
                start = span(new[c]).start if c < len(new) else span(bad[-1]).stop
                lines = range(start, span(new[d - 1]).stop if d > c else start)
                source = range(span(old[a]).start, span(old[b - 1]).stop) if b > a else range(0)
                yield self._edit(lines, source, old[a:b], bad[0], within)

    def _inside(self, good: ast.stmt, bad: ast.stmt, within: Definition) -> Iterator[Edit]:
        """Goes into two statements that are built alike, such as two loops, and else replaces the one as a whole."""
        if meaning(good) == meaning(bad):
            return
        if type(good) is not type(bad) or self._layout(good, self.good) != (blocks := self._layout(bad, self.bad)):
            blocks = ()
        is_header_same = meaning(good, BLOCKS) == meaning(bad, BLOCKS)
        if not blocks or (isinstance(bad, ast.Try) and not is_header_same):
            yield self._edit(span(bad), span(good), [good], bad, within)
            return
        if not is_header_same:
            source, lines = (range(span(each).start, span(vars(each)["body"][0]).start) for each in (good, bad))
            header = [each for each in ast.iter_child_nodes(good) if not isinstance(each, ast.stmt)]
            text = _indented(self.good.lines[source.start : source.stop], good, bad, self.bad)
            yield Edit(self.file, lines.start, lines.stop, text, self._needs(header, within))
        for name, _ in blocks:
            yield from self._between(getattr(good, name), getattr(bad, name), within)

    def _layout(self, node: ast.stmt, module: Module) -> tuple[tuple[str, bool], ...]:
        """Its blocks, and whether each is an `elif`. Empty unless each statement in them has lines of its own."""
        blocks = {name: block for name in BLOCKS if (block := getattr(node, name, None))}
        if not start_their_lines(itertools.chain(*blocks.values()), module.lines):
            return ()
        return tuple((name, block[0].col_offset == node.col_offset) for name, block in blocks.items())

    def _edit(self, lines: range, source: range, nodes: Sequence[ast.stmt], like: ast.stmt, within: Definition) -> Edit:
        text = _indented(self.good.lines[source.start : source.stop], nodes[0], like, self.bad) if nodes else ""
        return Edit(self.file, lines.start, lines.stop, text, self._needs(nodes, within))

    def _needs(self, nodes: Sequence[ast.AST], within: Definition) -> tuple[tuple[str, Edit], ...]:
        """They go just before the definition, so that a decorator or a default value finds them too."""
        found: dict[str, Edit] = {}
        waiting = sorted(names_in(nodes))
        while waiting:
            word = waiting.pop()
            for name, before in {word: within.top, f"{within.owner}.{word}": within.node}.items():
                if name not in found and self.good.has(name) and not self.bad.has(name):
                    needed, start = self.good.definitions[name, 0], span(before).start
                    found[name] = Edit(self.file, start, start, self._text_of(needed, before))
                    waiting += sorted(names_in([needed.node]))
        return tuple(sorted(found.items(), key=lambda each: self.good.definitions[each[0], 0].node.lineno))

    def _text_of(self, good: Definition, like: ast.stmt) -> str:
        if isinstance(good.node, IMPORTS):
            return f"{_margin(like, self.bad)}{ast.unparse(good.node)}\n"
        text = _indented(self.good.text_of(good), good.node, like, self.bad)
        return f"{text}\n" if isinstance(good.node, FUNCTIONS) else text


def applied(edits: Iterable[Edit], modules: Mapping[str, Module]) -> dict[str, str] | None:
    """The new text of each file, or None if one is then no Python."""
    by_file, needed = defaultdict[str, list[Edit]](list), dict[tuple[str, str], Edit]()
    chosen = sorted(set(edits))
    for edit in chosen:
        for name, each in edit.needs:
            needed.setdefault((edit.file, name), each)
    for edit in (*needed.values(), *chosen):
        by_file[edit.file].append(edit)
    texts = {}
    for file, some in by_file.items():
        lines, parts, done = modules[file].lines, [], 0
        for edit in sorted(some, key=lambda each: (each.start, each.stop)):
            parts += [*lines[done : edit.start], edit.text]
            done = max(done, edit.stop)
        ended = (part if part.endswith(("\n", "\r")) else f"{part}\n" for part in parts if part)
        texts[file] = "".join(itertools.chain(ended, lines[done:]))
    return texts if all(map(parsed, texts.values())) else None


def patch(texts: Mapping[str, str], modules: Mapping[str, Module]) -> str:
    """For `patch -p1` in the bad side's site-packages."""
    lines = (
        line
        for file, text in sorted(texts.items())
        for line in difflib.unified_diff(modules[file].lines, lines_of(text), f"a/{file}", f"b/{file}")
    )
    return "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)


def _unlike(old: Sequence[ast.stmt], new: Sequence[ast.stmt]) -> Iterator[tuple[int, int, int, int]]:
    """The stretches that differ, as `difflib` gives them. Within one, statements that set one name are paired."""

    def stretches(key: Callable[[ast.stmt], Hashable], *sides: Sequence[ast.stmt]) -> Sequence[Any]:
        return difflib.SequenceMatcher(None, [*map(key, sides[0])], [*map(key, sides[1])], autojunk=False).get_opcodes()

    for tag, a, b, c, d in stretches(meaning, old, new):
        parts = stretches(lambda each: meaning(each, ("value", "handlers", *BLOCKS)), old[a:b], new[c:d])
        yield from ((a + i, a + j, c + k, c + m) for _, i, j, k, m in parts if tag != "equal")


def _margin(node: ast.stmt, module: Module) -> str:
    return re.split(r"[^ \t]", module.lines[node.lineno - 1], maxsplit=1)[0]


def _indented(lines: Sequence[str], node: ast.stmt, like: ast.stmt, module: Module) -> str:
    """`lines`, which start with `node`, moved to the depth of `like` in `module`."""
    margin, width = _margin(like, module), node.col_offset
    return "".join(margin + line[width:] if line.strip() and not line[:width].strip() else line for line in lines)
