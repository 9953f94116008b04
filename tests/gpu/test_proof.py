import dataclasses

import pytest

from bisect_env.compare.proof import disproof, summary
from bisect_env.model.run import Raised, Run

USED = {"gpu_used": "true", "gpu": "NVIDIA H100", "driver": "580.159", "cuda": "12.1", "cudnn": "9.1.0"}
UNUSED = {"gpu_used": "false"}
CUT_SHORT = [
    {"exit_code": None, "signal": 11},
    {"exit_code": None, "timed_out": True},
    {"exit_code": 1, "raised": Raised("ImportError", "", "", "environment")},
    {"exit_code": 1, "raised": Raised("TypeError", "", "", "probe")},
    {"exit_code": 125},
]
VERDICTS = [{}, {"exit_code": 1}, {"exit_code": 1, "raised": Raised("AssertionError", "", "", "assertion")}]


def run(facts, ending=None, device="cuda", **intended):
    clean = Run(0, None, False, 1, 1, 0, "", "", facts=facts, intended={"device": device, **intended})
    return dataclasses.replace(clean, **ending or {})


@pytest.mark.parametrize(
    ("library", "loaded", "intended", "agrees"),
    [
        ("cudnn", "9.1.0", "9.1.0.70", True),
        ("cudnn", "8.0.5", "8.0", True),
        ("cudnn", "9.1.1", "9.1.0.70", False),
        ("cudnn", "9.10.0", "9.1", False),
        ("cudnn", "9.1.0, 9.2.0", "9.1.0.70", False),
        ("cudnn", "unknown", "9.1.0.70", True),
        ("cuda", "12.1.105", "12.1.1", True),
        ("cuda", "12.4", "12.1", False),
        ("cuda", "11.8, 12.1", "12.1", True),
        ("rocm", "6.2", "6.2.4", True),
        ("rocm", "6.2.0", "6.2.4", False),
    ],
)
def test_a_loaded_library_is_held_to_the_intended_one(library, loaded, intended, agrees):
    assert (disproof(run({**USED, library: loaded}, **{library: intended})) is None) == agrees


def test_a_second_cuda_runtime_is_wrong_when_cuda_is_the_axis():
    assert "CUDA 11.8, not 12.1" in disproof(run({**USED, "cuda": "11.8, 12.1"}, cuda="12.1", varied="cuda"))


@pytest.mark.parametrize("ending", CUT_SHORT + VERDICTS)
def test_a_wrong_library_disproves_every_ending(ending):
    facts = {**USED, "cudnn_path": "/usr/lib/libcudnn.so.9"}
    assert disproof(run(facts, ending, cudnn="9.2.0.82")) == (
        "the run loaded cuDNN 9.1.0, not 9.2.0.82 (/usr/lib/libcudnn.so.9)"
    )


@pytest.mark.parametrize("ending", CUT_SHORT)
def test_a_failure_before_the_gpu_keeps_its_meaning(ending):
    assert disproof(run(UNUSED, ending, cudnn="9.1.0.70", varied="cudnn")) is None


@pytest.mark.parametrize("ending", VERDICTS)
@pytest.mark.parametrize("facts", [UNUSED, {}])
def test_a_verdict_reached_without_the_gpu_does_not_count(facts, ending):
    assert "did not use" in disproof(run(facts, ending))


def test_a_library_that_was_not_loaded_matters_only_on_its_own_axis():
    facts = {"gpu_used": "true"}
    assert disproof(run(facts, cudnn="9.1.0.70", varied="torch")) is None
    assert "did not exercise cuDNN" in disproof(run(facts, cudnn="9.1.0.70", varied="cudnn"))


def test_a_cpu_run_needs_no_library_and_must_not_use_a_gpu():
    assert disproof(run(UNUSED, device="cpu", cudnn="9.2", varied="cudnn")) is None
    assert disproof(run({**UNUSED, "cudnn": "9.1.0"}, device="cpu", cudnn="9.2")) is None
    assert "not 9.2" in disproof(run({**UNUSED, "cudnn": "9.1.0"}, device="cpu", cudnn="9.2", varied="cudnn"))
    assert "meant for the CPU" in disproof(run(USED, device="cpu"))


def test_the_summary_is_one_line():
    assert summary(USED) == "NVIDIA H100, driver 580.159, CUDA 12.1, cuDNN 9.1.0"
    assert summary(UNUSED) == "no GPU used"
