"""The one interface of the backends. Nothing above asks which of them it has."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from bisect_env.host.cache import Cache
from bisect_env.model.environment import Gpu, Installation, Lock, System, Target
from bisect_env.model.probe import Probe
from bisect_env.settings.catalog import Catalog
from bisect_env.settings.schema import Settings
from bisect_env.supply.conda import Conda
from bisect_env.supply.packages import Packages
from bisect_env.supply.sources import Sources


@dataclass(frozen=True)
class Supplies:
    """What a backend makes environments from."""

    settings: Settings
    catalog: Catalog
    cache: Cache
    sources: Sources
    conda: Conda
    packages: Packages
    inherited: Installation | None
    gpu: Gpu | None
    note: Callable[[str], None]
    """Tells the user something that the result should repeat."""


@dataclass(frozen=True)
class Job:
    """One probe process."""

    probe: Probe
    timeout: float
    gpu: Gpu | None = None
    """None hides every GPU."""
    offered: Mapping[str, Any] = field(default_factory=dict)
    params: Mapping[str, Any] = field(default_factory=dict)
    env: Mapping[str, str] = field(default_factory=dict)
    after_import: Mapping[str, str] = field(default_factory=dict)
    alone: bool = False
    """No other job of this command runs meanwhile."""
    seed: bool = True
    keep: tuple[str, ...] = ()
    """Patterns for the files that it writes and that are wanted."""
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)
    """Variables whose values are written nowhere."""
    online: bool = False
    """It has the network, and what it downloads is left in out/downloads."""


class Backend(Protocol):
    """Methods raise Untestable for a fact about one environment, and InfrastructureError for an accident."""

    name: str
    target: Target
    hardware: str
    """Names the processor: runs on one say nothing of another."""
    width: int
    """How many probes it does well to run at once."""
    gpus: tuple[Gpu, ...]
    """Each is for one job at a time. Empty where there is none, or the backend hands them out itself."""

    def installation(self, system: System) -> Installation | None:
        """What is installed before any lock is: `--inherit`'s Python, or a prebuilt image's."""

    def obtain_python(self, version: str) -> object:
        """Make sure that this Python can be had."""

    def runtime(self, lock: Lock) -> str:
        """Get ready what lies below the packages, and name it: runs on one runtime say nothing of another."""

    def prepare(self, lock: Lock) -> None:
        """Fetch what a run will need, since one is likely."""

    def run(self, lock: Lock, job: Job, folder: Path) -> None:
        """Leave what the guest wrote in `folder`/out."""

    def shell(self, lock: Lock, job: Job, folder: Path) -> int:
        """Hand the terminal to a shell in the job's place; returns its exit status."""

    def close(self) -> None: ...
