"""The driver's end of the line to a cluster. Every wait on it can be interrupted."""

import contextlib
import functools
import itertools
import os
import pickle
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import Future, wait
from multiprocessing import Pipe
from pathlib import Path
from typing import Any

from bisect_env import errors
from bisect_env.backends.cluster.address import check
from bisect_env.errors import InfrastructureError
from bisect_env.host import bundled, files, processes
from bisect_env.model.codec import digest
from bisect_env.supply.sources import redact

INSTALL = "Install the same bisect-env[ray] on every node, in the Python that runs Ray."
_CONNECT_SECONDS, _CLOSE_SECONDS = 90, 10
_ATTEMPTS = 3
_RAY_VARIABLES = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # under `uv run`, Ray would upload the working folder
    # Despite its name, all that it does in a driver: 127.0.0.1 stays as it is, and no route to 8.8.8.8 is looked up.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
}


class Lost(InfrastructureError):
    """Ray could not bring an answer: the worker or its node has gone."""


class Disconnected(InfrastructureError):
    """The whole cluster is out of reach."""

    def __init__(self, detail: str) -> None:
        super().__init__(f"lost the Ray cluster: {detail}", "Finished runs are kept: the same command resumes.")


@functools.cache
def code_digest() -> str:
    """Of what a node must have as the driver has it, for its runs to go under the driver's keys."""
    paths = [*sorted(bundled.GUEST.parent.glob("*/**/*.py")), *sorted(bundled.IMAGES.glob("*.j2"))]
    return digest([files.sha256(path) for path in paths if "bundled/probes/" not in path.as_posix()])


def message(verb: str, *arguments: Any) -> tuple[str, bytes]:
    return code_digest(), pickle.dumps((verb, arguments))


def opened(answer: bytes | str) -> Any:
    """What `worker.serve` returned or caught. Whatever a probe made is plain bytes inside it."""
    if isinstance(answer, str):
        raise errors.BackendUnavailable(answer, INSTALL)
    kind, value = pickle.loads(answer)
    if kind is None:
        return value
    error = Exception.__new__(kind)  # some kinds word their own message
    errors.BisectEnvError.__init__(error, *value)
    raise error


class Link:
    def __init__(self, log: Path) -> None:
        self._log = log
        self._tickets = itertools.count()
        self._waiting: dict[int, Future[tuple[bool, Any]]] = {}
        self._sending = threading.Lock()
        self._line, theirs = Pipe()
        with theirs, log.open("wb") as output:
            self._relay = subprocess.Popen(
                [sys.executable, "-P", Path(__file__).with_name("relay.py"), str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                env=os.environ | _RAY_VARIABLES,
                cwd="/",  # Ray puts this folder on each worker's module path
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

    def ask(self, verb: str, *arguments: Any, patience: float = float("inf")) -> Any:
        """Call that method of `relay.Relay`."""
        ticket, deadline = next(self._tickets), time.monotonic() + patience
        future = self._waiting[ticket] = Future()
        try:
            with self._sending, contextlib.suppress(OSError):
                self._line.send((ticket, verb, arguments))
            while not wait([future], processes.POLL_SECONDS).done:
                processes.check_interrupted()
                if not self._listener.is_alive():
                    last_words = self._log.read_text(errors="replace").strip().rpartition("\n")[2]
                    raise Disconnected(_in_short(last_words.rpartition("] ")[2]) or "Ray's driver ended")
                if time.monotonic() > deadline:
                    raise Disconnected(f"no answer in {patience:g} s")
        finally:
            del self._waiting[ticket]
        worked, value = future.result()
        if not worked:
            raise Lost(_in_short(value))
        return value

    def close(self, patience: float = _CLOSE_SECONDS) -> None:
        """The relay takes the end of the line as the word to wind every worker up."""
        with socket.socket(fileno=os.dup(self._line.fileno())) as line, contextlib.suppress(OSError):
            line.shutdown(socket.SHUT_RDWR)
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._relay.wait(patience)
        self._relay.kill()
        self._relay.wait()
        self._listener.join()
        with self._sending:
            self._line.close()

    def _listen(self) -> None:
        with contextlib.suppress(EOFError, OSError):
            while True:
                ticket, worked, value = self._line.recv()
                if future := self._waiting.get(ticket):
                    future.set_result((worked, value))


def connect(address: str, log: Path, attempts: int = _ATTEMPTS) -> Link:
    check(address)
    link = Link(log)
    try:
        link.ask("connect", address, patience=_CONNECT_SECONDS)
    except BaseException as error:
        link.close(patience=0)
        if not isinstance(error, InfrastructureError):
            raise
        # The process that Ray's client server forks for each driver now and then dies at birth (Ray's issue 63202).
        if attempts > 1 and str(error).startswith("ConnectionAbortedError"):
            return connect(address, log, attempts - 1)
        raise InfrastructureError(
            f"cannot connect to the Ray cluster at {address}: {error}",
            "This machine needs the cluster's releases of Ray and Python, and its token if it has one.",
        ) from None
    return link


def _in_short(text: str) -> str:
    return redact(" ".join(text.split()))[:400]
