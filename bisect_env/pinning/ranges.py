"""A set of versions: a floor, a cap and windows, written as the one specifier set that installers take."""

import functools
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

from packaging.specifiers import SpecifierSet
from packaging.version import Version

_specifier_set = functools.lru_cache(maxsize=256)(SpecifierSet)


def parse(text: str | None) -> Version | None:
    try:
        return Version(text or "")
    except ValueError:
        return None


def public(version: Version) -> Version:
    """Drops a label such as `+cpu`, since a specifier without one takes every build of a release alike."""
    return Version(version.public)


@dataclass(frozen=True)
class Range:
    """The floor, the cap and the ends of each window are good versions, and are allowed unless yanked."""

    floor: Version | None = None
    cap: Version | None = None
    windows: tuple[tuple[Version, Version], ...] = ()
    """All that lies strictly between the two is shut out."""
    exactly: Version | None = None
    """One build, where another of the same release is bad. `==2.0` would let in 2.0+cpu, so that takes `===`."""

    def __and__(self, other: "Range") -> "Range":
        return Range(
            max(filter(None, (self.floor, other.floor)), default=None),
            min(filter(None, (self.cap, other.cap)), default=None),
            tuple(sorted({*self.windows, *other.windows})),
            self.exactly or other.exactly,
        )

    def specifier(self, releases: Collection[Version], yanked: Collection[Version], *, series: bool) -> str | None:
        """Returns None if the range leaves nothing to install. With `series`, 3.11 stands for every 3.11.x."""
        floor, cap = self.floor, self.cap
        if self.exactly:
            return None if public(self.exactly) in yanked else f"{'==' if self.exactly.local else '==='}{self.exactly}"
        if floor and cap and floor >= cap:
            if floor > cap or cap in yanked:
                return None
            return f"=={cap}.*" if _is_series(cap, series) else f"=={cap}"
        parts = [f"{'>' if floor in yanked else '>='}{floor}"] if floor else []
        inside = sorted(each for each in releases if replace(self, windows=()).holds(each))
        parts += dict.fromkeys(part for window in self.windows for part in _exclusions(*window, inside))
        if cap and _is_series(cap, series):
            parts.append(f"<{'.'.join(map(str, (*cap.release[:-1], cap.release[-1] + 1)))}")
        elif cap:
            parts.append(f"{'<' if cap in yanked else '<='}{cap}")
        return ",".join(parts) or None

    def holds(self, version: Version) -> bool:
        in_a_window = any(low < version < high for low, high in self.windows)
        return (self.floor or version) <= version <= (self.cap or version) and not in_a_window


def allows(specifier: str, version: Version) -> bool:
    return _specifier_set(specifier).contains(version, prereleases=True)


def _is_series(version: Version, series: bool) -> bool:
    return series and len(version.release) <= 2


def _exclusions(low: Version, high: Version, releases: Collection[Version]) -> Iterator[str]:
    """Specifiers cannot say "or", so each release in a window is named, by the widest wildcard that spares both ends.

    A wildcard also takes the post releases and pre-releases that nobody has made yet.
    """
    for release in releases:
        if not low < release < high:
            continue
        depth = max(len(each.release) for each in (low, release, high))
        prefixes = (_prefix(release, size) for size in range(1, depth + 1))
        apart = (each for each in prefixes if each not in (_prefix(low, len(each) - 1), _prefix(high, len(each) - 1)))
        if prefix := next(apart, None):
            yield f"!={f'{release.epoch}!' if release.epoch else ''}{'.'.join(map(str, prefix[1:]))}.*"
        # Older pips do not see that 2.4.post1 is a 2.4.0.
        if not prefix or (len(prefix) - 1 > len(release.release) and release != Version(release.base_version)):
            yield f"!={release}"


def _prefix(version: Version, size: int) -> tuple[int, ...]:
    """The epoch, and the first `size` numbers of the release, padded with zeros."""
    return version.epoch, *(*version.release, *[0] * size)[:size]
