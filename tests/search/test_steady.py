import math
from itertools import pairwise, product

import pytest
from search.worlds import RESULTS, search

from bisect_env.search import Count, Doubt, Goal, History, Seen, conclude, plan


def true_edges(world):
    testable = [position for position, letter in enumerate(world) if letter != "?"]
    return [(before, after) for before, after in pairwise(testable) if world[before] != world[after]]


def labellings(size):
    return [{}, {"good": 0}, {"bad": size // 2}, {"good": 0, "bad": size - 1}, {"good": size - 1, "bad": 0}]


def most_builds(size):
    """Every version of a short range; else the ends, the bisection and three more."""
    return size if size <= 10 else 2 + math.ceil(math.log2(size - 1)) + 3


@pytest.mark.parametrize("size", range(1, 6))
def test_every_short_history(size):
    for world in map("".join, product("ABX?", repeat=size)):
        truth = true_edges(world)
        for labels in labellings(size) if size < 5 else [{}]:
            searched = search(world, min_rate=0.7, **labels)
            found = [edge[:2] for edge in searched.edges]
            assert searched.conclusion.doubt != Doubt.UNFINISHED
            assert not any(edge.untested for edge in searched.conclusion.edges)
            if len(labels) == 2 and world[0] == world[-1] in "AB":
                assert (searched.conclusion.doubt, found) == (Doubt.BAD_NOT_REPRODUCED, []), (world, labels)
            else:
                assert (searched.conclusion.outcome == "found", found) == (bool(truth), truth), (world, labels)


def test_a_sweep_finds_every_change():
    for world in map("".join, product("AB?", repeat=5)):
        searched = search(world, width=3, every=True, min_rate=0.7)
        assert searched.builds == 5
        assert [edge[:2] for edge in searched.edges] == true_edges(world)


@pytest.mark.parametrize("size", [2, 3, 7, 16, 33, 64])
def test_a_plain_step_is_cheap(size):
    for first_bad in range(1, size):
        searched = search("A" * first_bad + "B" * (size - first_bad), good=0, bad=size - 1)
        assert searched.edges == [(first_bad - 1, first_bad, "after")]
        assert searched.builds <= most_builds(size)
        assert len(searched.order) <= searched.builds + 30


@pytest.mark.parametrize("results", ["AB", "AX", "XA", "RB"])
def test_a_plain_step_needs_no_labels_to_be_cheap(results):
    for size in (2, 5, 8, 17, 40):
        for change in range(1, size):
            searched = search(results[0] * change + results[1] * (size - change))
            assert [edge[:2] for edge in searched.edges] == [(change - 1, change)]
            assert searched.builds <= most_builds(size)


@pytest.mark.parametrize("goal", [{"min_rate": 0.99}, {"min_rate": 1}, {"confidence": 0.5}])
def test_a_lax_goal_buys_few_reruns(goal):
    for change in range(1, 16):
        searched = search("A" * change + "B" * (16 - change), **goal)
        assert searched.edges == [(change - 1, change, None)]
        assert len(searched.order) <= searched.builds + 12


def test_a_side_that_the_user_calls_good_is_not_searched_for_a_weaker_fault():
    assert [search("AX", **labels).order.count(0) for labels in ({"good": 0}, {})] == [7, 17]


@pytest.mark.parametrize("width", [1, 3])
def test_a_fix_that_was_backported(width):
    assert search("AXXXXXAXAA", width).edges == [(0, 1, "after"), (5, 6, "before"), (6, 7, "after"), (7, 8, "before")]


@pytest.mark.parametrize(("size", "wide"), [(10, 1), (41, 7)])
def test_a_window_beside_a_steady_change(size, wide):
    for start in range(1, size - 2 - wide):
        world = ("A" * start + "B" * wide).ljust(size - 2, "A") + "CC"
        assert [edge[:2] for edge in search(world, min_rate=1).edges] == true_edges(world)


@pytest.mark.parametrize("width", [1, 3])
def test_a_bad_version_is_searched_on_both_sides(width):
    for start, bad, stop in [(0, 9, 10), (3, 3, 4), (5, 20, 21), (11, 17, 39), (30, 33, 40)]:
        searched = search("A" * start + "B" * (stop - start) + "A" * (40 - stop), width, bad=bad)
        both = [(start - 1, start, "after"), (stop - 1, stop, "before")]
        assert searched.edges == [edge for edge in both if 0 < edge[1] < 40]
        assert searched.order[0] == bad


@pytest.mark.parametrize(("size", "in_the_middle"), [(8, 6), (16, 4), (64, 1)])
def test_what_none_rests_on(size, in_the_middle):
    searched = search("A" * size)
    assert searched.conclusion.outcome == "none"
    assert [searched.order.count(position) for position in range(size)] == [14, *[in_the_middle] * (size - 2), 14]


@pytest.mark.parametrize("width", [1, 2, 3, 8])
def test_steps_and_windows_do_not_depend_on_width(width):
    for start in range(1, 10):
        for stop in range(start + 1, 11):
            world = "A" * start + "X" * (stop - start) + "A" * (10 - stop)
            assert [edge[:2] for edge in search(world, width).edges] == true_edges(world)


@pytest.mark.parametrize(
    ("world", "labels", "sides"),
    [
        ("AABB", {}, [None]),
        ("AABB", {"good": 0}, ["after"]),
        ("AABB", {"bad": 0}, ["before"]),
        ("AABB", {"good": 3, "bad": 0}, ["before"]),
        ("XXAA", {"good": 0, "bad": 3}, ["before"]),
        ("AARR", {"good": 0, "bad": 3}, ["before"]),
        ("XXYY", {"good": 0, "bad": 3}, [None]),
        ("ABBC", {"good": 0, "bad": 3}, ["after", None]),
        ("ABBC", {"bad": 3}, [None, "after"]),
        ("ABBA", {"good": 0}, ["after", "before"]),
        ("ABBA", {"bad": 3}, ["before", "after"]),
        ("ABBC", {"bad": 1}, ["after", "before"]),
        ("AA?AB", {"bad": 2}, [None]),
        ("?BAB", {"good": 0, "bad": 3}, ["before", "after"]),
        ("?AB?", {"good": 0, "bad": 3}, ["after"]),
    ],
)
def test_the_bad_side(world, labels, sides):
    assert [edge[2] for edge in search(world, **labels).edges] == sides


@pytest.mark.parametrize(
    ("world", "labels", "answer"),
    [
        ("AAAA", {}, "none"),
        ("A", {}, "none"),
        ("A??A", {"good": 0}, "none"),
        ("XXXX", {"good": 0, "bad": 3}, "everywhere"),
        ("?X??", {}, "everywhere"),
        ("", {}, Doubt.NOTHING_TESTABLE),
        ("????", {"good": 0, "bad": 3}, Doubt.NOTHING_TESTABLE),
        ("?A??", {}, Doubt.NOTHING_TESTABLE),
        ("AAAA", {"bad": 3}, Doubt.BAD_NOT_REPRODUCED),
        ("AAAA", {"bad": 1}, Doubt.BAD_NOT_REPRODUCED),
        ("A?AA", {"bad": 1}, Doubt.BAD_NOT_REPRODUCED),
        ("XXXX", {"bad": 1}, "everywhere"),
        ("AAA?", {"good": 0, "bad": 3}, Doubt.BAD_NOT_REPRODUCED),
        ("?XXX", {"good": 0, "bad": 3}, Doubt.GOOD_UNTESTABLE),
    ],
)
def test_answers_without_an_edge(world, labels, answer):
    conclusion = search(world, **labels).conclusion
    assert (conclusion.doubt or conclusion.outcome) == answer


def test_a_bad_end_that_looks_good_is_repeated_and_nothing_more_is_built():
    searched = search("A" * 20, good=0, bad=19)
    assert searched.builds == 2
    assert searched.order.count(19) >= 14


def test_the_bad_end_runs_first_and_again_before_any_other_build():
    assert search("BBBAAAAA", good=7, bad=0).order[:3] == [0, 7, 0]


def test_an_edge_is_confirmed_and_more_so_on_request():
    (edge,) = search("AAAXXXXX").conclusion.edges
    assert (edge.count_before, edge.count_after) == (Count(0, 17), Count(3, 3))
    assert edge.confidence == pytest.approx(1 / (1 + 0.8**17), abs=1e-3)
    assert search("AAAXXXXX", confidence=0.9999).conclusion.edges[0].confidence > 0.9999


def test_an_untestable_end_moves_inward_by_bisection():
    searched = search("?" * 300 + "A" + "B" * 339)
    assert searched.edges == [(300, 301, None)]
    assert searched.builds <= 16


def test_an_untestable_block_away_from_the_change_is_not_explored():
    searched = search("A" * 20 + "?" * 30 + "A" * 5 + "B" * 9)
    assert searched.edges == [(54, 55, None)]
    assert searched.builds <= 13


def test_a_testable_version_inside_a_block_narrows_the_gap():
    (edge,) = search("AA????A???BB").conclusion.edges
    assert (edge.before, edge.after, edge.untestable) == (6, 10, (7, 8, 9))


def test_an_unfinished_search_gives_the_narrowest_range():
    conclusion = search("A" * 5 + "B" * 12, budget=5, good=0, bad=16).conclusion
    assert (conclusion.outcome, conclusion.doubt) == ("inconclusive", Doubt.UNFINISHED)
    assert [(edge.before, edge.after, edge.untested) for edge in conclusion.edges] == [(0, 8, (1, 2, 3, 4, 5, 6, 7))]
    assert conclude(History(9), Goal()).doubt == Doubt.UNFINISHED


def test_a_finished_search_stays_finished_when_groups_are_renumbered():
    searched = search("AABBBC")
    runs = {position: [Seen(9 - seen.group) for seen in runs] for position, runs in searched.history.runs.items()}
    assert plan(History(6, runs), Goal(build_cost=0.1), 4) == ()
    assert conclude(History(6, runs), Goal()) == searched.conclusion


def test_a_version_with_no_runs_counts_as_untried():
    assert plan(History(2, {0: [RESULTS["A"]], 1: []}), Goal()) == (1,)
