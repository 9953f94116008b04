"""`cache` and `cache prune`."""

import contextlib
import json
import sys
from collections.abc import Iterator

from bisect_env.backends.engine import Engine
from bisect_env.cli import terminal
from bisect_env.cli.parser import Call
from bisect_env.errors import BackendUnavailable, UsageError
from bisect_env.host import files
from bisect_env.host.cache import Cache
from bisect_env.host.ledger import IMAGES, PARTS


def main(call: Call) -> int:
    pruning = call.subject == "prune"
    if call.everything and not pruning:
        raise UsageError("--all goes with `cache prune`")
    limit = call.flags.get("cache_size")
    if limit is not None and (call.everything or not pruning):
        raise UsageError("--cache-size goes with `cache prune`, and not with --all")
    with Cache(alone=pruning and limit is None) as cache, _engine(cache) as engine:
        if limit is not None:
            cache.room.limit, cache.room.remove_image = limit, engine.remove_image if engine else None
            cache.room.trim()
        elif pruning:
            _prune(cache, engine, call.everything)
        sizes = {part: files.disk_usage(cache.root / part) for part in PARTS}
        images = engine.own_images() if engine else []
    sizes["images"] = sum(image.attrs["Size"] for image in images)
    if call.flags.get("json"):
        sys.stdout.write(json.dumps({"schema": 1, "path": str(cache.root), "bytes": sizes}, indent=2) + "\n")
        return 0
    about = {**PARTS, "images": f"{len(images)} in the Docker engine, with their base"}
    terminal.out(
        str(cache.root), *terminal.table([["", part, terminal.size(sizes[part]), about[part]] for part in sizes])
    )
    if not pruning:
        terminal.out("`cache prune` removes all but the store; with --all, that too; with --cache-size, the excess.")
    return 0


@contextlib.contextmanager
def _engine(cache: Cache) -> Iterator[Engine | None]:
    try:
        engine = Engine(cache)
    except BackendUnavailable:
        yield None
    else:
        with contextlib.closing(engine):
            yield engine


def _prune(cache: Cache, engine: Engine | None, everything: bool) -> None:
    for part in PARTS:
        if everything or cache.root / part != cache.store:
            files.remove_tree(cache.root / part)
    if engine:
        for tag in (tag for image in engine.own_images() for tag in image.tags):
            engine.remove_image(tag)
        for name in cache.ledger.names(IMAGES):
            engine.remove_image(name.partition("/")[2])
    for name in (name for part in (*PARTS, *([IMAGES] if engine else [])) for name in cache.ledger.names(part)):
        cache.ledger.forget(name)
