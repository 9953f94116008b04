import json
from dataclasses import replace

import pytest
from report.findings import amended, finding, saved

from bisect_env.cli import commands
from bisect_env.errors import UsageError
from bisect_env.model.finding import Device


@pytest.fixture
def ask(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    values = ["2.9+cu121", "2.10+cu121", "2.11+cu121", "2.12+cu121"]
    saved(tmp_path / "a", finding("+xx+", values, device=Device("cuda", "A100")))
    saved(tmp_path / "v", finding("+..+", [each[:-6] for each in values], device=Device("cuda", "<V100>")))

    def ask(*words):
        assert commands.parse(["merge", *words])() == 0
        return capsys.readouterr().out

    return ask


def test_version_against_hardware_in_the_terminal_the_page_and_json(ask, tmp_path):
    lines = ask("a", "v", "--out", "both").splitlines()
    assert lines[0] == "lib 2.10 to 2.11: wrong on A100, right on <V100>."
    assert [line.split() for line in lines[2:5]] == [
        ["lib", "A100", "<V100>"],
        ["2.9", "right", "right"],
        ["2.10", "wrong", "(right)"],
    ]
    page = (tmp_path / "both/report.html").read_text()
    assert ("wrong on A100, right on &lt;V100&gt;" in page, "<V100>" in page) == (True, False)
    table = json.loads(ask("a", "v", "--out", "both", "--json"))
    assert table == json.loads((tmp_path / "both/merged.json").read_text())
    assert [(each["status"], each["inferred"]) for each in table["versions"][1]["cells"]] == [
        ("bad", False),
        ("untested", True),
    ]


def test_what_nothing_vouches_for_is_not_called_right(ask, tmp_path):
    saved(tmp_path / "one", finding("AB", settings={"rtol": 0.1}))
    saved(tmp_path / "two", finding("AA"))
    out = ask("one", "two")
    assert out.startswith("lib 1: changed on Xeon (one), unchanged on Xeon (two).")
    assert "--rtol was not the same" in out


@pytest.mark.parametrize("flaky", [False, True])
def test_how_often_versions_ran_matters_only_for_a_flaky_fault(ask, tmp_path, flaky):
    saved(tmp_path / "one", amended(finding("+x"), flaky=flaky))
    saved(tmp_path / "two", finding("++", settings={"min-rate": 0.9, "try": ["A=1"]}))
    out = ask("one", "two")
    assert ("--min-rate was not the same" in out, "--try" in out) == (flaky, False)


def test_a_machine_without_the_crash_is_right(ask, tmp_path):
    found = finding("+x")
    saved(tmp_path / "one", replace(found, versions=(found.versions[0], replace(found.versions[1], symptom="crash"))))
    saved(tmp_path / "two", finding("AA"))
    assert ask("one", "two").startswith("lib 1: wrong on Xeon (one), right on Xeon (two).")
    saved(tmp_path / "stopped", finding("AA", outcome="inconclusive"))
    assert ask("one", "stopped").startswith("lib 1: wrong on Xeon (one), unchanged on Xeon (stopped).")


def test_a_machine_that_was_held_to_a_wrong_version_is_not_called_right(ask, tmp_path):
    found = finding("++", ["2.10", "2.11"])
    versions = tuple(replace(each, held_to="lib 2.10") for each in found.versions)
    saved(tmp_path / "late", replace(found, versions=versions))
    out = ask("a", "late", "--out", "both")
    assert ("right on Xeon" in out, "Xeon was held to its own lib 2.10" in out) == (False, True)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["a", "other", "--out", "new"], "different probes"),
        (["a", "./a"], "named twice"),
        (["a", "nowhere"], "no result.json"),
        (["a", "v", "--out", "a"], "holds the results"),
        (["a", "v", "--out", "."], "did not write"),
    ],
)
def test_refusals(ask, tmp_path, words, cause):
    saved(tmp_path / "other", finding("+x", probe_digest="2"))
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(UsageError, match=cause):
        ask(*words)
    assert ((tmp_path / "report.html").read_text(), (tmp_path / "new").exists()) == ("mine", False)
