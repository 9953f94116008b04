"""What the backends that run on this host have in common."""

import contextlib
from abc import ABC, abstractmethod
from pathlib import Path

from bisect_env.backends import hiding, layout, secrets, sharing
from bisect_env.backends.base import Job, Supplies
from bisect_env.errors import Interrupted
from bisect_env.host import files, gpus, hardware
from bisect_env.model.codec import digest
from bisect_env.model.environment import Lock
from bisect_env.supply.packages import site_packages

_MOST_BY_DEFAULT = 4  # each further way to split a range saves less, and downloads as much
_MEMORY_OF_A_PROBE = 3 << 30


class OnThisHost(ABC):
    def __init__(self, supplies: Supplies) -> None:
        settings = supplies.settings
        self._supplies = supplies
        self._shelf = sharing.Shelf(supplies.cache, supplies.note)
        self.hardware = digest(hardware.cpu_identity())
        self.gpus = gpus.teams(supplies.gpu, settings.gpus or 1, only=":" in settings.device) if supplies.gpu else ()
        room = min(hardware.usable_cores(), hardware.memory() // _MEMORY_OF_A_PROBE)
        # A GPU's probe often has a twin on the CPU.
        self.width = max(1, min(room, max(_MOST_BY_DEFAULT, 2 * len(self.gpus))))

    def prepare(self, lock: Lock) -> None:
        layout.fetch(lock, self._supplies, self._python(lock))

    def run(self, lock: Lock, job: Job, folder: Path) -> None:
        with self._supplies.cache.room.watching():
            while not self._ran_fairly(lock, job, folder):
                for part in filter(Path.is_dir, list(folder.iterdir())):
                    files.remove_tree(part)
        site, varied = folder / "env" / site_packages(lock.python), layout.varied(lock, self._supplies)
        hiding.check_loaded(site, self._seen_at(folder / "env"), varied, folder / "out" / hiding.ORIGINS)
        secrets.mask(folder / "out", job.secrets.values())
        self._supplies.packages.bytecode.learn(folder / "out" / "imported")

    def _ran_fairly(self, lock: Lock, job: Job, folder: Path) -> bool:
        """False if it met one of the tool's own economies, which the next try does without."""
        bytecode = self._supplies.packages.bytecode
        copied, was_whole = self._shelf.copied, bytecode.whole
        self._run(lock, job, folder)
        logs = [path for name in ("stdout", "stderr") if (path := folder / "out" / name).is_file()]
        if self._shelf.was_written(job.probe, folder, logs, copied):
            return False
        return was_whole or lock.system.prebuilt or not bytecode.was_missed(logs)

    def _seen_at(self, root: Path) -> str:
        """Where a run sees the environment that is in `root`."""
        return str(root)

    def close(self) -> None:
        cache = self._supplies.cache
        cache.ledger.release(cache.session_folder)
        with contextlib.suppress(Interrupted):
            cache.room.trim()

    @abstractmethod
    def _python(self, lock: Lock) -> str:
        """The interpreter's path, as the probe will see it."""

    @abstractmethod
    def _run(self, lock: Lock, job: Job, folder: Path) -> None: ...
