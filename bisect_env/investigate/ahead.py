"""Fetches the environments that are likely to be wanted next, while probes run."""

import contextlib
import contextvars
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from bisect_env.errors import BisectEnvError
from bisect_env.host import processes
from bisect_env.investigate.bench import Bench
from bisect_env.model.environment import Cell

Expect = Callable[[Sequence[Cell]], None]
"""Takes the place of the last guess. What has begun goes on, as a wheel often serves several versions."""


@contextlib.contextmanager
def fetching(bench: Bench) -> Iterator[Expect]:
    over = threading.Event()
    queued: list[Future[None]] = []

    def fetch(cell: Cell) -> None:
        processes.CALLED_OFF.set(over)
        with contextlib.suppress(BisectEnvError, OSError):  # whoever needs it meets this again
            if not bench.supplies.cache.room.is_tight:
                bench.backend.prepare(bench.locks.of(cell))

    def expect(cells: Sequence[Cell]) -> None:
        for each in queued:
            each.cancel()
        queued[:] = [pool.submit(contextvars.copy_context().run, fetch, cell) for cell in cells]

    with ThreadPoolExecutor(1) as pool:
        try:
            yield expect
        finally:
            expect(())
            over.set()
