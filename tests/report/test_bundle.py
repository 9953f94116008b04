"""`report`: the files of a bundle, its issue and its verification, from real searches."""

import json
import os
import shutil
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from report.bundles import EVERYTHING, LOCK, QUICK, SETUPS, VERIFY, assert_separates, calling, edit, report
from report.findings import MATRIX
from support import lint
from support.desk import PRINTS, values

from bisect_env.report.bundle import issue, markdown
from bisect_env.report.bundle.verify import SideResult


@pytest.fixture(scope="module")
def bundle(searched):
    desk, results = searched
    done = desk.call("report", results, "--out", "bundle", "--matrix", "matrix.yaml", *VERIFY, *EVERYTHING)
    assert done.code == 0, done.out + done.err
    return desk.folder / "bundle"


def test_the_sides_differ_in_the_culprit_alone(bundle):
    pins = [(bundle / side / "requirements.txt").read_text().split() for side in ("good", "bad")]
    assert pins == [["dep==1.1", "lib==1.1"], ["dep==1.2", "lib==1.1"]]
    assert [lint.problems(bundle / side) for side in ("good", "bad")] == [[], []]


def test_the_script_stands_alone(bundle):
    assert "sums[0][0] is 3.5 in place of 3.0" in assert_separates(bundle).stderr
    text = (bundle / "repro.py").read_text()
    assert "bisect" not in text
    assert text.strip() in (bundle / "issue.md").read_text()


def test_the_issue_is_in_the_culprits_form(bundle):
    text = (bundle / "issue.md").read_text()
    for part in (
        "# Wrong values in dep 1.2, not in dep 1.1: Adds things up\n",
        "differ in nothing else",
        "dep 1.2 made a deliberate change",
        "https://github.com/acme/dep/compare/v1.1...v1.2",
        "### Version\n\n1.2 (good side: 1.1)",
        "### Moon\n\nnot measured",
        "dep 1.2 in ",
        "`data/inputs.json`",
        "in fresh virtual environments",
    ):
        assert part in text


def test_the_verification_and_the_arrays_are_recorded(bundle):
    found = json.loads((bundle / "bundle.json").read_text())["verification"]
    assert (found["outcome"], found["backend"]) == ("verified", "venv")
    assert {name: side["exit_status"] for name, side in found["sides"].items()} == {"bad": 1, "good": 0}
    assert np.load(bundle / "bad/arrays/cpu.outputs.npz")["sums"].tolist() == [[3.5, 5.5]]


@pytest.mark.parametrize(
    ("vendor", "parts"),
    [
        (
            "tensorflow",
            ["Nightly?\n\nnot tested", "### TensorFlow version\n\nnot installed", "none (it ran on the CPU)"],
        ),
        ("keras", ["Backend: not measured", "Relative error: 0.1\n"]),
        ("tf-keras", ["### Describe the expected behavior"]),
        ("pytorch", ["### Versions", "was not collected", "the bad side is the wrong one"]),
        ("jax", ["### System info"]),
        ("rocm", ["### ROCm Version\n\nnone"]),
        ("cudnn", ["equal bits only within one", "CUDNN_LOGLEVEL_DBG=3"]),
    ],
)
def test_every_vendor_has_its_form(searched, tmp_path, vendor, parts):
    assert report(searched[1], tmp_path, "--vendor", vendor) == 0
    text = (tmp_path / "issue.md").read_text()
    assert [part for part in [*parts, "def reproduce():", "has not been run"] if part not in text] == []


def test_a_script_that_does_not_separate_the_sides_fails_verification(searched, results, tmp_path):
    probe = results / "probe/probe.py"
    probe.write_text(probe.read_text().replace("lib.value()", "lib.value() / (lib.value() - 1.5) * -0.5"))
    done = searched[0].call("report", results, "--out", tmp_path / "b", *VERIFY)
    assert (done.code, "fails for another reason" in done.out) == (3, True)
    assert "**Verification failed**" in (tmp_path / "b/issue.md").read_text()


def test_with_no_engine_and_no_wheel_nothing_is_verified(searched, results, tmp_path, monkeypatch):
    shutil.rmtree(results / "wheels")
    monkeypatch.setitem(searched[0].env, "DOCKER_HOST", f"unix://{tmp_path}/no.sock")
    done = searched[0].call("report", results, "--out", tmp_path / "b", "--verify", "--json")
    assert (done.code, done.json["verification"]["outcome"]) == (1, "not-run")
    assert "Dockerfiles are untried" in done.json["verification"]["summary"]


def test_long_and_hostile_output_stays_short_and_stays_text(results, tmp_path):
    for log in results.glob("boundaries/1/*/1-1.stdout"):
        log.write_text("````\n@someone <img src=x>\n" * 20_000)
    with (results / "probe/probe.py").open("a") as probe:
        probe.write("# padding\n" * 8000)
    assert report(results, tmp_path / "b") == 0
    text = (tmp_path / "b/issue.md").read_text()
    assert len(text.encode()) <= issue.MOST_BYTES
    assert "too long for this page" in text
    assert "@someone" not in "".join(text.split("`````")[::2])


def test_an_installation_cannot_stand_in_where_the_search_used_none(results, tmp_path, capsys):
    assert report(results, tmp_path / "b", "--verify", "--inherit", sys.executable) == 2
    assert "inherited no packages" in capsys.readouterr().err


def test_punctuation_stays_outside_a_titles_code():
    assert markdown.sentence("In image a/b:1, not in a/b:0: Sums") == "In image `a/b:1`, not in `a/b:0`: Sums"


@pytest.mark.parametrize("chatter", ["Step 9/25 : ENV A=1\n ---> Running in 5714fbecc99d\n", "Fetching a package\n"])
def test_a_failed_build_is_summed_up_by_its_cause(chatter):
    log = f"cannot build x:\n{chatter * 40}sh: tar: not found\nThe command '{'x' * 600}' returned a non-zero code: 127"
    summary = SideResult(problem=log).summary("bad")
    assert ("cannot build x:" in summary, "tar: not found The command returned" in summary) == (True, True)


def test_a_prebuilt_image_is_named_and_not_claimed(results, tmp_path):
    edit(results, SETUPS, (*LOCK, "system"), {"image": "vendor/nightly:7", "prebuilt": True})
    edit(results, SETUPS, (*LOCK, "inherited"), {"its": "1"})
    assert report(results, tmp_path / "b") == 0
    assert 'ARG BASE="vendor/nightly:7"' in (tmp_path / "b/bad/Dockerfile").read_text()
    assert "its" not in (tmp_path / "b/bad/requirements.txt").read_text()
    text = (tmp_path / "b/issue.md").read_text()
    assert ("names and cannot rebuild" in text, "pip install" in text) == (True, False)


def test_only_a_bundle_is_replaced(results, tmp_path, capsys):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/repro.py").write_text("mine")
    assert [report(results, place) for place in (tmp_path / "mine", results)] == [2, 2]
    assert (tmp_path / "mine/repro.py").read_text() == "mine"
    assert report(results, tmp_path / "b") == 0
    (tmp_path / "b/notes.txt").write_text("kept")
    assert report(results, tmp_path / "b", "--vendor", "jax") == 0
    assert (tmp_path / "b/notes.txt").exists()
    assert report(results, tmp_path / "c", "--vendor", "torch") == 2
    assert "Did you mean 'pytorch'?" in capsys.readouterr().err


def test_the_issue_names_the_versions_that_the_sides_have(results, tmp_path):
    edit(results, "case.json", ("exhibits", 0, "bad", "folder"), "boundaries/1/after")
    assert report(results, tmp_path / "b") == 0
    assert (tmp_path / "b/issue.md").read_text().startswith("# Wrong values in dep 1.3, not in dep 1.1")


def test_each_boundary_has_a_bundle_and_the_regression_leads(desk):
    desk.plant(values("0", "1", "2"))
    desk.write("import lib\nassert lib.value() == 1\n")
    desk.run(*QUICK, command="sweep")
    assert report(desk.folder / "out", desk.folder / "b") == 0
    found = json.loads((desk.folder / "b/bundle.json").read_text())
    assert [(each["sides"]["bad"], each["vendor"]) for each in (found, *found["others"])] == [
        ("lib 1.2", None),
        ("lib 1.0", None),
    ]
    assert_separates(desk.folder / "b/others/1", "AssertionError")


@pytest.mark.large
def test_a_fault_of_every_version_has_one_side(desk):
    desk.plant(values("2.0", "2.0"))
    desk.write(calling("lib.value()") + "def reference():\n    return 1.0\n")
    assert desk.run(*QUICK)["outcome"] == "everywhere"
    assert desk.call("report", "out", "--out", "b", *VERIFY).code == 0
    assert not (desk.folder / "b/good").exists()


@pytest.mark.large
def test_a_variable_is_set_by_each_side(desk):
    desk.plant(values("os.environ['MODE']"))
    desk.write(PRINTS)
    desk.run(*QUICK, "--with", "lib", axis="env:MODE=a,b")
    assert desk.call("report", "out", "--out", "b", *VERIFY).code == 0
    assert "env MODE=b python repro.py  # fails" in (desk.folder / "b/issue.md").read_text()


@pytest.mark.large
def test_docker_builds_both_sides_from_the_bundle(searched, base_image, tmp_path):
    done = searched[0].call("report", searched[1], "--out", tmp_path, "--verify", "--base-image", base_image, "--json")
    assert (done.code, done.json["verification"]["backend"]) == (0, "docker"), done.err


def test_an_inherited_installation_is_pinned_and_can_stand_in_for_an_index(desk, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "own"], check=True)
    python, site = tmp_path / "own/bin/python", next(tmp_path.glob("own/lib/*/site-packages"))
    desk.plant(values("0"), name="held")
    zipfile.ZipFile(next(desk.wheels.glob("held-*"))).extractall(site)
    desk.plant(values("1", "2"))
    desk.write("import held\n" + PRINTS)
    desk.run(*QUICK, "--inherit", python)
    verify = ("report", "out", "--out", "b", *VERIFY, "--offline", "--json")
    assert desk.call(*verify, "--find-links", "wheels").code == 0
    assert (desk.folder / "b/bad/requirements.txt").read_text() == "held==1.0\nlib==1.1\n"
    assert "which the bundle cannot rebuild" in (desk.folder / "b/issue.md").read_text()

    shutil.rmtree(desk.wheels)
    done = desk.call(*verify)
    assert (done.code, "add --inherit PYTHON" in done.err) == (1, True)
    done = desk.call(*verify, "--inherit", python)
    assert (done.code, done.json["verification"]["inherited"]) == (0, True)
    assert "Dockerfiles and requirements files are untried" in (desk.folder / "b/issue.md").read_text()

    shutil.rmtree(site / "held-1.0.dist-info")
    done = desk.call(*verify, "--inherit", python)
    assert (done.code, "held absent (recorded: 1.0)" in done.json["verification"]["summary"]) == (1, True)


def test_results_are_used_without_the_packages_that_an_offline_host_lacks(searched, tmp_path):
    lacking = "import sys; sys.modules.update(rattler=None, ray=None); from bisect_env import cli; sys.exit(cli.main())"
    desk, results = searched
    again = shutil.copytree(results, tmp_path / "again")
    for words in (["report", results, "--out", tmp_path / "b", *VERIFY], ["pin", results], ["merge", results, again]):
        done = subprocess.run([sys.executable, "-c", lacking, *words], env=desk.env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
    assert "--build-arg CONDA_CHANNELS" in (tmp_path / "b/bad/Dockerfile").read_text()


@pytest.mark.large
def test_big_data_is_named_by_its_hash_and_can_be_put_back(desk):
    desk.plant(values("1", "2"))
    with desk.write("", "weights.bin").open("wb") as stream:
        stream.truncate(120_000_000)
    desk.write("import lib, os\nprint(lib.value() * os.path.getsize('weights.bin'))")
    desk.run(*QUICK)
    verify = ("report", "out", "--out", "b", *VERIFY, "--json")
    done = desk.call(*verify)
    assert (done.code, done.json["not_included"][0]["size"]) == (1, 120_000_000)
    assert [path for name in ("out", "b") for path in (desk.folder / name).rglob("weights.bin")] == []
    os.link(desk.folder / "weights.bin", desk.folder / "b/data/weights.bin")
    assert desk.call(*verify).code == 0
    assert (desk.folder / "b/data/weights.bin").exists()


@pytest.mark.large
def test_a_quick_search_leaves_the_vendors_report_to_the_verification(desk):
    desk.plant(values("1", "2"), name="dep")
    desk.write(PRINTS.replace("lib", "dep"))
    desk.write(MATRIX, "matrix.yaml")
    desk.run(*QUICK, "--matrix", "matrix.yaml", axis="dep")
    assert not list(desk.folder.glob("out/**/environment-*"))
    assert desk.call("report", "out", "--out", "b", "--matrix", "matrix.yaml", *VERIFY).code == 0
    assert (desk.folder / "b/good/environment-acme.txt").read_text().startswith("dep 1.0 in")
