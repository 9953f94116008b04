"""The whole command, results folder included, under probes and axes that are too much for the usual tests."""

import os
import sys

import pytest
from support.desk import edges, releases, values

pytestmark = pytest.mark.large

MEASURED = """
import atexit, pathlib, resource, runpy
own = lambda: resource.getrusage(resource.RUSAGE_SELF)
atexit.register(lambda: pathlib.Path("cost").write_text("%d %f" % (own().ru_maxrss >> 10, own().ru_utime)))
runpy.run_module("bisect_env", run_name="__main__")
"""
MOST_MEGABYTES = 300
GIGABYTE = "import lib, numpy as np\na = np.ones(250_000_000, 'f4')\na[-1] = lib.value()\n"
LOG = "import lib\ntext = ''.join('step %d loss %.5f\\n' % (i, 1 / (i + 1)) for i in range(50000))\n"


def measured(desk, *words, command="run"):
    """The result, and the megabytes and CPU-seconds of the tool's own process."""
    desk.python = [sys.executable, "-c", MEASURED]
    result = desk.run("--quick", "--min-rate", "0.99", *words, command=command)
    megabytes, seconds = map(float, (desk.folder / "cost").read_text().split())
    print(f"{megabytes:.0f} MB, {seconds:.1f} CPU-s, {result['runs']} runs")
    return result, megabytes, seconds


@pytest.mark.parametrize(
    ("source", "flags"),
    [
        pytest.param(GIGABYTE + "def probe(): return a", (), id="1 GB returned"),
        pytest.param(GIGABYTE + "np.save('a.npy', a)", ("--output", "a.npy", "--env", "TOKEN"), id="1 GB written"),
        pytest.param(GIGABYTE + "def probe(): return a", ("--bad-if", "result is nan"), id="1 GB judged"),
        pytest.param("import lib\ndef probe(): return 'word ' * 10**8 + str(lib.value())", (), id="500 MB of text"),
        pytest.param(LOG + "for _ in range(180): print(text)\nprint(lib.value())", (), id="200 MB printed"),
        pytest.param(LOG + "print(text * 3, lib.value())", (), id="3 MB printed"),
        pytest.param("import lib\nprint(list(range(400_000)), lib.value())", (), id="3 MB on one line"),
    ],
)
def test_memory_is_bounded(desk, source, flags):
    desk.plant(values("1.0", "float('nan')"))
    desk.write(source)
    desk.env["TOKEN"] = os.urandom(8).hex()
    result, megabytes, _ = measured(desk, "--inherit", sys.executable, *flags)
    assert [edge[:3] for edge in edges(result)] == [("1.0", "1.1", "values")]
    assert megabytes < MOST_MEGABYTES


def many(desk, count):
    """Each rounds 20 of the 1,000 outputs in its own way, and from two thirds on one of them is wrong."""
    body = "def value(at): return [at + 1 + {0} * 1e-9 * (at < 20), 2.0 + (at == 700 and {0} >= {1})]".format
    desk.plant(releases(*(body(minor, count * 2 // 3) for minor in range(count))))
    desk.write("import lib\ndef probe(): return {'y%d' % at: lib.value(at) for at in range(1000)}")


@pytest.mark.parametrize("command", ["run", "sweep"])
def test_640_releases_with_1000_outputs(desk, command):
    many(desk, 640)
    result, megabytes, _ = measured(desk, command=command)
    assert edges(result) == [("1.425", "1.426", "values", "changed")]
    assert result["boundaries"][0]["difference"]["output"] == "y700"
    assert result["builds"] == 640 if command == "sweep" else result["builds"] < 30
    assert megabytes < MOST_MEGABYTES
