"""A finding with its evidence: all that goes into a results folder."""

from dataclasses import dataclass

from bisect_env.model.finding import Finding
from bisect_env.model.probe import Probe
from bisect_env.model.run import Trial


@dataclass(frozen=True)
class Sides:
    """The run that stands for each side of a boundary."""

    before: Trial
    after: Trial


@dataclass(frozen=True)
class Record:
    """A finding, and the evidence for it."""

    finding: Finding
    probe: Probe
    trials: tuple[Trial, ...]
    sides: tuple[Sides, ...]
    """One for each boundary."""
