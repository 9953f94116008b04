"""`pin`: its files in the hands of real installers, and `--check`."""

import json
import re
import subprocess
import sys
import tomllib
import venv

import pytest
import yaml
from rattler import MatchSpec, Version, VersionSpec
from report.findings import amended, blamed, finding, saved
from support.wheels import make_wheel
from uv import find_uv_bin

from bisect_env.cli import commands
from bisect_env.errors import UsageError
from bisect_env.model.finding import Listing
from bisect_env.model.pinning import Pin, Pinning

RELEASES = ["1.0", "1.1+cpu", "1.2", "1.2.post1", "1.2.1+cpu", "1.3", "1.3.post1", "1.3.1"]
WINDOW = amended(
    finding(".+?x+", ["1.0", "1.1", "1.2", "1.3", "1.3.1"], packages={"lib": Listing(tuple(RELEASES))}),
    detail="encoding: rot13\n--index-url nowhere\r\u2028lib==1.3 é \\",
)
ONLY_WITH_ITS_OWN_DEP = finding(
    "++x", pin=Pinning((Pin("lib", "package", "==1"),), boundaries=(0,), also_good=({"lib": "0", "dep": "1"},))
)


@pytest.fixture
def ask(tmp_path, capsys):
    def ask(found, *words):
        folder = saved(tmp_path / f"results-{len(list(tmp_path.iterdir()))}", found)
        return commands.parse(["pin", str(folder), *words])(), capsys.readouterr().out

    return ask


@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_installers_take_both_sides_and_nothing_in_the_window(desk, ask, installer):
    pytest.importorskip(installer)
    for version in RELEASES:
        make_wheel(desk.wheels, "lib", version)
    desk.write("", "constraints.txt").write_text(ask(WINDOW)[1])
    tool = [sys.executable, "-m", "pip", "install"] if installer == "pip" else [find_uv_bin(), "pip", "install"]
    tool += ["--python", sys.executable] if installer == "uv" else ["--disable-pip-version-check"]
    tool += ["--dry-run", "--no-index", "--no-cache-dir", "--find-links", "wheels", "-c", "constraints.txt"]
    for wanted, expected in [("lib", "1.3.1"), ("lib<1.3.1", "1.1+cpu")]:
        done = subprocess.run([*tool, wanted], cwd=desk.folder, env=desk.env, capture_output=True, text=True)
        assert re.findall(r"(?:Would install lib-|\+ lib==)(\S+)", done.stdout + done.stderr) == [expected], done.stderr


def test_uv_takes_the_pyproject_form(desk, ask):
    desk.plant({"1.1": "", "1.2": ""}, "dep")
    text = ask(blamed(finding("+x"), "dep 1.1 1.2"), "--format", "pyproject")[1]
    desk.write(text.replace("[project]", '[project]\nname = "mine"\nversion = "1"'), "pyproject.toml")
    command = [find_uv_bin(), "pip", "compile", "pyproject.toml", "--no-index", "--no-cache", "-f", "wheels"]
    done = subprocess.run(
        [*command, "-p", sys.executable], cwd=desk.folder, env=desk.env, capture_output=True, text=True
    )
    assert "dep==1.1" in done.stdout, done.stderr


def test_conda_reads_the_window_as_pip_does(ask):
    (spec,) = yaml.safe_load(ask(WINDOW, "--format", "conda")[1])["dependencies"]
    allowed = VersionSpec(MatchSpec(spec).version).matches
    assert [each for each in ["1.1", "1.2", "1.2.1", "1.3", "1.3.1"] if allowed(Version(each))] == ["1.1", "1.3.1"]


def test_each_format_has_its_own_place_for_python_and_for_other_builds(ask):
    found = blamed(
        finding("+x", packages={"lib": Listing(builds=("lib-cpu",), conda="pylib")}), "lib 0 1, python 3.9 3.10"
    )
    assert ask(found)[1].splitlines()[-2:] == ["lib<=0", "lib-cpu<=0"]
    project = tomllib.loads(ask(found, "--format", "pyproject")[1])["project"]
    assert project == {"requires-python": "<3.10", "dependencies": ["lib<=0"]}
    assert yaml.safe_load(ask(found, "--format", "conda")[1]) == {"dependencies": ["pylib<=0", "python<3.10"]}
    package, python = json.loads(ask(found, "--format", "renovate")[1])["packageRules"]
    assert (package["matchPackageNames"], package["allowedVersions"]) == (["lib", "lib-cpu"], "<=0")
    assert [each for each in ("3.9.2", "3.10.1") if re.search(python["allowedVersions"].strip("/"), each)] == ["3.9.2"]
    assert [each["recommended"] for each in json.loads(ask(found, "--json")[1])["pins"]] == ["0", "3.9"]


def test_bad_input_and_no_answer(ask):
    with pytest.raises(UsageError, match="none of constraints"):
        ask(WINDOW, "--format", "poetry")
    assert ask(finding("+x", outcome="inconclusive"))[0] == 3
    assert "\n-r" not in ask(amended(blamed(finding("+x"), "dep 1 2"), axis="lib\n-r x"))[1]


def test_a_stored_pin_cannot_carry_an_option_to_the_installer(tmp_path):
    result = saved(tmp_path / "results", ONLY_WITH_ITS_OWN_DEP) / "result.json"
    result.write_text(result.read_text().replace('"==1"', r'"==1\n--index-url nowhere"'))
    with pytest.raises(UsageError, match="damaged"):
        commands.parse(["pin", str(result.parent)])()


def environment(folder, *installed):
    venv.create(folder, symlinks=True)
    for name, version in map(str.split, installed):
        record = next(folder.glob("lib/*/site-packages")) / f"{name}-{version}.dist-info"
        record.mkdir()
        (record / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n")
    return folder


@pytest.mark.parametrize(
    ("found", "installed", "status"),
    [
        (WINDOW, ["lib 1.3+cu121"], 4),
        (WINDOW, ["lib 1.1.7"], 4),
        (WINDOW, ["lib 1.1+cpu"], 0),
        (WINDOW, [], 0),
        (finding("++x", yanked=[1]), ["lib 1"], 0),
        (finding("+x", packages={"lib": Listing(alternatives=("lib-rocm",))}), ["lib_rocm 5"], 4),
        (blamed(finding("+x"), "dep 1 2"), ["lib 1", "dep 1"], 0),
        (blamed(finding("+x"), "a 1 2, b 1 2", cures=(("a",), ("b",))), ["a 2", "b 1"], 0),
        (blamed(finding("+x"), "a 1 2, b 1 2"), ["a 2", "b 1"], 4),
        (blamed(finding("+x"), "python 3.9 3.10"), [], 4),
        (blamed(finding("+x", axis="environment"), "dep - 2"), ["dep 2"], 4),
        (finding("+x", axis="env:PLANTED_MODE"), [], 4),
        (finding("+x", axis="cudnn"), [], 3),
        (finding("x.x"), ["lib 1"], 4),
        (finding("x.x"), ["lib 7"], 3),
        (finding("++"), ["lib 1"], 0),
        (finding("AA"), ["lib 2"], 3),
        (finding("A?A"), ["lib 1"], 3),
        (finding("x+.+"), ["lib 2"], 0),
        (finding("x+.+"), ["lib 4"], 3),
        (blamed(finding("+x"), "dep 1 2"), ["lib 2", "dep 1"], 3),
        (blamed(finding("+x"), "dep 1 2"), ["lib 1", "dep 0.9"], 3),
        (ONLY_WITH_ITS_OWN_DEP, ["lib 0", "dep 1"], 0),
        (ONLY_WITH_ITS_OWN_DEP, ["lib 0", "dep 2"], 4),
        (finding("+x", outcome="inconclusive"), ["lib 1"], 3),
    ],
)
def test_check(ask, tmp_path, monkeypatch, found, installed, status):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.setenv("VIRTUAL_ENV", str(environment(tmp_path / "venv", *installed)))
    monkeypatch.setenv("PLANTED_MODE", "1")
    code, out = ask(found, "--check")
    assert (code, f"{tmp_path}/venv/bin/python (VIRTUAL_ENV)" in out) == (status, True), out


def test_check_looks_past_the_tools_own_environment(ask, tmp_path, monkeypatch):
    tool, mine = environment(tmp_path / "tool", "lib 1.0"), environment(tmp_path / "mine", "lib 1.3")
    (tool / "uv-receipt.toml").touch()
    for name in ("VIRTUAL_ENV", "PYTHONPATH"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(sys, "prefix", str(tool))
    monkeypatch.setenv("PATH", f"{tool}/bin:{mine}/bin")
    code, out = ask(WINDOW, "--check", "--json")
    assert (code, json.loads(out)["check"]["python"]) == (4, f"{mine}/bin/python")
