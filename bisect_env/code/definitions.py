"""What a module defines, at its top level and in its classes, in a form that can be compared across releases."""

import ast
import functools
import io
import warnings
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
IMPORTS = (ast.Import, ast.ImportFrom)
BLOCKS = ("body", "orelse", "finalbody")
_WITHOUT_EFFECT = ("annotation", "returns", "type_comment", "kind")


@dataclass(frozen=True, eq=False)
class Definition:
    name: str
    """With its classes, as in `Model.fit`."""
    node: ast.stmt
    """An import of several names is split into one for each."""
    top: ast.stmt
    """The statement at the module's top level that holds it."""

    @property
    def owner(self) -> str:
        return self.name.rpartition(".")[0]

    @property
    def short_name(self) -> str:
        return self.name.rpartition(".")[2]


class Module:
    """One that this Python cannot parse defines nothing."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.lines = lines_of(text)

    @functools.cached_property
    def definitions(self) -> dict[tuple[str, int], Definition]:
        """By name and number, since a property's setter has the name of its getter."""
        tree, seen, found = parsed(self.text), Counter[str](), {}
        for top in tree.body if tree else ():
            for each in _definitions([top], "", top):
                found[each.name, seen[each.name]] = each
                seen[each.name] += 1
        return found

    @functools.cached_property
    def functions_by_line(self) -> dict[int, Definition]:
        """A nested function or a lambda counts as part of the function around it."""
        functions = (each for each in self.definitions.values() if isinstance(each.node, FUNCTIONS))
        return {line + 1: each for each in functions for line in span(each.node)}

    def text_of(self, definition: Definition) -> list[str]:
        lines = span(definition.node)
        return self.lines[lines.start : lines.stop]

    def has(self, name: str) -> bool:
        return (name, 0) in self.definitions


def lines_of(text: str) -> list[str]:
    """As Python counts them: `str.splitlines` also splits at a form feed."""
    return io.StringIO(text, newline="").readlines()


def parsed(text: str) -> ast.Module | None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return ast.parse(text.encode())
        except (SyntaxError, ValueError, RecursionError):
            return None


def span(node: ast.stmt) -> range:
    """Its lines with its decorators, counted from 0."""
    first = min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
    return range(first - 1, node.end_lineno or node.lineno)


def start_their_lines(statements: Iterable[ast.stmt], lines: Sequence[str]) -> bool:
    """Only such statements can be replaced or removed by whole lines."""
    return not any(lines[each.lineno - 1].encode()[: each.col_offset].strip() for each in statements)


def meaning(node: object, leaving_out: Sequence[str] = ()) -> Hashable:
    """Equal for code that differs only in layout, comments, docstrings and annotations."""
    if isinstance(node, list):
        return tuple(meaning(each) for each in node if not is_a_docstring(each))
    if not isinstance(node, ast.AST):
        return repr(node)
    if isinstance(node, ast.AnnAssign) and node.value:
        return meaning(ast.Assign([node.target], node.value))
    fields = (value for name, value in ast.iter_fields(node) if name not in (*_WITHOUT_EFFECT, *leaving_out))
    return type(node).__name__, *map(meaning, fields)


def is_a_docstring(node: object) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant) and isinstance(node.value.value, str)


def names_in(nodes: Sequence[ast.AST]) -> set[str]:
    """Those of variables and of attributes alike."""
    parts = (part for node in nodes for part in ast.walk(node))
    return {name for part in parts if (name := getattr(part, "id", None) or getattr(part, "attr", None))}


def _definitions(statements: Sequence[ast.AST], prefix: str, top: ast.stmt) -> Iterator[Definition]:
    for node in statements:
        if isinstance(node, FUNCTIONS) and "overload" not in names_in(node.decorator_list):
            yield Definition(prefix + node.name, node, top)
        elif isinstance(node, ast.ClassDef):
            yield Definition(prefix + node.name, node, top)
            yield from _definitions(node.body, f"{prefix}{node.name}.", top)
        elif isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            names = (each for target in targets for each in getattr(target, "elts", [target]))
            yield from (Definition(prefix + each.id, node, top) for each in names if isinstance(each, ast.Name))
        elif isinstance(node, IMPORTS):
            for alias in node.names:
                single = ast.ImportFrom(node.module, [alias], node.level) if isinstance(node, ast.ImportFrom) else None
                name = prefix + (alias.asname or alias.name.partition(".")[0])
                yield Definition(name, ast.copy_location(single or ast.Import([alias]), node), top)
        elif isinstance(node, ast.If | ast.Try | ast.With | ast.ExceptHandler):
            yield from _definitions(list(ast.iter_child_nodes(node)), prefix, top)
