"""Finds a set of changes whose taking back cures, among many that cannot all be taken back.

Halving fails there, since nearly every half holds something that crashes. So the changes are taken back in their order
of suspicion, in batches that double. What runs stays taken back, and what crashes is put aside.
"""

from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from typing import Generic, TypeVar

from bisect_env.search.subset import Effect

Change = TypeVar("Change", bound=Hashable)
_FIRST_IN_COMPANY = 3
"""So many of the likeliest get their tries in company at once. The others wait until all have been tried alone."""
_MOST_WIDENINGS = 3


class Untangling(Generic[Change]):
    """`named_by` gives the changes that the crash of a set points to, the nearest first.

    `widen` gives a crashing set more changes, which it may depend on. `take_back` may be asked the same thing twice.
    """

    def __init__(
        self,
        take_back: Callable[[frozenset[Change]], Effect],
        named_by: Callable[[frozenset[Change]], Sequence[Change]],
        widen: Callable[[frozenset[Change]], Collection[Change]],
    ) -> None:
        self._take_back, self._named_by, self._widen = take_back, named_by, widen
        self._aside: list[Change] = []
        self.kept: list[Change] = []
        """They were taken back together, and the fault stayed."""

    @property
    def crashing(self) -> list[Change]:
        """Those that have not run in any company."""
        return [each for each in self._aside if each not in self.kept]

    def cure_among(self, ranked: Sequence[Change]) -> list[Change]:
        """It was seen to cure, and may not be the smallest that does. Empty if none was found.

        A second call, with more changes after the first ones, carries on.
        """
        for batch in self._batches(ranked):
            if self._take_back(frozenset([*self.kept, *batch])) == Effect.CURED:
                alone = self._take_back(frozenset(batch)) == Effect.CURED
                return sorted(batch if alone else {*batch, *self.kept}, key=ranked.index)
        return []

    def _batches(self, ranked: Sequence[Change]) -> Iterator[Collection[Change]]:
        """Goes on only while none has cured."""
        waiting, size = [each for each in ranked if each not in self._aside], 1
        while batch := [each for each in waiting if each not in self.kept][:size]:
            yield batch
            tried = frozenset([*self.kept, *batch])
            if self._take_back(tried) == Effect.STILL_BAD:
                self.kept += batch
                size *= 2
            elif crashed := batch if len(batch) == 1 else [each for each in self._named_by(tried) if each in batch]:
                waiting.remove(crashed[0])
                self._aside.append(crashed[0])
                if ranked.index(crashed[0]) < _FIRST_IN_COMPANY:
                    yield from self._in_company(crashed[0])
            else:
                size = len(batch) // 2
        for change in self._aside:
            yield from self._in_company(change)
        if self.crashing:
            yield ranked
            if self._take_back(frozenset(ranked)) == Effect.STILL_BAD:
                self.kept += self.crashing

    def _in_company(self, change: Change) -> Iterator[Collection[Change]]:
        company = frozenset([change])
        for _ in range(_MOST_WIDENINGS):
            if change in self.kept:
                return
            company = company.union(self._widen(company), self._named_by(company.union(self.kept)))
            yield company
            if self._take_back(company.union(self.kept)) == Effect.STILL_BAD:
                self.kept += company.difference(self.kept)
