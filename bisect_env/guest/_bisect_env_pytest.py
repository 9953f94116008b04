"""A pytest plugin that records how each test ended. It works with pytest 2.8 and later."""

import os
import traceback

import _bisect_env_exceptions as exceptions
import _bisect_env_journal as journal

INSIDE = "BISECT_ENV_IN_PYTEST"
"""Set while a session records, so that xdist's workers, and sessions that tests start, do not."""
CHECKS = ("Failed", "DocTestFailure", "MultipleDoctestFailures")
TEXT_LIMIT = 3000
RECORDING = []
"""The sessions that are open in this process, if the first of them records."""
COLLECTED = {}


def wrapper(function):
    """What `pytest.hookimpl` does. pytest itself is only half imported when this file is."""
    function.pytest_impl = dict(hookwrapper=True, wrapper=False, optionalhook=False, tryfirst=False, trylast=False)
    return function


def describe(error):
    # type: (BaseException) -> dict
    frames = traceback.extract_tb(error.__traceback__)
    work, name = os.path.join(journal.FOLDER, "work"), type(error).__name__
    own = next((at for at, frame in enumerate(frames) if frame.filename.startswith(work + os.sep)), len(frames))
    text = "".join(traceback.format_list(frames[own:]) + traceback.format_exception_only(type(error), error))
    return {
        "type": name,
        "message": str(error)[:TEXT_LIMIT],
        "traceback": "Traceback (most recent call last):\n" + text[-TEXT_LIMIT:],
        "origin": "assertion" if name in CHECKS else exceptions.origin(error, frames, work),
    }


def cause(error):
    # type: (BaseException) -> BaseException
    """pytest wraps what an import raised."""
    while type(error).__name__ in ("CollectError", "ConftestImportFailure") and (error.__cause__ or error.__context__):
        error = error.__cause__ or error.__context__
    return error


def record(name, outcome, raised=None):
    # type: (str, str, dict) -> None
    if is_outermost():
        journal.write(test=name, outcome=outcome, raised=raised)


def record_collection(name, error):
    # type: (str, BaseException) -> None
    """A check that fails before any test runs is no test's verdict."""
    raised = describe(cause(error))
    record(name or "(collection)", "raised", dict(raised, origin=raised["origin"].replace("assertion", "probe")))


def pytest_addoption(parser):
    if INSIDE not in os.environ:
        os.environ[INSIDE] = "1"
        RECORDING.append(parser)
        journal.write(pytest="began")
    elif RECORDING:
        RECORDING.append(parser)


def is_outermost():
    # type: () -> bool
    return len(RECORDING) == 1


@wrapper
def pytest_load_initial_conftests():
    outcome = yield
    if outcome.excinfo:
        record_collection("conftest.py", outcome.excinfo[1])


def pytest_configure(config):
    """One test's failure must not keep another from being judged."""
    if is_outermost():
        config.option.maxfail, config.option.exitfirst = 0, False
        config.option.continue_on_collection_errors = True


def pytest_exception_interact(call, report):
    if getattr(report, "when", "collect") == "collect":
        COLLECTED[report.nodeid] = call.excinfo.value


def pytest_collectreport(report):
    if report.failed:
        record_collection(report.nodeid, COLLECTED.pop(report.nodeid, None) or RuntimeError(last_line(report)))
    elif report.skipped:
        record(report.nodeid, "skipped")


def last_line(report):
    # type: (object) -> str
    return (str(report.longrepr).strip().splitlines() or [""])[-1]


@wrapper
def pytest_runtest_makereport(call):
    """On the report, since that is what travels from one of xdist's workers."""
    outcome = yield
    if not outcome.excinfo and call.excinfo is not None and outcome.get_result().failed:
        outcome.get_result().bisect_env_raised = describe(call.excinfo.value)


def pytest_runtest_logreport(report):
    name = report.nodeid.replace("::()::", "::")  # as pytest 4 and later spell it
    if report.failed:
        unexplained = {"type": "Failed", "message": last_line(report), "traceback": "", "origin": "assertion"}
        raised = getattr(report, "bisect_env_raised", unexplained)
        record(name, "failed" if raised["origin"] == "assertion" else "raised", raised)
    elif report.skipped or (report.passed and report.when == "call"):
        record(name, report.outcome)


def pytest_sessionfinish(exitstatus):
    if is_outermost():
        journal.write(pytest="ended", status=int(exitstatus))


def pytest_unconfigure():
    if RECORDING:
        RECORDING.pop()
        if not RECORDING:
            os.environ.pop(INSIDE, None)
