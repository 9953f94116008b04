"""One package's range, with what is known of each release in it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from packaging.version import Version

from bisect_env.model.finding import Boundary, Change, Finding, Listing
from bisect_env.report.pinning import ranges
from bisect_env.report.pinning.ranges import Range, parse, public
from bisect_env.report.timelines import LIBRARIES, Timeline, followers, is_package_name

Kind = Literal["package", "python", "library"]
_KINDS: dict[str, Kind] = {"python": "python", **dict.fromkeys(LIBRARIES, "library")}


@dataclass(frozen=True)
class Pin:
    name: str
    kind: Kind
    """Only a package can stand in a constraints file. A library is one of the system's, such as cuDNN."""
    specifier: str
    recommended: str | None
    """The newest of `good`."""
    good: tuple[str, ...]
    """Allowed, run, found good and not yanked."""
    not_run: tuple[str, ...]
    """Known releases that are allowed without a run that clears them."""
    shut_out: tuple[str, ...]
    windows: tuple[tuple[str, str], ...] = ()
    """The good versions on either side of each."""
    allows_newer: bool = False
    """Releases that come out later are allowed too."""
    follows: bool = False
    """It could not be separated from another culprit, which brings it."""
    builds: tuple[str, ...] = ()
    alternatives: tuple[str, ...] = ()
    conda: str | None = None
    withdrawn: tuple[str, ...] = ()
    """Run and found good, but yanked. An environment that has one is not affected."""

    @property
    def requirement(self) -> str:
        return self.name + self.specifier

    def allows(self, version: Version) -> bool:
        """Stricter than the specifier for what lies in a window and is on no index, such as a vendor's own build."""
        inside = any(Version(low) < public(version) < Version(high) for low, high in self.windows)
        return ranges.allows(self.specifier, version) and not inside


def pin(finding: Finding, timeline: Timeline, name: str, allowed: Range) -> Pin | None:
    """None where the range leaves nothing to install."""
    listing = finding.packages.get(name, Listing())
    own = [each for boundary in timeline.boundaries for each in _changes_of(name, listing, boundary)]
    verdicts = timeline.verdicts if _is_the_axis(timeline, name) else ()
    named = [text for each in own for text in (each.before, each.after, *each.untestable)]
    releases = _versions([*listing.releases, *named, *(verdict.value for verdict in verdicts)])
    withdrawn = [*listing.yanked, *(text for each in own for text in each.yanked)]
    yanked = _versions([*withdrawn, *(verdict.value for verdict in verdicts if verdict.yanked)])
    kind = _KINDS.get(name, "package")
    specifier = allowed.specifier(releases, yanked, series=kind != "package")
    if specifier is None:
        return None
    inside = {each for each in releases if ranges.allows(specifier, each)}
    cleared = _versions(_found_good(timeline, name, listing))
    good = [allowed.exactly] if allowed.exactly else sorted(inside & cleared - yanked)
    return Pin(
        name=name,
        kind=kind,
        specifier=specifier,
        recommended=str(good[-1]) if good else None,
        good=tuple(map(str, good)),
        not_run=tuple(str(each) for each in sorted(inside - cleared - yanked) if not each.is_prerelease),
        shut_out=tuple(str(each) for each in sorted(releases - inside) if not each.is_prerelease),
        windows=tuple((str(low), str(high)) for low, high in allowed.windows),
        allows_newer=not (allowed.cap or allowed.exactly),
        follows=any(name in followers(boundary) for boundary in timeline.boundaries),
        withdrawn=tuple(str(each) for each in sorted(cleared & yanked) if allowed.holds(each) and not allowed.exactly),
        builds=tuple(filter(is_package_name, listing.builds)),
        alternatives=listing.alternatives,
        conda=listing.conda if is_package_name(listing.conda or "") else None,
    )


def _is_the_axis(timeline: Timeline, name: str) -> bool:
    return name == timeline.axis or any(timeline.axis_change(boundary).name == name for boundary in timeline.boundaries)


def _changes_of(name: str, listing: Listing, boundary: Boundary) -> list[Change]:
    return [each for each in (*boundary.culprits, *boundary.changes) if each.name in (name, *listing.builds)]


def _found_good(timeline: Timeline, name: str, listing: Listing) -> Iterator[str | None]:
    """A version counts if the probe ran well with it: in the search, or when it was swapped in."""
    flaky_runs = []
    for boundary in timeline.boundaries:
        for side, value in (("before", boundary.before), ("after", boundary.after)):
            if timeline.is_good(value):
                yield from (getattr(change, side) for change in _changes_of(name, listing, boundary))
                flaky_runs += [timeline.verdict(value).runs] if boundary.flaky else []
    if _is_the_axis(timeline, name):
        needed = min(flaky_runs, default=0)  # one clean run says little of a fault that shows only now and then
        yield from (each.value for each in timeline.ran if timeline.is_good(each.value) and each.runs >= needed)


def _versions(texts: Iterable[str | None]) -> set[Version]:
    return {public(version) for version in map(parse, texts) if version}
