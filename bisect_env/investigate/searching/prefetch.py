"""Prepares the environments that are likely to be wanted next, while probes run."""

import contextlib
import contextvars
import threading
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor

from bisect_env.errors import BisectEnvError
from bisect_env.host import processes
from bisect_env.model.axis import Cell


class Prefetcher:
    def __init__(self, prepare: Callable[[Cell], None], cells: Sequence[Cell]) -> None:
        self._prepare_cell = prepare
        self._cells = cells
        self._pool = ThreadPoolExecutor(1)
        self._cancelled: dict[int, threading.Event] = {}

    def expect(self, likely: Sequence[int], under_way: Collection[int] = ()) -> None:
        """Replaces the last guess. Work for what is neither likely nor under way is cancelled."""
        for at in self._cancelled.keys() - {*likely, *under_way}:
            self._cancelled.pop(at).set()
        for at in likely:
            if at not in self._cancelled:
                self._cancelled[at] = threading.Event()
                self._pool.submit(contextvars.copy_context().run, self._prepare, self._cells[at], self._cancelled[at])

    def close(self) -> None:
        self.expect(())
        self._pool.shutdown()

    def _prepare(self, cell: Cell, cancelled: threading.Event) -> None:
        processes.CANCELLED.set(cancelled)
        with contextlib.suppress(BisectEnvError, OSError):  # whoever needs it meets this again
            processes.check_interrupted()
            self._prepare_cell(cell)
