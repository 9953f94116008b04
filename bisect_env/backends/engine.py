"""The Docker engine: images and containers, each labelled so that it can be cleared away later."""

import contextlib
import functools
import io
import platform
import re
import shutil
import tarfile
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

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
from bisect_env.host.waiting import awaited
from bisect_env.model.codec import digest
from bisect_env.supply.sources import redact

NOBODY = 65534
_CACHE_LABEL, _SESSION_LABEL, _HOST_LABEL = "bisect-env.cache", "bisect-env.session", "bisect-env.host"
_REQUEST_SECONDS = 600
_GREETING_SECONDS = 30
_FAILURES = (
    docker.errors.DockerException,
    docker.errors.StreamParseError,
    StoreError,  # a build asks the user's credential helper for every password
    requests.RequestException,
    urllib3.exceptions.HTTPError,
)
_LOG_LINES = 15
_POLLS_BETWEEN_LOOKS = 20


class Unmountable(InfrastructureError):
    """The engine does not see this host's files."""


@contextlib.contextmanager
def guarded(doing: str, kind: type[InfrastructureError] = InfrastructureError) -> Iterator[None]:
    try:
        yield
    except _FAILURES as error:
        cause = redact(str(getattr(error, "explanation", None) or error))
        if "bind source path does not exist" in cause or "Mounts denied" in cause:
            raise Unmountable(f"cannot {doing}: {cause}") from None
        if plain := re.search(r"No such file or directory|Permission denied|Connection refused", cause):
            cause = cause if isinstance(error, docker.errors.APIError) else plain[0].lower()
        raise kind(f"cannot {doing}: {cause[:300]}", "`bisect-env doctor` checks the engine.") from None


class Engine:
    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        self._labels = {_CACHE_LABEL: digest(cache.root)[:12]}
        with guarded("reach a Docker engine", BackendUnavailable):
            self.client = awaited(lambda: docker.from_env(timeout=_GREETING_SECONDS, max_pool_size=64))
            self.client.api.timeout = _REQUEST_SECONDS
            self.version: Mapping[str, Any] = self.client.version()
            for stray in self.client.containers.list(all=True, filters=self._own, ignore_removed=True):
                # A container that the user starts from one of our images has the image's label, and no session.
                # Another machine that uses this engine may have a cache of the same name.
                is_ours = _SESSION_LABEL in stray.labels and stray.labels.get(_HOST_LABEL, _host()) == _host()
                if is_ours and not cache.is_in_session(stray.labels[_SESSION_LABEL]):
                    _remove(stray)

    @property
    def is_local(self) -> bool:
        return str(self.client.api.base_url).startswith("http+docker://localhost")

    @property
    def _own(self) -> dict[str, Any]:
        return {"label": [f"{name}={value}" for name, value in self._labels.items()]}

    def close(self) -> None:
        self.client.close()

    def find(self, reference: str) -> Image | None:
        with guarded(f"look for the image {reference}"), contextlib.suppress(docker.errors.ImageNotFound):
            return self.client.images.get(reference)
        return None

    def pull(self, reference: str) -> Image:
        with guarded(f"pull {reference}", BackendUnavailable):
            for event in _heard(lambda: self.client.api.pull(reference, stream=True, decode=True)):
                if error := _error_in(event):
                    raise docker.errors.DockerException(error)
            return self.client.images.get(reference)

    def build(self, tag: str, context: Mapping[str, Path | bytes], arguments: Mapping[str, str]) -> Image:
        """`context` maps names to files, folders or content. `arguments` are the build's."""
        on_loopback = any(re.search(r"[/@](localhost|127\.|\[::1\])", value) for value in arguments.values())
        log: list[str] = []
        with self._archive(context, owner=0) as archive, guarded(f"build {tag}"):
            start = functools.partial(
                self.client.api.build,
                fileobj=archive,
                custom_context=True,
                tag=tag,
                labels=self._labels,
                buildargs=dict(arguments),
                network_mode="host" if on_loopback else None,
                rm=True,
                forcerm=True,
                decode=True,
                timeout=3600,
            )
            for event in _heard(start):
                log += re.sub(r"\x1b\[\d+m", "", event.get("stream", "")).splitlines()
                if error := _error_in(event):
                    tail = "\n".join([*filter(str.strip, log), error][-_LOG_LINES:])
                    raise InfrastructureError(f"cannot build {tag}:\n{redact(tail)}")
            self._drop_first_stage(log)
            return self.client.images.get(tag)

    def _drop_first_stage(self, log: Sequence[str]) -> None:
        """It is as large as the image, and its history holds the build's arguments."""
        stages = re.split(r"(?m)^Step \d+/\d+ : FROM ", "\n".join(log))
        for stage in stages[1:-1]:
            with contextlib.suppress(docker.errors.APIError, IndexError):
                self.client.images.remove(re.findall(r"(?m)^ ---> ([0-9a-f]{12})$", stage)[1:][-1])

    def own_images(self) -> list[Image]:
        """Those made for searches. What `build` made is the user's."""
        with guarded("list images"):
            found = self.client.images.list(filters=self._own)
        return [image for image in found if any(tag.startswith("bisect-env-runtime:") for tag in image.tags)]

    def remove_image(self, reference: str) -> None:
        with guarded(f"remove {reference}"), contextlib.suppress(docker.errors.ImageNotFound):
            self.client.images.remove(reference)

    @contextlib.contextmanager
    def container(self, image: Image, command: Sequence[str], **options: Any) -> Iterator[Container]:
        """Created and not started: no network, no privileges, none of the client's proxy variables."""
        with guarded("run a container"):
            made = self.client.containers.create(
                image,
                entrypoint=list(command),
                command=[],
                user=f"{NOBODY}:{NOBODY}",
                network_mode=options.pop("network_mode", "none"),
                hostname="localhost",
                cap_drop=["ALL"],
                security_opt=["no-new-privileges"],
                use_config_proxy=False,
                healthcheck={"test": ["NONE"]},
                labels={**self._labels, _SESSION_LABEL: self._cache.session, _HOST_LABEL: _host()},
                log_config=LogConfig(type="json-file"),  # the engine's default may be one that cannot be read back
                **options,
            )
            try:
                yield made
            finally:
                _remove(made)

    def put(self, container: Container, contents: Mapping[str, Path | bytes]) -> None:
        with self._archive(contents, owner=NOBODY) as archive:
            container.put_archive("/", archive)

    def finish(self, container: Container, seconds: float) -> Mapping[str, Any]:
        """Start it and wait; returns its state."""
        container.start()
        began, ended = time.monotonic(), threading.Event()
        threading.Thread(target=_tell_the_end, args=(container, ended), daemon=True).start()
        while container.status in ("created", "running", "paused"):
            if time.monotonic() - began > seconds:
                raise InfrastructureError(f"a container did not end within {seconds:g} s")
            for _ in range(_POLLS_BETWEEN_LOOKS):
                processes.check_interrupted()
                if ended.wait(processes.POLL_SECONDS):
                    ended.clear()
                    break
            container.reload()
        state: Mapping[str, Any] = container.attrs["State"]
        return state

    def get(self, container: Container, folder: str, names: Sequence[str], into: Path) -> None:
        """Only plain files with these `names` come out: the rest of what is there is the probe's doing."""
        wanted = {f"{Path(folder).name}/{name}": into / name for name in names}
        with self._cache.scratch() as scratch, tempfile.TemporaryFile(dir=scratch) as download:
            download.writelines(container.get_archive(folder)[0])
            download.seek(0)
            with tarfile.open(fileobj=download) as archive:
                for member in archive:
                    if member.isfile() and member.name in wanted and (content := archive.extractfile(member)):
                        with wanted[member.name].open("wb") as target:
                            shutil.copyfileobj(content, target)

    @contextlib.contextmanager
    def _archive(self, contents: Mapping[str, Path | bytes], owner: int) -> Iterator[Any]:
        with self._cache.scratch() as scratch, tempfile.TemporaryFile(dir=scratch) as stream:
            with tarfile.open(fileobj=stream, mode="w", format=tarfile.GNU_FORMAT) as archive:
                for name, content in contents.items():
                    if isinstance(content, Path):
                        archive.add(content, name, filter=functools.partial(_owned, owner))
                    else:
                        member = _owned(owner, tarfile.TarInfo(name))
                        member.size = len(content)
                        archive.addfile(member, io.BytesIO(content))
            stream.seek(0)
            yield stream


def _heard(start: Callable[[], Iterator[Any]]) -> Iterator[Any]:
    """The SDK waits without limit for a pull's next word, and an hour for a build's."""
    events = awaited(start)
    while (event := awaited(lambda: next(events, None))) is not None:
        processes.check_interrupted()
        yield event


def _error_in(event: Mapping[str, Any]) -> str:
    """The engine's API has deprecated the plain field."""
    return str(event.get("error") or (event.get("errorDetail") or {}).get("message", ""))


def _host() -> str:
    return digest(platform.node())[:12]


def _owned(owner: int, member: tarfile.TarInfo) -> tarfile.TarInfo:
    """Readable by all, whatever the umask was."""
    member.uid = member.gid = owner
    member.uname = member.gname = ""
    member.mode |= 0o555 if member.mode & 0o100 else 0o444
    return member


def _tell_the_end(container: Container, ended: threading.Event) -> None:
    """Only a hint to look at once: asking often costs the engine much, and a long wait may be cut off."""
    with contextlib.suppress(*_FAILURES, OSError, ValueError):
        container.wait()
    ended.set()


def _remove(container: Container) -> None:
    with contextlib.suppress(*_FAILURES):  # the next command clears what is left
        container.remove(force=True, v=True)
