"""Finds the places where a probe prints the version of something in its environment. Those are no result."""

import functools
import re
from collections.abc import Sequence

from bisect_env.compare.tokens import Place, Printed
from bisect_env.model.run import Run


def of_run(run: Run) -> dict[str, str]:
    """Also those of the GPU libraries, whose packages change names from one release to the next."""
    return {**run.intended, **run.facts, **run.versions}


class PrintedVersions:
    """The tokens of one text that spell a version in the environment that printed it."""

    def __init__(self, text: Printed, run: Run) -> None:
        packages = _packages_by_spelling(run) if text.lines else {}
        self.places = text.places
        words = text.find_versions(packages)
        self.found = {place: (word, packages[word.partition("+")[0]]) for place, word in words}
        """Each token's text, and the packages that have this version."""


def common_places(texts: Sequence[PrintedVersions]) -> set[Place]:
    """Where every run prints its own version of one and the same package, and not all print the same."""

    def is_a_version(place: Place) -> bool:
        if any(place in text.places and place not in text.found for text in texts):
            return False
        words, packages = zip(*(text.found[place] for text in texts if place in text.found), strict=True)
        return len(set(words)) > 1 and bool(set.intersection(*packages))

    return set(filter(is_a_version, {place for text in texts for place in text.found}))


def _packages_by_spelling(run: Run) -> dict[str, set[str]]:
    packages: dict[str, set[str]] = {}
    for name, version in of_run(run).items():
        for spelling in _spellings(version.partition("+")[0]):
            packages.setdefault(spelling, set()).add(name)
    return packages


@functools.lru_cache(maxsize=4096)
def _spellings(version: str) -> frozenset[str]:
    """In full, cut to two or three parts, or packed into one integer as GPU libraries report theirs."""
    release = re.match(r"(\d{1,9})\.(\d{1,9})(?:\.(\d{1,9}))?", version)
    if release is None:
        return frozenset({version})
    major, minor, patch = (int(part or 0) for part in release.groups())
    packed = (str(major * scale + minor * 100 + patch) for scale in (1000, 10000) if major)
    hyphenated = re.sub(r"(?<=\d)\.?(?=(?:a|b|rc|dev)\d)", "-", version)  # 2.16.0rc0 may call itself 2.16.0-rc0
    short = version.partition(".post")[0], f"{major}.{minor}", f"{major}.{minor}.{patch}"
    return frozenset({version, hyphenated, *short, *packed})
