"""Numbers that vary from run to run: timings on every version, faults on some."""

import random

import numpy as np
import pytest
from compare.bench import groups, judge, on_both, run, search, symptoms

from bisect_env.model.run import Mode, Sample

seeds = pytest.mark.parametrize("seed", range(4))


@seeds
@pytest.mark.parametrize("digits", [2, 6])
def test_a_bare_timing_neither_makes_nor_hides_a_boundary(seed, digits):
    rng = random.Random(seed)

    def probe(at):
        return f"loss {0.5 if at < 9 else 0.7:.4f} in {0.1 * at + rng.uniform(0.1, 0.14):.{digits}f}"

    found = search(16, probe)
    assert found.edges == [(8, 9, None)]
    assert not found.conclusion.edges[0].flaky


@seeds
def test_signs_that_flip_on_newer_versions_only_are_a_flaky_fault(seed):
    rng = random.Random(seed)

    def probe(at):
        values = [0.1 * index * (rng.choice((-1, 1)) if at >= 12 else 1) for index in range(1, 9)]
        return " ".join(f"{value:.6f}" for value in values) + f"\n{rng.random()}"

    found = search(16, probe)
    assert found.edges == [(11, 12, "after")]
    assert found.conclusion.edges[0].flaky


def test_a_script_that_prints_only_random_numbers_leaves_nothing_to_compare():
    rng = random.Random(0)
    found = search(8, lambda at: f"value {rng.random()} {rng.randrange(10**9)}")
    assert (found.conclusion.outcome, found.compares_anything) == ("none", False)
    for steady in ("OK", "loss 0.5"):
        assert search(8, lambda at, text=steady: f"{text}\n{rng.random()}").compares_anything


def test_a_result_below_a_list_of_timings_is_not_taken_for_one():
    rng = random.Random(0)
    found = search(8, lambda at: "".join(f"{rng.random()}\n" for _ in range(5)) + ("0.1234" if at < 4 else "0.9876"))
    assert found.edges == [(3, 4, None)]


@seeds
@pytest.mark.parametrize("digits", [2, 3, 4])
def test_rows_of_timings_that_agree_by_chance_are_no_boundary(seed, digits):
    rng = random.Random(seed)

    def probe(at):
        return "ok\n" + "".join(f"{row} {(1 + at / 10) * rng.uniform(1.0, 1.05):.{digits}f}\n" for row in range(60))

    assert search(8, probe).conclusion.outcome == "none"


def test_a_clock_is_left_out_although_it_moves_by_little():
    clock = iter(range(10**6))
    assert search(8, lambda at: f"{1.7e9 + next(clock) * 0.7} loss {1 + (at > 4):.3f}").edges == [(4, 5, None)]


def test_a_nan_counts_where_the_number_is_left_out():
    rng = random.Random(0)
    assert search(8, lambda at: f"loss {rng.random() if at < 5 else 'nan'}").edges == [(4, 5, "after")]
    assert search(8, lambda at: {"loss": rng.random() if at < 5 else np.nan}).edges == [(4, 5, "after")]


def test_the_ends_are_asked_for_before_anything_is_left_out():
    judgement = judge("0.1", ["0.3", "0.5"], "0.7")
    assert judgement.wanted == (0, 2)
    assert not judgement.noise.columns
    assert judge(["0.1"] * 6, ["0.3", "0.5"], "0.7").wanted == ()


def test_a_version_that_no_longer_finishes_is_not_asked_for_without_end():
    assert judge(["0.1", *[run(exit_code=1)] * 30], ["0.3", "0.5"]).wanted == ()


def test_a_timing_is_no_difference_between_devices():
    rng = random.Random(0)

    def probe(at):
        return on_both(f"cpu {rng.random()} sum 1.000", f"cuda:0 {rng.random()} sum {1 + (at > 4):.3f}")

    assert search(8, probe, check="devices").edges == [(4, 5, "after")]


def test_a_returned_timing_is_left_out_and_named():
    rng = random.Random(0)
    found = search(8, lambda at: {"y": 1 + (at > 4), "seconds": rng.random()})
    assert found.edges == [(4, 5, None)]
    assert any("seconds" in name for name in found.judgement.left_out)


def test_an_array_that_varies_on_every_version_is_unstable_everywhere_until_a_switch_steadies_it():
    rng = np.random.RandomState(0)
    found = search(6, lambda at: {"x": np.ones(3), "y": rng.rand(3)})
    assert found.conclusion.outcome == "everywhere"
    assert found.judgement.readings[3][0].symptom == "unstable"
    assert {each.symptom for each in found.beside(lambda: {"x": np.ones(3), "y": np.ones(3)}).readings[1000]} == {None}
    assert found.beside(lambda: {"x": np.ones(3), "y": rng.rand(3)}).readings[1000][0].symptom == "unstable"


@seeds
def test_jitter_on_every_version_does_not_hide_a_large_change(seed):
    rng = np.random.RandomState(seed)
    found = search(12, lambda at: {"y": (1 + (at > 6) + 2e-4 * rng.randn(20)).astype("float32")})
    assert found.edges == [(6, 7, None)]


def test_checking_for_instability_compares_copies_and_not_versions():
    def copies(*texts):
        return Sample((Mode(), Mode(copy=1)), tuple(map(run, texts)))

    versions = copies("1.00", "1.00"), copies("2.00", "2.00"), copies("2.00", "3.00")
    assert symptoms(*versions, check="unstable") == [None, None, "unstable"]
    assert groups(*versions, check="unstable") == [0, 0, 1]


def test_a_swap_joins_the_side_whose_values_it_has():
    rng = random.Random(0)
    found = search(8, lambda at: f"{rng.random()} {1 + (2 < at < 6):.3f}")
    for value, side in [(1, 2), (2, 3)]:
        readings = found.beside(lambda value=value: f"{rng.random()} {value:.3f}").readings
        assert {each.group for each in readings[1000]} == {readings[side][0].group}
