"""Gives a control run another clock, so that whatever follows from the time moves and can be told from a result.

Each reading leaps ahead of the one before, and the time zone puts the run on another day. The parts of Python that wait
for a deadline keep the real clock, or every timeout would strike at once.
"""

import os
import sys
import time

CLOCKS = ("time", "perf_counter", "monotonic", "process_time", "thread_time", "clock")
WAITING = (
    "threading",
    "queue",
    "subprocess",
    "selectors",
    "socket",
    "asyncio",
    "multiprocessing",
    "concurrent",
    "sched",
)


class Clock:
    """No function, since one that is kept on a class would become a method."""

    def __init__(self, real, leap):
        # type: (object, float) -> None
        self.real, self.leap, self.ahead = real, leap, 0

    def __call__(self):
        # type: () -> float
        if str(sys._getframe(1).f_globals.get("__name__")).partition(".")[0] in WAITING:
            return self.real()
        self.ahead += self.leap
        return self.real() + self.ahead


def install(number):
    # type: (int) -> None
    """Each `number` gives a different clock."""
    is_early = time.gmtime().tm_hour < 12
    os.environ["TZ"] = "OTHER%s%d:%d:07" % ("+" if is_early else "-", 13 + 4 * number, 10 + 13 * number)
    time.tzset()
    seconds = 1234.567 * number
    for name, leap in [(name, seconds) for name in CLOCKS] + [(name + "_ns", int(seconds * 1e9)) for name in CLOCKS]:
        if hasattr(time, name):
            setattr(time, name, Clock(getattr(time, name), leap))
