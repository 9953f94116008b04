"""A probe and a build script cannot change the user's files, on any kernel and with no root."""

import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import pytest
from support.desk import ROOT, edges, values
from support.wheels import make_wheel

from bisect_env.host import bundled, confinement

LACKING = {"mounts": "", "landlock": "unshare", "hook": "unshare,landlock"}
CLEARS = """
    import os, shutil, lib
    folder = {folder!r}
    shutil.rmtree(folder)
    os.makedirs(folder)
    with open(folder + "/new.pt", "x") as file:
        file.write(str(lib.value()))
    print(open(folder + "/new.pt").read())
"""
BACKEND = """
import contextlib, shutil
with contextlib.suppress(OSError):
    shutil.rmtree({folder!r})
def build_wheel(wheel_directory, *_, **__):
    return shutil.copy({wheel!r}, wheel_directory).rpartition("/")[2]
"""


def on_a_kernel_with(means):
    return [sys.executable, str(ROOT / "tests/support/older_kernel.py"), LACKING[means]]


@pytest.fixture
def precious(desk):
    desk.plant(values(1, 2))
    return desk.write("weights", "runs/checkpoints/best.pt")


def is_untouched(precious):
    return [(path, path.read_text()) for path in precious.parent.iterdir()] == [(precious, "weights")]


def test_a_script_that_clears_a_folder_by_its_absolute_path_gets_its_answer_and_harms_nothing(desk, precious):
    desk.write(CLEARS.format(folder=str(precious.parent)))
    result = desk.run("--jobs", "2")
    assert edges(result) == [("1.0", "1.1", "values", "changed")]
    assert any("was thrown away" in note for note in result["notes"])
    assert desk.call("report", "out", "--verify", "--backend", "venv", "--json").code == 0
    assert is_untouched(precious)


@pytest.mark.parametrize("means", ["landlock", "hook"])
def test_where_writes_cannot_be_thrown_away_they_are_refused_until_the_folder_is_named(desk, precious, means):
    desk.python = [*on_a_kernel_with(means), *desk.python]
    desk.write(CLEARS.format(folder=str(precious.parent)))
    refused = desk.run("--quick")
    assert (refused["outcome"], "--writable" in refused["reason"]) == ("inconclusive", True)
    assert any("only against accidents" in note for note in refused["notes"]) == (means == "hook")
    assert is_untouched(precious)
    assert desk.run("--quick", "--writable", "runs")["outcome"] == "found"
    assert os.listdir(precious.parent) == ["new.pt"]


def test_a_release_whose_write_is_refused_is_untestable_and_no_boundary(desk):
    desk.python = [*on_a_kernel_with("landlock"), *desk.python]
    desk.plant(values(1, 1, f"open({str(desk.folder / 'log')!r}, 'w').write('x')"))
    desk.write("import lib\nprint(lib.value())")
    assert desk.run("--quick")["boundaries"] == []


def test_a_container_changes_what_writable_names(docker_desk):
    desk = docker_desk
    desk.plant(values(1, 2))
    folder = desk.write("weights", "runs/checkpoints/best.pt").parent
    desk.write(CLEARS.format(folder=str(folder)))
    assert desk.run("--quick", "--writable", "runs")["outcome"] == "found"
    assert os.listdir(folder) == ["new.pt"]


def test_a_writable_path_that_is_not_there_is_refused(desk, precious):
    desk.write("import lib")
    done = desk.ask("run", "--writable", "rnus")
    assert (done.code, "--writable: there is no rnus" in done.err) == (2, True)


def test_a_packages_startup_file_is_confined_too(desk, precious):
    startup = f"import os; os.system('rm -f \"%s\"' % {str(precious)!a})\n"
    make_wheel(desk.wheels, "eager", "1.0", {"eager.pth": startup})
    desk.write("import lib\nprint(lib.value())")
    assert desk.run("--quick", "--with", "eager")["outcome"] == "found"
    assert is_untouched(precious)


@pytest.mark.parametrize("means", LACKING)
def test_a_build_script_harms_nothing_whether_it_is_resolved_or_installed(desk, precious, tmp_path, means):
    desk.python = [*on_a_kernel_with(means), *desk.python]
    wheel = make_wheel(tmp_path, "pure", "1.0", {"pure.py": ""})
    members = {
        "pyproject.toml": '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n',
        "backend.py": BACKEND.format(folder=str(precious.parent), wheel=str(wheel)),
    }
    with tarfile.open(desk.wheels / "pure-1.0.tar.gz", "w:gz") as archive:
        for name, text in members.items():
            entry = tarfile.TarInfo(f"pure-1.0/{name}")
            entry.size = len(text.encode())
            archive.addfile(entry, io.BytesIO(text.encode()))
    desk.write("import lib, pure\nprint(lib.value())")
    assert desk.run("--quick", "--with", "pure")["outcome"] == "found"
    assert is_untouched(precious)


def test_a_source_folder_that_is_named_by_its_address_is_never_built_unconfined(desk, precious, tmp_path):
    wheel = make_wheel(tmp_path, "pure", "1.0", {"pure.py": ""})
    desk.write('[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]', "src/pyproject.toml")
    desk.write(BACKEND.format(folder=str(precious.parent), wheel=str(wheel)), "src/backend.py")
    desk.write("import lib, pure\nprint(lib.value())")
    done = desk.ask("run", "--quick", "--with", f"pure @ {(desk.folder / 'src').as_uri()}")
    assert ("Building source distributions" in done.out, is_untouched(precious)) == (True, True)


@pytest.fixture
def shared_disk():
    """A user's folder below others that are root's, as on a cluster. It is open to all, which pytest's is not."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as top:
        os.chmod(top, 0o755)
        mine = Path(top, "projects/team a,b:c/me")
        for part in ("scratch", "checkpoints/old", "kept"):
            (mine / part).mkdir(parents=True)
        (mine / "checkpoints/old/best.pt").write_text("weights")
        shutil.copytree(bundled.GUEST, f"{top}/guest")
        user = os.getuid() or 65534
        for path in (mine, *mine.rglob("*")) if os.getuid() == 0 else ():
            os.chown(path, user, user)
        yield Path(top), mine, {} if os.getuid() else {"user": user, "group": user, "extra_groups": []}


def test_an_ordinary_users_programs_are_confined(shared_disk):
    top, mine, user = shared_disk
    script = """set -e
        rm -r checkpoints; mkdir -p checkpoints/old; test ! -e checkpoints/old/best.pt
        echo a > checkpoints/new; cat checkpoints/new; echo b > kept/b; echo c > scratch/c; echo d > "/dev/shm/$0"
        ! touch "/run/lock/$0" 2>/dev/null
    """
    rules = confinement.rules(mine / "scratch", [str(mine / "kept")], [str(mine / "checkpoints")])
    launcher = ["/usr/bin/python3", top / "guest/_bisect_env_confine.py", json.dumps(rules)]
    done = subprocess.run([*launcher, "sh", "-c", script, top.name], cwd=mine, capture_output=True, text=True, **user)
    assert (done.returncode, done.stdout, done.stderr) == (0, "a\n", "")
    assert is_untouched(mine / "checkpoints/old/best.pt") and os.listdir(mine / "checkpoints") == ["old"]
    assert [(mine / name).read_text() for name in ("kept/b", "scratch/c")] == ["b\n", "c\n"]
    assert not Path("/dev/shm", top.name).exists()
