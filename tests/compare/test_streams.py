"""A GPU draws other numbers than the CPU does."""

import numpy as np
import pytest
from compare import bench

from bisect_env.compare.criteria import Criteria
from bisect_env.compare.judge import ErrorRule, Judge, Labels
from bisect_env.investigate.running.random_streams import REDRAW, RandomStreams
from bisect_env.model.run import Mode, Sample, Setup

NOISE = np.random.RandomState(0)


def drawn(seed):
    return np.random.RandomState(seed).rand(4)


def on_the_gpu(gpu, redrawn):
    return {"y": drawn(10 * gpu + (("torch.cuda" if gpu else "torch") in redrawn))}


def on_the_cpu_with_a_fault(gpu, redrawn):
    return {"y": drawn("torch" in redrawn) + gpu}


def with_a_flaky_fault(gpu, redrawn):
    return {"y": drawn("torch" in redrawn) + gpu * NOISE.rand(4)}


def only_the_gpu_draws(gpu, redrawn):
    return {"y": drawn("torch.cuda" in redrawn) if gpu else np.ones(4)}


def beside_a_fault(gpu, redrawn):
    return on_the_gpu(gpu, redrawn) | {"z": 1.0 + gpu}


@pytest.mark.parametrize(
    ("probe", "wrong"),
    [
        (on_the_gpu, None),
        (on_the_cpu_with_a_fault, "y"),
        (with_a_flaky_fault, "y"),
        (only_the_gpu_draws, "y"),
        (beside_a_fault, "z"),
    ],
)
def test_only_what_follows_from_the_gpus_own_draws_is_excused(probe, wrong):
    def run(setup, mode):
        draws = {"torch": "1"} | ({"torch.cuda": "2"} if mode.device == "cuda" else {})
        result = probe(mode.device == "cuda", setup.env.get(REDRAW, "").split(","))
        return Sample((mode,), (bench.run(result, draws=draws),))

    judge, setup = Judge(Criteria(), bench.BLOBS.__getitem__), Setup(None)
    sample = bench.on_both(*(run(setup, Mode(device)) for device in ("cpu", "cuda")))
    RandomStreams(judge, run).examine(setup, sample)
    (reading,) = bench.firsts(judge.judge({0: [sample]}, ErrorRule(), Labels()))
    assert (reading.differences["devices"].output if reading.symptom else None) == wrong
