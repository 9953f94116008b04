"""The images that a search runs in, and what is known of the images that they stand on."""

import contextlib
import os
import platform
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from docker.models.images import Image

from bisect_env.backends import base_image, layout, templates
from bisect_env.backends.base import Supplies
from bisect_env.backends.engine import Engine
from bisect_env.errors import BackendUnavailable, DiskFull, InfrastructureError, Untestable
from bisect_env.host import bundled, files
from bisect_env.host.ledger import IMAGES
from bisect_env.model import codec
from bisect_env.model.environment import Installation, Lock, Target
from bisect_env.settings.layers import axis_names
from bisect_env.supply import pythons

_HOST_LINKS = ("bin", "sbin", "lib", "lib64")
_HOST_SYSTEM = ("/usr", "/etc/alternatives", "/etc/ld.so.cache", *(f"/{name}" for name in _HOST_LINKS))
_ANY_PYTHON = 'exec "$(command -v python || command -v python3)" "$@"'
_NO_SUCH_IMAGE = ("not found", "manifest unknown", "does not exist")


class Runtimes:
    def __init__(self, engine: Engine, supplies: Supplies) -> None:
        self._engine = engine
        self._supplies = supplies
        self._base = base_image(supplies.settings, supplies.catalog)
        self._no_apt = False
        self._ids: dict[str, str | None] = {}
        self._names: dict[str, list[str]] = {}
        self._with_apt: dict[str, bool] = {}
        self._installations: dict[str, str] = {}
        supplies.cache.room.remove_image = engine.remove_image

    def target(self) -> Target:
        if self._supplies.inherited:
            return self._supplies.inherited.target
        words = self._answer(
            self._given(self._base, self._supplies.cache.session_folder),
            ["sh", "-c", "uname -m; getconf GNU_LIBC_VERSION"],
        ).split()
        if len(words) != 3 or words[1] != "glibc":
            raise BackendUnavailable(f"the base image {self._base} has no shell or no glibc, which wheels need")
        if words[0] != platform.machine() and "image" not in axis_names(self._supplies.settings):
            raise BackendUnavailable(f"the base image {self._base} is for {words[0]}, and this machine is not")
        return Target(words[0], words[2])

    def installation(self, reference: str) -> Installation:
        if reference not in self._installations:
            command = ["sh", "-c", _ANY_PYTHON, "sh", "-c", (bundled.GUEST / "describe.py").read_text()]
            with self._supplies.cache.scratch() as holder:
                self._installations[reference] = self._answer(self._of_a_cell(reference, holder), command)
        try:
            return codec.loads(Installation, self._installations[reference])
        except ValueError:
            raise Untestable(f"{reference} has no working Python 3.5 or later on its PATH") from None

    def name(self, lock: Lock) -> list[str]:
        """Remembered, so that an image which has been evicted is not fetched again only to be named."""
        if _below(lock) not in self._names:
            with self._supplies.cache.scratch() as holder:
                self._names[_below(lock)] = self.image(lock, holder).tags
        return self._names[_below(lock)]

    def image(self, lock: Lock, holder: Path, baked: Path | None = None) -> Image:
        """The runtime of `lock`; with the environment that is in `baked`, if one is given.

        It is in the engine for as long as the scratch folder `holder` exists.
        """
        supplies = self._supplies
        if supplies.inherited:
            return self._on_the_host()
        base = self._of_a_cell(lock.system.image, holder) if lock.system.image else self._given(self._base, holder)
        parts = (
            {} if lock.system.prebuilt else {"python": pythons.fetched_prefix(supplies.conda, lock.python, lock.target)}
        )
        if baked and (libraries := layout.system_libraries(lock, supplies)):
            parts["libraries"] = libraries
        context: dict[str, Path | bytes] = {name: prefix.path for name, prefix in parts.items()}
        context |= {"env": baked} if baked else {}
        records = [prefix.records for prefix in parts.values()]

        def with_packages(apt: Sequence[str]) -> Image:
            ca = templates.network_files(supplies.sources) if apt else {}
            text = templates.render("runtime", base=base.id, supplied=list(context), apt=sorted({*apt}), ca=bool(ca))
            name = f"py{lock.python}-{codec.digest(text, records, lock.key if baked else None)[:12]}"
            # One that many versions share is small, and stays to the end.
            keeper = holder if baked or lock.system.image else supplies.cache.session_folder
            return self._built(name, {"Dockerfile": text.encode(), **context, **ca}, keeper, base.attrs["Size"])

        # The packages that a framework brings serve some probes only, and are not worth failing for.
        # But a runtime stays as it was named: an accident must not take them from the later runs only.
        is_hopeless = supplies.sources.offline or lock.system.prebuilt or self._no_apt
        if lock.system.apt and self._with_apt.setdefault(_below(lock), not is_hopeless):
            try:
                return with_packages([*supplies.settings.apt, *lock.system.apt])
            except InfrastructureError as failure:
                if isinstance(failure, DiskFull) or _below(lock) in self._names:
                    raise
                self._with_apt[_below(lock)] = False
                self._no_apt = True
                supplies.note(f"The image lacks {', '.join(lock.system.apt)}, which apt could not install.")
        return with_packages(supplies.settings.apt)

    def host_folders(self) -> list[str]:
        """What `--inherit` mounts: the installation, and the system that it was linked against."""
        if not (inherited := self._supplies.inherited):
            return []
        system = [path for path in _HOST_SYSTEM if os.path.exists(path) and not os.path.islink(path)]
        own = [path for path in inherited.prefixes if path != "/" and os.path.exists(path)]
        wanted = {*system, *own, *map(os.path.realpath, own)}
        covered = {*wanted, *(f"/{name}" for name in _HOST_LINKS if os.path.islink(f"/{name}"))}
        return sorted(path for path in wanted if not any(str(above) in covered for above in Path(path).parents))

    def _on_the_host(self) -> Image:
        links = {name: os.readlink(f"/{name}") for name in _HOST_LINKS if os.path.islink(f"/{name}")}
        text = templates.render("host")
        with self._skeleton(links) as root:
            context: dict[str, Path | bytes] = {"Dockerfile": text.encode(), "root": root}
            return self._built(f"host-{codec.digest(text, links)[:12]}", context, self._supplies.cache.session_folder)

    @contextlib.contextmanager
    def _skeleton(self, links: Mapping[str, str]) -> Iterator[Path]:
        with self._supplies.cache.scratch() as root:
            for name, target in links.items():
                (root / name).symlink_to(target)
            (root / "tmp").mkdir()
            (root / "tmp").chmod(0o1777)
            files.write_atomically(root / "etc/passwd", "nobody:x:65534:65534::/probe/home:/bin/sh\n")
            yield root

    def _built(self, name: str, context: Mapping[str, Path | bytes], holder: Path, below: int = 0) -> Image:
        tag, proxies = f"bisect-env-runtime:{name}", dict(self._supplies.sources.proxies)
        return self._obtained(tag, lambda: self._engine.build(tag, context, proxies), holder, below)

    def _given(self, reference: str, holder: Path) -> Image:
        def pull() -> Image:
            if self._supplies.sources.offline:
                raise BackendUnavailable(f"the image {reference} does not exist here, and cannot be pulled offline")
            return self._engine.pull(reference)

        keeper = self._supplies.cache.session_folder if reference == self._base else holder
        image = self._obtained(reference, pull, keeper)
        if self._ids.setdefault(reference, image.id) != image.id:
            raise InfrastructureError(f"the image {reference} changed during the search", "Run the command again.")
        return image

    def _obtained(self, reference: str, make: Callable[[], Image], holder: Path, below: int = 0) -> Image:
        """Only what was built or pulled here enters the ledger, and can be evicted. `below` is its base's size."""
        cache, name = self._supplies.cache, f"{IMAGES}/{reference}"

        def recorded() -> Image:
            image = make()
            if reference != self._base:
                cache.ledger.record(name, max(image.attrs["Size"] - below, 0))
            return image

        with cache.lock(f"image-{codec.digest(reference)}"):
            cache.ledger.claim([name], holder)
            return self._engine.find(reference) or cache.room.adding(recorded)

    def _of_a_cell(self, reference: str, holder: Path) -> Image:
        """The latest stays until the next is asked for: one may be larger than the cache, and is used in steps."""
        cache = self._supplies.cache
        (latest := cache.session_folder / "latest-image").mkdir(exist_ok=True)
        cache.ledger.claim([f"{IMAGES}/{reference}"], latest, instead=True)
        try:
            return self._given(reference, holder)
        except BackendUnavailable as failure:
            if any(words in str(failure) for words in _NO_SUCH_IMAGE):
                raise Untestable(str(failure)) from None
            raise

    def _answer(self, image: Image, command: Sequence[str]) -> str:
        """What `command` prints in `image`; empty if it fails. An image never changes, so the answer is kept."""
        kept = self._supplies.cache.runtimes / f"answer-{codec.digest(image.id, command)}"
        if not kept.exists():
            options: dict[str, Any] = {"environment": {"PYTHONDONTWRITEBYTECODE": "1"}}
            with self._engine.container(image, command, **options) as container:
                if self._engine.finish(container, 300)["ExitCode"]:
                    return ""
                files.write_atomically(kept, container.logs(stderr=False))
        return kept.read_text(errors="replace")


def _below(lock: Lock) -> str:
    return codec.digest(lock.python, lock.target, lock.system)
