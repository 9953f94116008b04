"""Who is told how a search is getting on."""

from collections.abc import Callable, Collection, Sequence

from bisect_env.model.finding import Verdict


class Watcher:
    """Gives each event to `say` as a line of text, which suits a log or a notebook. A terminal has its own kind."""

    def __init__(self, say: Callable[[str], object]) -> None:
        self._say = say
        self.hide: Callable[[str], str] = str
        """Takes secrets out of a line."""

    def say(self, text: str) -> None:
        """One line, to keep."""
        self._say(self.hide(text))

    def show(self, versions: Sequence[Verdict], running: Collection[str], seconds_left: float | None) -> None:
        """The state of the axis that is being searched."""
        for verdict in versions:
            if verdict.value in running and verdict.runs:
                self.say(f"{verdict.axis} {verdict.value}: run {verdict.runs + 1}, to rule out chance")

    def doing(self, text: str) -> None:
        """What is going on, until the next call of this or of `show`. It changes too often for a log."""
