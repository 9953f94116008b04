"""Which of another machine's runs a version is held to. tests/commands/test_judging.py reads a real folder."""

import gzip
from dataclasses import replace

import pytest
from compare import bench

from bisect_env.errors import UsageError
from bisect_env.investigate.running.baseline import Baseline
from bisect_env.model import codec
from bisect_env.model.environment import Lock, Target
from bisect_env.model.finding import Device, Finding, Verdict
from bisect_env.model.probe import Probe
from bisect_env.model.run import Expected, Mode, Sample, Setup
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
            (place / f"1-{index}.json").write_text(codec.dumps({"leg": Mode(device), "run": bench.run()}))
            (place / f"1-{index}.stdout").write_text(f"{value} {device}")
            (place / f"1-{index}.stderr").write_text("its own")
    finding = Finding("none", "venv", Device("cuda", "A100"), (), 0, 0, versions)
    (folder / "result.json").write_text(
        codec.dumps(replace(finding, probe_digest=jobs.probe_digest(PROBE, Settings())))
    )
    return folder


def held_to(folder, label, **settings):
    baseline = Baseline(Settings(baseline=str(folder), **settings), PROBE, [Mode("rocm")])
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


def stored(folder, run):
    """`run` as the baseline of lib 1.3 gives it back, and what reads its blobs."""
    (folder / "runs/1.3/1-2.json").write_text(codec.dumps({"leg": Mode("cuda"), "run": run}))
    (folder / "arrays").mkdir(exist_ok=True)
    for blob in {run.arrays, run.objects} & bench.BLOBS.keys():
        (folder / "arrays" / blob).write_bytes(bench.BLOBS[blob])
    baseline = Baseline(Settings(baseline=str(folder)), PROBE, [Mode("rocm")])
    return baseline.for_version("lib 1.3")[0].runs[0], baseline.read


@pytest.mark.parametrize("lacking", [None, "said", "objects"])
def test_what_was_printed_is_read_whole_or_as_text_alone(folder, lacking):
    (folder / "said").mkdir()
    (folder / "said/records.jsonl.gz").write_bytes(gzip.compress(b"[]"))
    names = {"said": "records", "objects": bench.blob(b"raw")} | ({lacking: "gone"} if lacking else {})
    run, read = stored(folder, bench.run(**names))
    assert [blob and read(blob) for blob in (run.said, run.objects)] == ([None] * 2 if lacking else [b"[]", b"raw"])
    assert read(run.stderr) == b"its own"


def test_a_log_of_the_greatest_length_is_read(folder):
    with (folder / "runs/1.3/1-2.stdout").open("ab") as log:
        log.truncate((32 << 20) + 100)
    run, read = stored(folder, bench.run())
    assert read(run.stdout)[:8] == b"1.3 cuda"


def test_what_format_1_kept_in_another_form_is_not_read(folder):
    results = {"y": 1.0, "word": "cat", "image": "<PIL.Image.Image size=8x8>", "t.log:words": "#", "t.log:numbers": 1.0}
    old = bench.run(results)
    outputs = tuple(replace(each, file="t.log" * (":" in each.name)) for each in old.outputs)
    run, _ = stored(folder, replace(old, outputs=outputs))
    assert ([each.name for each in run.outputs], run.said, run.objects) == (["y", "word"], None, None)


def test_a_run_of_format_1_with_nothing_left_to_compare_is_not_used(folder):
    run, read = stored(folder, bench.run({"image": "<PIL.Image.Image size=8x8>"}))
    assert read(run.stdout) == b"1.0 cuda"


@pytest.mark.parametrize(("value", "symptom"), [(1.0, None), (2.0, "values")])
def test_what_format_1_never_recorded_is_no_difference(value, symptom):
    old = bench.run({"y": 1.0, "m": [1.0, 2.0]})
    new = bench.run({"y": value, "y.index": "['a']", "m": [1.0, 0.0], "m.mask": [False, True]}, said=bench.blob(b""))
    assert bench.symptoms(Sample((Mode(),), (new,), (Expected("the baseline's", (old,)),)), baseline=True) == [symptom]


def test_the_baseline_is_not_overwritten(folder):
    with pytest.raises(UsageError, match="would replace"):
        held_to(folder, "lib 1.0", out=str(folder))
