"""Reads CUDA_VISIBLE_DEVICES and its AMD counterparts as the drivers do."""

from collections.abc import Callable, Sequence
from typing import TypeVar

T = TypeVar("T")


def select(gpus: Sequence[T], listed: str | None, uuid_of: Callable[[T], str]) -> list[T]:
    """The GPUs that `listed` names by number or by the start of a UUID. The list ends at an entry that names none."""
    if listed is None:
        return list(gpus)
    chosen: list[T] = []
    for entry in map(str.strip, listed.split(",")):
        named = [
            gpu
            for index, gpu in enumerate(gpus)
            if entry == str(index) or (entry.startswith("GPU-") and uuid_of(gpu).lower().startswith(entry.lower()))
        ]
        if len(named) != 1 or named[0] in chosen:
            break
        chosen += named
    return chosen
