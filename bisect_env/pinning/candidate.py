"""A remedy that is held against the environments that ran, and narrowed until it admits no bad one.

Narrowing never shuts out the best good environment, so a candidate that admits a good one always will.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from packaging.version import Version

from bisect_env.model.finding import Finding
from bisect_env.model.pinning import KeptOut, Pins
from bisect_env.pinning import pins
from bisect_env.pinning.ranges import Range
from bisect_env.pinning.remedies import Remedy, joined
from bisect_env.pinning.tried import Tried

_OLDEST = Version("0.dev0")


@dataclass(frozen=True)
class Candidate:
    finding: Finding
    axis: str
    remedy: Remedy
    tried: Sequence[Tried]
    installed: Mapping[str, bool] = field(default_factory=dict)
    """Packages that have to be there, or must not be, beside what the ranges ask."""
    kept_out: tuple[KeptOut, ...] = ()

    @cached_property
    def pins(self) -> Pins:
        return pins.pins_of(self.finding, self.remedy, self.tried) or ()

    @cached_property
    def admitted(self) -> list[Tried]:
        """Sorts the admitted environments newest first: by the axis, then by the pinned packages, then by when they
        ran.
        """
        if self.remedy and not self.pins:
            return []
        found = (each for each in reversed(self.tried) if self.admits(each.versions))
        names = [self.axis, *self.remedy]
        return sorted(found, key=lambda each: [each.release(name) or _OLDEST for name in names], reverse=True)

    @property
    def good(self) -> list[Tried]:
        """The first is the best."""
        return [each for each in self.admitted if each.fault is None]

    @property
    def bad(self) -> list[Tried]:
        return [each for each in self.admitted if each.fault is not None]

    def admits(self, versions: Mapping[str, str]) -> bool:
        has_the_packages = all((name in versions) == wanted for name, wanted in self.installed.items())
        return has_the_packages and pins.admit(self.pins, versions)

    def nearest_good(self, bad: Tried) -> Tried:
        """The one to look for a culprit from. Whatever is then blamed also differs in the best, which so stays in."""
        apart = bad.differences(self.good[0])
        usable = (each for each in self.good if each.differences(bad) and each.differences(bad) <= apart)
        return min(usable, key=lambda each: len(each.differences(bad)), default=self.good[0])

    def is_an_old_release(self, bad: Tried) -> bool:
        """Nobody needs to know why an older release of the axis fails, since a newer one works."""
        own, best = bad.release(self.axis), self.good[0].release(self.axis)
        return bool(bad.on_axis and own and best and own < best)

    def without(self, bad: Tried, blamed: Iterable[str] = ()) -> "Candidate | None":
        """Shuts `bad` out by the `blamed` packages, else by the axis, else by all that differs, if a range can."""
        for names in (blamed, [self.axis], sorted(bad.differences(self.nearest_good(bad)))):
            if cuts := {name: cut for name in names if (cut := self.cut(bad, name))}:
                reasons = (self._reason(name, cuts) for name in cuts)
                why = {tuple(each.versions.items()): each for each in reasons}.values()
                narrower = replace(self, remedy=joined([self.remedy, cuts]), kept_out=(*self.kept_out, *why))
                if narrower.good and bad not in narrower.admitted:
                    return narrower
        return None

    def checked(self) -> "Candidate":
        """Narrowed as far as the runs so far demand, with no further run."""
        candidate = self
        while candidate.good and (narrower := next(filter(None, map(candidate.without, candidate.bad)), None)):
            candidate = narrower
        return candidate

    def _reason(self, name: str, cuts: Remedy) -> KeptOut:
        """From the bad environment that breaks the fewest other cuts, so that its fault is this package's own."""

        def refused(each: Tried) -> dict[str, str]:
            releases = {other: each.release(other) for other in cuts}
            return {other: each.versions[other] for other, at in releases.items() if at and not cuts[other].holds(at)}

        shown = [each for each in self.bad if name in refused(each)]
        shown.sort(key=lambda each: each.release(name) or _OLDEST, reverse=cuts[name].floor is not None)
        nearest = min(shown, key=lambda each: len(refused(each)))
        return KeptOut(refused(nearest), nearest.fault or "")

    def cut(self, bad: Tried, name: str) -> Range | None:
        """The range of one package that would shut `bad` out."""
        release = bad.release(name)
        if release is None or release == self.good[0].release(name):
            return None
        return _around(release, {version for each in self.good if (version := each.release(name))})


def _around(bad: Version, good: Collection[Version]) -> Range | None:
    """Shuts out all that lies between the good releases on either side, since none of it is known to work."""
    low = max((each for each in good if each < bad), default=None)
    high = min((each for each in good if each > bad), default=None)
    if low and high:
        return Range(windows=((low, high),))
    return Range(floor=high, cap=low) if low or high else None
