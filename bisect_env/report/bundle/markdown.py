"""Escapes text for GitHub, so that no markup, link or mention can come out of it."""

import re
from collections.abc import Iterable

from bisect_env.compare import patterns
from bisect_env.report import phrases

_LONGEST_CODE = 500
_MOST_LISTED = 12
# An underscore inside a word is no markup, nor is a colon before a space.
_HARMLESS = re.compile(r"(?:[A-Za-z0-9 .,+()'-]|(?<=[A-Za-z0-9])_(?=[A-Za-z0-9])|:(?= |$))+")


def code(text: object) -> str:
    """An inline code span."""
    shown = phrases.visible(" ".join(str(text).split()))
    shown = shown if len(shown) <= _LONGEST_CODE else f"{shown[:_LONGEST_CODE]}..."
    padding = " " if "`" in shown or not shown else ""
    return f"{_fence(shown, 1)}{padding}{shown}{padding}{_fence(shown, 1)}"


def word(text: object) -> str:
    """A name or a version: as it is where that is safe, else as code."""
    return str(text) if len(str(text)) < 100 and _is_harmless(str(text)) else code(text)


def sentence(text: str) -> str:
    """Word by word. A comma or a colon after a word stays outside its code span."""
    words = (re.split(r"(?<=.)(?=[,:]$)", each) for each in text.split())
    return " ".join((each if _is_harmless(each) else code(each)) + "".join(mark) for each, *mark in words)


def listed(items: Iterable[str]) -> str:
    return phrases.listed(list(items), _MOST_LISTED)


def block(text: str, language: str = "text") -> str:
    shown = phrases.visible(text).strip("\n")
    return f"{_fence(shown, 3)}{language}\n{shown}\n{_fence(shown, 3)}"


def log(text: str, longest: int) -> str:
    """As a terminal would show it, and cut in the middle, since an error is at the end."""
    shown = "\n".join(patterns.visible_lines(patterns.plain(text)))
    if len(shown) > longest:
        head = longest // 3
        shown = f"{shown[:head]}\n[... {len(shown) - longest} characters left out ...]\n{shown[head - longest :]}"
    return block(shown)


def folded(summary: str, content: str) -> str:
    """`summary` is not escaped."""
    return f"<details><summary>{summary}</summary>\n\n{content}\n\n</details>"


def bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {item}" for item in items)


def paragraphs(parts: Iterable[str | None]) -> str:
    return "\n\n".join(filter(None, parts))


def _fence(text: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", text))])


def _is_harmless(text: str) -> bool:
    return bool(_HARMLESS.fullmatch(text)) and "www." not in text
