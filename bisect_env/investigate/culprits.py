"""From a boundary to the packages that are to blame, and to the two releases of each between which it happened."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from bisect_env.errors import Untestable
from bisect_env.investigate.axis_search import AxisSearch
from bisect_env.investigate.boundaries import changes
from bisect_env.investigate.experiment import Experiment
from bisect_env.investigate.faults import Fault
from bisect_env.investigate.swaps import Moves, Swaps
from bisect_env.model.finding import Boundary, Change
from bisect_env.search.subset import Answer, find_culprits, narrow
from bisect_env.supply.sources import redact

_MOST_NAMED = 4


def blame(search: AxisSearch, fault: Fault, boundary: Boundary) -> Boundary:
    good, bad = (search.setups[at] for at in fault.sides)
    itself = Change(boundary.axis.removeprefix("env:"), boundary.before, boundary.after)
    if good.lock.key == bad.lock.key or bad.lock.system.prebuilt:
        return replace(boundary, culprits=(itself,))
    if not boundary.changes:  # the same versions, from other files
        return boundary
    return _CulpritSearch(search, fault, boundary).run()


class _CulpritSearch:
    def __init__(self, search: AxisSearch, fault: Fault, boundary: Boundary) -> None:
        good, _ = fault.sides
        self._search, self._boundary = search, boundary
        self._bad = search.setups[fault.bad]
        self._bad_is_newer = fault.bad > good
        self._swaps = Swaps(search.sampler.session, search.setups[good].lock, self._bad.lock)
        self._experiment = Experiment(search, fault, new_environments=True)
        self._label = search.label(fault.bad)
        self._asked_for = {**search.setups[good].lock.stands_for, **self._bad.lock.stands_for}
        self._changes = {change.name: change for change in boundary.changes}
        self._axis = next((name for name in self._changes if self._as_asked(name) == boundary.axis), None)
        self._cleared: set[str] = set()
        """Those that have been taken back while the symptom stayed."""

    def run(self) -> Boundary:
        found = find_culprits(self._swaps.suspects(self._changes), self._take_back, self._axis)
        groups = [self._narrow_group(culprit.members, found.cures) for culprit in found.culprits]
        named = [list(map(self._for_the_user, group)) for group in groups]
        guilty = list(zip(found.culprits, named, strict=True))
        cures = (
            [each.name for culprit, group in guilty if culprit.members[0] in cure for each in group]
            for cure in found.cures
        )
        return replace(
            self._boundary,
            culprits=tuple(dict.fromkeys(each for group in named for each in group)),
            coupled=tuple(tuple(each.name for each in group) for group in named if len(group) > 1),
            cures=tuple(dict.fromkeys(map(tuple, cures))),
        )

    def _narrow_group(self, members: Sequence[str], cures: Sequence[Sequence[str]]) -> list[Change]:
        """One culprit, or a group that cannot be separated with its lead first."""
        stuck = members if len(members) > 1 else ()
        if self._axis in members:
            stuck = [name for name in self._swaps.suspects(self._changes) if name not in self._cleared]
        # What cannot go all the way back may cure part of the way, and is then the culprit in the others' place.
        for name in stuck:
            if name != self._axis and (alone := self._bisect_releases(name, {}, good_cures=False)):
                return [alone]
        also_back = self._moves_back(set(next(cure for cure in cures if members[0] in cure)) - set(members))
        lead, *rest = sorted(members, key=lambda name: (name != self._axis, not self._swaps.is_framework(name)))
        narrowed = self._bisect_releases(lead, also_back, good_cures=True, following=rest) or self._changes[lead]
        if not rest or narrowed == self._changes[lead]:
            return [narrowed, *(self._changes[name] for name in rest)]
        sides = [self._swaps.lock({**also_back, lead: end}, rest).versions for end in (narrowed.before, narrowed.after)]
        moved = [Change(name, sides[0].get(name), sides[1].get(name)) for name in rest]
        return [narrowed, *(change for change in moved if change.before != change.after)]

    def _bisect_releases(
        self, name: str, others: Moves, *, good_cures: bool, following: Sequence[str] = ()
    ) -> Change | None:
        """Bisect between the two sides' releases of `name`. `good_cures`: the good side's has been seen to cure."""
        change = self._changes[name]
        if change.before is None or change.after is None:
            return None
        # What lies between two neighbours of the axis was skipped or has failed already, unless the axis is a list.
        on_axis = {cell.value for cell in self._search.axis.cells} if name == self._axis else set()
        inside = [each for each in self._swaps.between(name, change.before, change.after) if each not in on_axis]
        if on_axis and not inside:
            return replace(change, untestable=self._boundary.untestable)
        step = 1 if self._bad_is_newer else -1
        releases = [change.before, *inside, change.after][::step]
        third_results: set[int] = set()

        def ask(at: int, third: Answer) -> Answer:
            """`third` is the answer for a result that neither side has."""
            answer, is_a_third = self._try({**others, name: releases[at]}, following)
            if is_a_third:
                third_results.add(at)
                return third
            return answer

        # First where the bad side's own result begins. If what comes before is not good either, then where that does.
        span = narrow(len(releases), lambda at: ask(at, Answer.CURED), good_cures)
        if span and span[0] in third_results:
            span = narrow(span[0] + 1, lambda at: ask(at, Answer.STILL_BAD), good_cures)
        if span is None:
            return None
        before, *untestable, after = [releases[at] for at in span][::step]
        return Change(name, before, after, tuple(untestable))

    def _for_the_user(self, change: Change) -> Change:
        yanked = tuple(
            each for each in (change.before, change.after) if each and self._swaps.is_yanked(change.name, each)
        )
        return replace(change, name=self._as_asked(change.name), yanked=yanked)

    def _as_asked(self, name: str) -> str:
        return self._asked_for.get(name, name)

    def _moves_back(self, names: Collection[str]) -> Moves:
        chosen = (self._changes[name] for name in sorted(names))
        return {each.name: each.before if self._bad_is_newer else each.after for each in chosen}

    def _take_back(self, names: Collection[str]) -> Answer:
        answer, _ = self._try(self._moves_back(names))
        if answer == Answer.STILL_BAD:
            self._cleared.update(names)
        return answer

    def _try(self, moves: Moves, following: Sequence[str] = ()) -> tuple[Answer, bool]:
        """Also whether it is bad with a result that neither side has."""
        self._search.sampler.watcher.doing(f"resolving a mixture for {self._label}")
        try:
            setup = replace(self._bad, lock=self._swaps.lock(moves, following))
        except Untestable:
            return Answer.REFUSED, False
        if not (moved := changes(self._bad.lock, setup.lock)):
            return Answer.STILL_BAD, False
        named = [f"{each.name} {each.after}" if each.after else f"no {each.name}" for each in moved]
        more = f" and {len(named) - _MOST_NAMED} more" if len(named) > _MOST_NAMED else ""
        label = f"{self._label} with {redact(', '.join(named[:_MOST_NAMED]))}{more}"
        answer = self._experiment.answer((label, setup))
        self._search.sampler.watcher.say(f"{label}: {answer.replace('-', ' ')}")
        return answer, answer == Answer.STILL_BAD and self._experiment.gives_a_third_result((label, setup))
