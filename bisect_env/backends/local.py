"""What the backends that run on this host have in common."""

import contextlib
from abc import ABC, abstractmethod
from pathlib import Path

from bisect_env.backends import layout, secrets, sharing
from bisect_env.backends.base import Job, Supplies
from bisect_env.errors import Interrupted
from bisect_env.host import files, gpus, hardware
from bisect_env.model.codec import digest
from bisect_env.model.environment import Lock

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
            self._run(lock, job, folder)
            if self._shelf.was_written(job.probe, folder):
                for part in filter(Path.is_dir, list(folder.iterdir())):
                    files.remove_tree(part)
                self._run(lock, job, folder)
        secrets.mask(folder / "out", job.secrets.values())
        self._supplies.packages.bytecode.learn(folder / "out" / "imported")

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
