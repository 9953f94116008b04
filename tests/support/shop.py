"""A loopback index, a loopback vendor and the real uv behind the planner and the resolver."""

import contextlib
import re
from dataclasses import replace
from pathlib import Path

import pytest
from support.index import LoopbackIndex
from support.wheels import make_wheel

from bisect_env.host import bundled, processes
from bisect_env.host.cache import Cache
from bisect_env.model.axis import Axis
from bisect_env.model.environment import Distribution, Gpu, Installation, Lock, Target
from bisect_env.resolve.plan import Planner
from bisect_env.resolve.resolver import Resolver
from bisect_env.resolve.solver import Solver
from bisect_env.settings import catalog, layers
from bisect_env.supply.index import Index
from bisect_env.supply.sources import Sources
from bisect_env.supply.uv import Uv

TARGET = Target("x86_64", "2.36")
CUDA, ROCM = Gpu("cuda"), Gpu("rocm")


def compiled(python: str) -> str:
    short = f"cp{python.replace('.', '')}"
    return f"{short}-{short}{'m' if python in ('3.6', '3.7') else ''}-manylinux2014_x86_64"


def installation(*distributions: Distribution, python: str = "3.12") -> Installation:
    return Installation("/opt/env/bin/python", python, Target("x86_64", "2.39"), (), (), distributions, "one")


class Shop:
    def __init__(self, folder: Path, cache: Cache, index: LoopbackIndex, vendor: LoopbackIndex) -> None:
        self.folder, self.cache, self.index, self.vendor = folder, cache, index, vendor
        self.sources = Sources(index=index.url, vendor_indexes=False)
        self.catalog = catalog.load(None).catalog
        self.target = TARGET

    def add(self, release: str, uploaded="2024-01-10", requires=(), pythons=(), yanked=False, on=None, **more) -> None:
        """`release` is "NAME VERSION". With `pythons`, it has a compiled wheel for each."""
        for tag in map(compiled, pythons) if pythons else ["py3-none-any"]:
            wheel = make_wheel(self.folder / "made", *release.split(), requires=requires, tag=tag, **more)
            (on or self.index).add(wheel, uploaded, yanked)

    def add_local(self, release: str, requires=(), **more) -> Path:
        self.use(find_links=(str(self.folder / "wheels"),))
        return make_wheel(self.folder / "wheels", *release.split(), requires=requires, **more)

    def use(self, **changes) -> None:
        self.sources = replace(self.sources, **changes)

    def learn(self, text: str) -> None:
        (self.folder / "user.yaml").write_text(text)
        self.catalog = catalog.load(self.folder / "user.yaml").catalog

    def planner(self, axis, with_=(), gpu=None, inherited=None, **flags) -> Planner:
        settings = layers.merge(layers.parse({"axis": axis, "with": list(with_), **flags}, str))
        return Planner(settings, self.catalog, Index(self.sources, self.cache), self.target, "3.5", gpu, inherited)

    def axis(self, *args, **flags) -> Axis:
        planner = self.planner(*args, **flags)
        return planner.axis(planner.names[0])

    def resolver(self) -> Resolver:
        solver = Solver(Uv(self.sources, self.cache), self.cache, self.target)
        return Resolver(solver, Index(self.sources, self.cache), self.catalog, self.target)

    def locks(self, *args, inherited=None, **flags) -> list[Lock]:
        resolver, cells = self.resolver(), self.axis(*args, inherited=inherited, **flags).cells
        assert [cell.excluded for cell in cells if cell.excluded] == []
        return [resolver.lock(cell.request, lambda _: None, inherited) for cell in cells]

    def lock(self, *args, **flags) -> Lock:
        (only,) = self.locks(*args, **flags)
        return only


@pytest.fixture
def shop(tmp_path, monkeypatch):
    with contextlib.ExitStack() as held:
        index, vendor = held.enter_context(LoopbackIndex()), held.enter_context(LoopbackIndex(json_pages=False))
        # The bundled facts, with every vendor moved to the loopback one.
        text = re.sub(r"https://[^/\s]+", vendor.address, bundled.MATRIX.read_text())
        (tmp_path / "matrix.yaml").write_text(text)
        monkeypatch.setattr(bundled, "MATRIX", tmp_path / "matrix.yaml")
        monkeypatch.setattr(processes, "pause", lambda _: None)
        monkeypatch.setenv("UV_HTTP_RETRIES", "0")
        for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
            monkeypatch.delenv(name, raising=False)
            monkeypatch.delenv(name.upper(), raising=False)
        yield Shop(tmp_path, held.enter_context(Cache(tmp_path / "cache")), index, vendor)
