import random
from collections import Counter
from itertools import chain, count, cycle

import pytest
from search.worlds import RESULTS, drive

from bisect_env.search import Doubt, Goal, History, Seen, conclude, plan

SYMPTOMS = ["crash", "one wrong value", "new wrong values"]


def search(usual, faulty, rate, seed, symptom="crash", width=1, budget=5000, background=0.0, **goal):
    """`usual` has a letter for each version; those in `faulty` show the symptom at `rate`."""
    chance, fresh = random.Random(seed), count(100)

    def probe(position):
        if usual[position] == "?" or chance.random() >= (rate if position in faulty else background):
            return RESULTS[usual[position]]
        return {"crash": Seen(50, True), "one wrong value": Seen(50), "new wrong values": Seen(next(fresh))}[symptom]

    return drive(len(usual), probe, Goal(**goal), width, budget)


def right(trials, expected, *world, **options):
    return sum(search(*world, seed, **options).edges == expected for seed in range(trials))


@pytest.mark.parametrize("symptom", SYMPTOMS)
@pytest.mark.parametrize(
    ("faulty", "expected"),
    [
        (range(6, 10), [(5, 6, "after")]),
        (range(3), [(2, 3, "before")]),
        (range(3, 7), [(2, 3, "after"), (6, 7, "before")]),
    ],
)
def test_a_fault_in_three_runs_of_ten_needs_no_labels(faulty, expected, symptom):
    assert right(10, expected, "A" * 10, faulty, 0.3, symptom=symptom) >= 9


def test_a_long_labelled_range_takes_few_builds():
    searches = [search("A" * 64, range(37, 64), 0.5, seed, good=0, bad=63) for seed in range(20)]
    assert sum(searched.edges == [(36, 37, "after")] for searched in searches) >= 19
    assert sum(12 * searched.builds + len(searched.order) for searched in searches) / 20 < 210


def test_an_edge_carries_its_counts_and_confidence():
    (edge,) = search("A" * 8, range(5, 8), 0.3, seed=1).conclusion.edges
    assert edge.flaky and 0.975 <= edge.confidence < 1
    assert edge.count_before.hits == 0 and edge.count_before.runs >= 14
    assert 0 < edge.count_after.hits <= edge.count_after.runs


@pytest.mark.parametrize("symptom", SYMPTOMS)
def test_flaky_everywhere(symptom):
    outcomes = Counter(search("A" * 8, range(8), 0.3, seed, symptom).conclusion.outcome for seed in range(10))
    assert outcomes == {"everywhere": 10}


def test_results_that_never_repeat():
    assert search("A" * 9, range(4, 9), 1, 0, "new wrong values").edges == [(3, 4, "after")]
    assert search("A" * 9, range(9), 1, 0, "new wrong values").conclusion.outcome == "everywhere"


def test_a_wrong_value_that_is_more_common_than_the_right_one():
    assert right(10, [(4, 5, "after")], "A" * 10, range(5, 10), 0.7, symptom="one wrong value") >= 9


@pytest.mark.parametrize("symptom", SYMPTOMS)
@pytest.mark.parametrize("change", [2, 9])
def test_a_steady_change_in_the_same_range(symptom, change):
    expected = sorted([(change - 1, change, None), (5, 6, "after")])
    assert right(10, expected, "A" * change + "B" * (12 - change), range(6, 12), 0.4, symptom=symptom) >= 8


@pytest.mark.parametrize(
    ("usual", "faulty", "labels", "expected"),
    [
        ("AABBBBBBBBBB", range(10, 12), {}, [(1, 2, None), (9, 10, "after")]),
        ("AABBBBBBBBBB", range(10, 12), {"good": 0, "bad": 11}, [(1, 2, "after"), (9, 10, "after")]),
        ("AAAAAAAAAABB", range(2), {}, [(1, 2, "before"), (9, 10, None)]),
        ("AABBBBBBBBBB", range(7, 8), {"bad": 7}, [(1, 2, "after"), (6, 7, "after"), (7, 8, "before")]),
    ],
)
def test_a_steady_change_does_not_hide_a_flaky_fault_far_from_it(usual, faulty, labels, expected):
    assert right(10, expected, usual, faulty, 0.3, **labels) >= 9


def test_a_fault_that_is_rare_before_it_is_steady_is_placed_where_it_began():
    rare = {position: chain("A" * 11, cycle("XAAAA")) for position in (3, 4, 5)}
    searched = drive(10, lambda at: RESULTS[next(rare[at]) if at in rare else "AX"[at > 5]], Goal(0, 9))
    assert searched.edges == [(2, 3, "after")]


def test_a_flaky_window_round_the_version_called_bad():
    assert right(10, [(9, 10, "after"), (12, 13, "before")], "A" * 30, range(10, 13), 0.3, bad=11) >= 9


def test_a_steady_change_under_a_fault_that_is_everywhere():
    assert right(10, [(4, 5, None)], "AAAAABBBBB", range(10), 0.3) >= 9


def test_a_steady_crash_among_results_that_never_repeat():
    searched = search("AAAAAAXXXX", range(6), 1, 0, "new wrong values")
    assert searched.edges == [(5, 6, "after")]
    assert not searched.conclusion.edges[0].flaky


def test_an_untestable_block_at_a_flaky_edge():
    (edge,) = search("AAAA????AAAA", range(6, 12), 0.5, seed=0, good=0, bad=11).conclusion.edges
    assert (edge.before, edge.after, edge.untestable, edge.untested) == (3, 8, (4, 5, 6, 7), ())


@pytest.mark.parametrize("width", [2, 8])
def test_spare_workers(width):
    assert right(10, [(10, 11, "after")], "A" * 16, range(11, 16), 0.3, width=width) >= 9


def test_a_fault_hardly_above_its_background_names_no_edge():
    for seed in range(3):
        searched = search("A" * 8, range(4, 8), 0.05, seed, background=0.03, good=0, bad=7, min_rate=0.15)
        assert searched.conclusion.outcome != "found"


def test_an_unfinished_range_holds_the_true_edge():
    conclusions = [
        search("A" * 64, range(20, 64), 0.4, seed, budget=35, good=0, bad=63).conclusion for seed in range(20)
    ]
    assert sum(conclusion.doubt == Doubt.UNFINISHED for conclusion in conclusions) >= 19
    assert sum(edge.before < 20 <= edge.after for conclusion in conclusions for edge in conclusion.edges) >= 19


def test_one_hit_that_never_comes_again_is_too_noisy():
    runs = {position: [Seen(0)] * 60 for position in range(5)}
    runs[2] = [Seen(1, True), *runs[2]]
    assert conclude(History(5, runs), Goal()).doubt == Doubt.TOO_NOISY


def test_a_finished_search_stays_finished_at_any_build_cost():
    searched = search("A" * 12, range(7, 12), 0.3, seed=2)
    assert all(plan(searched.history, Goal(build_cost=cost), 3) == () for cost in (0, 1, 1000))


@pytest.mark.parametrize("seed", range(25))
def test_it_ends_whatever_the_probe_does(seed):
    chance = random.Random(seed)
    size = chance.randint(1, 7)
    habits = [
        chance.choices([*RESULTS][:-1], k=chance.randint(1, 3)) if chance.random() < 0.9 else "?" for _ in range(size)
    ]
    labels = chance.choice([{}, {"good": 0}, {"bad": size // 2}, {"good": 0, "bad": size - 1}])
    goal = Goal(**labels, min_rate=0.4, every=seed % 5 == 0)
    searched = drive(size, lambda position: RESULTS[chance.choice(habits[position])], goal, chance.randint(1, 4))
    assert searched.conclusion.doubt != Doubt.UNFINISHED
    assert all(0 <= edge.confidence <= 1 for edge in searched.conclusion.edges)
