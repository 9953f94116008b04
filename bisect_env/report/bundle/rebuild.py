"""Builds one side from a bundle's own files, and runs commands in it."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from bisect_env.backends import downloads, layout, standalone, templates, workspace
from bisect_env.errors import InfrastructureError, Untestable
from bisect_env.host import gpus, hardware, processes
from bisect_env.host.cache import Cache
from bisect_env.model.environment import Gpu, Lock
from bisect_env.supply import conda, pythons, uv
from bisect_env.supply.sources import Sources

Run = Callable[[Sequence[str], float], tuple[int, str]]
"""From Python's arguments and a time limit, to the exit status and all that it printed."""
_MIRRORS = ("HF_ENDPOINT",)
_LOOPBACK = re.compile(r"(?:^|[/@])(?:localhost|127\.|\[::1\])")


@dataclass(frozen=True)
class Site:
    """What this machine lends: its way to the indexes, and its GPU."""

    sources: Sources
    cache: Cache
    gpu: Gpu | None
    base_image: str | None
    secrets: Mapping[str, str] = field(repr=False)

    def network(self, ca: str) -> dict[str, str]:
        """The variables of a probe that downloads, and sees this machine's CA bundle at `ca`."""
        mirror = {name: os.environ[name] for name in _MIRRORS if name in os.environ}
        trust = dict.fromkeys(downloads.CA_VARIABLES, ca) if self.sources.ca_bundle else {}
        return mirror | dict(self.sources.proxies) | trust


@dataclass(frozen=True)
class Order:
    folder: Path
    """The side's."""
    lock: Lock
    indexes: Sequence[str]
    own_env: Mapping[str, str]
    """What its Dockerfile sets."""
    secrets: Mapping[str, str]
    supplied: Mapping[str, Path]
    """Files that the bundle only names, by their path below repro.py."""
    online: bool
    all_local: bool


class InDocker:
    name = "docker"

    def __init__(self, site: Site) -> None:
        """Raises BackendUnavailable."""
        from bisect_env.backends import passthrough
        from bisect_env.backends.engine import Engine

        self._site, self._engine = site, Engine(site.cache)
        self._gpu = passthrough.plan(self._engine.client, site.gpu) if site.gpu else None

    def have(self, image: str) -> None:
        """Raises BackendUnavailable."""
        if not self._engine.find(image):
            self._engine.pull(image)

    @contextlib.contextmanager
    def built(self, order: Order) -> Iterator[Run]:
        site, lock = self._site, order.lock
        context: dict[str, Path | bytes] = {
            name: order.folder / name
            for name in ("Dockerfile", "requirements.txt", "probe", "wheels")
            if (order.folder / name).exists()
        }
        context |= (trust := templates.network_files(site.sources))
        # Only from the folders that this command names: a lock's own paths may be a stranger's.
        unplaced = replace(lock, packages=tuple(replace(each, url=None) for each in lock.packages))
        lacking = (
            path
            for path in standalone.local_wheels(unplaced, site.sources)
            if not (order.folder / "wheels" / path.name).exists()
        )
        context |= {f"wheels/{path.name}": path for path in lacking if "wheels" in context}
        context |= {f"probe/{name}": path for name, path in order.supplied.items()}
        arguments = {**standalone.addresses(lock, site.sources), **dict(site.sources.proxies)}
        arguments["UV_INDEX"] = " ".join(dict.fromkeys([*arguments.get("UV_INDEX", "").split(), *order.indexes]))
        arguments["CONDA_CHANNELS"] = conda.channel_url()
        if site.base_image and not lock.system.image:
            arguments["BASE"] = site.base_image
        tag = f"bisect-env-verify:{site.cache.session.strip('_')}-{order.folder.name}"
        image = self._engine.build(tag, context, arguments)
        options: dict[str, Any] = {"environment": dict(order.secrets), "shm_size": 8 << 30}
        if order.online:
            network = site.network("/ca.pem")
            on_loopback = any(_LOOPBACK.search(value) for name, value in network.items() if name.lower() != "no_proxy")
            options |= {
                "network_mode": "host" if on_loopback else "bridge",
                "environment": {**network, **order.secrets},
            }
        if gpu := self._gpu:
            own = dict(entry.partition("=")[::2] for entry in image.attrs["Config"].get("Env") or ())
            paths = ":".join(filter(None, [*gpu.library_path, own.get("LD_LIBRARY_PATH")]))
            options |= {**gpu.options, "mounts": gpu.mounts}
            options["environment"] |= {**gpu.env, "LD_LIBRARY_PATH": paths}

        def run(words: Sequence[str], seconds: float) -> tuple[int, str]:
            with self._engine.container(image, ["python", "-u", *words], **options) as container:
                if order.online and trust:
                    self._engine.put(container, trust)
                status = self._engine.finish(container, seconds)["ExitCode"]
                return status, container.logs().decode(errors="replace")

        try:
            yield run
        finally:
            with contextlib.suppress(InfrastructureError):
                self._engine.remove_image(tag)

    def close(self) -> None:
        self._engine.close()


class InVenv:
    name = "venv"

    def __init__(self, site: Site) -> None:
        self._site = site
        self._conda = conda.Conda(site.sources, site.cache)

    @contextlib.contextmanager
    def built(self, order: Order) -> Iterator[Run]:
        site, lock = self._site, order.lock
        if lock.system.image:
            raise Untestable(f"it needs the image {lock.system.image}, and so Docker")
        with site.cache.scratch() as scratch:
            root, work = scratch / "env", scratch / "work"
            self._install(order, root, scratch)
            shutil.copytree(order.folder / "probe", work)
            for name, path in order.supplied.items():
                (work / name).parent.mkdir(parents=True, exist_ok=True)
                (work / name).symlink_to(path.absolute())
            for name in ("home", "tmp"):
                (scratch / name).mkdir()
            libraries = (
                self._conda.prefix(lock.system.conda, lock.target, layout.LIBRARIES_IN_IMAGE)
                if lock.system.conda
                else None
            )
            paths = layout.search_paths(root, str(root), lock, str(libraries.path) if libraries else None)
            env = {name: workspace.VARIABLES[name] for name in ("LANG", "PYTHONHASHSEED", "PYTHONUNBUFFERED", "USER")}
            env |= {"HOME": str(scratch / "home"), "TMPDIR": str(scratch / "tmp"), **gpus.visibility(site.gpu)}
            env |= paths.variables(os.environ.get("PATH", os.defpath), gpus.driver_library_path() if site.gpu else [])
            env |= site.network(str(site.sources.ca_bundle)) if order.online else {}
            env |= {**order.own_env, **order.secrets}

            def run(words: Sequence[str], seconds: float) -> tuple[int, str]:
                status = _wait([str(root / "bin/python"), *words], env, work, scratch / "log", seconds)
                text = (scratch / "log").read_text(encoding="utf-8", errors="replace")
                return status, text.replace(f"{work}/", "").replace(str(root), "<env>").replace(str(scratch), "<tmp>")

            yield run

    def _install(self, order: Order, root: Path, scratch: Path) -> None:
        site, lock = self._site, order.lock
        python = pythons.installed(lock.python) or pythons.fetched(self._conda, lock.python, hardware.target())
        made = processes.run([python.executable, "-E", "-m", "venv", "--without-pip", root])
        if made.returncode:
            raise InfrastructureError(f"cannot make a virtual environment: {made.stderr.strip()[-300:]}")
        if not (order.folder / "requirements.txt").read_bytes().strip():
            return
        links = [*order.folder.absolute().glob("wheels"), *lock.vendor.find_links]
        arguments = ["install", "--no-cache", "--no-deps", "-r", str(order.folder.absolute() / "requirements.txt")]
        arguments += [f"--find-links={link}" for link in links]
        arguments.append(f"--python={root}/bin/python")
        uv.Uv(site.sources, site.cache).pip(arguments, scratch, indexes=order.indexes, local=order.all_local)

    def close(self) -> None:
        """It holds nothing."""


def _wait(command: Sequence[str], env: Mapping[str, str], work: Path, log: Path, seconds: float) -> int:
    """Its output goes to a file, which a child that it leaves behind cannot hold open."""
    with (
        log.open("wb") as stream,
        subprocess.Popen(
            command, env=env, cwd=work, stdin=subprocess.DEVNULL, stdout=stream, stderr=stream, start_new_session=True
        ) as child,
    ):
        began = time.monotonic()
        try:
            while child.poll() is None:
                if time.monotonic() - began > seconds:
                    raise Untestable(f"it did not end within {seconds:g} s")
                processes.pause(0.02)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)
    return child.returncode
