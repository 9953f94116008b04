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
from bisect_env.backends.cluster.choice import Allocation, name_of
from bisect_env.backends.cluster.link import Disconnected, WorkerLost
from bisect_env.backends.cluster.nodes import Cluster
from bisect_env.backends.cluster.protocol import decode_reply, encode_call
from bisect_env.errors import BisectEnvError, InfrastructureError, Interrupted
from bisect_env.host import processes

_PLACING_SECONDS = 10.0
_STRAGGLERS_SECONDS = 3.0
_LOSSES_PER_WORKER = 3
"""A node is left out once it has lost this many times the workers that it can hold."""


@dataclass(eq=False, kw_only=True)
class Worker(Place):
    number: int
    cluster: Cluster
    checked_runtimes: set[str] = field(default_factory=set)
    """The keys of the runtimes that are known to be the same here as on the other workers."""

    def call(self, method: str, *arguments: Any) -> Any:
        """Call that method of its `worker.NodeBackend`."""
        return decode_reply(self.cluster.link.ask("call", self.number, encode_call(method, *arguments)))


class Pool:
    def __init__(
        self, cluster: Cluster, allocation: Allocation, set_up: Callable[[Worker], None], tell: Callable[[str], None]
    ) -> None:
        """`set_up` makes a new worker ready, or raises what is wrong with its node."""
        self._cluster = cluster
        self._allocation = allocation
        self._set_up = set_up
        self._tell = tell
        self._nodes = {node.id: node for node in cluster.nodes}
        self._affinity = Affinity({node.id: set(node.survey.packages) for node in cluster.nodes})
        self._waiting: Counter[Packages] = Counter()
        self._workers: list[Worker] = []
        self._starting: dict[int, str] = {}
        """The node of each worker that is not ready yet, by its number."""
        self._numbers = itertools.count()
        self._losses: Counter[str] = Counter()
        self._retired: dict[str, BisectEnvError] = {}
        self._fatal_error: Exception | None = None
        """Once it is set, every request for a worker raises it."""
        self._changed = threading.Condition()

    def start(self) -> None:
        """Returns with one worker at least. The rest get a moment, as one of them may hold the first environment."""
        with self.take(), self._changed:
            self._changed.wait_for(lambda: not self._starting, _STRAGGLERS_SECONDS)

    def close(self) -> None:
        self._fatal_error = Interrupted()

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

    def record(self, worker: Worker, seconds: float, probe_seconds: float) -> None:
        with self._changed:
            self._affinity.record(worker.node, worker.packages, seconds, probe_seconds)

    def lose(self, worker: Worker, error: WorkerLost) -> None:
        with self._changed:
            self._workers = [each for each in self._workers if each is not worker]
            self._count_loss(worker.node, error)
        self._stop([worker.number], gently=False)
        self._refresh_nodes()

    def retire(self, node: str, error: BisectEnvError) -> None:
        """No more work goes there. What is running may finish."""
        with self._changed:
            if node not in self._retired:
                self._tell(f"Leaving {name_of(node)} out: {error}")
            self._retired[node] = error
            self._nodes.pop(node, None)
            idle = [each.number for each in self._workers if each.node == node and not each.busy]
            self._workers = [each for each in self._workers if each.node != node]
        self._stop(idle, gently=True)

    def _best(self, packages: Packages, avoid: Collection[str], patient_until: float) -> Worker | None:
        usable = self._usable(avoid)
        has_holder = any(self._affinity.holds(each.node, packages) for each in usable)
        return self._affinity.best(usable, packages, patient=has_holder and time.monotonic() < patient_until)

    def _usable(self, avoid: Collection[str]) -> list[Worker]:
        if self._fatal_error:
            raise self._fatal_error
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

    def _count_loss(self, node: str, error: WorkerLost) -> None:
        self._losses[node] += 1
        known = self._nodes.get(node)
        if known and self._losses[node] >= _LOSSES_PER_WORKER * self._allocation.capacity(known):
            self.retire(node, error)

    def _top_up(self) -> None:
        """Start the missing workers. They are spread over the nodes, and those with the fullest caches come first."""
        per_node = Counter([*(each.node for each in self._workers), *self._starting.values()])
        while per_node.total() < self._allocation.width:
            spare = [each.id for each in self._nodes.values() if per_node[each.id] < self._allocation.capacity(each)]
            if not spare:
                return
            node = min(spare, key=lambda each: (self._losses[each], per_node[each], -len(self._affinity.held[each])))
            number = next(self._numbers)
            self._starting[number] = node
            per_node[node] += 1
            threading.Thread(target=self._launch, args=(number, node), daemon=True).start()

    def _launch(self, number: int, node: str) -> None:
        """Runs in a thread of its own, and adds the worker to the pool if all goes well."""
        worker = None
        try:
            if placed := self._place(number, node):
                node = self._starting[number] = placed
                candidate = Worker(node, number=number, cluster=self._cluster)
                self._set_up(candidate)
                worker = candidate
        except (Interrupted, Disconnected) as error:
            self._fatal_error = self._fatal_error or error
        except WorkerLost as error:
            with self._changed:
                self._count_loss(node, error)
            self._refresh_nodes()
        except BisectEnvError as error:
            self.retire(node, error)
        except Exception as error:  # a thread cannot raise it, and another try would meet it again
            self._fatal_error = self._fatal_error or error
        finally:
            with self._changed:
                del self._starting[number]
                is_usable = node in self._nodes
                if worker and is_usable:
                    self._workers.append(worker)
                self._changed.notify_all()
            if not (worker and is_usable):
                self._stop([number], gently=worker is not None)

    def _place(self, number: int, preferred: str) -> str | None:
        """Start the worker on `preferred`, else on any node. Returns which; None if the nodes changed meanwhile."""
        link, allocation = self._cluster.link, self._allocation
        link.ask("start", number, [preferred], allocation.cpus, allocation.gpus)
        if node := self._node_of(number):
            return node
        if not (nodes := self._refresh_nodes()):
            return None
        if nodes != [preferred]:
            self._stop([number], gently=False)
            link.ask("start", number, nodes, allocation.cpus, allocation.gpus)
        while True:
            node = self._node_of(number)
            if node or self._refresh_nodes() != nodes:
                return node
            if not self._workers:
                self._tell("Waiting for the cluster: other jobs hold the nodes that this search can use.")

    def _node_of(self, number: int) -> str | None:
        """None if Ray has found no room for that worker after a while."""
        node: str | None = self._cluster.link.ask("node_id", number, _PLACING_SECONDS)
        return node

    def _refresh_nodes(self) -> list[str]:
        """Ask Ray which nodes are alive, and drop the workers of the others. Returns the usable nodes."""
        try:
            alive = self._cluster.like_the_chosen()
        except Interrupted:  # perhaps only this thread's work has been called off
            return []
        except Disconnected as error:
            self._fatal_error = self._fatal_error or error
            return []
        with self._changed:
            self._nodes = {node.id: node for node in alive if node.id not in self._retired}
            self._affinity.held = {node.id: set(node.survey.packages) for node in alive} | self._affinity.held
            self._workers = [each for each in self._workers if each.node in self._nodes]
            return list(self._nodes)

    def _stop(self, numbers: list[int], *, gently: bool) -> None:
        with contextlib.suppress(BisectEnvError):  # closing the link ends whatever is left
            self._cluster.link.ask("stop", numbers, gently, timeout=_PLACING_SECONDS)
