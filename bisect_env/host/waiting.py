"""Waits that an interruption can end."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

from bisect_env.host import processes

T = TypeVar("T")


def interruptibly(work: Callable[[], T], seconds: float = float("inf")) -> T:
    """In a thread that can be left behind, as neither Ctrl-C nor a deadline ends a wait on a socket."""
    outcome: Future[T] = Future()

    def attempt() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=attempt, daemon=True).start()
    deadline = time.monotonic() + seconds
    while not wait([outcome], processes.POLL_SECONDS).done:
        processes.check_interrupted()
        if time.monotonic() > deadline:
            raise TimeoutError(f"timed out after {seconds:g} s")
    return outcome.result()
