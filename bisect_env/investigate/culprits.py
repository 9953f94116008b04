"""From a boundary to the packages that are to blame, and to the two releases of each between which it happened."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from bisect_env.errors import Untestable
from bisect_env.investigate.boundaries import Fault
from bisect_env.investigate.experiment import Experiment
from bisect_env.investigate.swaps import Moves, Swaps
from bisect_env.investigate.track import Track
from bisect_env.model.finding import Boundary, Change
from bisect_env.search import History, Seen, gaps
from bisect_env.search.subset import Answer, find_culprits

_MOST_NAMED = 4


def blame(track: Track, fault: Fault, boundary: Boundary) -> Boundary:
    assert fault.good is not None
    good, bad = track.setups[fault.good], track.setups[fault.bad]
    itself = Change(boundary.axis.removeprefix("env:"), boundary.before, boundary.after)
    if good.lock.key == bad.lock.key or bad.lock.system.prebuilt:
        return replace(boundary, culprits=(itself,))
    if not boundary.changes:  # the same versions, from other files
        return boundary
    return _Inquest(track, fault, boundary).verdict()


class _Inquest:
    def __init__(self, track: Track, fault: Fault, boundary: Boundary) -> None:
        assert fault.good is not None
        self._track, self._boundary = track, boundary
        self._bad = track.setups[fault.bad]
        self._bad_is_newer = fault.bad > fault.good
        self._swaps = Swaps(track.lab.bench, track.setups[fault.good].lock, self._bad.lock)
        self._experiment = Experiment(track, fault, new_environments=True)
        self._label = track.label(fault.bad)
        self._asked_for = {**track.setups[fault.good].lock.stands_for, **self._bad.lock.stands_for}
        self._sides = {
            change.name: (change.before, change.after) if self._bad_is_newer else (change.after, change.before)
            for change in boundary.changes
        }
        """By name: the good side's version, and the bad side's."""

    def verdict(self) -> Boundary:
        axis = next(filter(self._is_axis, self._sides), None)
        found = find_culprits(list(self._sides), lambda names: self._ask(self._back(names)), axis)
        culprits: list[Change] = []
        coupled: list[tuple[str, ...]] = []
        for culprit in found.culprits:
            if culprit.separated:
                (name,) = culprit.members
                company = next(cure for cure in found.cures if name in cure)
                culprits.append(
                    self._narrowed(name, self._back(set(company) - {name}), known=True) or self._whole(name)
                )
            elif alone := self._one_of([name for name in culprit.members if name != axis]):
                culprits.append(alone)
            else:
                coupled.append(tuple(sorted(culprit.members, key=lambda name: name != axis)))
                culprits += map(self._whole, coupled[-1])
        named = self._asked_for
        return replace(
            self._boundary,
            culprits=tuple(replace(each, name=named.get(each.name, each.name)) for each in culprits),
            coupled=tuple(tuple(named.get(name, name) for name in group) for group in coupled),
            together=len(found.cures) > 1,
        )

    def _is_axis(self, name: str) -> bool:
        return self._asked_for.get(name, name) == self._boundary.axis

    def _one_of(self, names: Sequence[str]) -> Change | None:
        """None of them can be taken all the way back alone. One that cures part of the way back is the culprit."""
        return next(filter(None, (self._narrowed(name, {}, known=False) for name in names)), None)

    def _narrowed(self, name: str, others: Moves, *, known: bool) -> Change | None:
        """Bisect between the two sides' releases of `name`. `known`: the good side's has been seen to cure."""
        good, bad = self._sides[name]
        if good is None or bad is None:
            return None
        # What lies between two neighbours of the axis was skipped or has failed already, unless the axis is a list.
        spent = {cell.value for cell in self._track.axis.cells} if self._is_axis(name) else set()
        releases = [good, *(each for each in self._swaps.between(name, good, bad) if each not in spent), bad]
        if spent and len(releases) == 2:
            return replace(self._whole(name), untestable=self._boundary.untestable)
        answers = {0: Answer.CURED if known else Answer.REFUSED, len(releases) - 1: Answer.STILL_BAD}
        while True:
            cured = max((at for at, answer in answers.items() if answer == Answer.CURED), default=-1)
            first_bad = min(at for at, answer in answers.items() if answer == Answer.STILL_BAD and at > cured)
            history = _history(len(releases), answers)
            stretches = gaps.worth_splitting(history, cured, first_bad) if cured >= 0 else gaps.beyond_the_ends(history)
            if not (wanted := gaps.cuts(stretches, 1)):
                break
            answers[wanted[0]] = self._ask({**others, name: releases[wanted[0]]})
        if cured < 0:
            return None
        span = releases[cured : first_bad + 1] if self._bad_is_newer else releases[cured : first_bad + 1][::-1]
        return Change(name, span[0], span[-1], tuple(span[1:-1]))

    def _whole(self, name: str) -> Change:
        return next(change for change in self._boundary.changes if change.name == name)

    def _back(self, names: Collection[str]) -> Moves:
        return {name: self._sides[name][0] for name in sorted(names)}

    def _ask(self, moves: Moves) -> Answer:
        named = [f"{name} {version}" if version else f"no {name}" for name, version in moves.items()]
        more = f" and {len(named) - _MOST_NAMED} more" if len(named) > _MOST_NAMED else ""
        label = f"{self._label} with {', '.join(named[:_MOST_NAMED])}{more}"
        self._track.lab.watcher.doing(f"resolving {label}")
        try:
            setup = replace(self._bad, lock=self._swaps.lock(moves))
        except Untestable:
            return Answer.REFUSED
        answer = self._experiment.answer((label, setup))
        self._track.lab.watcher.say(f"{label}: {answer.replace('-', ' ')}")
        return answer


def _history(size: int, answers: dict[int, Answer]) -> History:
    refused = frozenset(at for at, answer in answers.items() if answer == Answer.REFUSED)
    return History(size, {at: [Seen(0)] for at in answers.keys() - refused}, refused)
