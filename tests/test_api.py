"""`bisect_env.run`, `sweep` and `load`, as a notebook calls them: in this process, with no command line."""

import os
import signal
import subprocess
import sys
import time
import traceback
from pathlib import Path

import pytest
from support.desk import PRINTS, ROOT, values

import bisect_env
from bisect_env.investigate.question import probe_input

HERE = {"axis": "lib", "backend": "venv", "device": "cpu", "jobs": 1, "min_rate": 0.99, "find_links": Path("wheels")}


@pytest.fixture(autouse=True)
def at_the_desk(desk, monkeypatch):
    monkeypatch.setattr(os, "environ", desk.env)
    monkeypatch.chdir(desk.folder)
    desk.plant(values(1, 1, 2))


def test_run_gives_what_the_command_does_and_load_reads_it_again(desk, capsys):
    desk.write("import lib\ndef probe(code, size):\n    assert (code, size) == ('007', [2])\n    return lib.value()")
    result = bisect_env.run(Path("probe.py"), **HERE, good="1.0", param={"code": "007", "size": (2,)})
    (boundary,) = result.boundaries
    assert (result.outcome, result.constraints, result.pin.proved) == ("found", ["lib<=1.1"], True)
    assert boundary.culprits == (bisect_env.Change("lib", "1.1", "1.2"),)
    assert bisect_env.load(result.folder).boundaries == result.boundaries
    assert repr(result).startswith("lib 1.1 -> 1.2: wrong values, introduced")
    printed = capsys.readouterr()
    assert (printed.out, "lib 1.2: " in printed.err) == ("", True)


def test_an_interrupt_keeps_what_is_known_and_the_same_call_carries_on(desk):
    desk.write(PRINTS)
    handler = signal.getsignal(signal.SIGINT)

    def interrupt(line):
        if line.startswith("lib 1.2"):
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        bisect_env.sweep("probe.py", **HERE, out="out", progress=interrupt)
    assert (bisect_env.load("out").stopped, signal.getsignal(signal.SIGINT)) == ("interrupted", handler)
    assert bisect_env.sweep("probe.py", **HERE, out="out", quick=True, progress=None).outcome == "found"


@pytest.mark.parametrize(
    ("keywords", "named"),
    [
        ({"max_build": 3}, "max-builds"),
        ({"python": 3.10}, "in quotes"),
        ({"with_": ["a b"]}, "expected a requirement"),
        ({"args": "--epochs 3"}, "a list of words"),
    ],
)
def test_bad_input_is_named(desk, keywords, named):
    desk.write(PRINTS)
    with pytest.raises(bisect_env.UsageError) as caught:
        bisect_env.run("probe.py", **HERE, **keywords)
    assert named in "".join(traceback.format_exception_only(caught.value))


def test_a_folder_of_format_1_loads():
    result = bisect_env.load(ROOT / "tests/formats/1/results")
    assert (result.outcome, f"Pin: {result.constraints[0]} (not proved" in repr(result)) == ("found", True)


def test_importing_the_package_loads_nothing_slow():
    code = "import sys, bisect_env; print({'numpy', 'pydantic', 'docker', 'yaml', 'typer'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True, cwd=ROOT).strip() == "set()"


def test_the_duration_includes_reading_the_probe(desk, monkeypatch):
    read, clock, delay = probe_input.read, time.monotonic, []
    monkeypatch.setattr(probe_input, "read", lambda *given: delay.append(1000) or read(*given))
    monkeypatch.setattr(time, "monotonic", lambda: clock() + sum(delay))
    result = bisect_env.run(desk.write(PRINTS), **HERE, quick=True)
    assert result.seconds == bisect_env.load(result.folder).seconds > 1000
