"""What happened in one probe process. What it means is derived in `compare`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from bisect_env.model.environment import Lock


@dataclass(frozen=True)
class Output:
    """One value that `probe()` or `reference()` returned: a slice of its run's `arrays` blob."""

    name: str
    dtype: str
    """As the probe knew it: a numpy name, `bfloat16`, `text`, or `float`, `int` or `complex` for Python's own."""
    storage: str
    """The numpy type code of the bytes. Text is UTF-8 in `|u1`."""
    shape: tuple[int, ...]
    offset: int
    size: int


@dataclass(frozen=True)
class Raised:
    type: str
    message: str
    traceback: str
    origin: Literal["probe", "library", "assertion", "environment"]
    """`assertion`: one of the probe's own checks. `environment`: something that it imports is missing."""


@dataclass(frozen=True)
class Run:
    exit_code: int | None
    signal: int | None
    timed_out: bool
    timeout: float
    seconds: float
    peak_memory: int
    stdout: str
    """This, `stderr` and `arrays` are digests of blobs."""
    stderr: str
    arrays: str | None = None
    truncated: bool = False
    """The middle of stdout was dropped."""
    raised: Raised | None = None
    outputs: tuple[Output, ...] = ()
    reference: tuple[Output, ...] = ()
    versions: Mapping[str, str] = field(default_factory=dict)
    """Every installed package, and `python`."""
    facts: Mapping[str, str] = field(default_factory=dict)
    """What the process really ran on."""
    intended: Mapping[str, str] = field(default_factory=dict)
    """What it was meant to run on: `device`, and the lock's `libraries`."""


@dataclass(frozen=True)
class Leg:
    """One way to run the probe in an environment."""

    device: str = "cpu"
    variant: Mapping[str, Any] = field(default_factory=dict)
    copy: int = 0

    @property
    def label(self) -> str:
        return " ".join([self.device, *(f"{name}={value}" for name, value in self.variant.items())])


@dataclass(frozen=True)
class Sample:
    """One run of every leg: the unit that the search counts. The first leg is the one that the others are held to."""

    legs: tuple[Leg, ...]
    runs: tuple[Run, ...]

    @property
    def base(self) -> Run:
        return self.runs[0]


@dataclass(frozen=True)
class Setup:
    """An environment, and whatever is set there beyond the user's settings."""

    lock: Lock
    env: Mapping[str, str] = field(default_factory=dict)
    params: Mapping[str, Any] = field(default_factory=dict)
    after_import: Mapping[str, str] = field(default_factory=dict)
    """A statement to run once each module is loaded."""


@dataclass(frozen=True)
class Trial:
    """A setup, and all that it gave."""

    label: str
    setup: Setup
    samples: tuple[Sample, ...]
