"""Find which of the differences between a good and a bad environment carry the symptom.

The work is done from the bad side, by taking sets of differences back. Taking none back is known to be still bad and
taking all back is known to cure, so neither is asked. A part of a set that does not cure is assumed not to cure.
"""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import chain, combinations, islice
from typing import Generic, TypeVar

from bisect_env.search import gaps
from bisect_env.search.history import History, Seen

Difference = TypeVar("Difference", bound=Hashable)

TRIES_TO_UNCOUPLE = 32
"""How many sets are tried, beyond single differences, before coupled ones are left as a group."""


class Effect(StrEnum):
    """What a change to the bad environment did to the symptom."""

    CURED = "cured"
    STILL_BAD = "still-bad"
    REFUSED = "refused"
    """That mixture cannot be installed or run: no evidence either way."""


def cured(answers: Mapping[str, str]) -> tuple[str, ...]:
    return tuple(name for name, answer in answers.items() if answer == Effect.CURED)


@dataclass(frozen=True)
class Culprit(Generic[Difference]):
    members: tuple[Difference, ...]
    """One guilty difference, or coupled ones of which at least one is guilty."""


@dataclass(frozen=True)
class Blame(Generic[Difference]):
    culprits: tuple[Culprit[Difference], ...]
    cures: tuple[tuple[Difference, ...], ...]
    """Smallest sets whose taking back cures. Several cures mean that their culprits are guilty only together.

    Several culprits in one cure are each enough alone. A cure may also hold differences that only have to come along.
    """


def find_culprits(
    differences: Sequence[Difference],
    take_back: Callable[[frozenset[Difference]], Effect],
    axis: Difference | None = None,
    most_cures: int | None = None,
) -> Blame[Difference]:
    """Blame the fewest differences. One guilty among k costs at most log2(k) + 2 calls, rounded up.

    `take_back` is never asked the same thing twice. `axis` is blamed only where the others do not explain the symptom.
    """
    axis_last = sorted(differences, key=lambda difference: difference == axis)
    return _CulpritSearch(axis_last, take_back).blame(axis, most_cures)


def narrow(size: int, ask: Callable[[int], Effect], first_cures: bool) -> range | None:
    """Bisect one culprit's releases, of which the last is bad: from the nearest that cures to the first that does not.

    Unless `first_cures`, the first was refused, and the answer is None if no other cures either.
    """
    answers = {0: Effect.CURED if first_cures else Effect.REFUSED, size - 1: Effect.STILL_BAD}
    while True:
        cured = max((at for at, answer in answers.items() if answer == Effect.CURED), default=-1)
        bad = min(at for at, answer in answers.items() if answer == Effect.STILL_BAD and at > cured)
        refused = frozenset(at for at, answer in answers.items() if answer == Effect.REFUSED)
        history = History(size, {at: [Seen(0)] for at in answers.keys() - refused}, refused)
        stretches = gaps.worth_splitting(history, cured, bad) if cured >= 0 else gaps.beyond_the_ends(history)
        if not (wanted := gaps.cuts(stretches, 1)):
            return range(cured, bad + 1) if cured >= 0 else None
        answers[wanted[0]] = ask(wanted[0])


class _CulpritSearch(Generic[Difference]):
    def __init__(self, differences: list[Difference], take_back: Callable[[frozenset[Difference]], Effect]) -> None:
        self._differences = differences
        self._take_back = take_back
        self._answers = {frozenset(differences): Effect.CURED, frozenset(): Effect.STILL_BAD}

    def blame(self, axis: Difference | None, most_cures: int | None) -> Blame[Difference]:
        cures: list[list[Difference]] = []
        rest = self._differences
        # After the first cure this is the reverse swap. If it cures too, those so far are guilty only with another.
        while len(cures) != most_cures and self._ask(rest) == Effect.CURED:
            cure = self._smallest_cure(rest)
            if axis in cure and (without_axis := self._any_cure([other for other in rest if other != axis])):
                cure = self._smallest_cure(without_axis)
            cures.append(cure)
            rest = _without(rest, cure)
        culprits = [Culprit(tuple(group)) for cure in cures for group in self._guilty_groups(cure)]
        return Blame(tuple(culprits), tuple(map(tuple, cures)))

    def _ask(self, differences: Iterable[Difference]) -> Effect:
        wanted = frozenset(differences)
        if wanted not in self._answers:
            if any(wanted <= known for known in self._still_bad()):
                return Effect.STILL_BAD
            self._answers[wanted] = self._take_back(wanted)
        return self._answers[wanted]

    def _still_bad(self) -> list[frozenset[Difference]]:
        return [known for known, answer in self._answers.items() if answer == Effect.STILL_BAD]

    def _smallest_cure(self, cure: list[Difference]) -> list[Difference]:
        cure = self._bisect(cure)
        while len(cure) > 1:
            smaller = self._drop(cure, cure)
            if smaller == cure:
                smaller = self._uncouple(cure)
            if smaller == cure:
                break
            cure = smaller
        return cure

    def _bisect(self, cure: list[Difference]) -> list[Difference]:
        """Bet on a single culprit. What comes back has been seen to cure, whether or not the bet was right."""
        suspects = cure
        while len(suspects) > 1:
            first, second = _halves(suspects)
            if self._ask(first) == Effect.CURED:
                cure = suspects = first
            elif self._ask(first) == Effect.STILL_BAD:
                suspects = second
            elif self._ask(second) == Effect.CURED:
                cure = suspects = second
            else:
                return cure
        return suspects if self._ask(suspects) == Effect.CURED else cure

    def _drop(self, cure: list[Difference], chunk: list[Difference]) -> list[Difference]:
        """Leave out of a cure as much of `chunk` as it can spare, in the largest pieces that it can."""
        if self._ask(rest := _without(cure, chunk)) == Effect.CURED:
            return rest
        if len(chunk) == 1:
            return cure
        first, second = _halves(chunk)
        return self._drop(self._drop(cure, second), first)

    def _uncouple(self, cure: list[Difference]) -> list[Difference]:
        """No single difference can be dropped, but those that were refused may leave in company."""
        stuck = [member for member in cure if self._ask(_without(cure, [member])) == Effect.REFUSED]
        sizes = sorted(range(2, len(stuck) + 1), key=lambda size: min(size - 1, len(stuck) - size))
        leaving = chain.from_iterable(combinations(stuck[::-1], size) for size in sizes)
        smaller = (_without(cure, group) for group in islice(leaving, len(stuck) + TRIES_TO_UNCOUPLE))
        return next((rest for rest in smaller if self._ask(rest) == Effect.CURED), cure)

    def _any_cure(self, pool: list[Difference]) -> list[Difference]:
        """Look for a cure among differences that may be refused as a whole; empty if there is none."""
        answer = self._ask(pool)
        if answer == Effect.REFUSED and len(pool) > 1:
            first, second = _halves(pool)
            return self._any_cure(first) or self._any_cure(second)
        return pool if answer == Effect.CURED else []

    def _guilty_groups(self, cure: list[Difference]) -> list[list[Difference]]:
        """The smallest disjoint parts of a cure without which the symptom was seen to stay."""
        groups: list[list[Difference]] = []
        for group in sorted((_without(cure, known) for known in self._still_bad()), key=len):
            if group and set(group).isdisjoint(chain.from_iterable(groups)):
                groups.append(group)
        return sorted(groups, key=lambda group: cure.index(group[0]))


def _halves(differences: list[Difference]) -> tuple[list[Difference], list[Difference]]:
    middle = (len(differences) + 1) // 2
    return differences[:middle], differences[middle:]


def _without(differences: list[Difference], others: Iterable[Difference]) -> list[Difference]:
    left_out = set(others)
    return [difference for difference in differences if difference not in left_out]
