import itertools
import random

import numpy as np
import pytest
from compare.bench import differ, firsts, groups, judge, on_both, run, search, symptoms

from bisect_env.compare import cost_steps
from bisect_env.search import Goal

NUMBER = r"([\d.]+)"


def noisy(costs, seed, outliers=0.1):
    """Every run is up to a tenth off, and some are three times off, most of them upward."""
    rng = random.Random(seed)

    def probe(at):
        outlier = rng.choice((3, 3, 3, 1 / 3)) if rng.random() < outliers else 1
        return f"{costs[at] * rng.uniform(0.9, 1.1) * outlier:.3f}"

    return probe


@pytest.mark.parametrize("seed", range(12))
def test_a_slow_window_on_a_noisy_machine(seed):
    rng = random.Random(seed)
    good = [rng.uniform(2, 8) for _ in range(19)]
    good[0] = 3
    costs = [*good[:14], 614, 400, 120, 70, *(rng.uniform(46, 70) for _ in range(6)), *good[14:]]
    found = search(len(costs), noisy(costs, seed), metric=NUMBER, ratio=8)
    outer = [edge for edge in found.edges if not 14 <= edge[0] < 18]
    assert outer == [(13, 14, "after"), (23, 24, "before")]
    assert not any(edge.flaky for edge in found.conclusion.edges)


@pytest.mark.parametrize("seed", range(12))
def test_noise_and_a_drift_under_the_ratio_are_no_boundary(seed):
    found = search(16, noisy([10 * 1.03**at for at in range(16)], seed), metric=NUMBER)
    assert found.conclusion.outcome == "none"


@pytest.mark.parametrize("seed", range(12))
def test_a_step_a_little_over_the_ratio_is_placed(seed):
    found = search(32, noisy([10] * 20 + [25] * 12, seed), Goal(good=0, bad=31), metric=NUMBER)
    assert found.edges == [(19, 20, "after")]
    assert len(found.samples) <= 9 + 3  # the last are a look inside the stretches that agree


@pytest.mark.parametrize("start", range(0, 30, 3))
def test_a_busy_stretch_of_runs_is_no_boundary(start):
    clock = itertools.count()
    found = search(8, lambda at: "30.0" if start <= next(clock) < start + 5 else "10.0", metric=NUMBER)
    assert found.conclusion.outcome == "none"


def test_a_long_drift_is_no_boundary_and_is_noted():
    found = search(16, lambda at: f"{10 * 1.15**at:.1f}", metric=NUMBER)
    assert found.conclusion.outcome == "none"
    assert "from 10 to 81.4" in found.judgement.notes[0]


def test_a_cost_that_slides_back_is_not_slow_to_the_end():
    costs, slow = ["3", "3", "130", "60", "14", "6", "3"], [None, None, "metric", "metric", None, None, None]
    assert symptoms(*costs, metric=NUMBER, ratio=8) == slow
    assert symptoms(*costs[::-1], metric=NUMBER, ratio=8) == slow[::-1]


def test_any_costs_are_judged_and_the_cheapest_is_never_slow():
    rng = random.Random(0)
    for _ in range(3000):
        costs = {at: [rng.choice((0, 1, *(2 ** rng.uniform(0, 6),) * 6))] for at in range(rng.randint(1, 8))}
        slow = cost_steps.find(costs, rng.choice((1.2, 2, 8))).slow
        assert any(at not in slow for at in costs if costs[at] == min(costs.values()))


def test_a_step_under_the_ratio_is_none():
    assert groups("10.0", "10.0", "19.0", "19.0", metric=NUMBER) == [0] * 4


def test_two_steps_up_are_two_boundaries_and_the_second_is_worse():
    found = search(12, lambda at: str(3 ** (at // 4)), metric=NUMBER)
    assert [edge[:2] for edge in found.edges] == [(3, 4), (7, 8)]
    assert found.judgement.readings[7][0].severity["metric"] < found.judgement.readings[8][0].severity["metric"]


def test_all_runs_of_a_version_share_its_verdict():
    judgement = judge(["3.1", "9.5", "3.0"], ["120", "40", "125"], metric=NUMBER)
    assert [{each.group for each in readings} for readings in judgement.readings.values()] == [{0}, {1}]
    assert judgement.readings[1][1].symptoms == {"metric": "median 120 against 3.1, 39 times"}


def test_every_version_is_run_until_one_noisy_run_cannot_decide():
    assert judge("10", ["10", "30"], ["10", "11", "10"], metric=NUMBER).wanted == (0, 1)


@pytest.mark.parametrize("costs", [[3] * 4 + [120] * 4, [3, 3, 3, 3, 120, 120, 3, 3], [120] * 4 + [3] * 4])
def test_a_swap_joins_the_side_whose_cost_it_has(costs):
    found = search(8, noisy(costs, 0), metric=NUMBER, ratio=4)
    for side in (3, 4):
        probe = noisy(costs, side, outliers=0)
        readings = found.beside(lambda probe=probe, side=side: probe(side)).readings
        assert {(each.group, each.symptom) for each in readings[1000]} == {
            (readings[side][0].group, "metric" if costs[side] > 3 else None)
        }


@pytest.mark.parametrize(
    ("metric", "cheap", "dear", "evidence"),
    [
        ("time", run(seconds=1.5), run(seconds=4.5), "median 4.5 s against 1.5 s, 3.0 times"),
        ("memory", run(peak_memory=100 << 20), run(peak_memory=2 << 30), "median 2048 MiB against 100 MiB, 20 times"),
        ("ms", {"ms": 2.0}, {"ms": np.array([900.0, 8, 7])}, "median 8 against 2, 4.0 times"),
        ("result[0]", {"result[0]": 0}, {"result[0]": 6}, "median 6 against 1, 6.0 times"),
        ("leak", {"leak": 0.0}, {"leak": 6.5}, "median 6.5 against 0"),
        (r"step (\S+) ms", "step 900 ms\nstep 2 ms", "step 1 ms\nstep 1,200 ms", "median 1200 against 2, 600 times"),
        (NUMBER, "0.00. Done.", "0.05. Done.", "median 0.05 against 0.01, 5.0 times"),
    ],
)
def test_sources_of_the_cost(metric, cheap, dear, evidence):
    assert [each.symptoms for each in firsts(judge(cheap, dear, metric=metric))] == [{}, {"metric": evidence}]


def test_the_cost_is_no_value_and_the_rest_is():
    assert not differ("cost 10 loss 0.50", "cost 15 loss 0.50", metric=r"cost (\d+)")
    assert differ("cost 10 loss 0.50", "cost 15 loss 0.70", metric=r"cost (\d+)")
    assert not differ({"ms": 10, "y": 1}, {"ms": 15, "y": 1}, metric="ms")
    assert differ({"ms": 10, "y": 1}, {"ms": 15, "y": 2}, metric="ms")
    assert not differ({"ms": 10, "y": 1}, {"ms": 15, "y": 2}, metric="ms", check="metric")


@pytest.mark.parametrize(
    ("metric", "result", "reason"),
    [
        (NUMBER, "done.", "printed no number that matches"),
        ("ms", {"seconds": 1.0}, "no output 'ms' (the probe returned seconds)"),
        ("ms", {"ms": "fast"}, "not a number"),
        ("ms", {"ms": float("nan")}, "nan is not a cost"),
        (r"(\S+)", "-1", "-1 is not a cost"),
    ],
)
def test_a_run_without_the_metric_is_untestable(metric, result, reason):
    assert reason in firsts(judge(result, metric=metric))[0].untestable


def test_a_run_that_ends_early_has_no_cost():
    assert symptoms(run(seconds=9), run(seconds=0.1, exit_code=1), metric="time") == [None, "exit"]


def test_a_slow_gpu_is_not_hidden_by_a_slower_cpu():
    _, slow = firsts(judge(on_both("500", "2"), on_both("510", "9"), metric=NUMBER))
    assert slow.symptoms == {"metric": "median 9 against 2, 4.5 times (cuda)"}
