import numpy as np
import pytest
from compare.bench import firsts, groups, judge, on_both, run, search, symptoms

from bisect_env.model.run import Mode, Sample
from bisect_env.search import Goal

EXACT = np.linspace(-1, 1, 50, dtype="float32")


def off_by(error):
    return (EXACT + error * np.cos(np.arange(50))).astype("float32")


def gpu(error):
    return on_both({"y": EXACT}, {"y": off_by(error)})


def test_a_step_from_exact_to_tf32_is_a_boundary():
    found = search(41, lambda at: gpu(3.6e-4 if at >= 36 else 1.7e-7), check="devices")
    assert found.edges == [(35, 36, "after")]
    assert "cuda against cpu" in found.judgement.readings[36][0].symptoms["devices"]
    assert found.beside(lambda: gpu(4.4e-6)).readings[1000][0].symptom is None
    assert found.beside(lambda: gpu(3.5e-4)).readings[1000][0].symptom == "devices"


@pytest.mark.parametrize("check", ["devices", None])
def test_a_window_above_a_floor_is_found_by_scanning_on(check):
    found = search(41, lambda at: gpu(0.96 if at in (36, 37) else 4e-4 + at * 2e-6), check=check)
    assert found.edges == [(35, 36, "after"), (37, 38, "before")]
    assert found.judgement.floors["devices"] == pytest.approx(4e-4, rel=0.1)
    assert found.beside(lambda: gpu(4e-4)).readings[1000][0].symptom is None
    assert found.beside(lambda: gpu(0.95)).readings[1000][0].symptom == "devices"


@pytest.mark.parametrize("goal", [Goal(), Goal(good=0, bad=11)])
def test_a_floor_alone_is_everywhere_and_a_switch_can_cure_it(goal):
    found = search(12, lambda at: gpu(2e-4 * (1 + at % 5)), goal, check="devices")
    assert (found.conclusion.outcome, len(found.samples)) == ("everywhere", 12)
    assert found.beside(lambda: gpu(1e-7)).readings[1000][0].symptom is None


def test_errors_that_straddle_the_tolerance_are_one_rounding():
    assert symptoms(*map(gpu, (4e-5, 7e-5, 1.2e-4))) == [None] * 3
    assert symptoms(*map(gpu, (4e-5, 7e-5)), rtol=5e-5) == [None, "devices"]


def test_a_wrong_answer_is_told_from_tf32_where_other_versions_are_exact():
    readings = firsts(judge(*map(gpu, (1e-7, 4e-4, 6e-4, 0.96, 0.5)), check="devices"))
    assert [reading.group for reading in readings] == [0, 1, 1, 2, 2]
    assert readings[2].severity["devices"] < readings[3].severity["devices"]


def test_an_answer_that_is_wrong_everywhere_is_no_floor():
    judgement = judge(gpu(0.5), gpu(0.9))
    assert [reading.bad for reading in firsts(judgement)] == [True, True]
    assert not judgement.floors


def test_an_output_that_always_differs_does_not_hide_another():
    def version(error):
        return on_both({"noise": EXACT, "y": EXACT}, {"noise": -EXACT, "y": off_by(error)})

    judgement = judge(version(0), version(0.1))
    good, bad = firsts(judgement)
    assert "noise (cuda against cpu)" in judgement.notes[0]
    assert not judgement.floors
    assert good.symptom is None
    assert bad.differences["devices"].output == "y"
    assert symptoms(version(0), version(1e-7)) == ["devices", "devices"]


def test_a_floor_does_not_decide_which_of_two_values_is_bad():
    def version(at):
        shift = float(at >= 4)
        return on_both({"y": EXACT + shift}, {"y": off_by(4e-4) + shift})

    assert search(8, version, Goal(good=0, bad=7)).edges == [(3, 4, "after")]


def test_a_floor_against_the_reference_is_no_boundary_between_versions():
    results = [run({"y": off_by(error)}, {"y": EXACT.astype("float64")}) for error in (4e-4, -4e-4, 0.2)]
    assert groups(*results[:2]) == [0, 0]
    assert [reading.bad for reading in firsts(judge(*results))] == [False, False, True]


def test_each_mode_is_held_to_its_counterpart():
    modes = tuple(Mode(device, {"mode": mode}) for device in ("cpu", "cuda") for mode in ("eager", "graph"))

    def version(*values):
        return Sample(modes, tuple(run({"y": value}) for value in values))

    readings = firsts(judge(version(1, 1, 1, 1), version(1, 2, 1, 2), version(1, 1, 2, 2)))
    assert [list(reading.symptoms) for reading in readings] == [[], ["variants"], ["devices"]]
