"""The judge is asked again after every step of a search, and is given whatever a probe puts out."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from compare import bench

from bisect_env.compare.criteria import Criteria
from bisect_env.compare.judge import ErrorRule, Judge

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
        judge.judge(samples, ErrorRule())
        counts.append(len(reads))
    assert 0 < max(counts[20:]) <= max(counts[:5])


JUDGES_TWO = """
import pathlib, resource, sys
from guest import jobs
from bisect_env.compare.criteria import Criteria
from bisect_env.compare.judge import ErrorRule, Judge
from bisect_env.model.run import Leg, Sample
from bisect_env.store import Store
from bisect_env.trials import records

folder = pathlib.Path(sys.argv[1])
store = Store(folder / "store")
outs = [jobs.run(folder / last, sys.argv[2].replace("LAST", last), keep=["*.npy"]).out for last in "12"]
samples = {at: [Sample((Leg(),), (records.collect(out, store, 60, {}, {}),))] for at, out in enumerate(outs)}
readings = Judge(Criteria(), store.read).judge(samples, ErrorRule()).readings
print(readings[1][0].group, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10)
"""
GIGABYTE = "import numpy as np\na = np.ones(250_000_000, 'f4')\na[-1] = LAST\n"
LOG = "text = ''.join('step %d loss %.5f\\n' % (i, 1 / (i + 1)) for i in range(50000))\n"


@pytest.mark.large
@pytest.mark.parametrize(
    "source",
    [
        GIGABYTE + "def probe(): return a",
        GIGABYTE + "np.save('a.npy', a)",
        LOG + "for _ in range(180): print(text)\nprint(LAST)",
        LOG + "print(text * 3, LAST)",
    ],
    ids=["1 GB returned", "1 GB written", "200 MB printed", "3 MB printed"],
)
def test_memory_is_bounded(tmp_path, source):
    command = [sys.executable, "-c", JUDGES_TWO, tmp_path, source]
    group, megabytes = map(int, subprocess.check_output(command, cwd=Path(__file__).parents[1]).split())
    assert group == 1
    assert megabytes < 150
