"""Files that the tool adds to a probe: a notebook's script, a project's metadata. They last until it exits."""

import atexit
import functools
import shutil
import tempfile
from pathlib import Path, PurePosixPath


def file(name: str, text: str, *, executable: bool = False) -> Path:
    path = Path(tempfile.mkdtemp(dir=_folder()), PurePosixPath(name).name)
    path.write_text(text, encoding="utf-8", errors="backslashreplace")
    path.chmod(0o755 if executable else 0o644)
    return path


@functools.cache
def _folder() -> str:
    folder = tempfile.mkdtemp(prefix="bisect-env-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder
