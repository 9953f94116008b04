"""The images of a Docker engine: finding, pulling, building and removing them."""

import contextlib
import functools
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import docker.errors
from docker.models.images import Image

from bisect_env.backends.engine import Contents, Engine, guarded
from bisect_env.errors import BackendUnavailable, InfrastructureError
from bisect_env.host import processes
from bisect_env.host.ledger import IMAGES
from bisect_env.host.waiting import interruptibly
from bisect_env.model.codec import digest
from bisect_env.supply.sources import redact

RUNTIME_REPOSITORY = "bisect-env-runtime"
# `build runtime.py` tags its images in the same repository, and those are the user's.
_RUNTIME_TAG = re.compile(rf"{RUNTIME_REPOSITORY}:(?:host|py[\d.]+)-[0-9a-f]{{12}}")
_LOOPBACK = re.compile(r"[/@](localhost|127\.|\[::1\])")
_LOG_LINES = 15


class Images:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._client = engine.client

    def find(self, reference: str) -> Image | None:
        with guarded(f"look for the image {reference}"), contextlib.suppress(docker.errors.ImageNotFound):
            return self._client.images.get(reference)
        return None

    def pull(self, reference: str) -> Image:
        with guarded(f"pull {reference}", BackendUnavailable):
            for event in _events(lambda: self._client.api.pull(reference, stream=True, decode=True)):
                if error := _error_in(event):
                    raise docker.errors.DockerException(error)
            return self._client.images.get(reference)

    def build(self, tag: str, context: Contents, arguments: Mapping[str, str]) -> Image:
        log = ""
        with self._engine.archive(context, owner=0) as archive, guarded(f"build {tag}"):
            start = functools.partial(
                self._client.api.build,
                fileobj=archive,
                custom_context=True,
                tag=tag,
                labels=self._engine.labels,
                buildargs=dict(arguments),
                network_mode="host" if any(map(_LOOPBACK.search, arguments.values())) else None,
                rm=True,
                forcerm=True,
                decode=True,
                timeout=3600,
            )
            for event in _events(start):
                log += re.sub(r"\x1b\[\d+m", "", event.get("stream", ""))  # a piece may end in mid-line
                if error := _error_in(event):
                    tail = "\n".join([*filter(str.strip, log.splitlines()), error][-_LOG_LINES:])
                    raise InfrastructureError(f"cannot build {tag}:\n{redact(tail)}")
            self._remove_earlier_stages(log)
            return self._client.images.get(tag)

    def remove(self, reference: str) -> None:
        with guarded(f"remove {reference}"), contextlib.suppress(docker.errors.ImageNotFound):
            self._client.images.remove(reference)

    def runtimes(self) -> dict[str, Image]:
        """Lists, by tag, the runtime images that searches on this cache have built."""
        with guarded("list images"):
            found = self._client.images.list(filters=self._engine.label_filter)
        return {tag: image for image in found for tag in image.tags if _RUNTIME_TAG.fullmatch(tag)}

    def obtain(
        self, reference: str, make: Callable[[], Image], holder: Path, *, evictable: bool = True, base_size: int = 0
    ) -> Image:
        """Find the image, or else `make` it. It stays in the engine while the scratch folder `holder` exists.

        Only an image that is made here enters the cache's ledger, so the user's own are never evicted.
        """
        cache, entry = self._engine.cache, f"{IMAGES}/{reference}"

        def make_and_record() -> Image:
            image = make()
            if evictable:
                cache.ledger.record(entry, max(image.attrs["Size"] - base_size, 0))
            return image

        with cache.lock(f"image-{digest(reference)}"):
            cache.ledger.claim([entry], holder)
            return self.find(reference) or cache.room.add(make_and_record)

    def _remove_earlier_stages(self, log: str) -> None:
        """Each is as large as the image, and its history holds the build's arguments."""
        for stage in re.split(r"(?m)^Step \d+/\d+ : FROM ", log)[1:-1]:
            layers = re.findall(r"(?m) ---> ([0-9a-f]{12})$", stage)
            if len(layers) > 1:  # the first is its base
                with contextlib.suppress(docker.errors.APIError):
                    self._client.images.remove(layers[-1])


def variables_of(image: Image) -> dict[str, str]:
    entries: Iterable[str] = image.attrs["Config"].get("Env") or ()
    return dict(entry.partition("=")[::2] for entry in entries)


def _events(start: Callable[[], Iterator[Any]]) -> Iterator[Any]:
    """Makes a stream interruptible: the SDK waits without limit for a pull's next event, and an hour for a build's."""
    events = interruptibly(start)
    while (event := interruptibly(lambda: next(events, None))) is not None:
        processes.check_interrupted()
        yield event


def _error_in(event: Mapping[str, Any]) -> str:
    """The engine's API has deprecated the plain field."""
    return str(event.get("error") or (event.get("errorDetail") or {}).get("message", ""))
