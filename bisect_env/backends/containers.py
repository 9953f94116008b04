"""Runs each probe in a container of its own."""

import contextlib
import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from docker.models.containers import Container
from docker.models.images import Image
from docker.types import Mount

from bisect_env.backends import downloads, layout, passthrough, workspace
from bisect_env.backends.base import Job, Supplies
from bisect_env.backends.engine import Engine, Unmountable, guarded
from bisect_env.backends.local import OnThisHost
from bisect_env.backends.runtimes import Runtimes
from bisect_env.errors import BackendUnavailable, Crowded, InfrastructureError, Untestable, UsageError
from bisect_env.host import hardware, processes
from bisect_env.model.codec import digest
from bisect_env.model.environment import Installation, Lock, System
from bisect_env.settings.layers import axis_names
from bisect_env.supply import pythons

ENV, FOLDER = "/opt/env", "/probe"
_USUAL_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_GRACE_SECONDS = 120
_ANY_SHELL = 'exec "$(command -v bash || command -v sh)"'


class DockerBackend(OnThisHost):
    name = "docker"

    def __init__(self, supplies: Supplies) -> None:
        super().__init__(supplies)
        self._engine = Engine(supplies.cache)
        self._runtimes = Runtimes(self._engine, supplies)
        self._can_mount = self._engine.is_local
        self._bake = supplies.settings.bake or not self._engine.is_local
        if supplies.inherited and (self._bake or supplies.settings.apt):
            raise BackendUnavailable("--inherit mounts this host's system: no --bake, no --apt, no remote engine")
        with guarded("ask the engine about GPUs", BackendUnavailable):
            self._ways_in = {gpu: passthrough.plan(self._engine.client, gpu) for gpu in self.gpus}
        self.target = self._runtimes.target()
        has_its_own_python = supplies.inherited or "image" in axis_names(supplies.settings)
        if supplies.settings.backend == "auto" and not has_its_own_python:
            self._check_for_a_python()

    def _check_for_a_python(self) -> None:
        """Images take theirs from conda-forge, which a venv can often do without."""
        supplies = self._supplies
        if not any(supplies.conda.cached(pythons.specs(each), self.target) for each in supplies.catalog.pythons):
            try:
                self.obtain_python(pythons.RUNNING)
            except (Untestable, InfrastructureError) as failure:
                raise BackendUnavailable(f"there is no Python for an image ({failure})") from None

    def installation(self, system: System) -> Installation | None:
        return (
            self._runtimes.installation(system.image) if system.prebuilt and system.image else self._supplies.inherited
        )

    def obtain_python(self, version: str) -> object:
        return pythons.fetched_prefix(self._supplies.conda, version, self.target)

    def runtime(self, lock: Lock) -> str:
        libraries, inherited = layout.system_libraries(lock, self._supplies), self._supplies.inherited
        return digest(self._runtimes.name(lock), libraries and libraries.records, inherited and inherited.identity)

    def _python(self, lock: Lock) -> str:
        installation = self.installation(lock.system)
        return installation.base_executable if installation else f"{pythons.IN_IMAGE}/bin/python{lock.python}"

    def _seen_at(self, root: Path) -> str:
        return ENV

    def _run(self, lock: Lock, job: Job, folder: Path) -> None:
        command = [f"{ENV}/bin/python", f"{FOLDER}/{workspace.SUPERVISOR}", FOLDER]
        # The host's own, so that its proxy and mirrors are reached as the user reaches them.
        network = {"network_mode": "host"} if job.online else {}
        with self._container(lock, job, folder, command, is_shell=False, **network) as container:
            state = self._engine.finish(container, job.timeout + _GRACE_SECONDS)
            if state["ExitCode"] and state["OOMKilled"]:
                raise Untestable("out of memory") if job.alone else Crowded("a container ran out of memory")
            if state["ExitCode"]:
                log = container.logs(tail=20).decode(errors="replace")
                raise InfrastructureError(f"the probe's container ended with {state['ExitCode']}: {log[-2000:]}")
            (folder / "out").mkdir()
            self._engine.get(container, f"{FOLDER}/out", workspace.RESULTS, folder / "out")
            if job.online:
                downloads.from_archive(container.get_archive(f"{FOLDER}/home")[0], folder / "out")

    def shell(self, lock: Lock, job: Job, folder: Path) -> int:
        client = shutil.which("docker")
        if client is None:
            raise UsageError("a shell in a container needs the docker command", "Install it, or use --backend venv.")
        terminal = {"stdin_open": True, "tty": sys.stdin.isatty()}
        with self._container(lock, job, folder, ["sh", "-c", _ANY_SHELL], is_shell=True, **terminal) as container:
            return processes.hand_over([client, "start", "--attach", "--interactive", str(container.id)])

    def close(self) -> None:
        super().close()
        self._engine.close()

    @contextlib.contextmanager
    def _container(
        self, lock: Lock, job: Job, folder: Path, command: Sequence[str], *, is_shell: bool, **options: Any
    ) -> Iterator[Container]:
        root = folder / "env"
        layout.assemble(root, lock, self._supplies, self._python(lock), self.installation(lock.system))
        workspace.lay_out(folder / "probe", job, self._supplies.sources, lifeline=False)

        def create(bake: bool) -> contextlib.AbstractContextManager[Container]:
            image = self._runtimes.image(lock, folder, root if bake else None)
            environment = self._variables(lock, job, root, image)
            if is_shell:
                environment = workspace.for_a_shell(job, FOLDER, {**_variables_of(image), **environment})
            return self._engine.container(
                image, command, environment=environment, **self._resources(lock, job, root, bake), **options
            )

        with contextlib.ExitStack() as held:
            try:
                container = held.enter_context(create(self._bake))
            except Unmountable:
                if self._supplies.inherited:
                    raise
                self._bake, self._can_mount = True, False
                self._supplies.note("The engine cannot mount this host's files, so packages are baked into images.")
                container = held.enter_context(create(bake=True))
            self._engine.put(container, {FOLDER.lstrip("/"): folder / "probe"})
            yield container

    def _variables(self, lock: Lock, job: Job, root: Path, image: Image) -> dict[str, str]:
        own, usual = _variables_of(image), workspace.variables(job, FOLDER, self._supplies.sources)
        gpu = self._way_in(job)
        paths = layout.search_paths(root, ENV, lock, layout.LIBRARIES_IN_IMAGE if lock.system.conda else None)
        libraries = [*(gpu.library_path if gpu else ()), own.get("LD_LIBRARY_PATH", "")]
        # Where NVIDIA's runtime is the engine's default, a vendor's image asks for every GPU by this variable.
        device = gpu.env if gpu else {"NVIDIA_VISIBLE_DEVICES": "void"}
        return {**usual, **device, **paths.variables(own.get("PATH", _USUAL_PATH), libraries)}

    def _resources(self, lock: Lock, job: Job, root: Path, bake: bool) -> dict[str, Any]:
        shared = {path: path for path in self._runtimes.host_folders()}
        if self._can_mount:
            shared |= self._shelf.mount(job.probe, root.parent / "probe", root.parent, FOLDER)
        else:
            self._shelf.link(job.probe, root.parent / "probe", root.parent)
        if not bake:
            shared[ENV] = str(root)
            if libraries := layout.system_libraries(lock, self._supplies):
                shared[layout.LIBRARIES_IN_IMAGE] = str(libraries.path)
            _open_to_all(root)
        mounts = [Mount(target, source, type="bind", read_only=True) for target, source in shared.items()]
        options: dict[str, Any] = {
            "working_dir": f"{FOLDER}/work",
            "mounts": mounts,
            "shm_size": hardware.memory() // 2,
        }
        cores = sorted(os.sched_getaffinity(0))
        if self._engine.is_local and len(cores) != os.cpu_count():
            options["cpuset_cpus"] = ",".join(map(str, cores))
        if gpu := self._way_in(job):
            options |= {**gpu.options, "mounts": [*mounts, *gpu.mounts]}
        return options

    def _way_in(self, job: Job) -> passthrough.Passthrough | None:
        if job.gpu and job.gpu not in self._ways_in:
            with guarded("ask the engine about GPUs"):
                self._ways_in[job.gpu] = passthrough.plan(self._engine.client, job.gpu)
        return self._ways_in[job.gpu] if job.gpu else None


def _variables_of(image: Image) -> dict[str, str]:
    return dict(entry.partition("=")[::2] for entry in image.attrs["Config"].get("Env") or ())


def _open_to_all(root: Path) -> None:
    """The probe's user is not ours, and a strict umask would shut it out. Linked files are readable already."""
    if root.stat().st_mode & 0o005 != 0o005:
        for folder, _, _ in os.walk(root):
            os.chmod(folder, 0o755)
        for path in (root / "pyvenv.cfg", *root.glob("lib/*/site-packages/zz-*.pth")):
            path.chmod(0o444)
