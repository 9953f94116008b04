"""What the readers of freeze files and lock files collect."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from packaging.utils import canonicalize_name
from packaging.version import Version

from bisect_env.resolve import markers
from bisect_env.supply.sources import redact

EDITABLE = "editable installs"
LOCAL = "installed from a local path"
PROJECT = "the project itself"
MAX_PINS = 5000
_URL = re.compile(r"[a-z][a-z0-9+]*:/[^\s\\]*[^\s\\;]")
"""In a requirements file, a backslash would join the next line to it, and a space would begin an option."""


@dataclass(frozen=True)
class ListedPackage:
    name: str
    target: str
    """`==1.2` or ` @ URL`."""
    pythons: markers.Pythons
    """Those on which it is installed."""
    place: str
    """The file and line."""
    extras: frozenset[str] = frozenset()


@dataclass
class PackageList:
    """Its methods raise ValueError on an invalid name, version or URL."""

    pins: list[ListedPackage] = field(default_factory=list)
    pythons: markers.Pythons = markers.ALL
    """Those that the file is for."""
    left_out: dict[str, list[str]] = field(default_factory=dict)
    """Names, by the reason."""

    def add_version(
        self, name: str, version: str, place: str, pythons: markers.Pythons = markers.ALL, extras: Iterable[str] = ()
    ) -> None:
        self._add(name, f"=={Version(version)}", place, pythons, extras)

    def add_url(
        self, name: str, url: str, place: str, pythons: markers.Pythons = markers.ALL, extras: Iterable[str] = ()
    ) -> None:
        if not (_URL.fullmatch(url) and url.isprintable()):
            raise ValueError(f"has {redact(url)[:80]!r}, which is not a URL")
        self._add(name, f" @ {url}", place, pythons, extras)

    def leave_out(self, what: str, reason: str) -> None:
        """Notes reach terminals and reports, so they hold no password and no control character."""
        shown = "".join(filter(str.isprintable, redact(what)))[:200]
        self.left_out.setdefault(reason, []).append(shown)

    def _add(self, name: str, target: str, place: str, pythons: markers.Pythons, extras: Iterable[str]) -> None:
        if len(self.pins) >= MAX_PINS:
            raise ValueError(f"is past the limit of {MAX_PINS} packages")
        canonical = canonicalize_name(name, validate=True)
        self.pins.append(ListedPackage(canonical, target, pythons, place, frozenset(map(canonicalize_name, extras))))
