"""Reads the files of `--output` as outputs. They are data: nothing is unpickled, or held whole in memory."""

import codecs
import math
import re
import shutil
import tempfile
import warnings
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

import numpy as np

from bisect_env.model.run import Kept, Output
from bisect_env.trials import tables
from bisect_env.trials.output_writer import CHUNK, OutputWriter

MOST_TEXT = 32 << 20
"""A run's text files are held in memory together. What is past this is only kept."""
MOST_PIXELS = 1 << 25
_PICTURES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".ppm", ".pgm")
_PICTURE_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
MOST_UNPACKED = 2 << 30
_TABLES = (".csv", ".tsv")
DUMP = re.compile(
    r"(?:\.(?:hlo|mlir|ll|ptx|s|dot|html|svg|pbtxt|prof|trace|trace\.json|pkl|pickle)|(?:^|/)module_\d+\.[^/]*)$"
)
"""Text that a compiler or a profiler wrote differs on every version, and is no result."""
_DAMAGE = (ValueError, EOFError, SyntaxError, TypeError, RuntimeError, zipfile.BadZipFile, zlib.error, TokenError)


def outputs(
    files: Path, kept: Sequence[Kept], arrays: Path, taken: Sequence[Output], paths: Sequence[tuple[str, str]]
) -> list[Output]:
    """Their bytes are added to `arrays`. A file that gives no output is only kept."""
    with files.open("rb") as blob, arrays.open("ab") as stream:
        writer = OutputWriter(stream, {each.name for each in taken}, paths)
        for each in kept:
            with tempfile.TemporaryFile(dir=files.parent) as file:
                blob.seek(each.offset)
                for start in range(0, each.size, CHUNK):
                    file.write(blob.read(min(CHUNK, each.size - start)))
                file.seek(0)
                writer.begin(each.name)
                _read(each, file, writer, files.parent)
    return writer.outputs


def _read(kept: Kept, file: IO[bytes], writer: OutputWriter, scratch: Path) -> None:
    suffix = Path(kept.name).suffix.lower()
    try:
        if suffix == ".npy":
            _array(kept.name, file, writer)
        elif suffix == ".npz":
            _archive(kept.name, file, writer, scratch)
        elif suffix in _PICTURES:
            _picture(kept.name, file, writer)
        elif not DUMP.search(kept.name.lower()) and _is_text(file, lenient=suffix in (".txt", ".log", *_TABLES)):
            _text(kept, file, writer)
    except _DAMAGE:
        writer.start_again()
        writer.text(kept.name, f"not a readable {suffix} file".encode())


def _text(kept: Kept, file: IO[bytes], writer: OutputWriter) -> None:
    if kept.name.lower().endswith(_TABLES) and tables.read(kept.name, file, writer):
        return
    if kept.size + writer.text_size <= MOST_TEXT:
        file.seek(0)
        writer.text(kept.name, file.read())


def _picture(name: str, file: IO[bytes], writer: OutputWriter) -> None:
    """Its pixels, since how they are compressed changes with the encoder."""
    from PIL import Image, ImageSequence

    try:
        with warnings.catch_warnings(action="ignore"), Image.open(file, formats=_PICTURE_FORMATS) as picture:
            count = getattr(picture, "n_frames", 1)
            for at, frame in enumerate(
                ImageSequence.Iterator(picture) if picture.width * picture.height * count <= MOST_PIXELS else ()
            ):
                pixels = np.asarray(frame.convert("RGBA") if frame.mode in ("P", "PA") else frame)
                writer.numbers(
                    f"{name}:{at}" if count > 1 else name, pixels.dtype.name, pixels.dtype, pixels.shape, [pixels]
                )
    except Image.DecompressionBombError:
        return
    except OSError as error:
        if error.errno:
            raise
        raise ValueError from None


def _is_text(file: IO[bytes], *, lenient: bool) -> bool:
    head = file.read(1 << 16)
    try:
        codecs.getincrementaldecoder("utf-8")("replace" if lenient else "strict").decode(head)
    except UnicodeDecodeError:
        return False
    return b"\0" not in head


def _archive(name: str, file: IO[bytes], writer: OutputWriter, scratch: Path) -> None:
    with zipfile.ZipFile(file) as archive:
        members = [each for each in archive.infolist() if each.filename.endswith(".npy")]
        if writer.size + sum(each.file_size for each in members) > MOST_UNPACKED:
            return
        for member in members:
            with archive.open(member) as packed, tempfile.TemporaryFile(dir=scratch) as unpacked:
                shutil.copyfileobj(packed, unpacked, CHUNK)
                unpacked.seek(0)
                _array(f"{name}:{member.filename.removesuffix('.npy')}", unpacked, writer)


def _array(name: str, file: IO[bytes], writer: OutputWriter) -> None:
    form = np.lib.format
    read_header = form.read_array_header_1_0 if form.read_magic(file) == (1, 0) else form.read_array_header_2_0
    shape, fortran, dtype = read_header(file)
    start = file.tell()
    if dtype.hasobject or not dtype.itemsize:  # only a pickle could read it
        return
    if min(shape, default=0) < 0 or file.seek(0, 2) - start < math.prod(shape) * dtype.itemsize:
        raise EOFError
    for field in dtype.names or [None]:
        own = dtype if field is None else dtype[field]
        chunks = (each if field is None else each[field] for each in _chunks(file, start, shape, dtype, fortran))
        label = name if field is None else f"{name}:{field}"
        if own.base.kind in "biufcmM":
            stored = own.base if own.base.kind not in "mM" else np.dtype("int64")
            writer.numbers(label, own.base.name, stored, (*shape, *own.shape), chunks)
        else:
            writer.words(label, (repr(item).encode() + b"\n" for chunk in chunks for item in chunk.tolist()))


def _chunks(file: IO[bytes], start: int, shape: tuple[int, ...], dtype: Any, fortran: bool) -> Iterator[Any]:
    """Yields the array in C order. Each piece gets a new mapping, since mapped pages count as memory."""
    step = max(1, CHUNK // dtype.itemsize)
    for at in range(0, math.prod(shape), step):
        mapped = np.memmap(file, dtype, "r", start, shape or (1,), "F" if fortran else "C")
        yield np.array(mapped.flat[at : at + step] if fortran else mapped.reshape(-1)[at : at + step])
