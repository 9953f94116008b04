import signal

import pytest
from compare.bench import differ, firsts, judge, on_both, run

from bisect_env.compare.endings import signature
from bisect_env.compare.judge import ErrorRule
from bisect_env.model.run import Raised


def raising(kind, message, origin="library"):
    return run(exit_code=1, raised=Raised(kind, message, f"Traceback\n{kind}: {message}", origin))


def meaning(result, **options):
    [reading] = firsts(judge(result, **options))
    return "untestable" if reading.untestable else reading.symptom


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        (run("ok"), None),
        (run(exit_code=1), "exit"),
        (run(exit_code=125), "untestable"),
        (run(exit_code=None, timed_out=True), "hang"),
        (run(exit_code=None, signal=signal.SIGSEGV), "crash"),
        (run(exit_code=None, signal=signal.SIGABRT), "crash"),
        (run(exit_code=None, signal=signal.SIGABRT, stderr="std::bad_alloc"), "untestable"),
        (run(exit_code=None, signal=signal.SIGKILL), "untestable"),
        (raising("AssertionError", "", "assertion"), "exit"),
        (raising("RuntimeError", "CUDA error: an illegal memory access was encountered"), "crash"),
        (raising("RuntimeError", "CUDA out of memory"), "untestable"),
        (raising("ValueError", "no such algorithm"), "untestable"),
    ],
)
def test_endings(result, expected):
    assert meaning(result) == expected


def test_an_exception_is_a_symptom_only_by_the_rule():
    error, other = raising("ValueError", "shape (3, 4) at /a/b.py"), raising("ValueError", "bad name")
    rule = ErrorRule(frozenset({signature(error.raised)}))
    assert meaning(raising("ValueError", "shape (5, 61) at /c/d.py"), errors=rule) == "error"
    assert meaning(other, errors=rule) == "untestable"
    assert meaning(other, errors=ErrorRule(any_unless_import=True)) == "error"
    missing = raising("ModuleNotFoundError", "x", "environment")
    assert meaning(missing, errors=ErrorRule(any_unless_import=True)) == "untestable"
    assert [meaning(each, match="shape") for each in (error, other)] == ["error", "untestable"]


def test_checking_for_errors_does_not_blame_an_environment_that_cannot_import():
    assert meaning(raising("ModuleNotFoundError", "x", "environment"), check="error") == "untestable"


def test_with_another_symptom_picked_an_exit_is_an_ordinary_end():
    assert meaning(run(exit_code=1), check="crash") is None
    assert meaning(run(exit_code=1), check="values") == "untestable"
    assert meaning(run(exit_code=None, signal=signal.SIGSEGV), check="values") == "untestable"
    assert not differ("0.5", run("0.5", exit_code=1), check="values")


def test_failures_of_one_kind_are_one_group_whatever_they_printed():
    assert not differ(run("0.5", exit_code=1), run("0.9", exit_code=1))


def test_a_symptom_names_the_mode_that_shows_it():
    [reading] = firsts(judge(on_both("1", run(exit_code=None, signal=signal.SIGSEGV))))
    assert reading.symptoms == {"crash": "dies of SIGSEGV (cuda)"}


def test_a_run_that_left_the_gpu_unused_says_nothing_even_if_it_failed():
    for exit_code in (0, 1):
        [reading] = firsts(judge(on_both("1", run("1", exit_code=exit_code, intended={"device": "cuda"}))))
        assert "did not use it" in reading.untestable
    assert meaning(run("1", intended={"device": "cuda"}, facts={"gpu_used": "true"})) is None
