"""Opens a results folder. It may be a stranger's, so all in it is data."""

from pathlib import Path

from bisect_env.errors import UsageError
from bisect_env.model import codec
from bisect_env.model.finding import Finding

RESULT, CASE = "result.json", "case.json"
SCHEMA = 1


def file(folder: Path, relative: str) -> Path:
    """A path that stays inside `folder`, wherever its links lead."""
    path = folder / relative
    if not path.resolve().is_relative_to(folder.resolve()):
        raise UsageError(f"{path} leads outside the results folder")
    return path


def finding(folder: Path) -> Finding:
    path = file(folder, RESULT)
    if not path.is_file():
        raise UsageError(f"{folder} has no {RESULT}", "Name the folder that `run` or `sweep` printed after 'Results:'.")
    try:
        found = codec.loads(Finding, path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is damaged: {' '.join(str(error).split())[:200]}") from None
    if found.schema > SCHEMA:
        raise UsageError(
            f"{path} has schema {found.schema}, and this release reads up to {SCHEMA}", "Upgrade bisect-env."
        )
    return found
