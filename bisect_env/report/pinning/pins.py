"""One package's range, with what is known of each release in it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from packaging.version import Version

from bisect_env.model.finding import Finding, Listing
from bisect_env.report.lines import LIBRARIES, Line, is_name
from bisect_env.report.pinning import ranges
from bisect_env.report.pinning.ranges import Range, parse, public


@dataclass(frozen=True)
class Pin:
    name: str
    kind: Literal["package", "python", "library"]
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


def pin(finding: Finding, line: Line, name: str, allowed: Range) -> Pin | None:
    """None where the range leaves nothing to install."""
    listing = finding.packages.get(name, Listing())
    own = [each for boundary in line.boundaries for each in (*boundary.culprits, *boundary.changes)]
    own = [each for each in own if each.name in (name, *listing.builds)]
    verdicts = line.verdicts if _is_the_axis(line, name) else ()
    named = [text for each in own for text in (each.before, each.after, *each.untestable)]
    releases = _versions([*listing.releases, *named, *(verdict.value for verdict in verdicts)])
    withdrawn = [*listing.yanked, *(text for each in own for text in each.yanked)]
    yanked = _versions([*withdrawn, *(verdict.value for verdict in verdicts if verdict.yanked)])
    kind: Literal["package", "python", "library"]
    kind = "python" if name == "python" else "library" if name in LIBRARIES else "package"
    specifier = allowed.specifier(releases, yanked, series=kind != "package")
    if specifier is None:
        return None
    inside = {each for each in releases if ranges.allows(specifier, each)}
    cleared = _versions(_found_good(line, name, listing))
    good = [allowed.exactly] if allowed.exactly else sorted(inside & cleared - yanked)
    followers = {each for boundary in line.boundaries for group in boundary.coupled for each in group[1:]}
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
        follows=name in followers,
        withdrawn=tuple(str(each) for each in sorted(cleared & yanked) if allowed.holds(each) and not allowed.exactly),
        builds=tuple(filter(is_name, listing.builds)),
        alternatives=listing.alternatives,
        conda=listing.conda if is_name(listing.conda or "") else None,
    )


def _is_the_axis(line: Line, name: str) -> bool:
    return name == line.axis or any(line.itself(boundary).name == name for boundary in line.boundaries)


def _found_good(line: Line, name: str, listing: Listing) -> Iterator[str | None]:
    """A version counts if the probe ran well with it: in the search, or when it was swapped in."""
    sides = [
        (boundary, side)
        for boundary in line.boundaries
        for side in ("before", "after")
        if line.is_good(line.at(getattr(boundary, side)))
    ]
    for boundary, side in sides:
        changes = (*boundary.culprits, *boundary.changes)
        yield from (getattr(each, side) for each in changes if each.name in (name, *listing.builds))
    # One clean run says little of a fault that shows only now and then.
    needed = min((line.at(getattr(boundary, side)).runs for boundary, side in sides if boundary.flaky), default=0)
    if _is_the_axis(line, name):
        yield from (each.value for each in line.verdicts if line.is_good(each) and each.runs >= needed)


def _versions(texts: Iterable[str | None]) -> set[Version]:
    return {public(version) for version in map(parse, texts) if version}
