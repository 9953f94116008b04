"""pytest, random streams, --bad-if, --output and --baseline, through the whole command."""

import os
import shutil
import sys

import pytest
from support.desk import edges, releases, values

pytestmark = pytest.mark.usefixtures("unpacked_once")

QUICKLY = ("--min-rate", "0.99")


def test_a_test_that_always_fails_hides_neither_a_boundary_nor_its_cure(desk):
    desk.plant(values("1", "1 if 'CURE' in os.environ else 2"))
    desk.write(
        """
        import lib
        def test_known_bug(): assert lib.value() == 7
        def test_value(): assert lib.value() == 1
        """,
        "test_lib.py",
    )
    flags = ("--axis", "lib", *desk.flags, "--inherit", sys.executable, *QUICKLY, "--try", "CURE=1", "--json")
    result = desk.call("run", "test_lib.py", *flags).json
    assert edges(result) == [("1.0", "1.1", "exit", "introduced")]
    (boundary,) = result["boundaries"]
    assert (boundary["tests"], boundary["cured_by"]) == (["test_lib.py::test_value"], ["CURE=1"])
    assert any("left out of the search: test_lib.py::test_known_bug" in note for note in result["notes"])


def test_other_draws_are_a_new_stream_only_where_the_result_follows_from_them(desk):
    """1.1 uses up one more number. So does 1.2, which also gets a result wrong that has nothing to do with that."""
    body = "import random\n[random.random() for _ in range({})]\ndef value(): return {}".format
    desk.plant(releases(body(0, 1), body(1, 1), body(2, 5)))
    desk.write("import lib, random\nprint('draw', random.random())\nprint('value', lib.value())")
    result = desk.run("--quick", *QUICKLY)
    assert any("differ with 5 other seeds too" in note for note in result["notes"])
    stream, wrong = result["boundaries"]
    assert (stream["stream_changed"], stream["direction"]) == (True, "changed")
    assert stream["detail"].startswith("the random stream changed (random)")
    assert (wrong["stream_changed"], wrong["difference"]["actual"]) == (False, "5")
    assert desk.run("--quick", *QUICKLY)["runs"] == 0


def test_bad_if_on_a_log_file_that_is_kept_with_a_dump(desk):
    desk.plant(values("0.91", "0.93", "float('nan')"))
    desk.write("""
        import lib
        open("train.log", "w").write("loss: 5\\nloss: %s\\n" % lib.value())
        open("graph.hlo", "w").write(lib.__version__)
    """)
    result = desk.run("--bad-if", r"loss: (\S+) > 2", "--output", "*.log", "--output", "*.hlo", "--quick", *QUICKLY)
    assert edges(result) == [("1.1", "1.2", "values", "introduced")]
    assert result["boundaries"][0]["detail"] == "loss: nan (bad if > 2), against loss: 0.93"
    assert "Kept, and not compared: graph.hlo." in result["notes"]
    assert not any("Seeds" in note for note in result["notes"])
    assert sorted(path.read_text() for path in desk.folder.glob("out/boundaries/1/*/**/graph.hlo")) == ["1.1", "1.2"]


def test_a_baseline_is_held_version_by_version_from_its_folder_alone(desk, tmp_path):
    """Both machines change at 1.1. Only this one is wrong, on 1.2, which the other did not run."""
    desk.plant(values("1.0", "2.0", "3.0 if 'HERE' in os.environ else 2.0"))
    desk.write("import lib\ndef probe(): return {'y': [lib.value(), 1.0]}")
    desk.run("--quick", *QUICKLY, axis="lib<1.2")
    shutil.move(desk.folder / "out", desk.folder / "other")
    shutil.rmtree(tmp_path / "cache/store")
    result = desk.run("--baseline", "other", "--env", "HERE=1", "--quick", *QUICKLY)
    assert edges(result) == [("1.1", "1.2", "values", "introduced")]
    assert "against the baseline's lib 1.1" in result["boundaries"][0]["detail"]

    desk.write("import lib\ndef probe(): return lib.value()")
    refused = desk.ask("run", "--baseline", "other")
    assert refused.code == 2
    assert "another probe" in refused.err


def test_in_a_container_a_child_is_seeded_and_its_files_are_compared(docker_desk):
    docker_desk.plant(values("1", "2"))
    child = "import lib, random; open('y.csv', 'w').write('draw,y\\n%r,%r' % (random.random(), lib.value()))"
    docker_desk.write(f"import subprocess, sys\nsubprocess.check_call([sys.executable, '-I', '-c', {child!r}])")
    result = docker_desk.run("--output", "*.csv", "--quick", "--confidence", "0.6", *QUICKLY)
    assert edges(result) == [("1.0", "1.1", "values", "changed")]
    assert result["boundaries"][0]["difference"]["output"] == "y.csv:y"
    assert not any("Not compared" in note for note in result["notes"])


@pytest.mark.large
def test_jaxs_new_stream_is_no_wrong_value(desk):
    desk.env, desk.flags = (
        {**os.environ, "PYTHONPATH": desk.env["PYTHONPATH"]},
        ["--backend", "venv", "--device", "cpu"],
    )
    desk.write("import jax\nprint(jax.random.normal(jax.random.PRNGKey(0), (3,)))")
    result = desk.run("--good", "0.4.38", "--bad", "0.5.0", "--quick", *QUICKLY, axis="jax=0.4.38,0.5.0")
    assert edges(result) == [("0.4.38", "0.5.0", "values", "changed")]
    assert result["boundaries"][0]["stream_changed"]
