"""`report`, from real searches. Each repro.py is run here against both sides' planted code, with no install."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from report.made import MATRIX
from support import lint
from support.desk import PRINTS, releases, returning, values

from bisect_env import cli
from bisect_env.report.bundle import issue
from bisect_env.report.bundle.script import code

QUICK = ("--quick", "--min-rate", "0.99", "--confidence", "0.5")


def report(results, out, *flags):
    """In this process, which saves starting one."""
    return cli.main(["report", str(results), "--out", str(out), *map(str, flags)])


def repro(bundle, side, **env):
    """With the side's wheels, unpacked, and nothing else: not even this Python's own packages."""
    site = bundle.parent / f"{bundle.name}-{side}-site"
    for wheel in (bundle / side).glob("wheels/*.whl"):
        zipfile.ZipFile(wheel).extractall(site)
    python = Path(sys.base_prefix, "bin", "python3")
    variables = {"PYTHONPATH": str(site), "PATH": os.environ["PATH"], **env}
    return subprocess.run([python, bundle / "repro.py"], env=variables, capture_output=True, text=True, cwd="/")


def assert_parts(bundle, sign="Reproduced: "):
    good, bad = repro(bundle, "good"), repro(bundle, "bad")
    text = (bundle / "repro.py").read_text()
    assert good.returncode == 0, good.stderr + text
    assert bad.returncode != 0, bad.stdout + text
    assert sign in bad.stderr, bad.stderr + text
    assert "does not tell the sides apart" not in (bundle / "issue.md").read_text()
    return bad


@pytest.fixture(scope="module")
def bundle(searched):
    desk, results = searched
    done = desk.call("report", results, "--out", "bundle", "--matrix", "matrix.yaml", "--verify", "--backend", "venv")
    assert done.code == 0, done.out + done.err
    return desk.folder / "bundle"


def test_the_sides_differ_in_the_culprit_alone(bundle):
    pins = [(bundle / side / "requirements.txt").read_text().split() for side in ("good", "bad")]
    assert pins == [["dep==1.1", "lib==1.1"], ["dep==1.2", "lib==1.1"]]
    assert [lint.problems(bundle / side) for side in ("good", "bad")] == [[], []]


def test_the_script_stands_alone(bundle):
    assert "sums[0][0] is 3.5 in place of 3.0" in assert_parts(bundle).stderr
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


@pytest.fixture
def results(searched, tmp_path):
    return shutil.copytree(searched[1], tmp_path / "results")


def test_a_script_that_does_not_part_the_sides_fails_verification(searched, results, tmp_path):
    probe = results / "probe/probe.py"
    probe.write_text(probe.read_text().replace("lib.value()", "lib.value() / (lib.value() - 1.5) * -0.5"))
    done = searched[0].call("report", results, "--out", tmp_path / "b", "--verify", "--backend", "venv")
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


def edit(results, pattern, keys, value):
    for path in results.glob(pattern):
        inner = whole = json.loads(path.read_text())
        for key in keys[:-1]:
            inner = inner[key]
        inner[keys[-1]] = value
        path.write_text(json.dumps(whole))


SETUPS, LOCK = "boundaries/1/*/setup.json", ("setup", "lock")


@pytest.mark.parametrize(
    ("pattern", "keys", "value", "cause"),
    [
        ("case.json", ("probe", "files", "../result.json"), "x", "leads outside"),
        ("case.json", ("withheld",), ["../../private"], "leads outside"),
        ("case.json", ("exhibits",), [], "does not go with"),
        ("case.json", ("exhibits", 0, "bad", "folder"), "a\0", "leads outside"),
        ("case.json", ("exhibits", 0, "bad", "launches", 0, "env"), {"A=1 LD_PRELOAD": "x"}, "the variable"),
        ("case.json", ("exhibits", 0, "difference", "excess"), 0, "is damaged"),
        ("result.json", ("settings", "apt"), ["-oAPT::Update::Pre-Invoke::=id"], "the package"),
        (SETUPS, (*LOCK, "python"), "3.11; id", "the Python"),
        (SETUPS, (*LOCK, "target", "machine"), "$(id)", "the machine"),
        (SETUPS, (*LOCK, "inherited"), {"-r /etc/passwd #": "1"}, "the package"),
        (SETUPS, (*LOCK, "packages", 0, "url"), "https://example.invalid/${HOME}.whl", "the package"),
        (SETUPS, (*LOCK, "vendor", "find_links"), ["/home"], "the index"),
    ],
)
def test_a_strangers_words_stay_words(results, tmp_path, capsys, pattern, keys, value, cause):
    edit(results, pattern, keys, value)
    assert (report(results, tmp_path / "b"), cause in capsys.readouterr().err) == (2, True)
    assert not list((tmp_path / "b").glob("*"))


@pytest.mark.parametrize("name", ["result.json", "case.json", "probe/inputs.json", "boundaries/1/*/1-1.outputs.npz"])
@pytest.mark.parametrize("damage", ["link", "loop", "pipe"])
def test_only_plain_files_inside_the_folder_are_read(results, tmp_path, name, damage):
    for at, path in enumerate(list(results.glob(name))):
        outside = path.rename(tmp_path / str(at))
        os.mkfifo(path) if damage == "pipe" else path.symlink_to(outside if damage == "link" else path)
    assert report(results, tmp_path / "b") == 2


def test_the_issue_names_the_versions_that_the_sides_have(results, tmp_path):
    edit(results, "case.json", ("exhibits", 0, "bad", "folder"), "boundaries/1/after")
    assert report(results, tmp_path / "b") == 0
    assert (tmp_path / "b/issue.md").read_text().startswith("# Wrong values in dep 1.3, not in dep 1.1")


def test_a_parameter_may_have_the_name_of_a_keyword():
    assert code.keywords({"lambda": 0.1}) == '**{"lambda": 0.1}'


def calling(body):
    return f"import lib\ndef probe(mode=None):\n    return {body}\n"


def doing(statement):
    return f"import os, signal, sys, time\ndef value(*_):\n    {statement}\n    return 1\n"


FINE = doing("pass")
NOISY = "import lib, os, time\nprint('lib', lib.__version__, 'in', os.getcwd())\nprint('took %f s' % time.time())\n"
WRITES = "import lib\nopen('t.csv', 'w').write('step,loss\\n1,0.500\\n2,%.3f\\n' % lib.value())\n"
RARE = "import random\ndef value():\n    return 1 + (random.SystemRandom().random() < 0.6)\n"
large = pytest.mark.large
# The bodies of 1.0 and 1.1, the probe, flags, and what the bad side prints. Each costs a search, so most are opt-in.
CASES = {
    "printed": ([], values("0.5", "0.7"), NOISY + "print('step 1 loss: %.4f' % lib.value())\n", (), "is 0.7 in"),
    "unseeded": (
        [], values("0", "1"), "import lib, random, subprocess\nprint(random.random() + lib.value())\n", (), "Reproduced"
    ),
    "fixed error": ([], releases(doing("{}['k']"), FINE), PRINTS, ("--bad", "1.0", "--good", "1.1"), "KeyError"),
    "crash": ([], releases(FINE, doing("os.kill(os.getpid(), signal.SIGSEGV)")), PRINTS, (), "status -11"),
    "variants": (
        [],
        releases(FINE, "def value(mode):\n    return len(mode)\n"),
        calling("({'a.b': [lib.value(mode)]}, 'text')"),
        ("--variants", "mode=a,bb"),
        "is 2 in place of 1",
    ),
    "threshold": (
        [], values("0.9", "0.2"), "import lib\nprint('acc: 0.1\\nacc:', lib.value())\n",
        ("--bad-if", r"acc: (\S+) < 0.5"), "value = 0.2",
    ),
    "words": (large, values("'all ok'", "'all ok\\nbut odd'"), PRINTS, (), "Reproduced"),
    "integers": (large, values("3", "4"), NOISY + "print(lib.__version__, 'count', lib.value())", (), "is 4 in"),
    "returned": (large, values("[0.5] * 100", "[0.5] * 99 + [0.6]"), calling("lib.value()"), (), "result[99]"),
    "nan": (large, values("0.5", "float('nan')"), calling("{'x': lib.value()}"), (), "is nan"),
    "shape": (large, values("[1.0]", "[1.0, 1.0]"), calling("{'x': lib.value()}"), (), "Reproduced"),
    "dtype": (large, values("True", "'yes'"), calling("{'x': lib.value()}"), (), "is 'text'"),
    "missing": (large, values("{'x': 1, 'y': 2}", "{'x': 1}"), calling("lib.value()"), (), "y is None"),
    "clash": (large, values("1j", "2j"), "from math import *\nlen = 3\n" + calling("lib.value()"), (), "Reproduced"),
    "exit": (large, values("0", "7"), "import lib, sys\nsys.exit(lib.value())\n", (), ""),
    "assertion": (large, values("1", "2"), "import lib\ndef probe():\n    assert lib.value() == 1\n", (), "Assert"),
    "hang": (large, releases(FINE, doing("time.sleep(60)")), PRINTS, ("--timeout", "3"), "still running"),
    "cost": (large, values("1", "9"), "import lib\nprint('cost', lib.value())\n", ("--metric", r"cost (\S+)"), "= 9"),
    "returned cost": (large, values("1", "9"), calling("{'ms': [lib.value()]}"), ("--metric", "ms"), "= 9"),
    "time": (large, releases(FINE, doing("time.sleep(3)")), PRINTS, ("--metric", "time"), "Reproduced"),
    "memory": (large, releases(FINE, doing("b'x' * (200 << 20)")), PRINTS, ("--metric", "memory"), "Reproduced"),
    "unstable": (
        large, releases(returning("[0.5]"), returning("[random.SystemRandom().random()]")), calling("lib.value()"),
        ("--check", "unstable"), "Reproduced",
    ),
    "flaky": (
        large, releases(returning("1"), RARE), "import lib\nassert lib.value() == 1\n",
        ("--min-rate", "0.4", "--confidence", "0.99", "--bad", "1.1"), "Reproduced",
    ),
    "returned nan": (
        large, values("[1.0, 2.0]", "[float('nan'), 2.0]"), calling("{'x': lib.value()}"),
        ("--bad-if", "x is nan"), "nan",
    ),
    "table": (large, values("0.25", "0.75"), WRITES, ("--output", "*.csv"), "is 0.75 in place of 0.25"),
    "arguments": (
        large, values("1", "2"), "import lib, sys\nprint(__file__[-8:], lib.value() * int(sys.argv[1]))",
        ("--", "5"), "is 10",
    ),
}  # fmt: skip


@pytest.mark.parametrize(
    ("bodies", "probe", "flags", "sign"),
    [pytest.param(*case, id=name, marks=marks) for name, (marks, *case) in CASES.items()],
)
def test_each_symptom_fails_on_the_bad_side_alone(desk, bodies, probe, flags, sign):
    desk.plant(bodies)
    desk.write(probe)
    assert desk.run(*QUICK, *flags)["outcome"] == "found"
    assert report(desk.folder / "out", desk.folder / "b") == 0
    assert_parts(desk.folder / "b", sign)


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
    assert_parts(desk.folder / "b/others/1", "AssertionError")


@large
def test_a_fault_of_every_version_has_one_side(desk):
    desk.plant(values("2.0", "2.0"))
    desk.write(calling("lib.value()") + "def reference():\n    return 1.0\n")
    assert desk.run(*QUICK)["outcome"] == "everywhere"
    assert desk.call("report", "out", "--out", "b", "--verify", "--backend", "venv").code == 0
    assert not (desk.folder / "b/good").exists()


@large
def test_a_variable_is_set_by_each_side(desk):
    desk.plant(values("os.environ['MODE']"))
    desk.write(PRINTS)
    desk.run(*QUICK, "--with", "lib", axis="env:MODE=a,b")
    assert desk.call("report", "out", "--out", "b", "--verify", "--backend", "venv").code == 0
    assert "env MODE=b python repro.py  # fails" in (desk.folder / "b/issue.md").read_text()


@large
def test_another_machines_result_is_the_expected_one(desk):
    desk.plant(values("[1.0, float(os.path.exists(%r))]" % str(desk.folder / "flag")))  # noqa: UP031
    desk.write(calling("lib.value()"))
    desk.run(*QUICK)
    shutil.move(desk.folder / "out", desk.folder / "base")
    desk.write("", "flag")
    assert desk.run(*QUICK, "--fresh", "--baseline", "base")["outcome"] == "everywhere"
    assert desk.call("report", "out", "--out", "b", "--verify", "--backend", "venv").code == 0
    (desk.folder / "flag").unlink()
    assert repro(desk.folder / "b", "bad").returncode == 0


@large
def test_a_projects_tests_are_judged_one_by_one(desk):
    desk.plant(values("1", "2"))
    desk.write("[project]\nname = 'mine'\nversion = '1'\n", "mine/pyproject.toml")
    desk.write("from lib import value\n", "mine/src/mine/__init__.py")
    desk.write(
        "import mine\ndef test_never(): assert 0\ndef test_one(): assert mine.value() == 1\n", "mine/tests/test_it.py"
    )
    desk.stock("pytest")
    words = (
        "--cmd",
        "pytest -x tests",
        "--project",
        "mine",
        "--axis",
        "lib=1.0,1.1",
        "--out",
        "out",
        *desk.flags,
        *QUICK,
    )
    assert desk.call("run", *words).code == 0
    done = desk.call("report", "out", "--out", "b", "--verify", "--backend", "venv")
    assert done.code == 0, (desk.folder / "b/issue.md").read_text()
    assert "test_one fails" in (desk.folder / "b/bad/logs/verify.txt").read_text()


@large
@pytest.mark.parametrize(
    ("write", "sign"),
    [("save('y.npy', y)", "y.npy[1] is 2.0"), ("savez('y.npz', same=[1], y=y)", "y.npz[1] is 2.0")],
)
def test_arrays_in_files_are_read_again(desk, write, sign):
    desk.plant(values("1.0", "2.0"))
    desk.write(f"import lib, numpy\ny = numpy.array([0, lib.value()], 'float32')\nnumpy.{write}")
    desk.stock("numpy")
    assert desk.run(*QUICK, "--output", "y.np?", axis="lib=1.0,1.1")["outcome"] == "found"
    assert desk.call("report", "out", "--out", "b", "--verify", "--backend", "venv").code == 0
    assert sign in (desk.folder / "b/bad/logs/verify.txt").read_text()


@large
def test_docker_builds_both_sides_from_the_bundle(searched, base_image, tmp_path):
    done = searched[0].call("report", searched[1], "--out", tmp_path, "--verify", "--base-image", base_image, "--json")
    assert (done.code, done.json["verification"]["backend"]) == (0, "docker"), done.err


@large
def test_an_inherited_installation_is_pinned_and_said_to_be_one(desk, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "own"], check=True)
    desk.plant(values("0"), name="held")
    zipfile.ZipFile(next(desk.wheels.glob("held-*"))).extractall(next(tmp_path.glob("own/lib/*/site-packages")))
    desk.plant(values("1", "2"))
    desk.write("import held\n" + PRINTS)
    desk.run(*QUICK, "--inherit", tmp_path / "own/bin/python")
    assert desk.call("report", "out", "--out", "b", "--verify", "--backend", "venv", "--find-links", "wheels").code == 0
    assert (desk.folder / "b/bad/requirements.txt").read_text() == "held==1.0\nlib==1.1\n"
    assert "which the bundle cannot rebuild" in (desk.folder / "b/issue.md").read_text()


@large
def test_big_data_is_named_by_its_hash_and_can_be_put_back(desk):
    desk.plant(values("1", "2"))
    with desk.write("", "weights.bin").open("wb") as stream:
        stream.truncate(120_000_000)
    desk.write("import lib, os\nprint(lib.value() * os.path.getsize('weights.bin'))")
    desk.run(*QUICK)
    verify = ("report", "out", "--out", "b", "--verify", "--backend", "venv", "--json")
    done = desk.call(*verify)
    assert (done.code, done.json["not_included"][0]["size"]) == (1, 120_000_000)
    assert [path for name in ("out", "b") for path in (desk.folder / name).rglob("weights.bin")] == []
    os.link(desk.folder / "weights.bin", desk.folder / "b/data/weights.bin")
    assert desk.call(*verify).code == 0
    assert (desk.folder / "b/data/weights.bin").exists()


@large
def test_a_quick_search_leaves_the_vendors_report_to_the_verification(desk):
    desk.plant(values("1", "2"), name="dep")
    desk.write(PRINTS.replace("lib", "dep"))
    desk.write(MATRIX, "matrix.yaml")
    desk.run(*QUICK, "--matrix", "matrix.yaml", axis="dep")
    assert not list(desk.folder.glob("out/**/environment-*"))
    assert (
        desk.call("report", "out", "--out", "b", "--matrix", "matrix.yaml", "--verify", "--backend", "venv").code == 0
    )
    assert (desk.folder / "b/good/environment-acme.txt").read_text().startswith("dep 1.0 in")
