"""Matrix files and probe headers, as people save them."""

import pytest
from support.desk import PRINTS, values
from support.mangle import mangled

from bisect_env.errors import UsageError
from bisect_env.host import bundled
from bisect_env.probe.source import Source
from bisect_env.settings import catalog, header, layers

MATRIX = """\
axis: Keras>=3.0,<3.9  # a comment
good: 1.30
python: 3.10
with: jax
env: {THREADS: 01, FLAG: on, EMPTY: }
param: {rate: 0.5, label: "1.10", none: ~}
data: données/in put.npy
max-builds: 4
"""
HEADER = """\
#!/usr/bin/env python
# /// script
# requires-python = ">=3.9"
# dependencies = ["jax"]
#
# [tool.other]
# anything = 1
# [tool.bisect-env]
# axis = "Keras>=3.0,<3.9"
# good = 1.30
# python = 3.10
# env = {THREADS = "01", FLAG = "on", EMPTY = ""}
# param = {rate = 0.5, label = "1.10", none = []}
# data = "données/in put.npy"
# max_builds = 4
# ///
"""


@pytest.fixture
def matrix(tmp_path):
    def load(content):
        (tmp_path / "m.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
        return catalog.load(tmp_path / "m.yaml")

    return load


@pytest.fixture
def script(tmp_path):
    def read(content):
        path = tmp_path / "probe.py"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return header.read(Source(path).text, path)

    return read


def expected(folder, none):
    return {
        "axis": ("Keras>=3.0,<3.9",),
        "good": "1.30",
        "python": "==3.10.*",
        "with_": ("jax",),
        "env": {"THREADS": "01", "FLAG": "on", "EMPTY": ""},
        "param": {"rate": 0.5, "label": "1.10", "none": none},
        "data": (str(folder / "données/in put.npy"),),
        "max_builds": 4,
    }


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_a_matrix_file(matrix, tmp_path, encoding, newline):
    assert matrix(MATRIX.replace("\n", newline).encode(encoding)).user_settings == expected(tmp_path, None)


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
@pytest.mark.parametrize("text", [HEADER, HEADER.partition("\n")[2].rstrip()], ids=["shebang", "bare"])
def test_a_header(script, tmp_path, text, encoding, newline):
    assert script(text.replace("\n", newline).encode(encoding)) == expected(tmp_path, [])


def test_a_folded_value_is_one_line(matrix):
    assert matrix("cmd: >\n  pytest\n  tests\n").user_settings == {"cmd": "pytest tests"}


def test_nothing_is_no_settings(matrix, script):
    assert matrix("# nothing yet\n").user_settings == script("print(1)\n") == {}


def test_a_matrix_file_adds_and_overrides_stacks(matrix):
    stacks = matrix(
        "stacks:\n  mine: &mine {imports: mylib, axis: mylib}\n  newer: {<<: *mine, pre: yes}\n"
        "  keras-jax: {python: 3.10}"
    ).catalog.stacks
    assert (stacks["newer"].imports, stacks["newer"].settings) == (("mylib",), {"axis": ("mylib",), "pre": True})
    assert stacks["keras-jax"].settings == {
        **catalog.load(None).catalog.stacks["keras-jax"].settings,
        "python": "==3.10.*",
    }


def test_the_bundled_probes_headers_are_valid():
    for path in bundled.PROBES.glob("*.py"):
        assert layers.merge(header.read(Source(path).text, path)).stack in catalog.load(None).catalog.stacks


def bomb(levels, leaf):
    lines = [f"a{level}: &a{level} [{', '.join([f'*a{level - 1}'] * 9)}]" for level in range(1, levels)]
    return "\n".join([f"a0: &a0 {leaf}", *lines])


@pytest.mark.parametrize(
    ("text", "message", "hint"),
    [
        ("axis: keras\npyhton: 3.11", "m.yaml, line 2, pyhton: unknown key", "'python'"),
        ("stakcs: {}", "unknown key 'stakcs'", "'stacks'"),
        ("stacks:\n  mine:\n    import: x", "line 3, stacks.mine.import: unknown key", "'imports'"),
        ("\njobs: many", "line 2, jobs: got 'many'", None),
        ("axis: a\naxis: b", "line 2: the key 'axis' is given twice", None),
        ("axis: [a\nwith: b", "line 2: not valid YAML", None),
        ("axis: a\ngood: \x1b", "line 2: not valid YAML", None),
        ("axis: a\ngood: >=1", "line 2: not valid YAML", "quotes"),
        ("axis: a\ngood:\xa01\nbad: 2", "not valid YAML", "Line 2 has a no-break space"),
        ("```yaml\naxis: a\n```", "line 1: not valid YAML", "Markdown fence"),
        ("max-builds: 1\nmax_builds: 2", "line 2, max_builds: .* given twice", None),
        ("stacks:\n  mine:\n    env: TOKEN", "line 3, stacks.mine.env: TOKEN has no value", "--env"),
        ("- axis", "expected keys and values", None),
        ("format: 99", "line 1, format: this release reads format", None),
        (b"axis: a\ngood: caf\xe9", "line 2: not UTF-8", "Save"),
        (bomb(12, "x"), "aliases expand past the limit", None),
        (bomb(5, "x" * 100_000), "aliases expand past the limit", None),
        ("with: &loop [*loop]", "aliases expand past the limit", None),
        ("with: " + "[" * 40 + "]" * 40, "nested deeper than the limit", None),
        ("with: " + "[" * 5000, "m.yaml.* nest", None),
        ("#" * (2 << 20), "larger than the limit of 1 MiB", None),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_a_bad_matrix_file(matrix, text, message, hint):
    with pytest.raises(UsageError, match=message) as error:
        matrix(text)
    assert hint is None or hint in error.value.hint


def test_a_missing_matrix_file_gets_the_nearest_name(tmp_path):
    (tmp_path / "matrix.yaml").touch()
    with pytest.raises(UsageError, match="cannot read") as error:
        catalog.load(tmp_path / "matrx.yaml")
    assert "matrix.yaml" in error.value.hint


@pytest.mark.parametrize(
    ("old", "new", "message", "hint"),
    [
        ("good =", "godo =", "probe.py, line 10, godo: unknown key", "'good'"),
        ("dependencies", "dependency", "line 4, dependency: unknown key", "'dependencies'"),
        ("requires-python", "axis", "line 3, axis: unknown key", "under [tool.bisect-env]"),
        ("tool.bisect-env", "tool.bisect_env", r"unknown table \[tool.bisect_env\]", "[tool.bisect-env]"),
        ('["jax"]', '["jax="]', "line 4, dependencies: got 'jax='", None),
        ("1.30", "1.30.1", "not valid TOML: .*line 10", None),
        ("= 4", "= " + "9" * 5000, "not valid TOML", None),
        ("good = ", "good =\xa0", "not valid TOML", "Line 10 has a no-break space"),
        ("1.30", "1.30rc1", "line 10", "in quotes"),
        ("# /// script", "#/// script", r"line 8: \[tool.bisect-env\] is outside a header", "# /// script"),
        ("# max_builds", "#\n" * 200_000 + "# max_builds", "line 2: the header is larger than the limit", None),
        ("# ///\n", "", "line 2: the header has no end", "# ///"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_a_bad_header(script, old, new, message, hint):
    with pytest.raises(UsageError, match=message) as error:
        script(HEADER.replace(old, new))
    assert hint is None or hint in error.value.hint


def test_any_matrix_file_is_read_or_refused_by_name(matrix):
    sections = "stacks: {mine: &a {imports: [x]}, b: {<<: *a}}\nframeworks: {x: {builds: [{cuda: '12.1', with: y}]}}\n"
    for text in mangled(MATRIX + sections, 150):
        try:
            assert layers.merge(matrix(text).user_settings).max_builds != 0
        except UsageError as error:
            assert "m.yaml" in str(error)


def test_any_header_is_read_or_refused_by_name(tmp_path):
    for text in mangled(HEADER, 600):
        try:
            assert layers.merge(header.read(text, tmp_path / "probe.py")).max_builds != 0
        except UsageError as error:
            assert "probe.py" in str(error)


def test_accents_and_spaces_in_an_ascii_locale(desk):
    desk.plant(values(1, 2))
    desk.write(f"# déjà\nassert open('entrée 1.txt'.encode()).read()\n{PRINTS}")
    desk.write("x", "entrée 1.txt")
    desk.write("# é\ndata: entrée 1.txt\nout: résultats\nenv: {NOM: é}\n", "mé.yaml")
    for name, pin in (("ancién.txt", "Lib==1.0  # é"), ("new one.txt", "LIB==1.1\n-e ./café")):
        (desk.folder / name).write_text(pin, encoding="utf-16")
    desk.env |= {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    words = ["--matrix", "mé.yaml", "--good", "ancién.txt", "--bad", "new one.txt", "--min-rate", "0.99", "--quick"]
    done = desk.ask("run", *words, "--json", axis=None)
    assert (done.code, done.json["outcome"]) == (0, "found"), done.err
    assert (desk.folder / "résultats" / "result.json").is_file()
