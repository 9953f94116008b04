"""The versions to ask for, as result.json stores them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

Kind = Literal["package", "python", "library"]


def is_package_name(text: str) -> bool:
    return bool(re.fullmatch(r"[A-Za-z0-9]([A-Za-z0-9._-]*[A-Za-z0-9])?", text))


@dataclass(frozen=True)
class Pin:
    """One package's range, with what is known of each release in it."""

    name: str
    kind: Kind
    """Only a package can stand in a constraints file. A library is one of the system's, such as cuDNN."""
    specifier: str
    recommended: str | None = None
    """The newest of `good`."""
    good: tuple[str, ...] = ()
    """Allowed, run, found good and not yanked. Oldest first."""
    not_run: tuple[str, ...] = ()
    """Known releases that are allowed without a run that clears them."""
    shut_out: tuple[str, ...] = ()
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

    def __post_init__(self) -> None:
        """A results folder may be a stranger's, and these words go into files that installers obey."""
        names = self.name, *self.builds, self.conda or self.name
        if not (all(map(is_package_name, names)) and re.fullmatch(r"[<>=!][A-Za-z0-9<>=!.,*+]+", self.specifier)):
            raise ValueError(f"{self.requirement!r} is no requirement")

    @property
    def requirement(self) -> str:
        return self.name + self.specifier


Pins = tuple[Pin, ...]


@dataclass(frozen=True)
class Condition:
    """Something to keep to that no version range can say."""

    kind: Literal["variable", "absent", "present", "other"]
    name: str
    text: str
    good: tuple[str, ...] = ()
    bad: tuple[str, ...] = ()


@dataclass(frozen=True)
class KeptOut:
    """An environment that made the pin narrower than the boundaries alone would."""

    versions: Mapping[str, str]
    """Those of its packages that the pin refuses for this reason."""
    fault: str
    """What its runs showed."""


@dataclass(frozen=True)
class Pinning:
    """How to keep to one behaviour."""

    pins: Pins = ()
    """All are to be kept."""
    otherwise: tuple[Pins, ...] = ()
    """Each would do in their place."""
    conditions: tuple[Condition, ...] = ()
    held: Mapping[str, str] = field(default_factory=dict)
    """Where the other axes stood, if the pins are known to hold only there."""
    boundaries: tuple[int, ...] = ()
    """The places, in the finding's list, of the boundaries that it answers."""
    proved: bool = False
    """The newest environment that it admits ran well, and it admits none that did not."""
    proof: str = ""
    """What was run, or why it is not proved."""
    kept_out: tuple[KeptOut, ...] = ()
    tested: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    """For the package on the axis, if it has no pin: the oldest and newest release that the pins speak for."""
    also_good: tuple[Mapping[str, str], ...] = ()
    """Environments that ran well although the pins refuse them, since constraints cannot say "or"."""
