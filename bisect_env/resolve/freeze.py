"""Reads the environment that a freeze file or a lock file describes, as it would be on Linux."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

from packaging.version import InvalidVersion, Version

from bisect_env.errors import UsageError
from bisect_env.resolve import freeze_locks, freeze_text, markers
from bisect_env.resolve.listing import Listing, Pin
from bisect_env.settings.yamlfile import read_text
from bisect_env.supply.sources import redact

_SUFFIXES = (".txt", ".lock", ".toml", ".in", ".freeze", ".pip", ".json", ".yml", ".yaml")
_MOST_NAMED = 200


@dataclass(frozen=True)
class Frozen:
    requirements: tuple[str, ...]
    """Exact pins and URLs, sorted and in one spelling. One that holds on some Pythons only has a marker."""
    python: str | None = None
    """A specifier, where the file states one."""
    notes: tuple[str, ...] = ()
    """Names everything in the file that is not among `requirements`."""


def is_environment_file(text: str) -> bool:
    """Whether a value of --good or --bad names a file, be it there or not, rather than a version or an image."""
    try:
        Version(text)
    except InvalidVersion:
        is_there = os.path.exists(text) and not os.path.isdir(text)
        return is_there or text.lower().endswith(_SUFFIXES) or text.startswith(("/", "./", "../", "~/"))
    return False


def read(path: Path) -> Frozen:
    path = Path(os.path.expanduser(path))
    text = read_text(path, freeze_text.MAX_MIB)
    is_toml = path.suffix == ".toml" or re.search(r"(?m)^(\[\[packages?\]\]|\[metadata\]|(lock-)?version = )", text)
    listing = freeze_locks.read(path, text) if is_toml else freeze_text.read(path, text)
    pins = _merged(listing)
    requirements = tuple(sorted(_written(pin, listing.pythons) for pin in pins if pin.pythons))
    notes = tuple(f"{path}: {note}" for note in _notes(listing, pins))
    if not requirements:
        raise UsageError(f"{path} pins no package", " ".join(notes) or "Write it with `pip freeze`.")
    return Frozen(requirements, markers.specifier(listing.pythons), notes)


def _merged(listing: Listing) -> list[Pin]:
    """One pin for each version of a package. Two versions for one Python cannot both be what was installed."""
    by_name: dict[str, dict[str, Pin]] = {}
    for pin in listing.pins:
        versions = by_name.setdefault(pin.name, {})
        known = versions.get(pin.target, pin)
        pythons = (known.pythons | pin.pythons) & listing.pythons
        versions[pin.target] = Pin(pin.name, pin.target, pythons, known.place, known.extras | pin.extras)
    for versions in by_name.values():
        for one, other in combinations((pin for pin in versions.values() if pin.pythons), 2):
            if one.pythons & other.pythons:
                raise UsageError(
                    f"{other.place}: {other.name}{redact(other.target)} contradicts "
                    f"{one.name}{redact(one.target)} ({one.place})",
                    "Keep one. If an extra or a group chooses between them, export the one that you install.",
                )
    return [pin for versions in by_name.values() for pin in versions.values()]


def _written(pin: Pin, allowed: markers.Pythons) -> str:
    extras = f"[{','.join(sorted(pin.extras))}]" if pin.extras else ""
    marker = markers.marker(pin.pythons, allowed)
    return f"{pin.name}{extras}{pin.target}" + (f" ; {marker}" if marker else "")


def _notes(listing: Listing, pins: Sequence[Pin]) -> Iterator[str]:
    for reason, names in listing.left_out.items():
        yield f"left out, as {reason}: {_listed(names)}."
    if elsewhere := sorted({pin.name for pin in pins} - {pin.name for pin in pins if pin.pythons}):
        yield f"left out, as not installed on Linux with this file's Pythons: {_listed(elsewhere)}."
    if builds := [pin.name + pin.target for pin in pins if pin.pythons and re.match(r"==.*\+", pin.target)]:
        yield f"these builds may need their own index in --extra-index-url: {_listed(builds)}."


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more
