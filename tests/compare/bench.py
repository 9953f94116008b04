"""Made-up runs, and the real search driven by the real judge."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bisect_env.compare import doubts
from bisect_env.compare.criteria import Criteria
from bisect_env.compare.judge import ErrorRule, Judge, Judgement, Labels
from bisect_env.model.run import Mode, Output, Run, Sample
from bisect_env.search import Conclusion, Goal, History, Seen, conclude, plan

BLOBS: dict[str, bytes] = {}


def blob(data: bytes) -> str:
    name = hashlib.sha256(data).hexdigest()
    BLOBS[name] = data
    return name


def run(result: str | dict = "", reference: dict | None = None, stderr: str = "", **fields) -> Run:
    """Text is what it printed; a dict is what it returned."""
    data = bytearray()
    if isinstance(result, dict):
        fields |= {"outputs": _outputs(result, data), "reference": _outputs(reference or {}, data)}
        fields["arrays"] = blob(bytes(data))
    stdout = blob(result.encode() if isinstance(result, str) else b"")
    usual = {"exit_code": 0, "signal": None, "timed_out": False, "timeout": 60, "seconds": 1.0, "peak_memory": 1 << 20}
    return Run(stdout=stdout, stderr=blob(stderr.encode()), **usual | fields)


def _outputs(values: dict, data: bytearray) -> tuple[Output, ...]:
    outputs = []
    for name, value in values.items():
        array = np.frombuffer(value.encode(), "u1") if isinstance(value, str) else np.asarray(value)
        dtype = {str: "text", float: "float", int: "int"}.get(type(value), array.dtype.name)
        outputs.append(Output(name, dtype, array.dtype.str, array.shape, len(data), array.nbytes))
        data += array.tobytes()
    return tuple(outputs)


def sample(result) -> Sample:
    if isinstance(result, Sample):
        return result
    return Sample((Mode(),), (result if isinstance(result, Run) else run(result),))


def on_both(cpu, gpu) -> Sample:
    return Sample((Mode("cpu"), Mode("cuda")), (sample(cpu).base, sample(gpu).base))


def judge(*versions, errors: ErrorRule | None = None, **criteria) -> Judgement:
    """Each argument is one version: a result, or a list of them."""
    samples = {at: list(map(sample, each if isinstance(each, list) else [each])) for at, each in enumerate(versions)}
    return Judge(Criteria(**criteria), BLOBS.__getitem__).judge(samples, errors or ErrorRule(), Labels())


def firsts(judgement: Judgement) -> list:
    return [readings[0] for readings in judgement.readings.values()]


def groups(*versions, **criteria) -> list[int]:
    return [reading.group for reading in firsts(judge(*versions, **criteria))]


def symptoms(*versions, **criteria) -> list:
    return [reading.symptom for reading in firsts(judge(*versions, **criteria))]


def differ(one, other, **criteria) -> bool:
    return groups(one, other, **criteria) == [0, 1]


@dataclass
class Searched:
    conclusion: Conclusion
    judgement: Judgement
    samples: dict[int, list[Sample]]
    judge: Judge

    @property
    def edges(self):
        return [(edge.before, edge.after, edge.bad_side) for edge in self.conclusion.edges]

    @property
    def _runs(self):
        return {at: [each.base for each in some] for at, some in sorted(self.samples.items())}

    @property
    def doubt(self):
        return next(doubts.about(self.judge.table, self.judgement.noise, self._runs, str), None)

    @property
    def compares_anything(self):
        return doubts.is_anything_compared(self.judge.table, self.judgement.noise, self._runs)

    def beside(self, probe: Callable[[], object]) -> Judgement:
        """Judge one more environment, as a swap or a switch is, at position 1000."""
        samples = self.samples | {1000: [sample(probe())]}
        while 1000 in (judgement := self.judge.judge(samples, ErrorRule(), Labels())).wanted:
            samples[1000].append(sample(probe()))
        return judgement


def search(
    size: int, probe: Callable[[int], object], goal: Goal | None = None, other_clock=None, **criteria
) -> Searched:
    """`other_clock` takes a position and the number of a control run. Without it, the clock changes nothing."""
    judge, goal = Judge(Criteria(**criteria), BLOBS.__getitem__), goal or Goal()
    samples: dict[int, list[Sample]] = {}
    for _ in range(2000):
        judgement = judge.judge(samples, ErrorRule(), Labels(goal.good, goal.bad))
        if judgement.control:
            at, first = judgement.control
            known = judge.controls.setdefault(id(first), [])
            known.append(sample(other_clock(at, len(known) + 1) if other_clock else probe(at)).base)
            continue
        seen = {
            at: found
            for at, readings in judgement.readings.items()
            if (found := [Seen(each.group, each.bad) for each in readings if not each.untestable])
        }
        history = History(size, seen, frozenset(samples.keys() - seen.keys()))
        wanted = judgement.wanted or plan(history, goal)
        if not wanted:
            return Searched(conclude(history, goal), judgement, samples, judge)
        for at in wanted:
            samples.setdefault(at, []).append(sample(probe(at)))
    raise AssertionError("the search does not end")
