from bisect_env.search import Goal, History, Seen, plan
from bisect_env.search.spare import with_builds


def test_idle_workers_build_in_a_round_that_builds_anyway():
    history = History(17, {})
    ends = plan(history, Goal(), 9)
    assert sorted(with_builds(history, Goal(), ends, 9)) == list(range(0, 17, 2))
    assert with_builds(history, Goal(), ends, 4) == ends


def test_they_keep_within_a_known_edge_and_never_hold_up_reruns():
    history = History(17, {0: [Seen(0)] * 2, 12: [Seen(0)] * 2, 16: [Seen(1)] * 2})
    assert sorted(with_builds(history, Goal(), [14], 64)) == [13, 14, 15]
    assert with_builds(history, Goal(), [12, 16], 64) == (12, 16)
