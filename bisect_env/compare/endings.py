"""How a run ended: cleanly, with a symptom, with an exception, or in a way that says nothing."""

import re
import signal
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from bisect_env.compare import patterns
from bisect_env.model.run import Raised, Run

SKIP_EXIT_CODE = 125
NOTHING_TO_JUDGE = "NothingToJudge"
_PYTEST_FOUND_NO_TEST = 5
_PYTEST_FINISHED = (0, 1, _PYTEST_FOUND_NO_TEST)
_KILLED = {signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP}
_OUT_OF_MEMORY = re.compile(
    r"MemoryError|OutOfMemory|ResourceExhausted|RESOURCE_EXHAUSTED|ALLOC_FAILED|std::bad_alloc"
    r"|(?i:out of memory|can(?:no|')t allocate memory)"
)
# How libraries fail when they cannot get the memory to start, or the device itself.
_GPU_NOT_HAD = re.compile(
    r"CU(?:BLAS|DNN|SOLVER|SPARSE)_STATUS_(?:NOT_INITIALIZED|INTERNAL_ERROR)|CUFFT_INTERNAL_ERROR|OUT_OF_MEMORY"
    r"|DNN library initialization failed|Failed to get convolution algorithm|busy or unavailable|DEVICE_UNAVAILABLE"
)
_GPU_FAULT = re.compile(
    r"CUDA_ERROR_(?:ILLEGAL_\w+|LAUNCH_FAILED|MISALIGNED_ADDRESS)|CUDNN_STATUS_EXECUTION_FAILED|hipErrorIllegalAddress"
    r"|(?i:illegal memory access|unspecified launch failure|misaligned address|memory access fault)"
)


@dataclass(frozen=True)
class Ending:
    kind: Literal["clean", "crash", "hang", "exit", "error", "untestable"]
    detail: str = ""


def ending(run: Run, stderr_tail: str) -> Ending:
    if run.died_drawing and run.exit_code is None:
        return Ending("untestable", "the probe ended, and its process then died or hung as its draws were recorded")
    if run.timed_out:
        return Ending("hang", f"still running after {run.timeout:g} s")
    if run.signal is not None:
        return _signalled(run.signal, stderr_tail)
    if run.raised is not None:
        return of_exception(run.raised)
    if run.exit_code == SKIP_EXIT_CODE:
        return Ending("untestable", f"the probe exited {SKIP_EXIT_CODE}, asking to be skipped")
    if run.sessions and (end := _of_pytest(run, stderr_tail)):
        return end
    return Ending("exit", f"exit status {run.exit_code}") if run.exit_code else Ending("clean")


def _of_pytest(run: Run, stderr_tail: str) -> Ending | None:
    """Clean if the tests are to be judged one by one. None if the exit status decides, as something else failed."""
    outcomes = {test.outcome for test in run.tests}
    if outcomes and not outcomes & {"passed", "failed"}:
        return Ending("clean")
    for status in run.sessions:
        if status is None and outcomes and run.exit_code:
            return None
        if status not in _PYTEST_FINISHED:
            said = next((line.strip() for line in stderr_tail.splitlines() if "error:" in line.lower()), "")
            return Ending("untestable", "pytest did not finish" + (f": {said[:200]}" if said else ""))
    if not outcomes:
        return Ending("untestable", "pytest ran no test")
    return Ending("clean") if outcomes & {"failed", "raised"} or _PYTEST_FOUND_NO_TEST in run.sessions else None


def lacked_gpu_memory(run: Run, read: Callable[[str], Any]) -> bool:
    """Whatever its exit status, since a script or a library may catch the error and do something else."""
    printed = (bytes(read(blob)).decode(errors="replace") for blob in (run.stdout, run.stderr))
    texts = (*map(headline, run.exceptions), *printed)
    return any(pattern.search(text) for text in texts for pattern in (_OUT_OF_MEMORY, _GPU_NOT_HAD))


def nothing_to_judge(why: str) -> Raised:
    """Made to look like an exception, so that a mistyped name or pattern stops the search as a broken probe does."""
    return Raised(NOTHING_TO_JUDGE, why, "", "environment")


def lack_of_tests(run: Run, end: Ending) -> Raised | None:
    is_lacking = end.kind == "untestable" and run.sessions and not run.tests and run.signal is None
    return nothing_to_judge(end.detail) if is_lacking else None


def headline(raised: Raised) -> str:
    first_line = next((line.strip() for line in raised.message.splitlines() if line.strip()), "")
    return f"{raised.type}: {first_line[:200]}".removesuffix(": ")


def signature(raised: Raised) -> str:
    """Type and message, without what differs between two occurrences of one error: numbers, addresses and paths."""
    text = re.sub(r"(?:<[\w-]+>)?/[^\s'\"]+", "", patterns.scrub(headline(raised)))
    return " ".join(re.sub(r"[-+]?\d[\w.+-]*", "#", text).split())


def _signalled(number: int, stderr_tail: str) -> Ending:
    name = signal.Signals(number).name if number in set(signal.Signals) else f"signal {number}"
    if number in _KILLED:
        return Ending("untestable", f"killed from outside by {name}, as happens when memory runs out")
    if number == signal.SIGABRT and _OUT_OF_MEMORY.search(stderr_tail):
        return Ending("untestable", "out of memory")
    return Ending("crash", f"dies of {name}")


def of_exception(raised: Raised) -> Ending:
    text = f"{raised.type}: {raised.message}"
    if raised.origin == "assertion":
        return Ending("exit", headline(raised))
    if _GPU_FAULT.search(text):
        return Ending("crash", headline(raised))
    if _OUT_OF_MEMORY.search(text):
        return Ending("untestable", f"out of memory ({headline(raised)})")
    return Ending("error", headline(raised))
