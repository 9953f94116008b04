import json
import subprocess
import sys
from pathlib import Path

import pytest
from guest import jobs
from packaging.requirements import Requirement

from bisect_env.host import bundled, hardware
from bisect_env.model import codec
from bisect_env.model.environment import Distribution, Installation

SCRIPT = bundled.GUEST / "describe.py"


def describe(python):
    return codec.loads(Installation, subprocess.check_output([python, SCRIPT], env={}))


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")


def install(site, name, version, headers=""):
    write(site / f"{name}-{version}.dist-info/METADATA", f"Name: {name}\nVersion: {version}\n{headers}\nName: é\n")
    write(site / f"{name}-{version}.dist-info/RECORD", f"{name}.py,sha256=one,1\n")


@pytest.fixture(params=jobs.PYTHONS)
def env(request, tmp_path):
    subprocess.run([request.param, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    return tmp_path / "env/bin/python", next(tmp_path.glob("env/lib/*/site-packages"))


def test_it_describes_this_python_and_works_from_a_string():
    found = describe(sys.executable)
    assert (found.python, found.target) == ("{}.{}".format(*sys.version_info), hardware.target())
    assert {each.name: each.version for each in found.distributions}["pytest"] == pytest.__version__
    inline = json.loads(subprocess.check_output([sys.executable, "-c", SCRIPT.read_text()], env={}))
    assert tuple(inline["sites"]) == found.sites


def test_every_form_of_metadata_is_read_and_the_first_on_the_path_wins(env, tmp_path):
    python, site = env
    install(site, "My_Lib", "1.0", "Requires-Dist: six\nRequires-Dist: a; extra == 'x-y'\nProvides-Extra: X_y\n")
    install(tmp_path / "later", "my.lib", "9.0")
    write(site / "later.pth", str(tmp_path / "later"))
    write(site / "egg-2.egg-info/PKG-INFO", "Name: egg\nVersion: 2\n")
    write(site / "egg-2.egg-info/requires.txt", 'six\n\n[:os_name=="nt"]\nwin\n\n[gpu:os_name=="posix"]\ncupy>=1\n')
    write(site / "flat-3.egg-info", "Name: flat\nVersion: 3\n")
    write(site / "broken-1.dist-info/RECORD", "")
    found = describe(python)
    egg, flat, library = found.distributions
    assert library == Distribution("my-lib", "1.0", ("six", "a; extra == 'x-y'"), ("x-y",))
    assert (flat, egg.extras) == (Distribution("flat", "3"), ("gpu",))
    needs = [Requirement(text) for text in egg.requires]
    for extra, names in [("", ["six"]), ("gpu", ["six", "cupy"])]:
        assert [need.name for need in needs if not need.marker or need.marker.evaluate({"extra": extra})] == names
    assert found.sites == (str(site), str(tmp_path / "later"))


def test_the_prefixes_hold_every_link_and_editable_source(env, tmp_path):
    python, site = env
    real = python.resolve()
    (tmp_path / "hop").mkdir()
    (tmp_path / "hop/python").symlink_to(real)
    python.unlink()
    python.symlink_to("../../hop/python")
    write(tmp_path / "source/mine/__init__.py", "")
    write(site / "__editable___mine_finder.py", f"MAPPING: dict[str, str] = {{'mine': '{tmp_path}/source/mine'}}\n")
    prefixes = describe(python).prefixes
    for needed in (python, real, tmp_path / "hop/python", tmp_path / "source/mine/__init__.py"):
        assert sum(Path(needed).is_relative_to(prefix) for prefix in prefixes) == 1


def test_the_identity_follows_versions_builds_and_edited_sources(env, tmp_path):
    python, site = env
    write(tmp_path / "source/mine.py", "")
    write(site / "mine.pth", str(tmp_path / "source"))
    seen = [describe(python).identity]
    assert describe(python).identity == seen[0]
    for change in (
        lambda: install(site, "a", "1"),
        lambda: write(site / "a-1.dist-info/RECORD", "a.py,sha256=two,1\n"),
        lambda: write(tmp_path / "source/mine.py", "x = 1"),
    ):
        change()
        seen.append(describe(python).identity)
    assert len(set(seen)) == len(seen)
