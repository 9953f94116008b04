"""The results folder. It stands without the cache; docs/results.md describes it."""

import json
import re
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

from bisect_env.compare.results import array
from bisect_env.errors import UsageError
from bisect_env.host import files
from bisect_env.model import codec
from bisect_env.model.record import Record
from bisect_env.model.run import Run, Trial
from bisect_env.store import Store

RESULT = "result.json"
_PARTS = ("probe", "runs", "boundaries", RESULT)


def check(folder: Path) -> None:
    """Before the search, so that hours of it do not end in a refusal. Only an earlier result is ever replaced."""
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"--out: {folder} is a file")
    taken = [name for name in _PARTS if (folder / name).exists()]
    if taken and not _holds_a_result(folder):
        raise UsageError(
            f"--out: {folder} already has a '{taken[0]}' that is no result of bisect-env", "Name another folder."
        )
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise UsageError(f"--out: cannot write in {nearest}: {error.strerror}") from None


def write(folder: Path, record: Record, store: Store, scrub: Callable[[str], str]) -> str:
    """Returns the text of result.json. `scrub` takes what is private out of a text."""
    folder.mkdir(parents=True, exist_ok=True)
    text = scrub(codec.dumps(record.finding, indent=2)) + "\n"
    with tempfile.TemporaryDirectory(dir=folder, prefix=".draft-") as name:
        draft = Path(name)
        for relative, source in record.probe.files.items():
            (draft / "probe" / relative).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, draft / "probe" / relative)
        for number, trial in enumerate(record.trials, 1):
            _write_runs(draft / "runs" / f"{number:03}-{file_name(trial.label)}", trial, store, scrub)
        for number, sides in enumerate(record.sides, 1):
            for side, trial in (("before", sides.before), ("after", sides.after)):
                place = draft / "boundaries" / str(number) / side
                _write_runs(place, trial, store, scrub)
                for index, run in enumerate(trial.samples[0].runs, 1):
                    _write_arrays(place / f"1-{index}", run, store)
        files.write_atomically(folder / RESULT, text)
        for part in _PARTS[:-1]:
            files.remove_tree(folder / part)
            if (draft / part).exists():
                (draft / part).rename(folder / part)
    return text


def file_name(label: str) -> str:
    return re.sub(r"[^A-Za-z0-9.+=_-]+", "-", label).strip(".-")[:80] or "empty"


def _holds_a_result(folder: Path) -> bool:
    try:
        return {"schema", "outcome", "boundaries"} <= set(json.loads((folder / RESULT).read_bytes()))
    except (OSError, ValueError, TypeError):
        return False


def _write_runs(place: Path, trial: Trial, store: Store, scrub: Callable[[str], str]) -> None:
    place.mkdir(parents=True)
    texts = {
        "requirements.txt": trial.setup.lock.requirements_text,
        "setup.json": codec.dumps({"label": trial.label, "setup": trial.setup}, indent=2),
    }
    for name, text in texts.items():
        (place / name).write_text(scrub(text), encoding="utf-8")
    for number, sample in enumerate(trial.samples, 1):
        for index, (leg, run) in enumerate(zip(sample.legs, sample.runs, strict=True), 1):
            (place / f"{number}-{index}.json").write_text(scrub(codec.dumps({"leg": leg, "run": run}, indent=2)))
            for stream, blob in (("stdout", run.stdout), ("stderr", run.stderr)):
                text = scrub(bytes(store.read(blob)).decode(errors="surrogateescape"))
                (place / f"{number}-{index}.{stream}").write_bytes(text.encode(errors="surrogateescape"))


def _write_arrays(stem: Path, run: Run, store: Store) -> None:
    """Named by position, as a probe's own names may be anything; the run's record lists them in this order."""
    for kind, outputs in (("outputs", run.outputs), ("reference", run.reference)):
        if outputs:
            np.savez(f"{stem}.{kind}.npz", *(array(run, output, store.read) for output in outputs))
