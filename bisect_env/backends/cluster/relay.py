"""The one process that talks to Ray. usage: relay.py DESCRIPTOR, of a socket to `link`.

It is a separate process because Ray takes over the process that connects: it publishes the command line, which may hold
passwords, writes to stdout, replaces signal handlers, waits without limit, and exits when the head node goes.
What it carries is opaque to it, so a head node that serves ray:// needs no bisect-env.
"""

import contextlib
import os
import sys
import threading
from multiprocessing.connection import Connection
from typing import Any

import ray
from ray.exceptions import GetTimeoutError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

_HEARTBEAT_SECONDS = 15
_SILENCE_SECONDS = 90
_SHUTDOWN_SECONDS = 5
# Some releases hide the GPUs from a task that reserves none.
_SEE_EVERY_GPU = {f"RAY_EXPERIMENTAL_NOSET_{kind}_VISIBLE_DEVICES": "1" for kind in ("CUDA", "HIP", "ROCR")}


def serve(message: tuple[str, bytes]) -> bytes | str:
    """Runs on a node. Ray sends what is in `__main__` as code, so this can answer even where bisect-env is missing."""
    try:
        from bisect_env.backends.cluster import worker
    except ImportError as error:
        return f"its Python cannot import bisect-env's worker ({error})"
    return worker.serve(*message)


class BisectEnvWorker:
    def node_id(self) -> str:
        return str(ray.get_runtime_context().get_node_id())

    def call(self, message: tuple[str, bytes]) -> bytes | str:
        return serve(message)

    def shut_down(self) -> None:
        if worker := sys.modules.get("bisect_env.backends.cluster.worker"):
            worker.shut_down()


class Relay:
    """The methods that `link` calls. A worker is a Ray actor, known by its number."""

    def __init__(self) -> None:
        self._actors: dict[int, Any] = {}

    def connect(self, address: str) -> None:
        ray.init(address, log_to_driver=False, logging_level="ERROR")
        self._task, self._actor = ray.remote(serve), ray.remote(BisectEnvWorker)

    def nodes(self) -> list[tuple[str, dict[str, float]]]:
        return [(node["NodeID"], dict(node["Resources"])) for node in ray.nodes() if node["Alive"]]

    def call_on_node(self, node: str, has_gpus: bool, message: tuple[str, bytes]) -> Any:
        """A task outside any worker. It reserves nothing, so a busy node answers too."""
        options = {"runtime_env": {"env_vars": _SEE_EVERY_GPU}} if has_gpus else {}
        there = NodeAffinitySchedulingStrategy(node, soft=False)
        task = self._task.options(num_cpus=0, max_retries=0, scheduling_strategy=there, **options)
        return ray.get(task.remote(message), timeout=_SILENCE_SECONDS)

    def start(self, number: int, nodes: list[str], cpus: float, gpus: float) -> None:
        self._actors[number] = self._actor.options(
            num_cpus=cpus,
            num_gpus=gpus,
            label_selector={"ray.io/node-id": f"in({','.join(nodes)})"},
            max_restarts=0,
            max_concurrency=3,  # a call, a heartbeat, and shutting down
        ).remote()

    def node_id(self, number: int, timeout: float) -> Any:
        """Returns the node that the worker is on, or None while the cluster has no room for it."""
        with contextlib.suppress(GetTimeoutError):
            return ray.get(self._actors[number].node_id.remote(), timeout=timeout)

    def call(self, number: int, message: tuple[str, bytes]) -> Any:
        """It may take any time, as long as the worker shows signs of life: Ray does not notice one that is frozen."""
        actor = self._actors[number]
        answer = actor.call.remote(message)
        while not ray.wait([answer], timeout=_HEARTBEAT_SECONDS)[0]:
            ray.get(actor.node_id.remote(), timeout=_SILENCE_SECONDS)
        return ray.get(answer, timeout=_SILENCE_SECONDS)

    def stop(self, numbers: list[int], gently: bool) -> None:
        """`gently` lets each clean up first: a worker that is only killed leaves its container running."""
        actors = [actor for number in numbers if (actor := self._actors.pop(number, None)) is not None]
        if gently and actors:
            ray.wait([each.shut_down.remote() for each in actors], num_returns=len(actors), timeout=_SHUTDOWN_SECONDS)
        for actor in actors:
            ray.kill(actor)

    def close(self) -> None:
        if ray.is_initialized():
            self.stop(list(self._actors), gently=True)
            ray.shutdown()


def main(driver: Connection) -> None:
    relay, sending = Relay(), threading.Lock()

    def answer(call_id: int, method: str, arguments: tuple[Any, ...]) -> None:
        try:
            reply = call_id, True, getattr(relay, method)(*arguments)
        except Exception as error:
            reply = call_id, False, f"{type(error).__name__}: {error}"
        with sending, contextlib.suppress(OSError):
            driver.send(reply)

    try:
        with contextlib.suppress(EOFError, OSError):  # the driver has closed the link, or was killed
            while True:
                threading.Thread(target=answer, args=driver.recv(), daemon=True).start()
        closing = threading.Thread(target=relay.close, daemon=True)
        closing.start()
        closing.join(_SHUTDOWN_SECONDS + 2)
    finally:
        os._exit(0)


if __name__ == "__main__":
    main(Connection(int(sys.argv[1])))
