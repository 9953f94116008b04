"""Progress on stderr: a live strip of the versions in a terminal, and plain lines anywhere else."""

import contextlib
import sys
import time
from collections.abc import Collection, Iterator, Sequence
from typing import TYPE_CHECKING

from bisect_env.cli import terminal
from bisect_env.investigate.running.watcher import Watcher
from bisect_env.investigate.searching.announcer import letters
from bisect_env.model.finding import Verdict
from bisect_env.report.phrases import duration

if TYPE_CHECKING:
    from rich.console import Console, RenderableType

_MARKS = {
    "good": ("+", "bold green"),
    "bad": ("x", "bold red"),
    "untestable": ("?", "yellow"),
    "running": ("*", "bold cyan"),
    "untested": (".", "dim"),
    "excluded": ("-", "dim"),
}


@contextlib.contextmanager
def watching() -> Iterator[Watcher]:
    if not sys.stderr.isatty():
        yield Watcher(terminal.err)
        return
    from rich.console import Console
    from rich.live import Live

    console = Console(stderr=True, highlight=False)
    strip = Strip(console)
    with Live(console=console, get_renderable=strip.render, transient=True, redirect_stdout=False):
        yield strip
    console.line()


class Strip(Watcher):
    """For a terminal: one mark for each version, a legend, and what is happening now."""

    def __init__(self, console: "Console") -> None:
        super().__init__(self._print)
        self._console = console
        self._began = time.monotonic()
        self._versions: Sequence[Verdict] = ()
        self._running: Collection[str] = ()
        self._activity = "reading the releases"
        self._due: float | None = None

    def _print(self, text: str) -> None:
        self._console.print(
            terminal.escape(text), markup=False, emoji=False, style="dim", no_wrap=True, overflow="ellipsis"
        )

    def show(self, versions: Sequence[Verdict], running: Collection[str], seconds_left: float | None) -> None:
        self._versions, self._running = versions, running
        self._due = None if seconds_left is None else time.monotonic() + seconds_left
        busy = [verdict for verdict in versions if verdict.value in running]
        steps = [f"{each.value} again (run {each.runs + 1})" if each.runs else each.value for each in busy]
        self._activity = f"testing {', '.join(steps)}" if steps else "summing up"

    def doing(self, text: str) -> None:
        self._activity, self._due = text, None

    def render(self) -> "RenderableType":
        from rich.text import Text

        versions, now = self._versions, time.monotonic()
        text = Text("\n")
        if versions:
            text.append(terminal.escape(f"{versions[0].axis} {versions[0].value} "), "bold")
            for verdict in versions:
                state = "running" if verdict.value in self._running else verdict.status
                text.append(*_MARKS.get(state, (letters(verdict), "bold blue")))
            text.append(terminal.escape(f" {versions[-1].value}\n"), "bold")
            for status, (mark, style) in _MARKS.items():
                text.append(mark, style).append(f" {status}  ", "dim")
            text.append("A B", "bold blue").append(" results\n", "dim")
        left = "" if self._due is None else f", about {duration(max(self._due - now, 1))} left"
        return text.append(terminal.escape(f"{self._activity} ({duration(now - self._began)} so far{left})"))
