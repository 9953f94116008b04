"""Limits how many probes run at once, and gives each its GPU."""

import contextlib
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bisect_env.host import processes
from bisect_env.model.environment import Gpu


@dataclass(eq=False)
class Turn:
    gpu: Gpu | None
    alone: bool
    overlapped: bool = False
    """Another run was under way at some time during this one."""


class Turns:
    def __init__(self, width: int, gpus: Sequence[Gpu], *, share_gpus: bool) -> None:
        """With no `gpus`, the backend hands them out itself."""
        self.width = width
        self._gpus = gpus
        self._share_gpus = share_gpus
        self._taken: list[Turn] = []
        self._waiting_to_be_alone = 0
        self._changed = threading.Condition()

    def at_once(self, runs: int, on_a_gpu: int) -> int:
        """How many samples of so many `runs` can be under way together."""
        samples = self.width // runs
        if self._gpus and on_a_gpu and not self._share_gpus:
            samples = min(samples, len(self._gpus) // on_a_gpu)
        return max(1, samples)

    @contextlib.contextmanager
    def take(self, *, with_gpu: bool, alone: bool = False) -> Iterator[Turn]:
        with self._changed:
            self._waiting_to_be_alone += alone
            try:
                while (turn := self._free_turn(with_gpu, alone)) is None:
                    self._changed.wait(processes.POLL_SECONDS)
                    processes.check_interrupted()
            finally:
                self._waiting_to_be_alone -= alone
            self._taken.append(turn)
            for each in self._taken:
                each.overlapped |= len(self._taken) > 1
        try:
            yield turn
        finally:
            with self._changed:
                self._taken.remove(turn)
                self._changed.notify_all()

    def _free_turn(self, with_gpu: bool, alone: bool) -> Turn | None:
        if len(self._taken) >= (1 if alone else self.width) or any(turn.alone for turn in self._taken):
            return None
        if self._waiting_to_be_alone and not alone:
            return None
        if not (with_gpu and self._gpus):
            return Turn(None, alone)
        busy = [turn.gpu for turn in self._taken]
        gpu = min(self._gpus, key=busy.count)
        return Turn(gpu, alone) if self._share_gpus or gpu not in busy else None
