"""Cuts a script down for as long as a test still passes: statements first, and then the sizes in it."""

import ast
import builtins
from collections.abc import Callable, Iterator

from bisect_env.code.definitions import BLOCKS, lines_of, parsed, span, start_their_lines

_SMALLEST_SIZE = 2
_SIZES = range(8, 1 << 40)


def smaller(text: str, still_shows: Callable[[str], bool]) -> Iterator[str]:
    """Gives each smaller script that passed. It goes from the end, so that a use goes before its definition."""
    waiting = sorted(_removable(text), key=lambda each: (each.stop, -each.start))
    lines = lines_of(text)
    while waiting:  # a statement comes before those inside it
        statement = waiting.pop()
        cut = [line if at not in statement else "" for at, line in enumerate(lines)]
        is_whole = parsed(shorter := "".join(cut)) and _undefined(shorter) <= _undefined(text)
        if shorter != text and is_whole and still_shows(shorter):
            lines, text = cut, shorter
            yield text
    sizes = {each.value for each in _numbers(text) if isinstance(each.value, int) and each.value in _SIZES}
    for size in sorted(sizes, reverse=True):
        for less in dict.fromkeys((_SMALLEST_SIZE, max(size // 8, _SMALLEST_SIZE), size // 2)):
            if still_shows(shorter := _with_number(text, size, less)):
                yield (text := shorter)
                break


def _removable(text: str) -> Iterator[range]:
    """The lines of each statement that has them to itself."""
    tree, lines = parsed(text), lines_of(text)
    for node in ast.walk(tree) if tree else ():
        for block in (getattr(node, name, None) for name in BLOCKS):
            statements = block if isinstance(block, list) else []
            if start_their_lines(statements, lines):
                yield from map(span, statements)


def _undefined(text: str) -> set[str]:
    """Names that are used and bound nowhere. To see that costs no run."""
    nodes = list(ast.walk(parsed(text) or ast.Module([], [])))
    used = {each.id for each in nodes if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Load)}
    bound = {each.id for each in nodes if isinstance(each, ast.Name) and not isinstance(each.ctx, ast.Load)}
    for each in nodes:
        name = getattr(each, "asname", None) or getattr(each, "name", None) or (isinstance(each, ast.arg) and each.arg)
        bound.add(str(name).partition(".")[0])
    return used - bound - set(dir(builtins))


def _numbers(text: str) -> list[ast.Constant]:
    """Not those in an f-string, whose places are unreliable before Python 3.12, nor seeds."""

    def below(node: ast.AST) -> Iterator[ast.Constant]:
        if isinstance(node, ast.Constant) and type(node.value) is int:
            yield node
        name = ast.unparse(node.func) if isinstance(node, ast.Call) else getattr(node, "arg", None) or ""
        if not isinstance(node, ast.JoinedStr) and not name.lower().endswith(("seed", "state", "rng", "key")):
            for child in ast.iter_child_nodes(node):
                yield from below(child)

    return list(below(parsed(text) or ast.Module([], [])))


def _with_number(text: str, old: int, new: int) -> str:
    """Everywhere at once, since shapes have to agree."""
    lines = [line.encode() for line in lines_of(text)]
    for each in sorted(_numbers(text), key=lambda each: -each.col_offset):
        if each.value == old:
            line = lines[each.lineno - 1]
            lines[each.lineno - 1] = line[: each.col_offset] + str(new).encode() + line[each.end_col_offset :]
    return b"".join(lines).decode()
