"""Limits how many probes run at once, and gives each its GPU."""

import contextlib
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bisect_env.host import processes
from bisect_env.model.environment import Gpu
from bisect_env.trials.sharing import Sharing


@dataclass(eq=False)
class Turn:
    gpu: Gpu | None
    alone: bool
    overlapped: bool = False
    """Another run was under way at some time during this one."""
    shared_gpu: bool = False
    """Such a run was on the same GPU."""


class Turns:
    def __init__(self, width: int, gpus: Sequence[Gpu], sharing: Sharing) -> None:
        """With no `gpus`, the backend hands them out itself."""
        self.width = width
        self._gpus = gpus
        self._sharing = sharing
        self._taken: list[Turn] = []
        self._waiting_to_be_alone = 0
        self._changed = threading.Condition()

    def at_once(self, runs: int, on_a_gpu: int) -> int:
        """How many samples of so many `runs` can be under way together."""
        samples = self.width // runs
        if self._gpus and on_a_gpu:
            samples = min(samples, sum(map(self._sharing.places, self._gpus)) // on_a_gpu)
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
                if each is not turn and turn.gpu and each.gpu == turn.gpu:
                    each.shared_gpu = turn.shared_gpu = True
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
        with_room = [gpu for gpu in self._gpus if busy.count(gpu) < self._sharing.places(gpu)]
        return Turn(min(with_room, key=busy.count), alone) if with_room else None
