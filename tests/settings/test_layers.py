import random
from pathlib import Path

import pytest

from bisect_env.errors import UsageError
from bisect_env.settings import catalog, header, layers
from bisect_env.settings.schema import ATTRIBUTES, Settings


def flags(**raw):
    return layers.parse(raw, lambda key: f"--{key}")


def test_no_source_gives_the_defaults():
    assert layers.merge() == Settings()


def test_flags_beat_the_matrix_file_which_beats_the_header_which_beats_a_stack(tmp_path):
    (tmp_path / "m.yaml").write_text("timeout: 2\njobs: 2\nenv: {B: file, C: file}\nwith: NumPy<2")
    matrix = catalog.load(tmp_path / "m.yaml")
    script = header.read(
        '# /// script\n# dependencies = ["numpy", "jax==0.4.30"]\n# [tool.bisect-env]\n# timeout = 1\n# jobs = 1\n'
        '# ratio = 3\n# env = {A = "header", B = "header"}\n# ///\n',
        Path("probe.py"),
    )
    stack = matrix.catalog.stacks["keras-jax"].settings
    merged = layers.merge(matrix.bundled_settings, stack, script, matrix.user_settings, flags(jobs="3", env=["C=flag"]))
    assert (merged.ratio, merged.timeout, merged.jobs, merged.axis) == (3, 2, 3, stack["axis"])
    assert merged.env == {**stack["env"], "A": "header", "B": "file", "C": "flag"}
    assert {"packaging", "jax==0.4.30", "NumPy<2"} <= set(merged.with_)
    assert not {"jax", "numpy"} & set(merged.with_)


def test_labels_belong_to_their_axis():
    weaker = flags(axis="keras", good="3.0", skip="3.1")
    assert layers.merge(weaker, flags(axis="Keras<3.9")).good == "3.0"
    other = layers.merge(weaker, flags(axis="jax", bad="0.5"))
    assert (other.axis, other.good, other.bad, other.skip) == (("jax",), None, "0.5", ())


def test_a_switch_can_be_turned_off_again():
    assert not layers.merge(flags(pre="yes"), flags(pre=False)).pre


@pytest.mark.parametrize(
    ("key", "raw", "parsed"),
    [
        ("python", "3.10", "==3.10.*"),
        ("python", ">=3.9", ">=3.9"),
        ("backend", "Docker", "docker"),
        ("env", ["A=x=y", "B="], {"A": "x=y", "B": ""}),
        ("param", ["a=1", "b=0.5", "c=true"], {"a": 1, "b": 0.5, "c": True}),
        ("param", ["d=adam", "e=[1, 2]"], {"d": "adam", "e": [1, 2]}),
        ("variants", "mode=eager,1", {"mode": ("eager", 1)}),
        ("variants", "mode=eager, compiled", {"mode": ("eager", "compiled")}),
        ("variants", "shape=[1,2],[3,[4,5]]", {"shape": ([1, 2], [3, [4, 5]])}),
        ("param", ["a=TRUE", "b=FALSE", "c=False"], {"a": True, "b": False, "c": False}),
        ("min_rate", "0.1", 0.1),
        ("metric", r"took ([\d.]+)", r"took ([\d.]+)"),
        ("metric", "result[0]", "result[0]"),
        ("data", "~nobody-by-this-name/x", ("~nobody-by-this-name/x",)),
        ("find_links", "https://wheels.example/", ("https://wheels.example/",)),
    ],
)  # fmt: skip
def test_values(key, raw, parsed):
    assert flags(**{key: raw}) == {key: parsed}


@pytest.mark.parametrize(
    ("key", "raw", "wanted"),
    [
        ("jobs", "0", "a whole number above 0"),
        ("rtol", "nan", "0 or more"),
        ("ratio", "1", "above 1"),
        ("confidence", "95", "between 0 and 1"),
        ("check", "value", "Did you mean 'values'"),
        ("with", "numpy=1", "a requirement"),
        ("with", [None], "got nothing"),
        ("param", "A", "NAME=VALUE"),
        ("env", "A B=1", "letters, digits"),
        ("variants", "mode=", "at least one value"),
        ("match", "(", "a regular expression"),
        ("metric", r"\d+", "one group"),
        ("metric", r"(\d+", "a regular expression"),
        ("good", ["1", "2"], "a single value"),
        ("base-image", "debian\nRUN x", "an image reference"),
        ("apt", "gcc; x", "a Debian package"),
    ],
)
def test_a_bad_value_says_where_it_is_and_what_was_wanted(key, raw, wanted):
    with pytest.raises(UsageError, match=f"^--{key}: .*{wanted}"):
        flags(**{key: raw})


def test_any_value_of_any_key_is_taken_or_refused():
    rng = random.Random(0)
    atoms = ["", "a", "a=1", "3.10", "-1", "1e999", "(", "\0", "~x", "é", "=", None, True, 7]
    for _ in range(2000):
        one, other = rng.choices(atoms, k=2)
        value = rng.choice([one, [one, other], {"a": one}, {"a": [one, other]}, [[one]], {str(one): {}}])
        try:
            layer = flags(**{rng.choice(list(ATTRIBUTES)): value})
        except UsageError:
            continue
        assert isinstance(layers.merge(layer, layer), Settings)
