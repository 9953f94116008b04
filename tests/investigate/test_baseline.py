"""Which of another machine's runs a version is held to. tests/commands/test_judging.py reads a real folder."""

from dataclasses import replace

import pytest
from compare import bench

from bisect_env.errors import UsageError
from bisect_env.investigate.baseline import Baseline
from bisect_env.model import codec
from bisect_env.model.environment import Lock, Target
from bisect_env.model.finding import Device, Finding, Verdict
from bisect_env.model.probe import Probe
from bisect_env.model.run import Leg, Setup
from bisect_env.settings.schema import Settings
from bisect_env.trials import jobs, saved

PROBE = Probe("probe.py", {})
SETUP = Setup(Lock("3.11", Target("x86_64", "2.36"), ()))
STATUSES = {"1.0": "good", "1.1": "untested", "1.2": "bad", "1.3": "good", "1.10": "tested"}


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "results"
    versions = tuple(Verdict("lib", value, status, group=int(value == "1.10")) for value, status in STATUSES.items())
    for value in STATUSES.keys() - {"1.1"}:
        place = folder / "runs" / value
        place.mkdir(parents=True)
        (place / "setup.json").write_text(codec.dumps(saved.SetupFile(f"lib {value}", SETUP)))
        for index, device in enumerate(("cpu", "cuda"), 1):
            (place / f"1-{index}.json").write_text(codec.dumps({"leg": Leg(device), "run": bench.run()}))
            (place / f"1-{index}.stdout").write_text(f"{value} {device}")
    finding = Finding("none", "venv", Device("cuda", "A100"), (), 0, 0, versions)
    (folder / "result.json").write_text(
        codec.dumps(replace(finding, probe_digest=jobs.probe_digest(PROBE, Settings())))
    )
    return folder


def held_to(folder, label, **settings):
    baseline = Baseline(Settings(baseline=str(folder), **settings), PROBE, [Leg("rocm")])
    return [baseline.read(each.runs[0].stdout).decode() for each in baseline.for_version(label)]


@pytest.mark.parametrize(
    ("label", "expected"),
    [
        ("lib 1.3", ["1.3"]),
        ("lib 1.3 with FAST=0", ["1.3"]),
        ("lib 1.1", ["1.0", "1.3"]),
        ("lib 1.2", ["1.2", "1.0", "1.3"]),
        ("lib 1.9", ["1.3", "1.10"]),
        ("lib 2.0", ["1.10"]),
        ("rocm 6.1", ["1.3", "1.10"]),
    ],
)
def test_the_same_version_or_the_nearest_sound_ones_on_that_machines_gpu(folder, label, expected):
    assert sorted(held_to(folder, label)) == sorted(f"{value} cuda" for value in expected)


def test_a_damaged_run_and_a_link_that_leads_out_are_not_read(folder, tmp_path):
    (tmp_path / "outside").write_text("private")
    (folder / "runs/1.3/1-2.stdout").unlink()
    (folder / "runs/1.3/1-2.stdout").symlink_to(tmp_path / "outside")
    (folder / "runs/1.0/1-2.json").write_text("[")
    assert held_to(folder, "lib 1.3") == ["1.10 cuda"]


@pytest.mark.parametrize(
    ("settings", "words"), [({"param": {"n": 1}}, "another probe"), ({"no_seed": True}, "another --no-seed")]
)
def test_other_questions_are_refused(folder, settings, words):
    with pytest.raises(UsageError, match=words):
        held_to(folder, "lib 1.0", **settings)


def test_the_baseline_is_not_overwritten(folder):
    with pytest.raises(UsageError, match="would replace"):
        held_to(folder, "lib 1.0", out=str(folder))
