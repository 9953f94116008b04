"""How projects, commands and notebooks are read. Nothing is installed."""

import json
import os
import subprocess
import sys
from pathlib import Path
from unittest.mock import patch

import pytest
from guest import jobs

from bisect_env.cli import commands, search
from bisect_env.errors import UsageError
from bisect_env.host import files
from bisect_env.probe import big, fields


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    monkeypatch.setenv("BISECT_ENV_CACHE", str(tmp_path / "cache"))


def write(texts):
    for name, text in texts.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def question_of(*words):
    with patch.object(search, "main", lambda question, **_: question):
        return commands.parse(["run", *words])()


def asked(*words):
    return question_of(*([] if "--axis" in words else ["--axis", "lib"]), *words)


def own_files(question):
    return {name for name in question.probe.files if not name.startswith(".bisect-env/")}


@pytest.mark.parametrize(
    "manifest",
    [
        {
            "pyproject.toml": '[project]\nname="app"\nversion="2"\ndependencies=["lib[x]<2", "a>=1.2,<2"]\n'
            '[project.optional-dependencies]\ntest=["app[more]"]\nmore=["b"]\ndocs=["no"]'
        },
        {
            "pyproject.toml": '[project]\nname="app"\ndynamic=["dependencies"]\n'
            '[tool.setuptools.dynamic]\ndependencies={file="r.in"}\n'
            '[dependency-groups]\ndev=[{include-group="other"}]\nother=["b"]',
            "r.in": "lib[x]<2\na>=1.2,<2",
            "src/app/__init__.py": "__version__ = '2'",
        },
        {
            "pyproject.toml": '[tool.poetry]\nname="app"\nversion="2"\n[tool.poetry.dependencies]\npython="^3.9"\n'
            'lib={version="<2", extras=["x"]}\na="^1.2"\nno={version="*", optional=true}\n'
            '[tool.poetry.group.dev.dependencies]\nb="*"'
        },
        {
            "setup.cfg": "[metadata]\nname = app\nversion = 2\n[options]\ninstall_requires =\n lib[x]<2\n a>=1.2,<2\n"
            "[options.extras_require]\ntesting = b"
        },
        {
            "setup.py": "A = ['lib[x]<2']\nA += ['a>=1.2,<2']\nopen('ran', 'w')\n"
            "setuptools.setup(name='app', version='2', install_requires=A, tests_require=['b'])"
        },
        {
            "setup.py": "setup(name='app', version=find(), install_requires=read())",
            "PKG-INFO": "Name: app\nVersion: 2\n",
            "requirements.txt": "lib[x]<2 \\\n  --hash=sha256:0  # why\n-r more.txt\n-e .",
            "more.txt": "a>=1.2,<2\n-r requirements.txt",
            "requirements-dev.txt": "b",
        },
    ],
    ids=["pep621", "groups", "poetry", "setup.cfg", "setup.py", "requirements"],
)
def test_a_projects_dependencies_with_those_for_tests_and_without_its_pin(manifest):
    write(manifest)
    question = asked("--cmd", "pytest", "--project", ".")
    assert question.settings.with_ == ("lib[x]", "a<2,>=1.2", "b", "pytest")
    assert "The project's own lib[x]<2 is overridden by what is varied." in question.notes
    assert ".bisect-env/site/app-2.dist-info/METADATA" in question.probe.files
    assert asked("--cmd", "make", "--project", ".", "--with", "a==3").settings.with_ == ("lib[x]", "a==3")
    assert not Path("ran").exists()


def test_the_pin_on_a_stacks_axis_goes_with_that_of_its_companion():
    write({"requirements.txt": "jax==0.4.30\njaxlib==0.4.30\nscipy==1.13.1", "src/app.py": "import jax"})
    question = question_of("--cmd", "python -m app", "--project", ".")
    assert (question.stack, {"jaxlib", "scipy==1.13.1"} <= {*question.settings.with_}) == ("jax", True)


@pytest.mark.parametrize("with_git", [False, True])
def test_only_what_is_not_ignored_or_left_by_a_tool_is_copied(with_git, tmp_path):
    kept = {".gitignore": "*.log\n/build/\n", "a.py": "open('a.log')", "sub/.gitignore": "!b.log", "sub/b.log": ""}
    left = ["a.log", "build/x", "env/pyvenv.cfg", "env/lib/x.py", "bisect-results/1/x", "mine/x", "__pycache__/a.pyc"]
    write({**kept, "sub/build/x": "", "../far": "", **dict.fromkeys(left, "")})
    os.symlink(tmp_path / "far", "outward")
    os.symlink("..", "sub/loop")
    if with_git:
        subprocess.run(["git", "init", "-q"], check=True)
    question = asked("--cmd", "python a.py", "--project", ".", "--out", "mine")
    assert own_files(question) == {*kept, "sub/build/x"}
    assert "outward" in question.notes[0]


def test_a_command_alone_brings_what_it_names():
    write({"run.sh": "python sub/a.py in.csv", "sub/a.py": "import b, scipy", "sub/b.py": "", "in.csv": "", "no": ""})
    write({"../far.py": "import near", "../near.py": ""})
    question = asked("--cmd", "sh run.sh > no && /my/bin/python {x}", "--variants", "x=../far.py,sub/b.py")
    assert own_files(question) == {
        "run.sh",
        "sub/a.py",
        "sub/b.py",
        "in.csv",
        "_argument0/far.py",
        "_argument0/near.py",
    }
    assert question.probe.imports == {"scipy"}
    assert fields.filled(question.probe, {"x": "../far.py"}).command[2] == "sh run.sh > no && python _argument0/far.py"


def test_a_project_may_not_hide_a_package_in_which_two_files_differ():
    write({"old.txt": "lib==1\napp==1", "new.txt": "lib==2\napp==1", "app.py": "", "image.py": ""})
    assert asked("--cmd", "make", "--project", ".", "--axis", "image=a,b")
    words = "--cmd", "make", "--project", ".", "--good", "old.txt", "--bad", "new.txt"
    assert question_of(*words)
    write({"lib.py": ""})
    with pytest.raises(UsageError, match="would hide"):
        question_of(*words)


def test_commands_as_people_write_them(tmp_path):
    write({"env/bin/python": "", "env/bin/tool": "#!/my/env/bin/python", "../a": "", "../a.bak": "", "../set/x": ""})
    question = asked("--cmd", f"env/bin/tool ../a ../a.bak; make --data={tmp_path}/set")
    probe = question.probe
    first, second = probe.command[2].split("; ")
    assert [probe.files[word].name for word in first.split()[1:]] == ["a", "a.bak"]
    assert (first.split()[0], second) == ("tool", f"make --data={tmp_path}/set")
    assert f"names {tmp_path}/set, outside its copy" in question.notes[0]


def test_a_named_scripts_header_counts_and_files_of_packages_override_every_pin():
    write({"a.py": '# /// script\n# dependencies = ["b>1"]\n# ///', "requirements.txt": "Lib[x]==1\nc==2"})
    assert asked("--cmd", "python a.py").settings.with_ == ("b>1",)
    write({"old.txt": "lib==1", "new.txt": "lib==2"})
    question = question_of("--cmd", "make", "--project", ".", "--good", "old.txt", "--bad", "new.txt")
    assert question.settings.with_ == ("lib", "c")


def test_a_script_gets_fields_in_its_arguments_and_the_files_that_they_name():
    write({"p.py": "", "a.npy": "", "b.npy": "", "c.npy": ""})
    question = asked("p.py", "--param", "lr=1e-3", "--variants", "x=a,b", "--", "{x}.npy", "--lr={lr}", "{{y}}", "{z}_")
    assert own_files(question) == {"p.py", "a.npy", "b.npy"}
    filled = fields.filled(question.probe, {**question.settings.param, "x": "b"})
    assert filled.args == ("b.npy", "--lr=1e-3", "{y}", "{z}_")


@pytest.mark.parametrize("template", ["{v}", "'{v}'", '"{v}"', '"$(printf %s {v})"', "''{v}\"\""])
def test_a_value_stays_text_wherever_it_stands_in_a_shell(template):
    value = "a  'b' \"c\" $(touch ran) `touch ran` ; * \\ {v}"
    probe = asked("--cmd", f"true && printf '%s|' {template}", "--param", f"v={value}").probe
    done = subprocess.run(fields.filled(probe, {"v": value}).command, capture_output=True, text=True)
    assert (done.stdout, Path("ran").exists()) == (f"{value}|", False)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "name a PROBE"),
        (["p.py", "--cmd", "make"], "takes the place of a probe"),
        (["--cmd", "echo 'a"], "no closing quotation"),
        (["--cmd", "uv run pytest"], "environment of its own"),
        (["--cmd", "source .venv/bin/activate && pytest"], "environment of its own"),
        (["--cmd", "A=1 poetry run pytest"], "environment of its own"),
        (["--cmd", "sh ci.sh"], "ci.sh: `pip install` would change"),
        (["--cmd", "make", "--project", "fork"], "'lib' beside the probe would hide"),
        (["--cmd", "pytest"], "names no test file"),
        (["--cmd", "make {mode}"], "has no value"),
        (["--cmd", "make a{mode}", "--try", "mode=b"], "has no value"),
        (["--cmd", "make", "--param", "mode=a"], "no {mode} to fill"),
        (["--cmd", "make", "--project", "absent"], "no folder absent"),
        (["--cmd", "make", "--project", "broken"], "cannot read .*pyproject.toml"),
        (["--cmd", "make", "--project", "itself"], "the project is lib itself"),
        (["p.py", "--env", "NOT_SET_ANYWHERE"], "is not set"),
    ],
)
def test_bad_input_is_named(words, message):
    write({"p.py": "", "broken/pyproject.toml": "[", "itself/pyproject.toml": '[project]\nname = "lib"'})
    write({"ci.sh": "# uv run x\necho '; tox'\npip install -r pins.txt", "fork/src/lib/__init__.py": ""})
    with pytest.raises(UsageError, match=message):
        asked(*words)


def notebook(*cells):
    listed = [{"cell_type": "code", "source": text.splitlines(keepends=True)} for text in cells]
    write({"n.ipynb": json.dumps({"cells": [{"cell_type": "markdown", "source": "# Title"}, *listed]})})
    return asked("n.ipynb")


def test_a_notebook_runs_its_cells_and_none_of_its_commands(tmp_path):
    question = notebook(
        "!pip install -qU lib==1.0 'a>=1' \\\n  b>=2 -i https://example.org/x > /dev/null\n!touch ran\nlen?",
        "%%bash\npip install c; echo done",
        "if True:\n    %pip install d\n%env MODE=fast\ntext = '''\n!kept\n'''\nx = (7\n% 4)\nx",
        "%%writefile helper.py\nY = 'é'",
        "%%time\nfrom __future__ import annotations\nimport helper, os\n%time y = helper.Y\n'é', y, os.getenv('MODE')",
        "display(text)\nobject()",
        "x;",
        "x = 1\nx / 0",
    )
    assert (question.settings.with_, question.probe.imports) == (("lib", "a>=1", "b>=2", "c", "d"), set())
    assert "!touch ran (cell 2); len? (cell 2); %%bash (cell 3); %%time (cell 6)" in " ".join(question.notes)
    name = question.probe.script
    done = jobs.run(tmp_path / "run", "", {name: question.probe.files[name].read_text()}, sys.executable, script=name)
    assert done.text("stdout") == "3\n('é', 'é', 'fast')\n\n!kept\n\n"
    assert "(cell 9, line 2)" in done.raised["traceback"]


@pytest.mark.parametrize(
    "cell", ["x = !ls", "await f()", "print 1", "from google.colab import drive", "%run no.py", "!python -u t.py 3"]
)
def test_a_cell_that_cannot_run_is_named(cell):
    write({"t.py": ""})
    with pytest.raises(UsageError, match=r"n\.ipynb, cell 3"):
        notebook("pass", cell)


@pytest.mark.parametrize("text", ["", "[]", '{"cells": [1]}', '{"cells": []}'])
def test_what_is_no_notebook_is_refused(text):
    write({"n.ipynb": text})
    with pytest.raises(UsageError, match=r"not a notebook|no code cells"):
        asked("n.ipynb")


def test_big_data_is_hashed_again_only_when_it_changes(monkeypatch):
    hashed, sha256 = [], files.sha256
    monkeypatch.setattr(files, "sha256", lambda path: hashed.append(path.name) or sha256(path))
    monkeypatch.setattr(big, "LIMIT", 2 * big.SMALL)
    write({"p.py": "", "set/a": "a" * 2 * big.SMALL, "set/b": "b" * big.SMALL})
    first = asked("p.py", "--data", "set").probe.shared
    big._sha256.cache_clear()  # as for a new command
    assert (asked("p.py", "--data", "set").probe.shared, list(first), hashed) == (first, ["set/a"], ["a"])
    before = os.stat("set/a")
    write({"set/a": "A" * 2 * big.SMALL})
    os.utime("set/a", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert asked("p.py", "--data", "set").probe.shared != first
