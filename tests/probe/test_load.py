from pathlib import Path

import pytest

from bisect_env.errors import UsageError
from bisect_env.host import bundled
from bisect_env.probe import load
from bisect_env.probe.source import Source


@pytest.fixture
def describe(tmp_path, monkeypatch):
    """The probe is in a folder of its own, below the current one."""
    monkeypatch.chdir(tmp_path)

    def described(text, beside=(), args=(), data=(), params=()):
        folder = Path("mon café")
        for name, content in {
            "probe.py": text,
            **(beside if isinstance(beside, dict) else dict.fromkeys(beside, "")),
        }.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(content, encoding="utf-8")
        return load.describe(folder / "probe.py", Source(folder / "probe.py"), args, data, params)

    return described


BESIDE = ["inputs.pkl", "secrets.json", "train.json", "part1.npy", "part2.npy", "data/a.csv", "data/b.csv", "other.py"]


@pytest.mark.parametrize(
    ("text", "files"),
    [
        ("print(1)", []),
        ("open('inputs.pkl')", ["inputs.pkl"]),
        ("open('./inputs.pkl')", ["inputs.pkl"]),
        ("open(here + '/inputs.pkl')", ["inputs.pkl"]),
        ("open(f'{here}/inputs.pkl')", ["inputs.pkl"]),
        ("load(f'part{i}.npy')", ["part1.npy", "part2.npy"]),
        ("load('part%d.npy' % i)", ["part1.npy", "part2.npy"]),
        ("glob('*.npy')", ["part1.npy", "part2.npy"]),
        ("name = 'train'; open(f'{name}.json')", ["train.json"]),
        ("open(f'{name}{number}.json', 'w')", []),
        ("join('data', 'a.csv')", ["data/a.csv"]),
        ("listdir('data')", ["data/a.csv", "data/b.csv"]),
        ("batch = {'data': 1}; batch['data']", []),
        ("open('.'); open('..'); open('../outside.txt'); print('*', '**/**x.y', 'é' * 3)", []),
        (f"print('{'é' * 200}', '{'é' * 200}*.txt')", []),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_only_what_the_source_names_is_its_data(describe, text, files):
    assert sorted(describe(text, [*BESIDE, "../outside.txt"]).files) == sorted(["probe.py", *files])


def test_local_modules_bring_their_imports_and_data(describe):
    beside = {
        "helper.py": "import scipy.sparse\nimport helper\nopen('table.csv')",
        "pkg/__init__.py": "from . import core",
        "pkg/core.py": "from .util import x\nimport yaml\nopen(here / 'config.json')",
        "pkg/util.py": "",
        "pkg/config.json": "",
        "table.csv": "",
    }
    probe = describe("import os, helper\nfrom pkg import name", {**beside, "pkg/unused.py": "import torch"})
    assert set(probe.files) == {"probe.py", *beside}
    assert (probe.imports, probe.local_modules) == ({"scipy", "yaml"}, {"helper", "pkg"})


def test_imports_that_it_can_do_without_are_not_needed(describe):
    text = (
        "try:\n import cupy\nexcept ImportError:\n pass\nif fast:\n import numba\n"
        "def f():\n import jax\nif __name__ == '__main__':\n import numpy"
    )
    assert describe(text).imports == {"jax", "numpy"}


def test_files_in_arguments_are_copied_and_those_from_outside_renamed(describe):
    args = ["--n", "5", "--in=a.csv", "one/x.npy", str(Path("two/x.npy").absolute()), "mon café/../three/x.npy"]
    probe = describe("", ["a.csv", "../one/x.npy", "../two/x.npy", "../three/x.npy"], args)
    assert probe.args[:4] == tuple(args[:4])
    assert [probe.files[name].resolve().parent.name for name in probe.args[3:]] == ["one", "two", "three"]
    assert "a.csv" in probe.files


def test_given_data_leaves_out_environments_and_results(describe):
    beside = ["set/a", "set/.git/HEAD", "set/env/pyvenv.cfg", "set/out/result.json", "set/out/runs/1", "../far/b"]
    assert set(describe("", beside, data=["set", "far/b"]).files) == {"probe.py", "set/a", "b"}


def test_bad_data_is_named(describe):
    with pytest.raises(UsageError, match="there is no one/y") as error:
        describe("", ["../one/x", "../two/x"], data=["one/y"])
    assert "one/x" in error.value.hint
    with pytest.raises(UsageError, match="would both be x"):
        describe("", data=["one/x", "two/x"])


def test_a_function_and_its_parameters(describe):
    probe = describe("def probe(device, gpu, size, *, mode='a', **more): pass", params=["size"])
    assert (probe.is_function, probe.takes_any, probe.parameters) == (True, True, {"device", "gpu", "size", "mode"})
    with pytest.raises(UsageError, match="needs a value for 'size'"):
        describe("def probe(size): pass")
    assert not describe("def probe(model): pass\nprobe(1)").is_function


@pytest.mark.parametrize(
    ("text", "can_fail"),
    [("print(1)", False), ("assert x", True), ("sys.exit(x)", True), ("np.testing.assert_allclose(a, b)", True)],
)
def test_whether_a_silent_run_says_something(describe, text, can_fail):
    assert describe(text).can_fail == can_fail


def test_variables_that_it_sets_and_the_python_that_it_needs(describe):
    probe = describe("os.environ['A'] = 'x'\nos.environ.setdefault('B', 'y')\nprint(n := 1)")
    assert (probe.sets_env, probe.oldest_python) == ({"A": "x", "B": "y"}, "3.8")


@pytest.mark.parametrize(
    ("content", "message"), [(b"\nprint 1", "line 2: SyntaxError"), (b"a\0", "null bytes"), (b"\n\n\xff", "not Python")]
)
def test_what_is_not_python_is_refused(tmp_path, content, message):
    (tmp_path / "probe.py").write_bytes(content)
    with pytest.raises(UsageError, match=message):
        Source(tmp_path / "probe.py")


def test_a_bundled_probe_stands_in_for_one_that_is_not_on_disk(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert load.locate("probes/masked_gru.py") == bundled.PROBES / "masked_gru.py"
    with pytest.raises(UsageError, match="there is no probe") as error:
        load.locate("probes/maskd_gru.py")
    assert "probes/masked_gru.py" in error.value.hint
    Path("probes").mkdir()
    Path("probes/masked_gru.py").touch()
    assert load.locate("probes/masked_gru.py") == Path("probes/masked_gru.py")
    with pytest.raises(UsageError, match="is a folder"):
        load.locate("probes")
