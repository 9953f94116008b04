"""Text that stays text on GitHub: no markup, link or mention can come out of it."""

import re
from collections.abc import Iterable

from bisect_env.compare import tokens
from bisect_env.report import phrases

_LONGEST_SPAN = 500
_MOST_LISTED = 12


def _fence(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def span(text: object) -> str:
    shown = phrases.visible(" ".join(str(text).split()))
    shown = shown if len(shown) <= _LONGEST_SPAN else f"{shown[:_LONGEST_SPAN]}..."
    padding = " " * ("`" in shown or not shown)
    return f"{_fence(shown, 1)}{padding}{shown}{padding}{_fence(shown, 1)}"


def word(text: object) -> str:
    """A name or a version needs no code span."""
    return str(text) if len(str(text)) < 100 and _is_inert(str(text)) else span(text)


def sentence(text: str) -> str:
    return " ".join(each if _is_inert(each) else span(each) for each in text.split())


def _is_inert(text: str) -> bool:
    """An underscore inside a word is no markup, nor is a colon before a space."""
    return (
        bool(re.fullmatch(r"(?:[A-Za-z0-9 .,+()'-]|(?<=[A-Za-z0-9])_(?=[A-Za-z0-9])|:(?= |$))+", text))
        and "www." not in text
    )


def listed(items: Iterable[str]) -> str:
    return phrases.listed(list(items), _MOST_LISTED)


def block(text: str, language: str = "text") -> str:
    shown = phrases.visible(text).strip("\n")
    return f"{_fence(shown, 3)}{language}\n{shown}\n{_fence(shown, 3)}"


def log(text: str, room: int) -> str:
    """As a terminal would leave it, and cut in the middle: an error is at the end."""
    shown = "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in tokens.plain(text).split("\n"))
    if len(shown) > room:
        shown = (
            f"{shown[: room // 3]}\n[... {len(shown) - room} characters left out ...]\n{shown[-(room - room // 3) :]}"
        )
    return block(shown)


def folded(summary: str, content: str) -> str:
    """`summary` is the tool's own text."""
    return f"<details><summary>{summary}</summary>\n\n{content}\n\n</details>"


def bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {item}" for item in items)


def paragraphs(parts: Iterable[str | None]) -> str:
    return "\n\n".join(filter(None, parts))
