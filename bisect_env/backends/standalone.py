"""A folder from which anyone can build an environment, with Docker alone."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from packaging.utils import canonicalize_name

from bisect_env.backends import base_image, templates, workspace
from bisect_env.backends.base import Job, Supplies
from bisect_env.host import files
from bisect_env.model.environment import Lock
from bisect_env.settings.catalog import Images
from bisect_env.supply import conda, pythons
from bisect_env.supply.packages import site_packages
from bisect_env.supply.pages import name_and_version
from bisect_env.supply.sources import Sources, local_path, redact
from bisect_env.supply.unpack import requirement_line

WORKDIR = "/probe"
_CONDA_PLATFORMS = {"x86_64": "linux-64"}


@dataclass(frozen=True)
class Recipe:
    """What a Dockerfile says. Beside it lie requirements.txt, probe/ and perhaps wheels/."""

    title: str
    lock: Lock
    device: str
    base: str
    python_specs: Sequence[str]
    channel: str
    command: Sequence[str]
    apt: Sequence[str] = ()
    wheels: bool = False
    no_index: bool = False
    sources: Mapping[str, str] = field(default_factory=dict)
    """uv's variables. They are build arguments."""
    env: Mapping[str, str] = field(default_factory=dict)
    paths: Mapping[str, str] = field(default_factory=dict)
    """What goes in front of each of these variables."""


def dockerfile(recipe: Recipe, tools: Images) -> str:
    lock = recipe.lock
    derived = {
        "base": lock.system.image or recipe.base,
        "tools": tools,
        "platform": _CONDA_PLATFORMS.get(lock.target.machine, f"linux-{lock.target.machine}"),
        "has_nvidia_wheels": any(package.name.startswith("nvidia-") for package in lock.packages),
        "site": site_packages(lock.python),
        "apt": sorted({*recipe.apt, *lock.system.apt}),
        "env": {**{name: workspace.VARIABLES[name] for name in ("LANG", "PYTHONHASHSEED")}, **recipe.env},
    }
    return templates.render(recipe.device, **(vars(recipe) | derived))


def write(folder: Path, title: str, lock: Lock, job: Job, supplies: Supplies) -> None:
    sources = supplies.sources
    for stale in ("probe", "wheels"):
        files.remove_tree(folder / stale)
    (folder / "probe").mkdir(parents=True)
    workspace.copy_probe(job.probe, folder / "probe")
    files.write_atomically(folder / "requirements.txt", "".join(map(requirement_line, lock.packages)))
    for name, content in templates.network_files(sources).items():
        files.write_atomically(folder / name, content)
    wheels = local_wheels(lock, sources)
    for path in wheels:
        (folder / "wheels").mkdir(exist_ok=True)
        shutil.copyfile(path, folder / "wheels" / path.name)
    recipe = Recipe(
        title,
        lock,
        job.gpu.kind if job.gpu else "cpu",
        base_image(supplies.settings, supplies.catalog),
        python_specs(lock, supplies.conda),
        conda.channel_url(),
        _command(job),
        apt=supplies.settings.apt,
        wheels=bool(wheels),
        no_index=sources.no_index or sources.offline,
        sources={name: redact(value) for name, value in addresses(lock, sources).items()},
        env=job.env,
        paths=job.probe.search_paths(WORKDIR),
    )
    files.write_atomically(folder / "Dockerfile", dockerfile(recipe, supplies.catalog.images))


def addresses(lock: Lock, sources: Sources) -> Mapping[str, str]:
    named = {
        "UV_DEFAULT_INDEX": (" ", [sources.index] if sources.index else []),
        "UV_INDEX": (" ", [*lock.vendor.indexes, *sources.extra_indexes]),
        "UV_FIND_LINKS": (",", [*lock.vendor.find_links, *sources.find_links]),
    }
    joined = {name: joint.join(url for url in urls if not local_path(url)) for name, (joint, urls) in named.items()}
    return {name: value for name, value in joined.items() if value}


def python_specs(lock: Lock, prefixes: conda.Conda) -> list[str]:
    """The very build that searches ran on, where there is one."""
    specs = pythons.specs(lock.python)
    used = prefixes.cached(specs, lock.target)
    return [*(record for record in used.records if record.startswith("python=")), *specs[1:]] if used else specs


def local_wheels(lock: Lock, sources: Sources) -> list[Path]:
    wanted = {(package.name, package.version) for package in lock.packages}
    indexes = [path for url in (sources.index, *sources.extra_indexes) if url and (path := local_path(url))]
    folders = [*sources.folders, *(index / canonicalize_name(name) for index in indexes for name, _ in wanted)]
    found = [path for folder in folders for path in folder.glob("*") if name_and_version(path.name) in wanted]
    named = [path for each in lock.packages if each.url and (path := local_path(each.url)) and path.is_file()]
    return sorted([*found, *named])


def _command(job: Job) -> list[str]:
    probe = job.probe
    if probe.command:
        return [*probe.command, *probe.args]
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
        arguments = {**addresses(lock, self._sources), **dict(self._sources.proxies)}
        self._engine.build(tag, {path.name: path for path in folder.iterdir()}, arguments)
