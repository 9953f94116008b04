"""Helps to tell whether two results differ only because their random generators gave other numbers."""

from collections.abc import Mapping

from bisect_env.compare.table import Table
from bisect_env.model.run import Run


def differing(one: Run, other: Run) -> tuple[str, ...]:
    """The generators that gave the two other draws, or that only one of them used."""
    return tuple(name for name in sorted({*one.draws, *other.draws}) if one.draws.get(name) != other.draws.get(name))


def is_on_a_device(generator: str) -> bool:
    return generator.endswith(".cuda")


def moved(run: Run, again: Run, table: Table) -> Mapping[str, str]:
    """The keys of the columns in which two runs of one setup differ, each with its name."""
    deltas = [each for each in table.between(run, again) if each.is_a_variation]
    # A coarse number, such as an accuracy beside a loss, may have stayed put by chance.
    lines = {each.heading.line for each in deltas if each.heading.line}
    beside = (each.heading for each in table.outline(run).columns.values() if each.heading.line in lines)
    return {heading.key: heading.title for heading in (*(each.heading for each in deltas), *beside)}
