"""repro.py for each symptom and each kind of probe, from real searches."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from report.bundles import QUICK, VERIFY, assert_separates, calling, edit, report, repro
from support.desk import PRINTS, Desk, releases, returning, values

from bisect_env.compare.wording import describe
from bisect_env.model.finding import Difference
from bisect_env.report.bundle.repro import writer


def test_a_parameter_may_have_the_name_of_a_keyword():
    assert writer.keywords({"lambda": 0.1}) == '**{"lambda": 0.1}'


def doing(statement):
    return f"import os, signal, sys, time\ndef value(*_):\n    {statement}\n    return 1\n"


FINE = doing("pass")
NOISY = "import lib, os, time\nprint('lib', lib.__version__, 'in', os.getcwd())\nprint('took %f s' % time.time())\n"
WRITES = "import lib\nopen('t.csv', 'w').write('step,loss\\n1,0.500\\n2,%.3f\\n' % lib.value())\n"
RARE = "import random\ndef value():\n    return 1 + (random.SystemRandom().random() < 0.6)\n"
large = pytest.mark.large
# The bodies of 1.0 and 1.1, the probe, flags, and what the bad side prints. Each costs a search, so most are opt-in.
CASES = {
    "printed": ([], values("0.5", "0.7"), NOISY + "print('step 1 loss: %.4f' % lib.value())\n", (), "loss is 0.7 in"),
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
        [], values("0.9", "0.2"), "import lib\nprint('acc: 0.1\\nacc:', lib.value(), '\\nacc: info')\n",
        ("--bad-if", r"acc: (\S+) < 0.5"), "value = 0.2",
    ),
    "limit on a column": (
        [], values("0.25", "0.75"), WRITES, ("--output", "t.csv", "--bad-if", "t.csv:loss > 0.5"), "value = 0.75"
    ),
    "pattern in a table": (
        [], values("0.25", "0.75"), WRITES, ("--output", "t.csv", "--bad-if", r"^2,(\S+) > 0.5"), "value = 0.75"
    ),
    "cost in a column": (
        [], values("0.5", "9.5"), WRITES, ("--output", "t.csv", "--metric", "t.csv:loss"), "value = 5"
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
    assert_separates(desk.folder / "b", sign)


@pytest.mark.large
def test_another_machines_result_is_the_expected_one(desk):
    desk.plant(values("[1.0, float(os.path.exists(%r))]" % str(desk.folder / "flag")))  # noqa: UP031
    desk.write(calling("lib.value()"))
    desk.run(*QUICK)
    shutil.move(desk.folder / "out", desk.folder / "base")
    desk.write("", "flag")
    assert desk.run(*QUICK, "--fresh", "--baseline", "base")["outcome"] == "everywhere"
    assert desk.call("report", "out", "--out", "b", *VERIFY).code == 0
    (desk.folder / "flag").unlink()
    assert repro(desk.folder / "b", "bad").returncode == 0


@pytest.mark.large
def test_a_projects_tests_are_judged_one_by_one(desk):
    desk.plant(values("1", "2"))
    desk.write("[project]\nname = 'mine'\nversion = '1'\n", "mine/pyproject.toml")
    desk.write("from lib import value\n", "mine/src/mine/__init__.py")
    desk.write(
        "import mine\ndef test_never(): assert 0\ndef test_one(): assert mine.value() == 1\n", "mine/tests/test_it.py"
    )
    desk.stock("pytest")
    question = ("--cmd", "pytest -x tests", "--project", "mine", "--axis", "lib=1.0,1.1")
    assert desk.call("run", *question, "--out", "out", *desk.flags, *QUICK).code == 0
    done = desk.call("report", "out", "--out", "b", *VERIFY)
    assert done.code == 0, (desk.folder / "b/issue.md").read_text()
    assert "test_one fails" in (desk.folder / "b/bad/logs/verify.txt").read_text()


@pytest.mark.large
@pytest.mark.parametrize(
    ("write", "sign"),
    [
        ("save('y.npy', y)", "y.npy[1] is 2.0"),
        ("savez('y.npz', same=[1], y=y)", "y.npz[1] is 2.0"),
        ("savez('y.npz', **{'dense/kernel:0': y})", "y.npz[1] is 2.0"),
        ("savez('y.npz', **{'y' * int(y[1]): y[0]})", "y.npz is"),
        ("save('y.npy', y.view([('x', 'f4'), ('y', 'f4')]))", "y.npy[0] is 2.0"),
        ("savez('y.npz', rows=y.view([('x', 'f4'), ('y', 'f4')]))", "y.npz[0] is 2.0"),
        ("save('y.npy', y.astype(int).astype('datetime64[D]'))", "y.npy[1] is 2 "),
        ("save('y.npy', numpy.array(['ant', 'bee', 'cat'])[y.astype(int)])", "'cat'"),
        ("save('y.npy', numpy.array(['ant', 'bee', 'cat'])[y.astype(int).repeat(20000)])", "y.npy is"),
    ],
)
def test_arrays_in_files_are_read_again(desk, write, sign):
    desk.plant(values("1.0", "2.0"))
    desk.write(f"import lib, numpy\ny = numpy.array([0, lib.value()], 'float32')\nnumpy.{write}")
    desk.stock("numpy")
    assert desk.run(*QUICK, "--output", "y.np?", axis="lib=1.0,1.1")["outcome"] == "found"
    assert desk.call("report", "out", "--out", "b", *VERIFY).code == 0
    assert sign in (desk.folder / "b/bad/logs/verify.txt").read_text()


def test_a_limit_on_every_number_of_a_long_text_of_format_1_is_refused(results, tmp_path, capsys):
    for at, name in enumerate(["t.log:words", "t.log:numbers"]):
        edit(results, "boundaries/1/*/?-1.json", ("run", "outputs", at, "name"), name)
        edit(results, "boundaries/1/*/?-1.json", ("run", "outputs", at, "file"), "t.log")
    edit(results, "result.json", ("settings", "bad-if"), ["t.log:numbers > 5"])
    assert (report(results, tmp_path / "b"), "with a pattern" in capsys.readouterr().err) == (2, True)


EVERY_KIND = """
import logging, sys, time, numpy as np, lib, helper
from PIL import Image
n = lib.value()
long = np.ones(2000, "float32")
long[700] = n / 3
logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
quiet = logging.getLogger("quiet")
quiet.propagate = False
quiet.addHandler(logging.NullHandler())
print("lib", lib.__version__, "took %f s" % time.time())
for step in range(3):
    print("weights", step,
          long if step == 2 else np.ones(2000, "float32"))
    quiet.info("hidden %s of %d", [0.5, n * 1.5 if step else 0.5], 7)
print(f"all: {dict(formatted=long)}")
print("covered", np.ma.array(np.zeros(2000), mask=long > 0.5))
helper.show(long * 3)
logging.info("accuracy: %s", n / 4)
print("error", n / 8, file=sys.stderr)
print("red%s, green" % (" " * (n - 1)))
print("loss", 0.25 if n == 1 else float("nan"))
{"count": n * 11}
Image.new("RGB", (4, 4), (0, 0, n)).save("picture.png")
np.save("pixels_%s.npy" % lib.__version__, [0.0, n])
open("t.csv", "w").write("step,label\\n1,%s\\n" % ["cat", "dog"][n - 1])
"""
RETURNED = """
import numpy as np, lib
from PIL import Image
def probe():
    n = lib.value()
    print("beside", n / 2)
    return {"m": np.ma.array([0.0, 0.0], mask=[0, n - 1]), "image": Image.new("L", (2, 2), n)}
"""


@pytest.fixture(scope="module")
def observed(tmp_path_factory):
    """Two searches, in which all moves at once. They borrow numpy and Pillow from this Python."""
    folder = tmp_path_factory.mktemp("observed")
    desk = Desk(folder, folder / "cache")
    desk.plant({"1.1": returning("2")})
    desk.plant({"1.0": "import warnings\nwarnings.warn('n will change', FutureWarning)\n" + returning("1")})
    desk.write("def show(values):\n    print('helped', values)\n", "helper.py")
    outputs = [word for name in ("*.png", "*.npy", "*.csv") for word in ("--output", name)]
    for name, probe, flags in (("script", EVERY_KIND, outputs), ("function", RETURNED, [])):
        desk.write(probe)
        assert desk.run(*QUICK, "--inherit", sys.executable, *flags)["outcome"] == "found"
        shutil.move(folder / "out", folder / name)
    return folder


@pytest.mark.parametrize(
    ("search", "start", "sign"),
    [
        ("script", "weights", "weights is 0.6666666865348816 in place of 0.3333333432674408"),
        ("script", "hidden", "hidden is 3.0 in place of 1.5"),
        ("script", "formatted", "is 0.6666666865348816 in place of 0.3333333432674408"),
        ("script", "mask", "is 'True' in place of 'False'"),
        ("script", "helped", "helped is 2.0 in place of 1.0"),
        ("script", "accuracy", "accuracy is 0.5 in place of 0.25"),
        ("script", "error", "error is 0.25 in place of 0.125"),
        ("script", "red", "is 'red , green' in place of 'red, green'"),
        ("script", "loss", "loss is nan in place of 0.25"),
        ("script", "count", "count is 22 in place of 11"),
        ("script", "picture.png", "picture.png[0][0][2] is 2 in place of 1"),
        ("script", "pixels_", "pixels_<version>.npy[1] is 2.0 in place of 1.0"),
        ("script", "dog", "t.csv is 'dog' in place of 'cat'"),
        ("function", "beside", "beside is 1.0 in place of 0.5"),
        ("function", "m.mask", "m.mask[1] is True in place of False"),
        ("function", "image", "image[0][0] is 2 in place of 1"),
    ],
)
def test_each_kind_of_observation_can_be_the_check(observed, tmp_path, search, start, sign):
    results = shutil.copytree(observed / search, tmp_path / "results")
    moved = json.loads((results / "result.json").read_text())["boundaries"][0]["differences"]
    chosen = next(each for each in moved if start in describe(Difference(**each)))
    edit(results, "case.json", ("exhibits", 0, "difference"), chosen)
    assert report(results, tmp_path / "b") == 0
    assert_separates(tmp_path / "b", sign, packages=Path(np.__file__).parents[1])


def test_the_issue_lists_all_that_moved_and_the_warning_that_went(observed, tmp_path):
    assert report(observed / "function", tmp_path) == 0
    text = (tmp_path / "issue.md").read_text()
    parts = ["beside 0.5 -> 1.0", "m.mask differs in 1 of 2", "image differs in 4 of 4"]
    parts += ["Only the good side prints:\n\n```text\nFutureWarning: n will change"]
    assert [part for part in parts if part not in text] == []


def test_records_of_what_was_printed_are_kept_once(observed):
    runs = [json.loads(path.read_text())["run"] for path in observed.glob("function/runs/*/*-1.json")]
    kept = {path.name for path in observed.glob("function/said/*")}
    assert (len(runs) > 2, len(kept), kept) == (True, 2, {f"{run['said']}.jsonl.gz" for run in runs})
