"""Adds outputs to a run's arrays, a chunk at a time."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from typing import IO, Any

import numpy as np

from bisect_env.model.run import Output

CHUNK = 4 << 20
LONGEST_WORDS = 1 << 20


def hide_paths(data: bytes, paths: Sequence[tuple[str, str]]) -> bytes:
    """As the guest does for what is printed. `paths` differ from run to run, and each comes with what stands for it."""
    for path, name in paths:
        if path:
            whole = re.escape(path.encode(errors="replace")) + rb"(?![\w-]|\.\w)"
            data = name.encode(errors="replace").join(re.split(whole, data))
    return data


class OutputWriter:
    def __init__(self, stream: IO[bytes], taken: set[str], paths: Sequence[tuple[str, str]]) -> None:
        self._paths = paths
        self.outputs: list[Output] = []
        self.text_size = 0
        self._stream = stream
        self._taken = taken
        self._file = ""
        self._first = 0

    @property
    def size(self) -> int:
        return self._stream.tell()

    def begin(self, file: str) -> None:
        self._file, self._first = file, len(self.outputs)

    def start_again(self) -> None:
        """Forget what this file has given so far."""
        self._taken -= {each.name for each in self.outputs[self._first :]}
        del self.outputs[self._first :]

    def numbers(
        self,
        name: str,
        dtype: str,
        storage: Any,
        shape: tuple[int, ...],
        chunks: Iterable[Any],
        unit: float = 0.0,
        *,
        is_mixed: bool = False,
    ) -> None:
        offset = self.size
        for chunk in chunks:
            self._stream.write(np.ascontiguousarray(chunk).astype(storage, copy=False).tobytes())
        self._add(name, dtype, np.dtype(storage).str, shape, offset, unit, is_mixed)

    def text(self, name: str, data: bytes) -> None:
        offset, data = self.size, hide_paths(data, self._paths)
        self.text_size += self._stream.write(data)
        self._add(name, "text", "|u1", (len(data),), offset)

    def words(self, name: str, pieces: Iterable[bytes]) -> None:
        """Past a limit, a hash stands for the rest."""
        head, rest, is_cut = bytearray(), hashlib.sha256(), False
        for piece in (hide_paths(each, self._paths) for each in pieces):
            is_cut = is_cut or len(head) + len(piece) > LONGEST_WORDS
            (rest.update if is_cut else head.extend)(piece)
        self.text(
            name, bytes(head) + (f"\nand the rest, with hash h{rest.hexdigest()[:16]}\n".encode() if is_cut else b"")
        )

    def _add(
        self,
        name: str,
        dtype: str,
        storage: str,
        shape: tuple[int, ...],
        offset: int,
        unit: float = 0.0,
        is_mixed: bool = False,
    ) -> None:
        while name in self._taken:
            name += "'"
        self._taken.add(name)
        self.outputs.append(Output(name, dtype, storage, shape, offset, self.size - offset, self._file, unit, is_mixed))
