"""What the driver and a worker send each other. Both run the same code, so they exchange pickles.

Whatever a probe made is plain bytes inside them.
"""

import functools
import pickle
from dataclasses import dataclass
from typing import Any

from bisect_env.errors import BackendUnavailable, BisectEnvError
from bisect_env.host import bundled, files
from bisect_env.model.codec import digest
from bisect_env.model.environment import Gpu, Installation, Target
from bisect_env.settings.catalog import Catalog
from bisect_env.settings.schema import Settings
from bisect_env.supply.sources import Sources

_INSTALL = "Install the same bisect-env[ray] on every node, in the Python that runs Ray."


@dataclass(frozen=True)
class WorkerConfig:
    """What the driver tells each new worker."""

    settings: Settings
    catalog: Catalog
    sources: Sources
    ca_bundle: bytes
    inherited: Installation | None
    gpu: Gpu | None
    reserved_gpus: int


@dataclass(frozen=True)
class Platform:
    """What a new worker answers. All workers of a search must have the same."""

    backend: str
    target: Target
    hardware: str

    def __str__(self) -> str:
        return f"{self.backend} backend on glibc {self.target.glibc} and processor {self.hardware[:6]}"


@functools.cache
def code_digest() -> str:
    """Hashes the tool's own code. A node must have the driver's, for its runs to be stored under the driver's keys."""
    paths = [*sorted(bundled.GUEST.parent.glob("*/**/*.py")), *sorted(bundled.IMAGES.glob("*.j2"))]
    return digest([files.sha256(path) for path in paths if "bundled/probes/" not in path.as_posix()])


def encode_call(method: str, *arguments: Any) -> tuple[str, bytes]:
    """The arguments of `worker.serve`."""
    return code_digest(), pickle.dumps((method, arguments))


def encode_result(value: Any) -> bytes:
    return pickle.dumps((None, value))


def encode_error(error: BisectEnvError) -> bytes:
    return pickle.dumps((type(error), (str(error), error.hint)))


def decode_reply(reply: bytes | str) -> Any:
    """Return the result, or raise the error. A reply in plain text says why the node cannot take calls at all."""
    if isinstance(reply, str):
        raise BackendUnavailable(reply, _INSTALL)
    error_type, value = pickle.loads(reply)
    if error_type is None:
        return value
    error = Exception.__new__(error_type)  # some types take no message
    BisectEnvError.__init__(error, *value)
    raise error
