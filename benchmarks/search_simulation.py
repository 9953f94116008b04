"""Seeded simulation of the search, beside plain bisection and git-bayesect. Prints Markdown tables.

    uv run --with git-bayesect==1.2 python benchmarks/search_simulation.py

git-bayesect's column comes from the `Bisector` class of the installed package, with its default priors and its stop
rule. It is told beforehand which versions are untestable, and pays nothing for them.
"""

import argparse
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from statistics import mean

from search_rivals import Verdict, bayesect, is_true, judge, ours, plain_bisection
from search_worlds import Labels, Scenario, Shape, World, make_world

from bisect_env.search import Edge

LONG = {
    "1": Scenario(1.0, trials=1000),
    "0.9": Scenario(0.9),
    "0.5": Scenario(0.5, trials=1000),
    "0.2": Scenario(0.2, trials=1000),
    "0.2 to 1 by version": Scenario(0.2, up_to=1.0),
    "0.5, log-normal by version": Scenario(0.5, spread=0.9),
    "0.2, then 1": Scenario(0.2, later_rate=1.0, trials=1000),
    "0.2, then 1, confidence 0.995": Scenario(0.2, later_rate=1.0, confidence=0.995, trials=100),
    "1, confidence 0.995": Scenario(1.0, confidence=0.995),
    "0.5, 12 untestable": Scenario(0.5, block=12),
    "0.5, background 0.02": Scenario(0.5, background=0.02),
    "0.2, background 0.02": Scenario(0.2, background=0.02),
    "0.05": Scenario(0.05, trials=40),
    "0.05, min_rate 0.05": Scenario(0.05, min_rate=0.05, trials=40),
    "0.05, background 0.02": Scenario(0.05, background=0.02, trials=40),
}

_SHORT = Scenario(0.3, sizes=(8, 16))
_STEADY = replace(_SHORT, rate=1.0, symptom="one wrong value")
_TWO_CHANGES = {
    "regression, crash, and a steady change": replace(_SHORT, other_change=True),
    "regression, new wrong values, and a steady change": replace(_SHORT, symptom="new wrong values", other_change=True),
}
_WINDOW_AND_CHANGE = replace(_STEADY, shape="window", other_change=True)
_TRIALS: dict[Shape, int] = {"regression": 500, "fix": 200, "window": 200, "everywhere": 200}
SHORT = {
    **{
        f"{shape}, {symptom}": replace(_SHORT, shape=shape, symptom=symptom, trials=trials)
        for shape, trials in _TRIALS.items()
        for symptom in ("crash", "one wrong value", "new wrong values")
    },
    "regression, one wrong value, rate 0.9": replace(_SHORT, rate=0.9, symptom="one wrong value"),
    **_TWO_CHANGES,
    **{f"{name}, labelled": replace(row, labels="ends") for name, row in _TWO_CHANGES.items()},
    "fix, crash, and a steady change": replace(_SHORT, shape="fix", other_change=True),
    "window, crash, one version called bad": replace(_SHORT, shape="window", labels="bad"),
    "steady regression": _STEADY,
    "steady regression, labelled": replace(_STEADY, labels="ends"),
    "steady regression, min_rate 0.99": replace(_STEADY, min_rate=0.99),
    "steady regression, confidence 0.5": replace(_STEADY, confidence=0.5),
    "steady regression, 41 versions": replace(_STEADY, sizes=(41, 41)),
    "steady window": replace(_STEADY, shape="window"),
    "steady window, one version called bad": replace(_STEADY, shape="window", labels="bad"),
    "steady window, and a steady change, 5 to 10 versions": replace(_WINDOW_AND_CHANGE, sizes=(5, 10)),
    "steady window, and a steady change, 41 versions": replace(_WINDOW_AND_CHANGE, sizes=(41, 41)),
}


@dataclass(frozen=True)
class Trial:
    world: World
    verdict: Verdict
    edges: tuple[Edge, ...] = ()
    """Those that our search gave as its answer."""


def our_trial(world: World, labels: Labels | None = None) -> Trial:
    world.scenario = replace(world.scenario, labels=labels or world.scenario.labels)
    conclusion = ours(world)
    return Trial(world, judge(world, conclusion), conclusion.edges if conclusion.outcome == "found" else ())


Search = Callable[[World], Trial]
OURS: dict[str, Search] = {
    "Labelled": partial(our_trial, labels="ends"),
    "Unlabelled": partial(our_trial, labels="none"),
}
RIVALS: dict[str, Search] = {
    "Plain bisection": lambda world: Trial(world, plain_bisection(world)),
    "git-bayesect": lambda world: Trial(world, bayesect(world)),
}
CALIBRATION = "% false edges: stated / seen"


def trials_of(scenario: Scenario, search: Search, first_seed: int) -> list[Trial]:
    return [search(make_world(scenario, first_seed + offset)) for offset in range(scenario.trials)]


def percent(trials: list[Trial], verdict: Verdict) -> str:
    return f"{100 * mean(trial.verdict == verdict for trial in trials):.1f}"


def builds(trials: list[Trial]) -> str:
    return f"{mean(len(trial.world.tries) for trial in trials):.1f}"


def summary(trials: list[Trial]) -> str:
    cost = mean(trial.world.cost for trial in trials)
    return f"{percent(trials, 'wrong')} / {percent(trials, 'inconclusive')} / {builds(trials)} / {cost:.1f}"


def calibration(trials: list[Trial]) -> str:
    """The share of edges that their own confidence expects to be false, and the share that is."""
    claims = [(edge.confidence, is_true(trial.world, edge)) for trial in trials for edge in trial.edges]
    if not claims:
        return "no edges"
    stated, seen = (100 * (1 - mean(column)) for column in zip(*claims, strict=True))
    return f"{stated:.1f} / {seen:.1f}"


def print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def print_header(*cells: str) -> None:
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))


def long_ranges(scenarios: Mapping[str, Scenario], searches: Mapping[str, Search], first_seed: int) -> None:
    """Cells: % wrong / % inconclusive / builds / cost in runs."""
    print_header("Hit rate", "Trials", *searches, CALIBRATION)
    for name, scenario in scenarios.items():
        columns = [trials_of(scenario, search, first_seed) for search in searches.values()]
        pooled = [trial for trials in columns for trial in trials]
        print_row(name, str(scenario.trials), *map(summary, columns), calibration(pooled))


def short_ranges(scenarios: Mapping[str, Scenario], first_seed: int) -> None:
    verdicts: tuple[Verdict, ...] = ("right", "wrong", "missed", "inconclusive")
    print_header("Fault", "Trials", *(f"% {verdict}" for verdict in verdicts), "Builds", "Runs", CALIBRATION)
    for name, scenario in scenarios.items():
        trials = trials_of(scenario, our_trial, first_seed)
        shares = (percent(trials, verdict) for verdict in verdicts)
        runs = mean(trial.world.runs for trial in trials)
        print_row(name, str(scenario.trials), *shares, builds(trials), f"{runs:.0f}", calibration(trials))


def chosen(table: Mapping[str, Scenario], only: list[str] | None, trials: int | None) -> dict[str, Scenario]:
    return {name: replace(row, trials=trials or row.trials) for name, row in table.items() if not only or name in only}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--trials", type=int, help="in place of each row's own number")
    parser.add_argument("--seed", type=int, default=0, help="of the first trial")
    parser.add_argument("--only", action="append", choices=[*LONG, *SHORT], metavar="ROW", help="repeatable")
    parser.add_argument("--table", choices=["long", "short"], help="64 versions, or 8 to 16")
    parser.add_argument("--no-rivals", action="store_true")
    options = parser.parse_args()
    long, short = (chosen(table, options.only, options.trials) for table in (LONG, SHORT))
    if long and options.table != "short":
        long_ranges(long, OURS if options.no_rivals else RIVALS | OURS, options.seed)
    if short and options.table != "long":
        short_ranges(short, options.seed)


if __name__ == "__main__":
    main()
