"""pytest, test by test."""

import pytest
from compare import bench

from bisect_env.compare.judge import ErrorRule
from bisect_env.model import run as model

RAISED = {
    "F": model.Raised("AssertionError", "assert 1 == 2", "", "assertion"),
    "E": model.Raised("TypeError", "no such argument", "", "library"),
}
OUTCOMES = {".": "passed", "F": "failed", "E": "raised", "s": "skipped"}


def session(letters, status=None, **fields):
    """One letter a test, as pytest prints them; a space for one that was not collected."""
    tests = [
        model.Tested(f"t.py::{'abcd'[at]}", OUTCOMES[each], RAISED.get(each))
        for at, each in enumerate(letters)
        if each != " "
    ]
    status = (int(any(each.raised for each in tests)) if tests else 5) if status is None else status
    return bench.run(f"{letters} in 0.1", **{"exit_code": status} | fields, sessions=(status,), tests=tuple(tests))


def states(*versions, **criteria):
    readings = bench.firsts(bench.judge(*map(session, versions), **criteria))
    return ["?" if each.untestable else "".join(sorted(test[-1] for test in each.failing)) for each in readings]


@pytest.mark.parametrize(
    ("versions", "expected"),
    [
        (["F.", "F.", "FF"], ["", "", "b"]),
        (["E.", "E.", "EF"], ["", "", "b"]),
        (["F.", "F."], ["a", "a"]),
        (["..", ".E", ".."], ["", "?", ""]),
        (["E.", "EF", ".F"], ["", "b", "b"]),
        (["..", ".E", ".s", ". ", ".F"], ["", "?", "?", "?", "b"]),
        ([".s", ".F"], ["?", "b"]),
        (["..", "F.", "sF", "FF"], ["", "a", "ab", "ab"]),
        (["ss", "", ".."], ["?", "?", ""]),
    ],
    ids=[
        "always failing",
        "always raising",
        "nothing else divides",
        "unrelated exception",
        "another test raises",
        "the deciding test has no verdict",
        "a skip is no pass",
        "a skip is no fix",
        "no verdict at all",
    ],
)
def test_which_tests_decide(versions, expected):
    assert states(*versions) == expected


def test_an_exception_counts_by_the_usual_rules_beside_a_test_that_always_fails():
    assert states("F.", "FE") == ["", "?"]
    assert states("F.", "FE", errors=ErrorRule(any_unless_import=True)) == ["", "b"]
    assert bench.symptoms(session("F."), session("FE"), check="error") == [None, "error"]


@pytest.mark.parametrize(
    ("history", "expected"),
    [
        (["F."] * 5 + ["FF"] * 2 + ["F."] * 5, [(4, 5), (6, 7)]),
        (["F."] * 3 + ["FF"] * 3 + [".F"] * 3, [(2, 3), (5, 6)]),
    ],
)
def test_a_search_finds_each_tests_own_boundaries(history, expected):
    found = bench.search(len(history), lambda at: session(history[at]))
    assert (found.conclusion.outcome, [edge[:2] for edge in found.edges]) == ("found", expected)


def test_what_pytest_prints_is_no_result_unless_a_match_asks_for_it():
    assert not bench.differ(session(".."), session(".s"))
    assert bench.differ(session(".."), session(".s"), match=" in ")


def test_a_test_that_was_never_judged_keeps_the_answer_from_being_none():
    assert "t.py::a raises on every version" in bench.judge(session("E."), session("E.")).doubt
    assert bench.judge(session("s."), session("s.")).doubt is None


def test_pytests_own_trouble_is_untestable_and_a_later_commands_failure_is_not():
    stopped, misused, then_failed = bench.firsts(
        bench.judge(session(".", 2), session("", 4, stderr="pytest: error: no --x"), session(".", exit_code=1))
    )
    assert (stopped.untestable, misused.untestable) == (
        "pytest did not finish",
        "pytest did not finish: pytest: error: no --x",
    )
    assert then_failed.symptom == "exit"
