"""A folder from which anyone can build an environment, with Docker alone."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from packaging.utils import canonicalize_name

from bisect_env.backends import base_image, templates, workspace
from bisect_env.backends.base import Job, Supplies
from bisect_env.host import files
from bisect_env.model.environment import Lock
from bisect_env.supply import conda, pythons
from bisect_env.supply.index import name_and_version
from bisect_env.supply.packages import requirement_line, site_packages
from bisect_env.supply.sources import Sources, local_path, redact

_CONDA_PLATFORMS = {"x86_64": "linux-64"}


def write(folder: Path, title: str, lock: Lock, job: Job, supplies: Supplies) -> None:
    sources = supplies.sources
    for stale in ("probe", "wheels"):
        files.remove_tree(folder / stale)
    workspace.copy_probe(job.probe, folder / "probe")
    files.write_atomically(folder / "requirements.txt", "".join(map(requirement_line, lock.packages)))
    ca = templates.network_files(sources)
    for name, content in ca.items():
        files.write_atomically(folder / name, content)
    text = templates.render(
        job.gpu.kind if job.gpu else "cpu",
        title=title,
        lock=lock,
        base=lock.system.image or base_image(supplies.settings, supplies.catalog),
        tools=supplies.catalog.images,
        channel=conda.channel_url(),
        platform=_CONDA_PLATFORMS.get(lock.target.machine, f"linux-{lock.target.machine}"),
        python_specs=_python_specs(lock, supplies),
        has_nvidia_wheels=any(package.name.startswith("nvidia-") for package in lock.packages),
        site=site_packages(lock.python),
        apt=sorted({*supplies.settings.apt, *lock.system.apt}),
        ca=bool(ca),
        wheels=_copy_local_wheels(lock, sources, folder / "wheels"),
        no_index=sources.no_index or sources.offline,
        sources={name: redact(value) for name, value in _addresses(lock, sources).items()},
        env={**{name: workspace.VARIABLES[name] for name in ("LANG", "PYTHONHASHSEED")}, **job.env},
        command=_command(job),
    )
    files.write_atomically(folder / "Dockerfile", text)


def _addresses(lock: Lock, sources: Sources) -> Mapping[str, str]:
    named = {
        "UV_DEFAULT_INDEX": (" ", [sources.index] if sources.index else []),
        "UV_INDEX": (" ", [*lock.vendor.indexes, *sources.extra_indexes]),
        "UV_FIND_LINKS": (",", [*lock.vendor.find_links, *sources.find_links]),
    }
    joined = {name: joint.join(url for url in urls if not local_path(url)) for name, (joint, urls) in named.items()}
    return {name: value for name, value in joined.items() if value}


def _python_specs(lock: Lock, supplies: Supplies) -> list[str]:
    """The very build that searches ran on, where there is one."""
    specs = pythons.specs(lock.python)
    used = supplies.conda.cached(specs, lock.target)
    return [*(record for record in used.records if record.startswith("python=")), *specs[1:]] if used else specs


def _copy_local_wheels(lock: Lock, sources: Sources, into: Path) -> bool:
    wanted = {(package.name, package.version) for package in lock.packages}
    indexes = [path for url in (sources.index, *sources.extra_indexes) if url and (path := local_path(url))]
    folders = [*sources.folders, *(index / canonicalize_name(name) for index in indexes for name, _ in wanted)]
    found = [path for folder in folders for path in folder.glob("*") if name_and_version(path.name) in wanted]
    for path in found:
        into.mkdir(exist_ok=True)
        shutil.copyfile(path, into / path.name)
    return bool(found)


def _command(job: Job) -> list[str]:
    probe = job.probe
    if not probe.is_function:
        return ["python", probe.script, *probe.args]
    arguments = {**{name: value for name, value in job.offered.items() if name in probe.parameters}, **job.params}
    call = f"import runpy; print(runpy.run_path({probe.script!r})['probe'](**{arguments!r}))"
    return ["python", "-c", call, *probe.args]


class Builder:
    """Builds what `write` wrote."""

    def __init__(self, supplies: Supplies) -> None:
        from bisect_env.backends.engine import Engine
        from bisect_env.backends.runtimes import Runtimes

        self._sources = supplies.sources
        self._engine = Engine(supplies.cache)
        runtimes = Runtimes(self._engine, supplies)
        self.target, self.installation, self.close = runtimes.target, runtimes.installation, self._engine.close

    def build(self, folder: Path, tag: str, lock: Lock) -> None:
        """The build's arguments have the passwords that the Dockerfile leaves out."""
        arguments = {**_addresses(lock, self._sources), **dict(self._sources.proxies)}
        self._engine.build(tag, {path.name: path for path in folder.iterdir()}, arguments)
