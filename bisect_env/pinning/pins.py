"""Writes a remedy as pins, with what is known of each release, and says which environments they admit."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from packaging.version import Version

from bisect_env.model.axis import LIBRARIES
from bisect_env.model.finding import Finding, Listing
from bisect_env.model.pinning import Kind, Pin, Pins, is_package_name
from bisect_env.pinning import ranges
from bisect_env.pinning.ranges import Range, parse, public
from bisect_env.pinning.remedies import Remedy
from bisect_env.pinning.timelines import followers, timelines_of
from bisect_env.pinning.tried import Tried

_KINDS: dict[str, Kind] = {"python": "python", **dict.fromkeys(LIBRARIES, "library")}


def pins_of(finding: Finding, remedy: Remedy, tried: Sequence[Tried]) -> Pins | None:
    """Returns a pin for each range, or None if one of them leaves nothing to install."""
    found = [_pin(finding, name, allowed, tried, remedy) for name, allowed in remedy.items()]
    return tuple(filter(None, found)) if all(found) else None


def allows(pin: Pin, version: Version) -> bool:
    """Stricter than the specifier for what lies in a window and is on no index, such as a vendor's own build."""
    inside = any(Version(low) < public(version) < Version(high) for low, high in pin.windows)
    return ranges.allows(pin.specifier, version) and not inside


def admit(pins: Pins, versions: Mapping[str, str]) -> bool:
    """A constraint says nothing of an environment that lacks its package."""
    return all(allows(pin, version) for pin in pins if (version := parse(versions.get(pin.name))))


def constraints(pins: Pins) -> tuple[str, ...]:
    """The lines of a constraints file."""
    return tuple(name + pin.specifier for pin in pins if pin.kind == "package" for name in (pin.name, *pin.builds))


def in_words(pins: Pins) -> str:
    return " and ".join(each.requirement for each in pins)


def _pin(finding: Finding, name: str, allowed: Range, tried: Sequence[Tried], remedy: Remedy) -> Pin | None:
    listing = finding.packages.get(name, Listing())
    known = list(_known_releases(finding, name, listing))
    releases = _versions([*(text for text, _ in known), *(each.versions.get(name) for each in tried)])
    yanked = _versions(text for text, is_yanked in known if is_yanked)
    kind = _KINDS.get(name, "package")
    specifier = allowed.specifier(releases, yanked, series=kind != "package")
    if specifier is None:
        return None
    inside = {each for each in releases if ranges.allows(specifier, each)}
    cleared = _versions(each.versions.get(name) for each in tried if _clears(each, remedy))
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
        follows=any(name in followers(boundary) for boundary in finding.boundaries),
        withdrawn=tuple(str(each) for each in sorted(cleared & yanked) if not allowed.exactly),
        builds=tuple(filter(is_package_name, listing.builds)),
        alternatives=listing.alternatives,
        conda=listing.conda if is_package_name(listing.conda or "") else None,
    )


def _clears(tried: Tried, remedy: Remedy) -> bool:
    """A good run speaks for a release only if the other packages kept to their ranges too."""
    kept = (allowed.holds(release) for name, allowed in remedy.items() if (release := tried.release(name)))
    return tried.fault is None and tried.is_sure and all(kept)


def _known_releases(finding: Finding, name: str, listing: Listing) -> Iterator[tuple[str | None, bool]]:
    """Each with whether it is yanked."""
    yield from ((text, text in listing.yanked) for text in (*listing.releases, *listing.yanked))
    for timeline in timelines_of(finding):
        if name in (timeline.axis, *(timeline.axis_change(each).name for each in timeline.boundaries)):
            yield from ((verdict.value, verdict.yanked) for verdict in timeline.verdicts)
    for change in (each for boundary in finding.boundaries for each in (*boundary.culprits, *boundary.changes)):
        if change.name in (name, *listing.builds):
            yield from ((text, text in change.yanked) for text in (change.before, change.after, *change.untestable))


def _versions(texts: Iterable[str | None]) -> set[Version]:
    return {public(version) for version in map(parse, texts) if version}
