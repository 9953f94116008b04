import signal
import subprocess
import time
from pathlib import Path

import pytest
from guest import jobs

LINGERER = """
import os, subprocess, sys, time
child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"], start_new_session=True)
with open("pids.draft", "w") as stream:
    stream.write("%d %d" % (os.getpid(), child.pid))
os.rename("pids.draft", "pids")
"""


@pytest.fixture(params=jobs.PYTHONS)
def run(request, tmp_path):
    return lambda *arguments, **job: jobs.run(tmp_path, *arguments, python=request.param, **job)


def survivors(folder):
    return [pid for pid in (folder / "work/pids").read_text().split() if Path("/proc", pid).exists()]


def test_a_script_runs_as_main_with_its_arguments_modules_and_variables(run):
    source = """
        import os, sys, beside
        print(__name__, sys.argv, beside.VALUE, os.getcwd(), os.path.expanduser("~"))
        print([os.environ[name] for name in ("PATH", "LD_LIBRARY_PATH", "WORD")])
        print("to stderr", file=sys.stderr)
    """
    env = {"PATH": "/a", "LD_LIBRARY_PATH": "/b", "WORD": "naïve"}
    result = run(source, {"beside.py": "VALUE = 7"}, args=["-n", "1"], env=env)
    assert result.text("stdout") == "__main__ ['script.py', '-n', '1'] 7 <work> <home>\n['/a', '/b', 'naïve']\n"
    assert result.text("stderr") == "to stderr\n"
    assert (result.status["exit_code"], result.status["signal"], result.raised) == (0, None, None)


def test_a_path_is_hidden_only_where_it_is_whole(run, tmp_path):
    printed = run("import os; print(*(os.getcwd() + end for end in ('/a', '.', 'er', '.old')))").text("stdout")
    assert printed == f"<work>/a <work>. {tmp_path}/worker {tmp_path}/work.old\n"


def test_the_guest_neither_hides_a_module_of_the_probe_nor_offers_its_own(run):
    source = "import importlib.util, describe; print(describe.MINE, importlib.util.find_spec('supervise'))"
    assert run(source, {"describe.py": "MINE = 1"}, env={"PYTHONSAFEPATH": "1"}).text("stdout") == "1 None\n"


@pytest.mark.parametrize(
    ("source", "exit_code", "number"),
    [
        ("raise SystemExit(139)", 139, None),
        ("import os; os._exit(3)", 3, None),
        ("import ctypes; ctypes.string_at(0)", None, signal.SIGSEGV),
        ("import os; os.abort()", None, signal.SIGABRT),
        ("import os; os.kill(os.getpid(), 9)", None, signal.SIGKILL),
        ("import os; os.closerange(0, 100)", 0, None),
    ],
)
def test_an_exit_status_is_told_from_a_signal(run, source, exit_code, number):
    status = run(source).status
    assert (status["exit_code"], status["signal"], status["timed_out"]) == (exit_code, number, False)


def test_a_crash_leaves_its_traceback_on_stderr(run):
    stderr = run("import ctypes\nctypes.string_at(0)").text("stderr")
    assert stderr.startswith("Fatal Python error: Segmentation fault")
    assert '"<work>/script.py", line 2' in stderr
    assert "\0" not in stderr


def test_a_timeout_is_not_a_signal(run):
    status = run("import signal, time; signal.signal(15, signal.SIG_IGN); time.sleep(600)", timeout=0.3).status
    assert (status["exit_code"], status["signal"], status["timed_out"]) == (None, None, True)


@pytest.mark.parametrize(
    ("source", "kind", "origin"),
    [
        ("1 / 0", "ZeroDivisionError", "probe"),
        ("def (", "SyntaxError", "probe"),
        ("assert 1 == 2", "AssertionError", "assertion"),
        ("import unittest; unittest.TestCase().assertEqual(1, 2)", "AssertionError", "assertion"),
        ("import fractions; fractions.Fraction('x')", "ValueError", "library"),
        ("import no_such_module", "Error", "environment"),
        ("import argparse; argparse.ArgumentParser().parse_args(['--x'])", "SystemExit", "probe"),
    ],
)
def test_an_exception_is_recorded_with_whose_it_is(run, source, kind, origin):
    result = run(source)
    assert result.raised["type"].endswith(kind)
    assert result.raised["origin"] == origin
    assert "execute.py" not in result.raised["traceback"]
    assert result.status["exit_code"]


def test_a_lingering_child_is_killed_and_not_waited_for(run, tmp_path):
    assert run(LINGERER).status["exit_code"] == 0
    assert survivors(tmp_path) == []


@pytest.mark.parametrize("end", [lambda process: process.stdin.close(), subprocess.Popen.terminate])
def test_everything_ends_when_the_host_goes(tmp_path, end):
    jobs.lay_out(tmp_path, LINGERER + "time.sleep(600)", lifeline=True)
    with subprocess.Popen(jobs.command(tmp_path), stdin=subprocess.PIPE, stderr=subprocess.DEVNULL) as supervisor:
        while not (tmp_path / "work/pids").exists():
            assert supervisor.poll() is None
            time.sleep(0.01)
        end(supervisor)
        assert supervisor.wait(60) == 1
    assert survivors(tmp_path) == []
    assert not (tmp_path / "out/status.json").exists()


def test_big_output_keeps_both_ends(run):
    result = run("print('first'); [print('x' * 99999) for _ in range(400)]; print('last')")
    stdout = result.text("stdout")
    assert stdout.startswith("first\n") and stdout.endswith("last\n") and "dropped" in stdout
    assert result.status["truncated"] and len(stdout) < 33 << 20


@pytest.mark.parametrize("method", ["fork", "spawn"])
@pytest.mark.parametrize("entry", ["if __name__ == '__main__':", "def probe():"])
def test_worker_processes_find_the_probes_functions(run, method, entry):
    source = f"""
        import multiprocessing
        def double(x):
            return 2 * x
        {entry}
            with multiprocessing.get_context("{method}").Pool(2) as pool:
                print(pool.map(double, [1, 2]))
    """
    assert run(source).text("stdout") == "[2, 4]\n"
