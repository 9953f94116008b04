"""Which admitted releases are worth a run.

Projects keep several series alive, so faults and fixes are not in version order: 1.2.5 may have a fix that 1.3.0
lacks. The newest release of a series shows what was backported into it, and the first shows what it began with.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator

from packaging.version import Version

NEAREST_SERIES = 4
"""How many series get a run on each side of what is shut out. A release may be 5 GB, and backports reach few."""


def newest_of_each(releases: Iterable[Version], is_admitted: Callable[[Version], bool]) -> list[Version]:
    """Picks the newest release of the newest series, and of each near something that is shut out, newest first."""
    found = set()
    for series, follows_a_fix, precedes_a_fault in _stretches(releases, is_admitted):
        near = series[:NEAREST_SERIES] if follows_a_fix else []
        near += series[-NEAREST_SERIES:] if precedes_a_fault or not follows_a_fix else series[-1:]
        found |= {each[-1] for each in near}
    return sorted(found, reverse=True)


def first_after_a_fix(releases: Iterable[Version], is_admitted: Callable[[Version], bool]) -> list[Version]:
    stretches = (series for series, follows_a_fix, _ in _stretches(releases, is_admitted) if follows_a_fix)
    return [each[0] for series in stretches for each in series[:NEAREST_SERIES]]


def _stretches(
    releases: Iterable[Version], is_admitted: Callable[[Version], bool]
) -> Iterator[tuple[list[list[Version]], bool, bool]]:
    """Each run of admitted releases, in series, with whether refused ones come before it and after it."""
    groups = [(admitted, list(group)) for admitted, group in itertools.groupby(sorted(releases), is_admitted)]
    for at, (admitted, group) in enumerate(groups):
        if admitted and (finals := [each for each in group if not each.is_prerelease]):
            series = itertools.groupby(finals, lambda each: (each.epoch, each.major, each.minor))
            yield [list(members) for _, members in series], at > 0, at < len(groups) - 1
