"""What was not compared, and whether that keeps a search that found nothing from saying that nothing changed."""

from collections.abc import Callable, Iterator

from bisect_env.compare.noise import JITTERS_TO_A_STEP, Moved, Noise, Role, Runs
from bisect_env.compare.table import Table
from bisect_env.compare.wording import describe, some_of

VARYING: tuple[Role, ...] = ("incidental", "unsure", "jitter")
"""Such a column is no symptom, and cannot show that nothing changed."""


def left_out(noise: Noise) -> set[str]:
    """In words, each column that is set aside."""
    found = {"version strings"} if noise.with_role("version") else set()
    varying = list(dict.fromkeys(map(_title, noise.with_role("incidental", "unsure"))))
    if jittering := list(dict.fromkeys(map(_title, noise.with_role("jitter")))):
        found.add(f"steps of less than {JITTERS_TO_A_STEP} times the jitter of {some_of(jittering)}")
    return found | ({f"what moves with no change of version ({some_of(varying)})"} if varying else set())


def _title(moved: Moved) -> str:
    heading, line = moved.delta.heading, moved.delta.difference.line
    return f"line {line} of {heading.output}" if line and not heading.name else heading.title


def is_anything_compared(table: Table, noise: Noise, runs: Runs) -> bool:
    """A number or an output that is not set aside, or a line of words alone."""
    aside = {each.delta.heading.key: each.rows for each in noise.with_role("version", *VARYING)}
    for some in runs.values():
        for key, each in table.outline(some[0]).columns.items():
            if each.rows & ~aside.get(key, 0) and not each.heading.is_optional:
                return True
    return False


def about(table: Table, noise: Noise, runs: Runs, label: Callable[[int], str]) -> Iterator[str]:
    """`label` names the version at a position."""
    if noise.jump:
        older, newer, found = noise.jump
        yield (
            f"from {label(older)} to {label(newer)}, {describe(found)}. But it also varies from run to run, as a "
            "timing does, and so was not compared. If it is a result, judge it with --bad-if or an --rtol above its "
            "jitter. If it is a cost, name it with --metric, or leave it out with --ignore"
        )
    oldest = min(runs)
    for at, some in runs.items():
        for delta in table.between(runs[oldest][0], some[0]):
            if delta.step.is_rounding == "maybe":
                yield (
                    f"from {label(oldest)} to {label(at)}, {describe(delta.difference)}, which may be only a rounding "
                    "error. Say how much is allowed, with --atol or --rtol"
                )
        for part in table.outline(some[0]).unread:
            yield f"{part}, and the rest shows no change. Print or return its values, or leave it out with --ignore"
    for moved in noise.with_role("unsure"):
        if moved.delta.step.is_a_count and moved.delta.heading.look == "result":
            yield f"{_title(moved)} is printed another number of times in every run, and so was not compared"
