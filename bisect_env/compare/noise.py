"""Learns from all the runs of a search what is noise: that which was seen to move with no change of version.

Nothing is set aside for its looks alone. A column must have varied among the repeats of a version, or in a control run
with another clock. What happens to it then depends on where it varies, and on what it seems to be:

- A time, an address or the like is set aside.
- Anything else that is steady on some version is no noise: where it varies, that is the fault.
- A result that varies on every version is `unstable`, and a step far beyond its jitter is still a change.
- If nothing tells which it is, it is set aside, but such a step casts doubt on finding no change.
"""

import functools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Literal

from bisect_env.compare import floors, looks, rounding, versions
from bisect_env.compare.columns import Heading
from bisect_env.compare.criteria import FLOAT32_RTOL, Criteria
from bisect_env.compare.deltas import Delta
from bisect_env.compare.step import ALL_ROWS
from bisect_env.compare.table import FAINT, Table
from bisect_env.model.finding import Difference
from bisect_env.model.run import Run

Runs = Mapping[int, Sequence[Run]]
Role = Literal["version", "incidental", "unsure", "jitter", "unstable"]

STEADY_RUNS = 6
"""It takes so many runs of a version to know a column's jitter, or that it has none: coarse numbers agree by chance."""
JITTERS_TO_A_STEP = 10
_JITTERS_TO_A_JUMP = 100
"""For a number that may be a timing: one that varies by 1% may double."""
_RUNS_TO_A_JUMP = 3
_JITTERS_TO_THE_CLOCK = 5
_LARGEST_RELATIVE_JITTER = 0.2
_ROWS_OF_A_LOG = 3


@dataclass(frozen=True)
class Moved:
    """The most that one column has moved among runs that should agree."""

    delta: Delta
    rows: int = ALL_ROWS
    spread: float = math.inf
    relative: float = 0.0
    role: Role = "incidental"

    @classmethod
    def of(cls, delta: Delta) -> "Moved":
        found = delta.step.difference
        return cls(delta, delta.step.rows, found.abs_error or math.inf, found.rel_error or 0.0)

    def __or__(self, other: "Moved") -> "Moved":
        larger = max(self, other, key=lambda each: each.spread)
        return replace(larger, rows=self.rows | other.rows, relative=max(self.relative, other.relative))

    def covers(self, delta: Delta) -> bool:
        """A NaN or another shape is never jitter, and nor is a line of the column that has never moved."""
        found = delta.step.difference
        if self.role not in ("version", "incidental") and found.kind not in ("numbers", "text"):
            return delta.step.is_a_count and self.delta.step.is_a_count
        if delta.step.rows & ~self.rows:
            return False
        return self.role not in ("jitter", "unstable") or self.is_near(found, JITTERS_TO_A_STEP)

    def is_near(self, found: Difference, jitters: float) -> bool:
        relative = min(jitters * self.relative, _LARGEST_RELATIVE_JITTER)
        return (found.abs_error or math.inf) <= jitters * self.spread or (found.rel_error or 1.0) <= relative


@dataclass(frozen=True)
class Noise:
    columns: Mapping[str, Moved] = field(default_factory=dict)
    tiny: Mapping[str, float] = field(default_factory=dict)
    """Below this, a column's values are rounding beside what it reaches on other versions."""
    wanted: frozenset[int] = frozenset()
    """Versions that must run once more before all this can be trusted."""
    control: tuple[int, Run] | None = None
    """A version, and its run that must be made again with another clock."""
    jump: tuple[int, int, Difference] | None = None
    """Two versions between which a column moves far beyond its jitter, although it is set aside as `unsure`."""
    is_faint: bool = False
    """Versions differ, but only in numbers so small that a larger step elsewhere would show them to be rounding."""

    @functools.cached_property
    def unstable(self) -> Difference | None:
        """The largest among the results that vary on every version."""
        found = floors.largest_first(each.delta.difference for each in self.with_role("unstable"))
        return replace(found[0], against="a second run") if found else None

    def agrees_with(self, other: "Noise | None") -> bool:
        """It leaves the same differences."""
        return other is not None and (self.columns, self.tiny) == (other.columns, other.tiny)

    def counts(self, delta: Delta) -> bool:
        moved, step = self.columns.get(delta.heading.key), delta.step
        if step.is_rounding != "no" or step.size < self.tiny.get(delta.heading.key, 0.0):
            return False
        return not (moved and moved.covers(delta))

    def remove_from(self, deltas: Sequence[Delta]) -> list[Difference]:
        """A count of lines is left out too where the wording differs, which says it better."""
        reworded = {each.heading.output for each in deltas if each.heading.form == "wording"}
        said = (each for each in deltas if not (each.step.is_a_count and each.heading.output in reworded))
        found = (each.difference for each in said if self.counts(each))
        # A line that was reworded has left one column and joined another, and is one change.
        return list({(each.output, each.line, each.expected, each.actual, _own(each)): each for each in found}.values())

    def with_role(self, *roles: Role) -> list[Moved]:
        return [each for each in self.columns.values() if each.role in roles]


@dataclass(frozen=True)
class _Repeats:
    count: int
    moved: Mapping[str, Moved]
    """Beyond the tolerance."""
    steady: frozenset[str]
    """Observed, and not even near the tolerance."""


class Learner:
    def __init__(self, table: Table, criteria: Criteria, controls: Mapping[int, Sequence[Run]]) -> None:
        """`controls` holds the runs with another clock, by the id of the run that they are to be compared with."""
        self.table, self._criteria, self._controls = table, criteria, controls
        self._repeats: dict[tuple[int, ...], _Repeats] = {}
        self._packages: dict[int, tuple[Run, Mapping[str, set[str]]]] = {}

    def learn(self, runs: Runs, counterparts: Sequence[tuple[Run, Run]] = ()) -> Noise:
        """`runs` is by position. `counterparts` also should agree, such as a version's runs on two devices."""
        if not runs:
            return Noise()
        repeats = {at: self._repeats_of(some) for at, some in runs.items()}
        pairs = [*pairwise(some[0] for some in runs.values()), *counterparts]
        steps = [each for pair in pairs for each in self.table.between(*pair) if each.difference.exceeds()]
        known = self._versions([*(some[0] for some in runs.values()), *(one for one, _ in counterparts)], steps)
        noise = Noise(known, self._tiny(steps))
        if self._criteria.check == "unstable":
            repeats = {at: replace(each, moved=_incidental(each.moved)) for at, each in repeats.items()}
        noise = self._with_varying(noise, runs, repeats)
        noise = self._with_jump(self._with_the_clock(noise, runs, repeats, steps), runs)
        sizes = [each.step.size for each in steps if noise.counts(each)]
        return replace(noise, is_faint=bool(noise.tiny and sizes) and max(sizes) < rounding.TINY)

    def _with_jump(self, noise: Noise, runs: Runs) -> Noise:
        """Every run of a version must be far from two of the oldest's, since one run may have stalled."""
        oldest = min(runs)
        for moved in (each for each in noise.with_role("unsure") if each.spread < math.inf):
            for at, some in runs.items():
                far = (self._far(moved, anchor, run) for run in some for anchor in runs[oldest][:2])
                if (first := next(far)) and all(far):
                    wanted = noise.wanted | {at} if len(some) < _RUNS_TO_A_JUMP else noise.wanted
                    return replace(noise, jump=(oldest, at, first), wanted=wanted)
        return noise

    def _far(self, moved: Moved, one: Run, other: Run) -> Difference | None:
        own = (
            each.difference for each in self.table.between(one, other) if each.heading.key == moved.delta.heading.key
        )
        return next((each for each in own if (each.abs_error or 0) > _JITTERS_TO_A_JUMP * moved.spread), None)

    def _repeats_of(self, runs: Sequence[Run]) -> _Repeats:
        key = tuple(map(self.table.identity, runs))
        if key not in self._repeats:
            self._repeats.pop(key[:-1], None)  # this version's entry from before its latest run
            first, *others = dict(zip(key, runs, strict=True)).values()
            deltas = [each for run in others for each in self.table.between(first, run)]
            stirred = {each.heading.key for each in deltas if each.difference.exceeds(FAINT)}
            moved = _merged(Moved.of(each) for each in deltas if each.is_a_variation)
            self._repeats[key] = _Repeats(len(runs), moved, frozenset(self.table.outline(first).columns) - stirred)
        return self._repeats[key]

    def _versions(self, runs: Sequence[Run], steps: Iterable[Delta]) -> dict[str, Moved]:
        """The lines on which every run prints its own version of one and the same package."""
        found = {}
        for key, delta in {each.heading.key: each for each in steps if each.heading.form == "cells"}.items():
            columns = ((run, self.table.outline(run).columns.get(key)) for run in runs)
            rows = zip(*(map(self._packages_of(run).get, each.words) for run, each in columns if each), strict=False)
            flags = [all(row) and bool(set.intersection(*row)) for row in rows]
            if any(flags):
                found[key] = Moved(delta, sum(flag << at for at, flag in enumerate(flags)), role="version")
        return found

    def _packages_of(self, run: Run) -> Mapping[str, set[str]]:
        if id(run) not in self._packages:
            self._packages[id(run)] = run, versions.packages_of(run)
        return self._packages[id(run)][1]

    def _tiny(self, steps: Sequence[Delta]) -> dict[str, float]:
        """Only the numbers that move give the reach: a large one beside them, which stays, is another quantity."""
        sized = [each for each in steps if each.step.size < math.inf and not self._criteria.strict]
        reach: dict[str, float] = {}
        for each in sized:
            reach[each.heading.key] = max(reach.get(each.heading.key, 0.0), each.step.size)
        small = (each.heading for each in sized if each.step.size < rounding.TINY)
        keys = {heading.key for heading in small if not looks.is_small_by_nature(heading.title)}
        return {key: min(FLOAT32_RTOL * reach[key], rounding.TINY) for key in keys}

    def _with_varying(self, noise: Noise, runs: Runs, repeats: Mapping[int, _Repeats]) -> Noise:
        suspects = _merged(moved for each in repeats.values() for moved in each.moved.values())
        ends = min(runs), max(runs)
        repeated = {at: each for at, each in repeats.items() if each.count > 1 or at in ends}
        known, wanted, patchy = {**_incidental(suspects), **noise.columns}, set[int](), {}
        for key, moved in suspects.items():
            steady = [at for at, each in repeated.items() if key in each.steady]
            if key in known:
                continue
            if not steady:
                known[key] = self._measured(key, moved, repeats)
                wanted.update(_to_measure(ends, repeats))
            else:
                patchy[key] = moved
                wanted.update(() if any(repeats[at].count >= STEADY_RUNS for at in steady) else steady)
        if any(each.role == "unstable" for each in known.values()):
            # Beside a loss that jitters, a coarse accuracy that is steady on some version is so by chance.
            numeric = {key: each for key, each in patchy.items() if each.spread < math.inf}
            known |= {key: replace(each, role="jitter", rows=_filled(each.rows)) for key, each in numeric.items()}
            wanted.update(at for at, each in repeats.items() if each.count < 2)  # each version shows it for itself
        return replace(noise, columns=known, wanted=frozenset(wanted))

    def _measured(self, key: str, moved: Moved, repeats: Mapping[int, _Repeats]) -> Moved:
        """The jitter of the calmest version counts, so that one on which the column runs wild hides nothing."""
        well_run = [each.moved[key] for each in repeats.values() if each.count >= STEADY_RUNS and key in each.moved]
        calmest = min(well_run, key=lambda each: each.spread, default=moved)
        return replace(calmest, rows=_filled(moved.rows), role=self._role(moved.delta, is_no_time=False))

    def _role(self, delta: Delta, *, is_no_time: bool) -> Role:
        """Decides what a column is that varies on every version.

        With `is_no_time`, another clock did not move it further.
        """
        heading, criteria = delta.heading, self._criteria
        is_seeded = criteria.seeds_itself or not criteria.no_seed
        if heading.look == "result" and not delta.step.is_a_count:
            return "unstable" if is_seeded else "jitter"
        may_be_a_time = criteria.reads_clock and not is_no_time
        if delta.step.is_an_array and not may_be_a_time:
            return "unstable"
        if may_be_a_time or heading.is_foreign or delta.difference.excess is None:
            return "unsure"
        return "unstable" if criteria.seeds_itself else "jitter"

    def _with_the_clock(
        self, noise: Noise, runs: Runs, repeats: Mapping[int, _Repeats], steps: Iterable[Delta]
    ) -> Noise:
        """A time that is coarse, or has no label, shows itself by moving when the clock does."""
        known, wanted, control = dict(noise.columns), set(noise.wanted), None
        unsure = [each.delta for each in noise.with_role("unsure")]
        differing = [each for each in steps if noise.counts(each) and not each.step.is_an_array]
        for key, delta in {
            each.heading.key: each for each in (*differing, *unsure) if self._may_be_a_time(each)
        }.items():
            holders = [at for at, some in runs.items() if _observes(self.table, some[0], delta.heading)]
            at = next((at for at in holders if id(runs[at][0]) in self._controls), min(holders, default=None))
            if at is None:
                continue
            own, is_suspect = repeats[at].moved.get(key), delta.heading.look == "incidental"
            if repeats[at].count < (STEADY_RUNS if own else 1 if is_suspect else 2):
                wanted.add(at)
            elif (follows := self._follows_the_clock(runs[at][0], key, own, 1 if is_suspect else 2)) is None:
                control = at, runs[at][0]
                known |= {key: Moved(delta)} if is_suspect else {}  # until then
            elif follows:
                known[key] = Moved(delta, ALL_ROWS if is_suspect else _filled(follows))
            elif key in known and known[key].role == "unsure":
                known[key] = replace(known[key], role=self._role(delta, is_no_time=True))
        return replace(noise, columns=known, wanted=frozenset(wanted), control=None if wanted else control)

    def _may_be_a_time(self, delta: Delta) -> bool:
        look = delta.heading.look
        return look == "incidental" or (look == "unknown" and self._criteria.reads_clock and delta.is_a_variation)

    def _follows_the_clock(self, run: Run, key: str, jitter: Moved | None, needed: int) -> int | None:
        """The rows that do, or None if that takes another control run. A fault may strike one control by chance."""
        rows, earlier = ALL_ROWS, [run]
        for control in self._controls.get(id(run), ())[:needed]:
            for other in earlier:
                delta = next((each for each in self.table.between(other, control) if each.heading.key == key), None)
                if other is not run and (delta is None and key not in self._numeric(run)):
                    continue
                if not (delta and delta.is_a_variation):
                    return 0
                if jitter and jitter.is_near(delta.difference, _JITTERS_TO_THE_CLOCK):
                    return 0
                rows &= delta.step.rows if other is run else ALL_ROWS
            earlier.append(control)
        return rows if len(earlier) > needed else None

    def _numeric(self, run: Run) -> set[str]:
        return {key for key, each in self.table.outline(run).columns.items() if each.size}


def _own(difference: Difference) -> str:
    return "" if difference.kind == "text" and difference.line else difference.column


def _observes(table: Table, run: Run, heading: Heading) -> bool:
    return heading.key in table.outline(run).columns or heading.key == f"{heading.output}:"


def _incidental(moved: Mapping[str, Moved]) -> dict[str, Moved]:
    return {key: Moved(each.delta) for key, each in moved.items() if each.delta.heading.look == "incidental"}


def _merged(all_moved: Iterable[Moved]) -> dict[str, Moved]:
    found: dict[str, Moved] = {}
    for moved in all_moved:
        key = moved.delta.heading.key
        found[key] = found[key] | moved if key in found else moved
    return found


def _to_measure(ends: tuple[int, int], repeats: Mapping[int, _Repeats]) -> Iterator[int]:
    """Two versions are run often enough to know the jitter."""
    if sum(each.count >= STEADY_RUNS for each in repeats.values()) < 2:
        yield from (at for at in ends if repeats[at].count < STEADY_RUNS)


def _filled(rows: int) -> int:
    """Widens the varying lines of a log, since those between them and just before them agree only by chance."""
    if rows < 0 or rows.bit_count() < _ROWS_OF_A_LOG:
        return rows
    return (1 << rows.bit_length()) - (1 << (rows & -rows).bit_length() // 2)
