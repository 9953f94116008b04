"""Says what each version gave as the search goes on, and says no more than is known by then."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from bisect_env.compare import floors
from bisect_env.investigate.judging.evidence import Evidence
from bisect_env.investigate.running.watcher import Watcher
from bisect_env.model.finding import Verdict
from bisect_env.model.run import Run


class Announcer:
    def __init__(self, watcher: Watcher, label: Callable[[int], str], values: Sequence[str]) -> None:
        """`label` and `values` name the version at each position."""
        self._watcher, self._label, self._values = watcher, label, values
        self._called_bad: set[int] = set()
        self._likely: set[tuple[int, int]] = set()
        self._firsts: list[Run] = []
        """The first run of each result that has a letter. The judge numbers its groups anew at every step."""

    def announce(self, evidence: Evidence, new: Sequence[int], verdicts: Callable[[], Sequence[Verdict]]) -> None:
        """A line for each new version, and for each that was called bad for what has proved to be no fault."""
        known = self.provisional(evidence, verdicts()) if new or self._called_bad else {}
        for at in [*new, *sorted(self._called_bad)]:
            verdict = known[self._values[at]]
            if at in new or verdict.status != "bad":
                self._watcher.say(f"{self._label(at)}: {'' if at in new else 'now read as '}{_in_words(verdict)}")
            (self._called_bad.add if verdict.status == "bad" else self._called_bad.discard)(at)

    def announce_likely(self, evidence: Evidence) -> None:
        """Names each change as soon as it lies between two neighbours, since confirming it takes most of the runs."""
        for edge in evidence.conclusion.edges:
            if not edge.untested and (ends := (edge.before, edge.after)) not in self._likely:
                self._likely.add(ends)
                step = f"{self._label(edge.before)} -> {self._values[edge.after]}"
                self._watcher.say(f"Likely, but not confirmed yet: a change at {step}")

    def provisional(self, evidence: Evidence, verdicts: Sequence[Verdict]) -> dict[str, Verdict]:
        """Gives each result a letter that it keeps. Lost precision is not called bad until a version is free of it."""
        groups = {id(each.sample.base): each.group for each in evidence.all_readings()}
        numbers = {groups.get(id(run)): number for number, run in reversed(list(enumerate(self._firsts)))}
        has_a_good_one = any(each.status == "good" for each in verdicts)
        found = {each.value: each for each in verdicts}
        for at in evidence.tested:
            usual, value = evidence.usual(at), self._values[at]
            if usual.group not in numbers:
                numbers[usual.group] = len(self._firsts)
                self._firsts.append(usual.sample.base)
            found[value] = replace(found[value], group=numbers[usual.group])
            errors = [usual.differences.get(kind) for kind in usual.symptoms if kind != "unstable"]
            if errors and not has_a_good_one and all(each and not floors.is_wrong(each) for each in errors):
                found[value] = replace(
                    found[value], status="tested", detail=f"perhaps only rounding: {found[value].detail}"
                )
        return found


def _in_words(verdict: Verdict) -> str:
    status = f"result {letters(verdict)}" if verdict.status == "tested" else verdict.status
    return f"{status}: {verdict.detail}" if verdict.detail else status


def letters(verdict: Verdict) -> str:
    """A to Z, and then A2 and so on."""
    lap, place = divmod(verdict.group or 0, 26)
    return chr(ord("A") + place) + (str(lap + 1) if lap else "")
