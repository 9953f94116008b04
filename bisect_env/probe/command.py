"""Turns the text of `--cmd` into the words that are run."""

import re
import shlex
from collections.abc import Sequence
from pathlib import PurePosixPath

from bisect_env.errors import UsageError
from bisect_env.probe import fields

_QUOTED = re.compile(r"""\\.|'[^']*'|"((?:\\.|[^"\\])*)\"""")
_SYNTAX = re.compile(r"[|&;<>()$`*?~#]|^\s*\w+=|\{[^{}\s]*,[^{}\s]*\}")
_START = r"(?m)(?:^|&&|;|\|\|)\s*(?:\w+=\S*\s+)*(?:\S*python[\d.]* -m )?"
_OWN_ENVIRONMENT = re.compile(
    rf"{_START}((?:uv|poetry|pdm|hatch|pipenv|pixi|conda|mamba|micromamba) (?:run|activate)|uvx|tox|nox"
    r"|(?:source|\.) \S*\bactivate)(?![^\s;])"
)
_INSTALLER = re.compile(rf"{_START}((?:\S*/)?(?:uv )?pip[\d.]* install|(?:conda|poetry|pdm) install|uv sync)(?!\S)")
_BUILT_IN = ("cd", "exit", "exec", "export", "source", ".", "!", "set", "eval", "ulimit", "command", ":")


def parse(text: str, *, has_arguments: bool) -> tuple[str, ...]:
    """A shell runs it only if it needs one."""
    try:
        words = shlex.split(text)
    except ValueError as error:
        raise UsageError(f"--cmd: {str(error).lower()} in: {text}") from None
    if not words or not words[0]:
        raise UsageError("--cmd: the command is empty")
    check_keeps_to_the_environment(text, "--cmd")
    # What is quoted is no shell syntax, except for $ and ` between double quotes.
    bare = _QUOTED.sub(lambda found: "$" if re.search(r"[$`]", found[1] or "") else "_", text)
    if not _SYNTAX.search(bare) and words[0] not in _BUILT_IN:
        return tuple(words)
    return ("sh", "-c", f'{text} "$@"', "sh") if has_arguments else ("sh", "-c", text)


def check_keeps_to_the_environment(script: str, place: str) -> None:
    """Refuses a script that would leave or change the environment under test."""
    code = re.sub(r"(?m)^\s*#.*", "", _QUOTED.sub(lambda found: re.sub(r"[\s\"';&|]", "", found[0]), script))
    if own := _OWN_ENVIRONMENT.search(code):
        raise UsageError(
            f"{place}: `{own[1]}` would run in an environment of its own, and not in the one under test",
            "Give the command without it, such as 'pytest tests'.",
        )
    if installer := _INSTALLER.search(code):
        raise UsageError(
            f"{place}: `{installer[1]}` would change the versions under test, or your own installation",
            "Leave it out: --project installs a project and its dependencies, and --with any other package.",
        )


def words_of(command: Sequence[str]) -> list[str]:
    """Returns a command's words. The script of `sh -c` is split too, since it names files as well."""
    return [command[0], *shell_words(command[2]), *command[3:]] if fields.is_for_a_shell(command) else list(command)


def shell_words(script: str) -> list[str]:
    """An approximate split, to find the files that it names. The targets of `>` are left out."""
    lexer = shlex.shlex(script, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        words = list(lexer)
    except ValueError:
        words = script.split()
    return [word for before, word in zip(["", *words], words, strict=False) if before not in (">", ">>", "&>")]


def runs_pytest(words: Sequence[str]) -> bool:
    return any(PurePosixPath(word).name in ("pytest", "py.test", "-mpytest") for word in words)
