"""The judge is asked again after every step of a search."""

import numpy as np
import pytest
from compare import bench

from bisect_env.compare.criteria import Criteria
from bisect_env.compare.judge import ErrorRule, Judge, Labels

VALUES = np.random.RandomState(0).rand(10, 4).astype("float32")


def returned(at):
    return dict(zip("abcdefghij", VALUES * np.float32(1 + at * 1e-7), strict=True))


@pytest.mark.parametrize(
    "make",
    [returned, lambda at: bench.run(returned(at), returned(0)), lambda at: f"loss {1 + at * 1e-7:.8f}"],
    ids=["arrays", "with a reference", "text"],
)
def test_a_step_reads_no_more_for_all_the_steps_before_it(make):
    reads, counts, samples = [], [], {}
    judge = Judge(Criteria(), lambda blob: reads.append(blob) or bench.BLOBS[blob])
    for at in range(40):
        samples[at] = [bench.sample(make(at))]
        reads.clear()
        judge.judge(samples, ErrorRule(), Labels())
        counts.append(len(reads))
    assert 0 < max(counts[20:]) <= max(counts[:5])
