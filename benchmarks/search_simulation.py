"""Seeded simulation of the search, beside plain bisection and git-bayesect. Prints Markdown tables.

    uv run --with git-bayesect==1.2 python benchmarks/search_simulation.py

git-bayesect is told beforehand which versions are untestable, and pays nothing for them.
"""

import argparse
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from statistics import mean

from search_rivals import Verdict, bayesect, judge, ours, plain_bisection
from search_worlds import Scenario, World, make_world

LONG = {
    "1": Scenario(1.0),
    "0.9": Scenario(0.9),
    "0.5": Scenario(0.5),
    "0.2": Scenario(0.2),
    "0.05": Scenario(0.05),
    "0.05, min_rate 0.05": Scenario(0.05, min_rate=0.05),
    "0.2 to 1 by version": Scenario(0.2, up_to=1.0),
    "0.5, log-normal by version": Scenario(0.5, spread=0.9),
    "0.2, then 1": Scenario(0.2, later_rate=1.0),
    "0.5, 12 untestable": Scenario(0.5, block=12),
    "0.5, background 0.02": Scenario(0.5, background=0.02),
    "0.2, background 0.02": Scenario(0.2, background=0.02),
    "0.05, background 0.02": Scenario(0.05, background=0.02),
}

_SHORT = Scenario(0.3, sizes=(8, 16))
SHORT = {
    **{
        f"{shape}, {symptom}": replace(_SHORT, shape=shape, symptom=symptom)
        for shape in ("regression", "fix", "window", "everywhere")
        for symptom in ("crash", "one wrong value", "new wrong values")
    },
    "regression, one wrong value, rate 0.9": replace(_SHORT, rate=0.9, symptom="one wrong value"),
    "regression, crash, and a steady change": replace(_SHORT, other_change=True),
    "regression, new wrong values, and a steady change": replace(_SHORT, symptom="new wrong values", other_change=True),
    "steady regression": replace(_SHORT, rate=1.0, symptom="one wrong value"),
    "steady window": replace(_SHORT, rate=1.0, symptom="one wrong value", shape="window"),
}


def trials_of(scenario: Scenario, search: Callable[[World], Verdict], seeds: range) -> tuple[Counter[str], list[World]]:
    worlds = [make_world(scenario, seed) for seed in seeds]
    return Counter(map(search, worlds)), worlds


def percent(verdicts: Counter[str], verdict: str) -> str:
    return f"{100 * verdicts[verdict] / verdicts.total():.1f}"


def print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def print_header(*cells: str) -> None:
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))


def compare(scenarios: dict[str, Scenario], seeds: range, rivals: bool) -> None:
    """Cells: % wrong / % inconclusive / builds / cost in runs."""
    searches: dict[str, Callable[[World], Verdict]] = {
        **({"Plain bisection": plain_bisection, "git-bayesect": bayesect} if rivals else {}),
        "Labelled": lambda world: judge(world, ours(world, labelled=True)),
        "Unlabelled": lambda world: judge(world, ours(world, labelled=False)),
    }
    print_header("Hit rate", *searches)
    for name, scenario in scenarios.items():
        print_row(name, *(summary(*trials_of(scenario, search, seeds)) for search in searches.values()))


def summary(verdicts: Counter[str], worlds: list[World]) -> str:
    builds, cost = mean(len(world.tries) for world in worlds), mean(world.cost for world in worlds)
    return f"{percent(verdicts, 'wrong')} / {percent(verdicts, 'inconclusive')} / {builds:.1f} / {cost:.0f}"


def short_ranges(scenarios: dict[str, Scenario], seeds: range) -> None:
    kinds = ("right", "wrong", "missed", "inconclusive")
    print_header("Fault", *(f"% {kind}" for kind in kinds), "Builds", "Runs")
    for name, scenario in scenarios.items():
        verdicts, worlds = trials_of(scenario, lambda world: judge(world, ours(world, labelled=False)), seeds)
        builds, runs = mean(len(world.tries) for world in worlds), mean(world.runs for world in worlds)
        print_row(name, *(percent(verdicts, kind) for kind in kinds), f"{builds:.1f}", f"{runs:.0f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0, help="of the first trial")
    parser.add_argument("--only", action="append", metavar="ROW", help="run this row alone; repeatable")
    parser.add_argument("--table", choices=["long", "short"], help="64 versions, or 8 to 16 with no labels")
    parser.add_argument("--no-rivals", action="store_true")
    options = parser.parse_args()
    seeds = range(options.seed, options.seed + options.trials)
    long, short = ({name: table[name] for name in options.only or table if name in table} for table in (LONG, SHORT))
    if long and options.table != "short":
        compare(long, seeds, rivals=not options.no_rivals)
    if short and options.table != "long":
        short_ranges(short, seeds)


if __name__ == "__main__":
    main()
