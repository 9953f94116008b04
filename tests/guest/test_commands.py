"""A command's end says as much as a script's, whatever lies between it and its Python."""

import signal

import pytest
from guest import jobs

SEGV = "import os, signal; os.kill(os.getpid(), signal.SIGSEGV)"


def run(folder, command, source="", python=jobs.PYTHONS[0], **more):
    words = ["sh", "-c", command] if isinstance(command, str) else command
    return jobs.run(folder, source, python=python, script="", command=words, **more)


@pytest.mark.parametrize(
    ("command", "source", "ending"),
    [
        (["python", "script.py"], "raise SystemExit(3)", (3, None, None)),
        (["python", "-m", "script"], "assert False", (1, None, "assertion")),
        (["python", "-Wignore", "-uc", "import json; json.loads('')"], "", (1, None, "library")),
        (["python", "-c", "assert False"], "", (1, None, "assertion")),
        (["python", "-m", "absent"], "", (1, None, "environment")),
        (["python", "absent.py"], "", (1, None, "probe")),
        (["python", "script.py"], SEGV, (None, signal.SIGSEGV, None)),
        (["no-such-program"], "", (1, None, "environment")),
        ("true && no-such-program", "", (1, None, "environment")),
        ("python script.py | cat", "1 / 0", (1, None, "probe")),
        ("python script.py; echo done", SEGV, (None, signal.SIGSEGV, None)),
        ("python script.py; echo done", "raise SystemExit(125)", (125, None, None)),
        ("true && python script.py", "raise SystemExit(139)", (139, None, None)),
        ("python script.py || echo handled", "1 / 0", (0, None, None)),
        ("sh -c 'kill -SEGV $$'; exit $?", "", (None, signal.SIGSEGV, None)),
        ("python script.py | grep -q right", "print('wrong')", (1, None, None)),
    ],
    ids=lambda value: str(value)[:40],
)
def test_how_it_ends(tmp_path, command, source, ending):
    done = run(tmp_path, command, source)
    assert (done.status["exit_code"], done.status["signal"], done.raised and done.raised["origin"]) == ending


@pytest.mark.parametrize("python", jobs.PYTHONS)
def test_python_is_the_environments_with_its_options_and_switches(tmp_path, python):
    source = "import colorsys, sys; print(sys.argv, sys.executable, __name__, __debug__, colorsys.switched)"
    command = "python3 -O script.py 'a b' && echo 'print(6 * 7)' | python -"
    done = run(tmp_path, command, source, python, after_import={"colorsys": "colorsys.switched = 1"})
    executable = done.text("stdout").split()[3]
    assert done.text("stdout") == f"['script.py', 'a b'] {executable} __main__ False 1\n42\n"
    assert executable.rpartition("/")[2] == python.rpartition("/")[2]


def test_a_project_comes_first_in_every_process(tmp_path):
    files = {"src/colorsys.py": "WHOSE = 'mine'"}
    source = """
        import colorsys, subprocess, sys
        print(colorsys.WHOSE, flush=True)
        subprocess.check_call([sys.executable, "-c", "import colorsys; print(colorsys.WHOSE)"], cwd="/")
    """
    assert jobs.run(tmp_path, source, files, search_paths={"PYTHONPATH": "src"}).text("stdout") == "mine\nmine\n"


def test_a_download_that_was_not_fetched_is_a_lack_of_the_environment(tmp_path):
    source = "import urllib.error\ntry:\n raise urllib.error.URLError('x')\nexcept OSError:\n raise ValueError('y')"
    assert jobs.run(tmp_path, source, offline=True).raised["origin"] == "environment"
