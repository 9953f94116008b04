"""Unpacking, linking and bytecode, with real uv."""

import subprocess
import sys
from pathlib import Path

import pytest
from support.wheels import make_wheel

from bisect_env.host import hardware, processes
from bisect_env.host.cache import Cache
from bisect_env.model.environment import Lock, Package
from bisect_env.supply import pythons
from bisect_env.supply.packages import Packages, site_packages
from bisect_env.supply.sources import Sources
from bisect_env.supply.uv import Uv


class Depot:
    def __init__(self, folder, cache):
        self.wheels, self.cache = folder / "wheels", cache
        self.packages = Packages(Uv(Sources(find_links=(str(self.wheels),), no_index=True), cache), cache)
        self._count = 0

    def site(self, *releases):
        self._count += 1
        root = self.cache.session_folder / str(self._count) / "env"
        root.parent.mkdir()
        lock = Lock(pythons.RUNNING, hardware.target(), tuple(Package(*each.split()) for each in releases))
        self.packages.link(lock, root, lambda: Path(sys.executable))
        return root / site_packages(lock.python)

    def learn(self, *modules):
        listing = self.wheels.with_name("imported")
        listing.write_text("\n".join(modules))
        self.packages.bytecode.learn(listing, None)


@pytest.fixture
def depot(tmp_path):
    with Cache(tmp_path / "cache") as cache:
        yield Depot(tmp_path, cache)


@pytest.fixture
def installs(monkeypatch):
    calls, run = [], processes.run

    def counted(command, **options):
        calls.extend([command] if "install" in command else [])
        return run(command, **options)

    monkeypatch.setattr(processes, "run", counted)
    return calls


def compiled(site):
    return sorted(path.name.partition(".")[0] for path in site.rglob("*.pyc"))


def test_one_call_of_uv_serves_all_and_each_wheel_keeps_its_own_files(depot, installs):
    script = {"one_a-1.0.dist-info/entry_points.txt": "[console_scripts]\ntool = one:main\n"}
    make_wheel(depot.wheels, "one-a", "1.0", {"one.py": "", "shared/__init__.py": "", **script})
    make_wheel(depot.wheels, "two", "1.0", {"two.py": "", "shared/__init__.py": ""})
    both = depot.site("one-a 1.0", "two 1.0")
    alone = depot.site("two 1.0")
    assert len(installs) == 1
    assert (both.parents[2] / "bin/tool").read_text().startswith("#!/usr/bin/env python3\n")
    assert sorted(path.name for path in alone.glob("[!_]*")) == ["shared", "two-1.0.dist-info", "two.py"]
    assert (alone / "two.py").samefile(both / "two.py")


def test_wheels_that_overwrite_each_other_do_not_spoil_each_others_entry(depot):
    for name in ("one", "two"):
        make_wheel(depot.wheels, name, "1.0", {"cv.py": name})
    assert (depot.site("one 1.0", "two 1.0") / "cv.py").read_text() == "two"
    assert [(depot.site(f"{name} 1.0") / "cv.py").read_text() for name in ("one", "two")] == ["one", "two"]


@pytest.mark.parametrize("damage", [lambda path: path.write_text("x"), Path.unlink])
@pytest.mark.parametrize("victim", ["site/lib.py", "manifest.json"])
def test_a_damaged_entry_is_unpacked_again(depot, damage, victim):
    make_wheel(depot.wheels, "lib", "1.0", {"lib.py": "whole"})
    depot.site("lib 1.0")
    (path,) = depot.cache.packages.glob(f"*/{victim}")
    path.chmod(0o644)
    damage(path)
    assert (depot.site("lib 1.0") / "lib.py").read_text() == "whole"


def test_what_a_run_imported_is_compiled_for_other_releases_and_python_takes_it(depot):
    for version in ("1.0", "2.0"):
        files = {"lib/__init__.py": f"V = {version}", "lib/same.py": "X = 1", "lib/idle.py": "", "lib/bad.py": "{"}
        make_wheel(depot.wheels, "lib", version, files)
    assert compiled(depot.site("lib 1.0")) == []
    depot.learn("lib", "lib.bad", "os")
    assert compiled(depot.site("lib 1.0")) == ["__init__"]
    depot.learn("lib.same")
    for version in ("1.0", "2.0"):
        site = depot.site(f"lib {version}")
        command = [sys.executable, "-vBS", "-c", "import lib.same; print(lib.V, lib.same.X)"]
        done = subprocess.run(command, cwd=site, capture_output=True, text=True)
        assert (compiled(site), done.stdout) == (["__init__", "same"], f"{version} 1\n")
        assert done.stderr.count(f"code object from '{site}/lib/__pycache__") == 2


def test_with_no_list_of_imports_a_wheel_is_compiled_when_it_is_used_again(depot):
    make_wheel(depot.wheels, "lib", "1.0", {"lib/__init__.py": "", "lib/tests/test.py": ""})
    assert [compiled(depot.site("lib 1.0")) for _ in range(2)] == [[], ["__init__"]]
