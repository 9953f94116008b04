"""Decides how many runs fit on one GPU, from the memory that runs took while they had it to themselves."""

import contextlib
import math
import sys
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass

from bisect_env.host import gpus, hardware
from bisect_env.model.environment import Gpu

_INTERVAL_SECONDS = 0.25  # frameworks keep the memory that they have once taken, so a peak lasts
_PLANNED_SHARE = 0.7  # the rest is for versions that take more than those measured
_FULL_SHARE = 0.1


@dataclass
class FreeMemory:
    """The free bytes of a GPU, before a run and at their lowest during it."""

    before: int
    lowest: int


class Sharing:
    """The whole device is watched, since a driver often cannot name the processes of a container."""

    def __init__(self, *, always: bool) -> None:
        self._always = always
        self.is_stopped = False
        self._room: dict[Gpu, int] = {}
        self._on_gpu = self._on_host = 0
        self._host_memory = hardware.memory()
        self._readings: dict[Gpu, tuple[float, int | None]] = {}
        self._reading = threading.Lock()

    def places(self, gpu: Gpu) -> int:
        """It is 1 until a run has been measured there."""
        if self.is_stopped or not (self._always or gpu in self._room):
            return 1
        if self._always:
            return sys.maxsize
        fitting = min(self._room[gpu] / self._on_gpu, self._host_memory / max(self._on_host, 1))
        return max(1, math.floor(_PLANNED_SHARE * fitting))

    def learn(self, gpu: Gpu, free: FreeMemory, on_host: int) -> None:
        """Takes the measure of a run that had `gpu` to itself. One that ended before it took any tells nothing."""
        if free.lowest < free.before:
            self._on_gpu = max(self._on_gpu, free.before - free.lowest)
            self._on_host = max(self._on_host, on_host)
            self._room[gpu] = free.before

    def was_full(self, gpu: Gpu, free: FreeMemory) -> bool:
        """A library that is short of memory may quietly pick another algorithm, so even a clean run is in doubt."""
        return free.lowest < _FULL_SHARE * self._room.get(gpu, free.before)

    @contextlib.contextmanager
    def watch(self, gpu: Gpu) -> Iterator[FreeMemory | None]:
        """Gives None where the driver does not tell, or there is no more to decide."""
        if self.is_stopped or (before := gpus.free_memory(gpu)) is None:
            yield None
            return
        free, ended = FreeMemory(before, before), threading.Event()

        def follow() -> None:
            while not ended.wait(_INTERVAL_SECONDS):
                if (now := self._recent(gpu)) is not None:
                    free.lowest = min(free.lowest, now)

        threading.Thread(target=follow, daemon=True).start()
        try:
            yield free
        finally:
            ended.set()

    def _recent(self, gpu: Gpu) -> int | None:
        """One reading serves all the runs on that GPU."""
        with self._reading:
            if gpu not in self._readings or time.monotonic() - self._readings[gpu][0] >= _INTERVAL_SECONDS:
                self._readings[gpu] = time.monotonic(), gpus.free_memory(gpu)
            return self._readings[gpu][1]
