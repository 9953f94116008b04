"""A finding with its evidence: all that goes into a results folder."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bisect_env.model.finding import Difference, Finding, Symptom
from bisect_env.model.probe import Probe
from bisect_env.model.run import Trial


@dataclass(frozen=True)
class Launch:
    """How the process of one mode is started."""

    command: tuple[str, ...] = ()
    args: tuple[str, ...] = ()
    offered: Mapping[str, Any] = field(default_factory=dict)
    params: Mapping[str, Any] = field(default_factory=dict)
    env: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Side:
    folder: str
    """Where its lock and runs are, below the results folder."""
    launches: tuple[Launch, ...]
    python_specs: tuple[str, ...] = ()
    """conda-forge's build of its Python."""
    costs: tuple[float, ...] = ()
    """Under --metric: each mode's median."""


@dataclass(frozen=True)
class Reproduction:
    """The two environments that were run and differ least, of which one shows a symptom and one does not."""

    symptom: Symptom
    bad: Side
    good: Side | None = None
    """None where every version has it."""
    difference: Difference | None = None
    rate: float = 1.0
    """The share of the bad side's runs that show it: a low estimate."""


@dataclass(frozen=True)
class Case:
    """case.json: what it takes, beyond the finding, to show it again somewhere else."""

    probe: Probe
    exhibits: tuple[Reproduction, ...] = ()
    """One for each boundary, or one for `everywhere`. The name is that of format 1."""
    sizes: Mapping[str, int] = field(default_factory=dict)
    """Of the probe's shared files."""
    repositories: Mapping[str, str] = field(default_factory=dict)
    """As the culprits' own metadata names them."""
    base_image: str = ""
    cpu: str = ""
    indexes: tuple[str, ...] = ()
    """Those of the user's that are a vendor's, and so public."""
    own_index: bool = False
    """The user named another. It is not recorded."""
    local: tuple[str, ...] = ()
    """File names of the packages that came from a folder. The small ones are in wheels/."""
    altered: tuple[str, ...] = ()
    """Files of the probe from which something private was taken."""
    withheld: tuple[str, ...] = ()
    """Those that hold something private and are no text."""
    schema: int = 1


@dataclass(frozen=True)
class Shown:
    """A setup whose arrays are kept. Its first sample stands for it."""

    trial: Trial
    reports: Mapping[str, str] = field(default_factory=dict)
    """Each vendor's own description of its environment."""


@dataclass(frozen=True)
class Record:
    finding: Finding
    case: Case
    trials: tuple[Trial, ...]
    shown: Mapping[str, Shown]
    """By folder."""
    wheels: tuple[Path, ...] = ()
