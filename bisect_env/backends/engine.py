"""The connection to a Docker engine, and its containers. Each is labelled, so that a later command can remove it."""

import contextlib
import functools
import io
import platform
import re
import tarfile
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any

import docker
import docker.errors
import requests
import urllib3
from docker.credentials import StoreError
from docker.models.containers import Container
from docker.models.images import Image
from docker.types import LogConfig

from bisect_env.errors import BackendUnavailable, InfrastructureError
from bisect_env.host import processes
from bisect_env.host.cache import Cache
from bisect_env.host.waiting import interruptibly
from bisect_env.model.codec import digest
from bisect_env.supply.sources import redact

Contents = Mapping[str, Path | bytes | None]
"""What goes into a tar archive, by name: a file, a folder, a file's bytes, or None for an empty folder."""

_NOBODY = 65534
_CACHE_LABEL, _SESSION_LABEL, _HOST_LABEL = "bisect-env.cache", "bisect-env.session", "bisect-env.host"
_CONNECT_SECONDS, _REQUEST_SECONDS = 30, 600
_POLLS_PER_INSPECTION = 20
_SDK_ERRORS = (
    docker.errors.DockerException,
    docker.errors.StreamParseError,
    StoreError,  # a build asks the user's credential helper for every password
    requests.RequestException,
    urllib3.exceptions.HTTPError,
)


class Unmountable(InfrastructureError):
    """The engine does not see this host's files."""


@contextlib.contextmanager
def guarded(doing: str, kind: type[InfrastructureError] = InfrastructureError) -> Iterator[None]:
    """Turns the Docker SDK's errors into `kind`."""
    try:
        yield
    except _SDK_ERRORS as error:
        cause = redact(str(getattr(error, "explanation", None) or error))
        if "bind source path does not exist" in cause or "Mounts denied" in cause:
            raise Unmountable(f"cannot {doing}: {cause}") from None
        os_error = re.search(r"No such file or directory|Permission denied|Connection refused", cause)
        if os_error and not isinstance(error, docker.errors.APIError):
            cause = os_error[0].lower()
        raise kind(f"cannot {doing}: {cause[:300]}", "`bisect-env doctor` checks the engine.") from None


class Engine:
    def __init__(self, cache: Cache) -> None:
        """Raises BackendUnavailable."""
        self.cache = cache
        self.labels = {_CACHE_LABEL: digest(cache.root)[:12]}
        """On every image and container that is made for this cache."""
        self.user = _NOBODY, _NOBODY
        """The user and group of its containers."""
        with guarded("reach a Docker engine", BackendUnavailable):
            self.client = interruptibly(lambda: docker.from_env(timeout=_CONNECT_SECONDS, max_pool_size=64))
            self.client.api.timeout = _REQUEST_SECONDS
            self.version: Mapping[str, Any] = self.client.version()
            self._remove_abandoned_containers()

    @property
    def is_local(self) -> bool:
        return str(self.client.api.base_url).startswith("http+docker://localhost")

    @property
    def label_filter(self) -> dict[str, Any]:
        return {"label": [f"{name}={value}" for name, value in self.labels.items()]}

    def info(self) -> Mapping[str, Any]:
        """As `docker info` has it."""
        with guarded("ask the engine about itself", BackendUnavailable):
            info: Mapping[str, Any] = self.client.info()
        return info

    def close(self) -> None:
        self.client.close()

    @contextlib.contextmanager
    def container(self, image: Image, command: Sequence[str], **options: Any) -> Iterator[Container]:
        """Created and not started: no network, no privileges, none of the client's proxy variables."""
        with guarded("run a container"):
            made = self.client.containers.create(
                image,
                entrypoint=list(command),
                command=[],
                user="{}:{}".format(*self.user),
                network_mode=options.pop("network_mode", "none"),
                hostname="localhost",
                cap_drop=["ALL"],
                security_opt=["no-new-privileges"],
                use_config_proxy=False,
                healthcheck={"test": ["NONE"]},
                labels={**self.labels, _SESSION_LABEL: self.cache.session, _HOST_LABEL: _host()},
                log_config=LogConfig(type="json-file"),  # the engine's default may be one that cannot be read back
                **options,
            )
            try:
                yield made
            finally:
                _remove(made)

    def put(self, container: Container, contents: Contents) -> None:
        """Copy `contents` below the container's root, as its user's own."""
        with self.archive(contents, owner=self.user[0]) as archive:
            container.put_archive("/", archive)

    def finish(self, container: Container, seconds: float) -> Mapping[str, Any]:
        """Start it and wait for its end; returns its state."""
        container.start()
        began, ended = time.monotonic(), threading.Event()
        threading.Thread(target=_signal_end, args=(container, ended), daemon=True).start()
        while container.status in ("created", "running", "paused"):
            if time.monotonic() - began > seconds:
                raise InfrastructureError(f"a container did not end within {seconds:g} s")
            for _ in range(_POLLS_PER_INSPECTION):
                processes.check_interrupted()
                if ended.wait(processes.POLL_SECONDS):
                    ended.clear()
                    break
            container.reload()
        state: Mapping[str, Any] = container.attrs["State"]
        return state

    @contextlib.contextmanager
    def get(self, container: Container, folder: str) -> Iterator[tarfile.TarFile]:
        """A folder of the container. A probe wrote it, so read chosen members and never extract it whole."""
        with tempfile.TemporaryFile(dir=self.cache.session_folder) as stream:
            stream.writelines(container.get_archive(folder)[0])
            stream.seek(0)
            with tarfile.open(fileobj=stream) as archive:
                yield archive

    @contextlib.contextmanager
    def archive(self, contents: Contents, owner: int) -> Iterator[IO[bytes]]:
        """`contents` as a tar file to send to the engine."""
        with tempfile.TemporaryFile(dir=self.cache.session_folder) as stream:
            with tarfile.open(fileobj=stream, mode="w", format=tarfile.GNU_FORMAT) as archive:
                for name, content in contents.items():
                    if isinstance(content, Path):
                        archive.add(content, name, filter=functools.partial(_owned, owner))
                    elif content is None:
                        member = _owned(owner, tarfile.TarInfo(name))
                        member.type, member.mode = tarfile.DIRTYPE, 0o755
                        archive.addfile(member)
                    else:
                        member = _owned(owner, tarfile.TarInfo(name))
                        member.size = len(content)
                        archive.addfile(member, io.BytesIO(content))
            stream.seek(0)
            yield stream

    def _remove_abandoned_containers(self) -> None:
        for container in self.client.containers.list(all=True, filters=self.label_filter, ignore_removed=True):
            # A container that the user starts from one of our images has the image's label, and no session.
            # Another machine that uses this engine may have a cache of the same name.
            labels = container.labels
            is_ours = _SESSION_LABEL in labels and labels.get(_HOST_LABEL, _host()) == _host()
            if is_ours and not self.cache.is_in_session(labels[_SESSION_LABEL]):
                _remove(container)


def _host() -> str:
    return digest(platform.node())[:12]


def _owned(owner: int, member: tarfile.TarInfo) -> tarfile.TarInfo:
    """Owned by `owner` and readable by all, whatever the umask was."""
    member.uid = member.gid = owner
    member.uname = member.gname = ""
    member.mode |= 0o555 if member.mode & 0o100 else 0o444
    return member


def _signal_end(container: Container, ended: threading.Event) -> None:
    """Wakes the poller early. Frequent polling costs the engine much, and a long wait alone may be cut off."""
    with contextlib.suppress(*_SDK_ERRORS, OSError, ValueError):
        container.wait()
    ended.set()


def _remove(container: Container) -> None:
    with contextlib.suppress(*_SDK_ERRORS):  # the next command removes what is left
        container.remove(force=True, v=True)
