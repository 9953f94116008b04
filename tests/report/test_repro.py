"""repro.py for each symptom and each kind of probe, from real searches."""

import shutil

import pytest
from report.bundles import QUICK, VERIFY, assert_separates, calling, report, repro
from support.desk import PRINTS, releases, returning, values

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


def test_a_limit_on_every_number_of_a_long_text_is_refused(desk, capsys):
    desk.plant(values("1", "9"))
    desk.write("import lib\nopen('t.log', 'w').write('step done\\n' * 30000 + str(lib.value()))")
    assert desk.run(*QUICK, "--output", "t.log", "--bad-if", "t.log:numbers > 5")["outcome"] == "found"
    assert (report(desk.folder / "out", desk.folder / "b"), "with a pattern" in capsys.readouterr().err) == (2, True)
