"""The workers of one search: starting them, lending them out, and replacing those that are lost."""

import contextlib
import itertools
import threading
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

from bisect_env.backends.cluster.affinity import Affinity, Packages, Place
from bisect_env.backends.cluster.choice import Node, Staffing, name_of
from bisect_env.backends.cluster.link import Disconnected, Lost, message, opened
from bisect_env.backends.cluster.nodes import Cluster
from bisect_env.errors import BisectEnvError, InfrastructureError, Interrupted
from bisect_env.host import processes

PLACING_SECONDS = 10.0
_STRAGGLERS_SECONDS = 3.0
_LOSSES_OF_A_NODE = 3


@dataclass(eq=False, kw_only=True)
class Worker(Place):
    number: int
    cluster: Cluster
    runtimes: set[str] = field(default_factory=set)
    """Those that it was found to have as the others do."""

    def call(self, verb: str, *arguments: Any) -> Any:
        """That method of `worker.Session`."""
        return opened(self.cluster.link.ask("call", self.number, message(verb, *arguments)))


class Pool:
    def __init__(
        self, cluster: Cluster, staffing: Staffing, induct: Callable[[Worker], None], tell: Callable[[str], None]
    ) -> None:
        """`induct` makes a new worker ready, or raises what is wrong with its node."""
        self._cluster, self._staffing, self._induct, self._tell = cluster, staffing, induct, tell
        self._nodes = {node.id: node for node in cluster.nodes}
        self._affinity = Affinity({node.id: set(node.survey.packages) for node in cluster.nodes})
        self._waiting: Counter[Packages] = Counter()
        self._workers: list[Worker] = []
        self._starting: dict[int, str] = {}
        self._numbers = itertools.count()
        self._losses: Counter[str] = Counter()
        self._retired: dict[str, BisectEnvError] = {}
        self._ended: Exception | None = None
        self._changed = threading.Condition()

    def start(self) -> None:
        """Returns with one worker at least. The rest get a moment, as one of them may hold the first environment."""
        with self.take(), self._changed:
            self._changed.wait_for(lambda: not self._starting, _STRAGGLERS_SECONDS)

    def close(self) -> None:
        self._ended = Interrupted()

    @contextlib.contextmanager
    def take(self, packages: Packages = frozenset(), avoid: Collection[str] = ()) -> Iterator[Worker]:
        """The best worker for `packages`; on no node in `avoid`, if there is another."""
        with self._changed:
            until = time.monotonic() + self._affinity.patience(self._usable(avoid), packages, self._waiting)
            self._waiting[packages] += 1
            try:
                while (worker := self._best(packages, avoid, until)) is None:
                    self._changed.wait(processes.POLL_SECONDS)
                    processes.check_interrupted()
            finally:
                self._waiting[packages] -= 1
            worker.busy, worker.packages = True, packages
        try:
            yield worker
        finally:
            with self._changed:
                worker.busy = False
                self._changed.notify_all()

    def has_worker_beyond(self, nodes: Collection[str]) -> bool:
        with self._changed:
            return any(worker.node not in nodes for worker in self._workers)

    def record(self, worker: Worker, seconds: float, of_the_probe: float) -> None:
        with self._changed:
            self._affinity.record(worker.node, worker.packages, seconds, of_the_probe)

    def lose(self, worker: Worker, error: Lost) -> None:
        with self._changed:
            self._workers = [each for each in self._workers if each is not worker]
            self._count_loss(worker.node, error)
        self._end([worker.number], gently=False)
        self._look_again()

    def retire(self, node: str, error: BisectEnvError) -> None:
        """No more work goes there. What is running may finish."""
        with self._changed:
            if node not in self._retired:
                self._tell(f"Leaving {name_of(node)} out: {error}")
            self._retired[node] = error
            self._nodes.pop(node, None)
            idle = [each.number for each in self._workers if each.node == node and not each.busy]
            self._workers = [each for each in self._workers if each.node != node]
        self._end(idle, gently=True)

    def _best(self, packages: Packages, avoid: Collection[str], patient_until: float) -> Worker | None:
        usable = self._usable(avoid)
        has_holder = any(self._affinity.holds(each.node, packages) for each in usable)
        return self._affinity.best(usable, packages, patient=has_holder and time.monotonic() < patient_until)

    def _usable(self, avoid: Collection[str]) -> list[Worker]:
        if self._ended:
            raise self._ended
        self._top_up()
        if not self._workers and not self._starting:
            raise self._why_none()
        return [each for each in self._workers if each.node not in avoid] or self._workers

    def _why_none(self) -> BisectEnvError:
        if not self._retired:
            return InfrastructureError("the search has lost all its nodes", "The same command resumes.")
        node, error = list(self._retired.items())[-1]
        if isinstance(error, InfrastructureError):
            return InfrastructureError(f"no node is left to run probes; {name_of(node)}: {error}", error.hint)
        return error

    def _count_loss(self, node: str, error: Lost) -> None:
        self._losses[node] += 1
        if node in self._nodes and self._losses[node] >= _LOSSES_OF_A_NODE * self._staffing.room(self._nodes[node]):
            self.retire(node, error)

    def _top_up(self) -> None:
        """Workers are spread over the nodes, and the nodes with the fullest caches come first."""
        there = Counter([*(each.node for each in self._workers), *self._starting.values()])
        while there.total() < self._staffing.width:
            spare = [each.id for each in self._nodes.values() if there[each.id] < self._staffing.room(each)]
            if not spare:
                return
            node = min(spare, key=lambda each: (self._losses[each], there[each], -len(self._affinity.held[each])))
            number = next(self._numbers)
            self._starting[number] = node
            there[node] += 1
            threading.Thread(target=self._hire, args=(number, node), daemon=True).start()

    def _hire(self, number: int, node: str) -> None:
        worker = None
        try:
            if placed := self._place(number, node):
                node = self._starting[number] = placed
                self._induct(candidate := Worker(node, number=number, cluster=self._cluster))
                worker = candidate
        except (Interrupted, Disconnected) as error:
            self._ended = self._ended or error
        except Lost as error:
            with self._changed:
                self._count_loss(node, error)
            self._look_again()
        except BisectEnvError as error:
            self.retire(node, error)
        except Exception as error:  # a thread cannot raise it, and another try would meet it again
            self._ended = self._ended or error
        finally:
            with self._changed:
                del self._starting[number]
                if kept := worker is not None and node in self._nodes:
                    self._workers += filter(None, [worker])
                self._changed.notify_all()
            if not kept:
                self._end([number], gently=worker is not None)

    def _place(self, number: int, preferred: str) -> str | None:
        """The node that Ray found room on. None: the nodes changed while it waited."""
        link, staffing = self._cluster.link, self._staffing
        link.ask("start", number, [preferred], staffing.cpus, staffing.gpus)
        node: str | None = link.ask("where", number, PLACING_SECONDS)
        if node:
            return node
        if not (nodes := self._look_again()):
            return None
        if nodes != [preferred]:
            self._end([number], gently=False)
            link.ask("start", number, nodes, staffing.cpus, staffing.gpus)
        while not (node := link.ask("where", number, PLACING_SECONDS)) and self._look_again() == nodes:
            if not self._workers:
                self._tell("Waiting for the cluster: other jobs hold the nodes that this search can use.")
        return node

    def _look_again(self) -> list[str]:
        try:
            alive: list[Node] = self._cluster.like_the_chosen()
        except Interrupted:  # perhaps only this thread's work has been called off
            return []
        except Disconnected as error:
            self._ended = self._ended or error
            return []
        with self._changed:
            self._nodes = {node.id: node for node in alive if node.id not in self._retired}
            self._affinity.held = {node.id: set(node.survey.packages) for node in alive} | self._affinity.held
            self._workers = [each for each in self._workers if each.node in self._nodes]
            return list(self._nodes)

    def _end(self, numbers: list[int], *, gently: bool) -> None:
        with contextlib.suppress(BisectEnvError):  # closing the link ends whatever is left
            self._cluster.link.ask("end", numbers, gently, patience=PLACING_SECONDS)
