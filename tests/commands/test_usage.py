"""Bad input, and the small commands."""

import json

import numpy as np
import pytest
from support.desk import PRINTS, edges, returning, values
from support.index import LoopbackIndex
from support.wheels import make_wheel


@pytest.fixture
def desk(desk):
    desk.plant(values("1", "1", "2"))
    desk.write(PRINTS)
    return desk


@pytest.mark.parametrize(
    ("words", "named"),
    [
        (["run", "prob.py"], ["prob.py", "probe.py"]),
        (["rnu", "probe.py"], ["rnu", "'run'"]),
        (["run", "probe.py", "--axs", "lib"], ["--axs", "--axis"]),
        (["run", "probe.py", "--axis", "lbi"], ["lbi", "'lib'"]),
        (["run", "probe.py", "--axis", "lib", "--with", "lbi"], ["lbi", "'lib'"]),
        (["run", "probe.py", "--axis", "lib", "--bad", "1.7"], ["1.7", "1.2"]),
        (["run", "probe.py", "--axis", "lib", "--check", "value"], ["--check", "'values'"]),
        (["run", "probe.py", "--stack", "keras-jx"], ["keras-jx", "keras-jax"]),
        (["run", "probe.py", "--matrix", "typo.yaml"], ["typo.yaml", "axes", "'axis'"]),
        (["run", "probe.py"], ["--axis lib"]),
        (["run", "probe.py", "--axis", "lib", "--param", "size=1"], ["size", "probe()"]),
        (["run", "probe.py", "--axis", "lib", "--device", "rocm:63"], ["rocm"]),
        (["run", "probe.py", "--axis", "lib", "--check", "devices"], ["no GPU"]),
        (["run", "probe.py", "--good", "old.txt", "--bad", "1.2"], ["both be files"]),
        (["shell", "probe.py", "--axis", "lib", "--at", "1.20"], ["1.20", "'1.2'"]),
    ],
    ids=lambda words: " ".join(words),
)
def test_bad_input_exits_2_and_names_the_nearest_choice(desk, words, named):
    desk.write("axes: lib", "typo.yaml")
    done = desk.call(*words[:2], *desk.flags, *words[2:])
    assert (done.code, done.out) == (2, "")
    assert [text for text in named if text not in done.err] == []


def test_a_module_beside_the_probe_may_not_hide_the_axis(desk):
    desk.write(returning("0"), "lib.py")
    done = desk.ask("run")
    assert (done.code, "would hide" in done.err) == (2, True)


def test_the_last_lines_give_the_answer_the_pin_and_the_next_command(desk):
    lines = desk.ask("run", "--env", "MY_PWD=hunter2").out.splitlines()
    assert lines[0].startswith("lib 1.1 -> 1.2: values changed")
    assert "Pin: lib<=1.1 (proved), to keep the older behaviour: nothing says which side is right" in lines
    out = lines[-3].removeprefix("Results: ")
    assert lines[-2:] == [f"Report: {out}/report.html", f"Next: bisect-env explain {out}"]
    assert (len(lines) <= 10, "hunter2" in "".join(lines)) == (True, False)
    comment, pin = (desk.folder / out / "constraints.txt").read_text().splitlines()
    assert ("lib 1.2 changed the values" in comment, pin) == (True, "lib<=1.1")
    assert (desk.folder / out / "result.json").is_file()


def test_exit_code_is_4_for_a_change_and_0_for_none(desk):
    words = "--exit-code", "--quick", "--min-rate", "0.99"
    assert [desk.ask("run", *words, axis=axis).code for axis in ("lib", "lib<1.2")] == [4, 0]


def test_a_label_that_the_axis_lists_is_no_freeze_file(desk):
    desk.write("import os\nprint(os.environ['CFG'] == 'a.json')")
    words = "--good", "a.json", "--bad", "b.json", "--quick", "--min-rate", "0.99"
    assert edges(desk.run(*words, axis="env:CFG=a.json,b.json")) == [("a.json", "b.json", "values", "introduced")]


def test_help_puts_the_most_used_flags_first_and_the_shell_completes_them(desk):
    text = desk.call("run", "--help").out
    assert text.index("Most used") < text.index("--axis") < text.index("--rtol") < text.index("bisect-env run train.py")
    desk.env |= {"_BISECT_ENV_COMPLETE": "complete_bash", "COMP_WORDS": "bisect-env run --ax", "COMP_CWORD": "2"}
    assert desk.call().out.split() == ["--axis"]


def test_a_probe_cannot_steer_the_terminal(desk):
    desk.write("import lib\nassert lib.value() == 1, '\\x1b]0;owned\\x07'")
    done = desk.ask("run")
    assert "\x1b" not in done.out + done.err
    assert "\\x1b]0;owned" in done.out


def test_the_results_folder_has_the_evidence(desk):
    desk.write("import lib\ndef probe():\n    return {'y': [0.5, lib.value()]}")
    result, out = desk.run(), desk.folder / "out"
    assert json.loads((out / "result.json").read_text()) == result
    assert (out / "probe/probe.py").read_text() == (desk.folder / "probe.py").read_text()
    assert len(list(out.glob("runs/*/*.stdout"))) == result["runs"]
    assert (out / "boundaries/1/before/requirements.txt").read_text() == "lib==1.1\n"
    assert np.load(out / "boundaries/1/after/1-1.outputs.npz")["arr_0"].tolist() == [0.5, 2]


def test_a_folder_of_the_users_is_not_overwritten(desk):
    kept = desk.write("precious", "out/runs/log.txt")
    assert desk.ask("run", "--out", "out").code == 2
    assert kept.read_text() == "precious"


def test_undeclared_imports_are_added_and_listed(desk):
    make_wheel(desk.wheels, "pyyaml", "1.0", {"yaml.py": ""})
    desk.write("import yaml\n" + PRINTS)
    result = desk.run()
    assert result["outcome"] == "found"
    assert "Added for the probe's imports: pyyaml." in result["notes"]


def test_a_matrix_file_adds_a_stack(desk):
    desk.plant(values("'there'"), name="helper")
    desk.write("import lib\nassert __import__('helper') and __import__('os').environ['MODE']\nprint(lib.value())")
    desk.write("stacks: {mine: {imports: lib, axis: lib>=1.1, with: helper, env: {MODE: fast}}}", "mine.yaml")
    result = desk.run("--matrix", "mine.yaml", axis=None)
    assert (edges(result), len(result["versions"])) == ([("1.1", "1.2", "values", "changed")], 2)


def test_matrix_lists_cells_and_installs_nothing(desk):
    make_wheel(desk.wheels, "lib", "1.3", tag="cp311-cp311-win_amd64")
    make_wheel(desk.wheels, "lib", "1.4", requires=["absent"])
    cells = desk.ask("matrix", "--skip", "1.1", "--python", "3.9", "--json").json["cells"]
    assert [(cell["value"], cell["python"], cell["cuda"], bool(cell["excluded"])) for cell in cells] == [
        ("1.0", "3.9", None, False),
        ("1.1", None, None, True),
        ("1.2", "3.9", None, False),
        ("1.3", None, None, True),
        ("1.4", None, None, True),
    ]
    assert not list((desk.folder.parent / "cache/packages").iterdir())


def test_a_failing_index_stops_the_search_and_is_not_remembered(desk):
    with LoopbackIndex() as index:
        for wheel in desk.wheels.iterdir():
            index.add(wheel, "2024-01-01")
        desk.flags[-2:] = ["--index-url", index.url.replace("//", "//user:s3cret@"), "--python", "3.11"]
        index.status = 401
        done = desk.ask("run")
        assert (done.code, "401" in done.err, "s3cret" in done.err) == (1, True, False)
        index.status = None
        assert edges(desk.run()) == [("1.1", "1.2", "values", "changed")]
    assert not [path for path in desk.folder.glob("out/**/*") if path.is_file() and b"s3cret" in path.read_bytes()]
    assert desk.run("--offline", "--env", "AGAIN=1")["outcome"] == "found"


def test_new_writes_a_probe_that_the_tool_accepts_and_overwrites_nothing(desk):
    make_wheel(desk.wheels, "numpy", "2.0")
    assert desk.call("new", "mine", "--axis", "lib>=1.1").code == 0
    assert [cell["value"] for cell in desk.call("matrix", "mine.py", *desk.flags, "--json").json["cells"]] == [
        "1.1",
        "1.2",
    ]
    assert desk.call("new", "mine").code == 2


def test_doctor_says_how_to_mend_a_missing_engine(desk):
    desk.env["DOCKER_HOST"] = f"unix://{desk.folder.parent}/no.sock"
    done = desk.call("doctor", "--find-links", "wheels", "--json")
    checks = {check["name"]: check for check in done.json["checks"]}
    assert (done.code, checks["uv"]["ok"], checks["docker"]["ok"]) == (0, True, False)
    assert "Start Docker" in checks["docker"]["hint"]
