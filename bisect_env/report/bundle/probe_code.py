"""A probe's source, prepared for inlining into repro.py."""

import ast
import re
import symtable
import warnings
from collections.abc import Collection, Iterator, Mapping
from typing import Any

_HEADER = re.compile(r"(?m)^# /// script\n(?:^#(?: .*)?\n)*?^# ///\n|\A#!.*\n|^#.*coding[:=].*\n")
_NEEDS_ITS_OWN_FILE = re.compile(
    r"__file__|__doc__|__spec__|multiprocessing|concurrent|sys\.argv\[0\]|sys\.executable|num_workers"
)


class ProbeCode:
    def __init__(self, content: bytes) -> None:
        try:
            self.text = _HEADER.sub("", content.decode("utf-8-sig").replace("\r\n", "\n"))
            with warnings.catch_warnings(action="ignore"):
                self._tree = ast.parse(self.text)
            self.can_be_inlined = not _NEEDS_ITS_OWN_FILE.search(self.text) and "\r" not in self.text
        except (ValueError, SyntaxError, RecursionError):
            self.text, self._tree, self.can_be_inlined = content.decode(errors="replace"), ast.Module([], []), False

    @property
    def headline(self) -> str:
        """The first line of its docstring."""
        return (ast.get_docstring(self._tree) or "").partition("\n")[0].rstrip(". ")

    def split(self, *, without_main: bool) -> tuple[str, str]:
        """What has to stay at the top of a file, and the rest. The search never ran a probe()'s `__main__` block."""
        lines, top = self.text.split("\n"), 0
        for at, node in enumerate(self._tree.body):
            is_future = isinstance(node, ast.ImportFrom) and node.module == "__future__"
            if is_future or (at == 0 and ast.get_docstring(self._tree) is not None):
                top = node.end_lineno or 0
        dropped = {
            line
            for node in self._tree.body
            if without_main and isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'"
            for line in range(node.lineno - 1, node.end_lineno or 0)
        }
        rest = [line for at, line in enumerate(lines) if at >= top and at not in dropped]
        return "\n".join(lines[:top]).strip("\n"), "\n".join(rest).strip("\n")

    def clashes_with(self, code: str) -> bool:
        """Whether `code`, placed after it, would use or replace one of its names."""
        nodes = list(ast.walk(self._tree))
        if any(isinstance(node, ast.alias) and node.name == "*" for node in nodes):
            return True
        imports = (alias for node in nodes if isinstance(node, ast.Import) for alias in node.names)
        modules = {alias.name.partition(".")[0] for alias in imports if not alias.asname}
        bound = {each.get_name() for each in _globals(self.text) if each.is_assigned() or each.is_imported()}
        return bool((bound - modules - {"probe", "reference"}) & {each.get_name() for each in _globals(code)})

    def arguments(
        self, function: str, offered: Mapping[str, Any], params: Mapping[str, Any], known: Collection[str] = ()
    ) -> dict[str, Any]:
        """Returns the arguments that the search gave `function`.

        `known` names its parameters if the source lacks it.
        """
        found = [
            each.args for each in ast.walk(self._tree) if isinstance(each, ast.FunctionDef) and each.name == function
        ]
        named = {each.arg for each in (*found[0].args, *found[0].kwonlyargs)} if found else known
        takes_any = bool(found[0].kwarg) if found else function == "probe"
        return {name: value for name, value in offered.items() if name in named} | {
            name: value for name, value in params.items() if takes_any or name in named
        }


def _globals(code: str) -> Iterator[symtable.Symbol]:
    with warnings.catch_warnings(action="ignore"):
        tables = [symtable.symtable(code, "repro.py", "exec")]
    for table in tables:
        tables += table.get_children()
        yield from (each for each in table.get_symbols() if each.is_global())
