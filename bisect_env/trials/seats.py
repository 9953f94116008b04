"""Who may run a probe now, and on which GPU."""

import contextlib
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bisect_env.host import processes
from bisect_env.model.environment import Gpu


@dataclass(eq=False)
class Seat:
    gpu: Gpu | None
    alone: bool
    had_company: bool = False


class Seats:
    def __init__(self, width: int, gpus: Sequence[Gpu], *, share_gpus: bool) -> None:
        """With no `gpus`, the backend hands them out itself."""
        self.width = width
        self._gpus = gpus
        self._share_gpus = share_gpus
        self._taken: list[Seat] = []
        self._waiting_to_be_alone = 0
        self._changed = threading.Condition()

    def at_once(self, runs: int, on_a_gpu: int) -> int:
        """How many samples of so many `runs` can be under way together."""
        by_gpus = len(self._gpus) // on_a_gpu if self._gpus and on_a_gpu and not self._share_gpus else self.width
        return max(1, min(self.width // runs, by_gpus))

    @contextlib.contextmanager
    def take(self, *, with_gpu: bool, alone: bool = False) -> Iterator[Seat]:
        with self._changed:
            self._waiting_to_be_alone += alone
            try:
                while (seat := self._vacancy(with_gpu, alone)) is None:
                    self._changed.wait(processes.POLL_SECONDS)
                    processes.check_interrupted()
            finally:
                self._waiting_to_be_alone -= alone
            self._taken.append(seat)
            for each in self._taken:
                each.had_company |= len(self._taken) > 1
        try:
            yield seat
        finally:
            with self._changed:
                self._taken.remove(seat)
                self._changed.notify_all()

    def _vacancy(self, with_gpu: bool, alone: bool) -> Seat | None:
        if len(self._taken) >= (1 if alone else self.width) or any(seat.alone for seat in self._taken):
            return None
        if self._waiting_to_be_alone and not alone:
            return None
        if not (with_gpu and self._gpus):
            return Seat(None, alone)
        busy = [seat.gpu for seat in self._taken]
        gpu = min(self._gpus, key=busy.count)
        return Seat(gpu, alone) if self._share_gpus or gpu not in busy else None
