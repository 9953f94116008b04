"""What the backends that run on this host have in common: their capacity, and the steps around each run."""

import contextlib
from abc import ABC, abstractmethod
from pathlib import Path

from bisect_env.backends import layout, masking, shadowing
from bisect_env.backends.base import Job, Supplies
from bisect_env.backends.shared_files import SharedFiles
from bisect_env.errors import Interrupted
from bisect_env.host import files, gpus, hardware
from bisect_env.model.codec import digest
from bisect_env.model.environment import Installation, Lock, System
from bisect_env.supply.entries import Stamps
from bisect_env.supply.packages import site_packages

_MOST_BY_DEFAULT = 4  # each further way to split a range saves less, and downloads as much
_MEMORY_OF_A_PROBE = 3 << 30


class LocalBackend(ABC):
    """In a run's folder, env/ is the environment and out/ holds the results."""

    def __init__(self, supplies: Supplies) -> None:
        settings = supplies.settings
        self._supplies = supplies
        self._shared_files = SharedFiles(supplies.cache, supplies.note)
        self.hardware = digest(hardware.cpu_identity())
        self.gpus = gpus.teams(supplies.gpu, settings.gpus or 1, only=":" in settings.device) if supplies.gpu else ()
        capacity = min(hardware.usable_cores(), hardware.memory() // _MEMORY_OF_A_PROBE)
        wanted = max(_MOST_BY_DEFAULT, 2 * len(self.gpus))  # a run on a GPU is often repeated on the CPU
        self.width = max(1, min(capacity, wanted))

    def prepare(self, lock: Lock) -> None:
        with self._supplies.cache.scratch() as holder:
            self._supplies.packages.fetch(
                lock, holder, lambda: self._host_python(lock), bytecode=not lock.system.prebuilt
            )

    def run(self, lock: Lock, job: Job, folder: Path) -> None:
        root, out = folder / "env", folder / "out"
        with self._supplies.cache.room.detect_full_disk():
            while not self._try_run(lock, job, folder):
                for part in filter(Path.is_dir, list(folder.iterdir())):
                    files.remove_tree(part)
        varied = shadowing.varied_packages(lock, self._supplies.settings)
        shadowing.check_loaded(root / site_packages(lock.python), self._seen_at(root), varied, out / shadowing.ORIGINS)
        masking.mask(out, [*job.secrets.values(), *job.masked])
        self._supplies.packages.bytecode.learn(out / "imported")

    def close(self) -> None:
        cache = self._supplies.cache
        cache.ledger.release(cache.session_folder)
        with contextlib.suppress(Interrupted):
            cache.room.trim()

    def _try_run(self, lock: Lock, job: Job, folder: Path) -> bool:
        """False if a shared data file or missing bytecode affected the run. The next try has neither."""
        bytecode = self._supplies.packages.bytecode
        copied, had_all_bytecode = self._shared_files.copied, bytecode.whole
        self._run(lock, job, folder)
        logs = [path for name in ("stdout", "stderr") if (path := folder / "out" / name).is_file()]
        if self._shared_files.was_written(job.probe, folder, logs, copied):
            return False
        return had_all_bytecode or lock.system.prebuilt or not bytecode.was_missed(logs)

    def _assemble(self, lock: Lock, root: Path) -> Stamps:
        """Make a new environment in `root`. Returns the files that it shares with the cache."""
        supplies = self._supplies
        if lock.system.conda:
            supplies.conda.claim(lock.system.conda, lock.target, root.parent)
        linked = supplies.packages.link(lock, root, lambda: self._host_python(lock), bytecode=not lock.system.prebuilt)
        shadowing.check_installed(root / site_packages(lock.python), shadowing.varied_packages(lock, supplies.settings))
        layout.make_venv(root, lock.python, self._probe_python(lock), self.installation(lock.system))
        return linked

    def _seen_at(self, root: Path) -> str:
        """Where a run sees the environment that is in `root`."""
        return str(root)

    def _probe_python(self, lock: Lock) -> str:
        """The interpreter's path, as a run sees it."""
        return str(self._host_python(lock))

    @abstractmethod
    def _host_python(self, lock: Lock) -> Path:
        """An interpreter of the lock's version on this host, to build packages and compile bytecode."""

    @abstractmethod
    def installation(self, system: System) -> Installation | None: ...

    @abstractmethod
    def _run(self, lock: Lock, job: Job, folder: Path) -> None: ...
