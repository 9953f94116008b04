"""Parses one Python file, and answers questions about it."""

import ast
import importlib.util
import re
import sys
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from bisect_env.errors import UsageError

_CLOCK_MODULES = ("time", "timeit", "datetime")
_SEEDING = re.compile(r"(?m)^[^#\n]*?(?:seed\w*\(|seed ?=|random_state ?=|(?:RandomState|default_rng|PRNGKey)\(\w)")
_FAILING_CALL = re.compile(r"(?:^|\.)(?:assert[^.]*|_?exit|quit|abort)$|^unittest\.main$")


@dataclass(frozen=True)
class Import:
    module: str
    names: tuple[str, ...]
    level: int
    optional: bool
    """It stands under a condition, or its failure is caught."""


class Source:
    def __init__(self, path: Path) -> None:
        try:
            self.text = importlib.util.decode_source(path.read_bytes()).removeprefix("\ufeff")
            self._tree = _parse(self.text)
        except OSError as error:
            raise UsageError(f"cannot read {path}: {error.strerror}") from None
        except SyntaxError as error:
            line = f", line {error.lineno}" if error.lineno else ""
            raise UsageError(f"{path}{line}: SyntaxError: {error.msg}", (error.text or "").strip() or None) from None
        except (ValueError, RecursionError) as error:
            raise UsageError(f"{path} is not Python source: {error}") from None

    @property
    def imports(self) -> list[Import]:
        return imports_in(self._tree)

    def function(self, name: str) -> ast.FunctionDef | None:
        found = [node for node in self._tree.body if isinstance(node, ast.FunctionDef) and node.name == name]
        return found[-1] if found else None

    def has_coroutine(self, name: str) -> bool:
        return any(isinstance(node, ast.AsyncFunctionDef) and node.name == name for node in self._tree.body)

    def uses(self, name: str) -> bool:
        return any(isinstance(node, ast.Name) and node.id == name for node in ast.walk(self._tree))

    @property
    def strings(self) -> set[str]:
        """Literals that could name a file. The fields of an f-string become `{}`."""
        keys = {id(key) for node in ast.walk(self._tree) if isinstance(node, ast.Dict) for key in node.keys}
        keys |= {id(node.slice) for node in ast.walk(self._tree) if isinstance(node, ast.Subscript)}
        found = set()
        for node in ast.walk(self._tree):
            if isinstance(node, ast.JoinedStr):
                found.add("".join(_text(part) or "{}" for part in node.values))
            elif id(node) not in keys and (text := _text(node)):
                found.add(text)
        return {text for text in found if len(text) < 256 and text.isprintable()}

    @property
    def can_fail(self) -> bool:
        """It has an assertion, a raise or an exit, so a run that prints nothing still says something."""
        for node in ast.walk(self._tree):
            if isinstance(node, ast.Assert | ast.Raise):
                return True
            if isinstance(node, ast.Call) and _FAILING_CALL.search(ast.unparse(node.func)):
                return True
        return False

    @property
    def reads_clock(self) -> bool:
        return any(each.module.partition(".")[0] in _CLOCK_MODULES for each in self.imports)

    @property
    def seeds_itself(self) -> bool:
        return bool(_SEEDING.search(self.text))

    @property
    def sets_env(self) -> dict[str, str]:
        """Variables that it assigns, as `os.environ["KERAS_BACKEND"] = "torch"` does."""
        found = {}
        for node in ast.walk(self._tree):
            match node:
                case (
                    ast.Assign(targets=[ast.Subscript(value=owner, slice=key)], value=value)
                    | ast.Call(func=ast.Attribute(value=owner, attr="setdefault"), args=[key, value])
                ) if ast.unparse(owner).endswith("environ"):
                    if (name := _text(key)) and (text := _text(value)):
                        found[name] = text
        return found

    @property
    def oldest_minor(self) -> int:
        """The oldest Python 3 whose grammar accepts it."""
        for minor in range(7 if "import annotations" in self.text else 6, sys.version_info.minor):
            try:
                _parse(self.text, (3, minor))
            except SyntaxError:
                continue
            return minor
        return sys.version_info.minor


def _parse(text: str, version: tuple[int, int] | None = None) -> ast.Module:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.parse(text, feature_version=version)


def _text(node: ast.AST) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


def imports_in(tree: ast.Module) -> list[Import]:
    return list(_imports(tree, optional=False))


def _imports(node: ast.AST, optional: bool) -> Iterator[Import]:
    if isinstance(node, ast.Import):
        yield from (Import(alias.name, (), 0, optional) for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        yield Import(node.module or "", tuple(alias.name for alias in node.names), node.level, optional)
    elif isinstance(node, ast.stmt | ast.Module | ast.ExceptHandler | ast.match_case):
        for child in ast.iter_child_nodes(node):
            yield from _imports(child, optional or _is_conditional(node))


def _is_conditional(node: ast.AST) -> bool:
    if isinstance(node, ast.If):
        return "__name__" not in ast.unparse(node.test)
    if isinstance(node, ast.Try):
        caught = " ".join(ast.unparse(handler.type) if handler.type else "Exception" for handler in node.handlers)
        only_imports = all(isinstance(step, ast.Import | ast.ImportFrom | ast.Assign) for step in node.body)
        return "ImportError" in caught or "ModuleNotFoundError" in caught or ("Exception" in caught and only_imports)
    return isinstance(node, ast.Match)
