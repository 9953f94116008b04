"""Drive the search against a made-up range of versions."""

from collections.abc import Callable
from dataclasses import dataclass

from bisect_env.search import Conclusion, Goal, History, Seen, conclude, plan

Probe = Callable[[int], Seen | None]

# Letters are plain results, X and Y are crashes, R is known to be right and ? is untestable.
RESULTS = {
    "A": Seen(0),
    "B": Seen(1),
    "C": Seen(2),
    "X": Seen(3, True),
    "Y": Seen(4, True),
    "R": Seen(5, False),
    "?": None,
}


@dataclass
class Searched:
    history: History
    conclusion: Conclusion
    order: list[int]

    @property
    def edges(self):
        return [(edge.before, edge.after, edge.bad_side) for edge in self.conclusion.edges]

    @property
    def builds(self):
        return len(set(self.order))


def drive(size: int, probe: Probe, goal: Goal, width: int = 1, budget: int = 5000) -> Searched:
    runs: dict[int, list[Seen]] = {}
    history, order = History(size, runs), []
    while len(order) < budget and (wanted := plan(history, goal, width)):
        assert len(set(wanted)) == len(wanted) <= width
        for position in wanted:
            assert 0 <= position < size and position not in history.untestable
            order.append(position)
            if seen := probe(position):
                runs.setdefault(position, []).append(seen)
            else:
                history = History(size, runs, history.untestable | {position})
    return Searched(history, conclude(history, goal), order)


def search(world: str, width: int = 1, budget: int = 5000, **goal) -> Searched:
    return drive(len(world), lambda position: RESULTS[world[position]], Goal(**goal), width, budget)
