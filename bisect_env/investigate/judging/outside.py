"""Files outside a run's own folder, through which one run may hand its result to the next."""

import re
from collections.abc import Sequence

from bisect_env.host.textfile import skim
from bisect_env.model.probe import Probe
from bisect_env.model.run import Run

_CACHING = re.compile(r"\b(?:exists|isfile|is_file|FileNotFoundError|Memory|shelve)\b")
_REMEDY = "Have the probe keep that file in its working folder or under its HOME, which every run gets anew"


def carried_result(runs: Sequence[Run]) -> str | None:
    """Why no answer can be trusted: a run has read what another one wrote."""
    written, began = {path for run in runs for path in run.wrote_outside}, min((run.started for run in runs), default=0)
    for run in runs:
        for path, changed in run.read_outside.items():
            if path in written or began < changed < run.started:  # compiled code writes unseen
                return f"one run of the probe reads {path}, which another has written or which changed. {_REMEDY}"
    return None


def saved_result(runs: Sequence[Run], probe: Probe) -> str | None:
    """Why finding no change says nothing: the probe seems to load a result that it saved before the search."""
    older = (path for run in runs for path, changed in run.read_outside.items() if changed < run.started)
    if not (path := next(older, None)):
        return None
    code = (skim(file) for name, file in probe.files.items() if name.endswith(".py"))
    if not any(map(_CACHING.search, code)):
        return None
    return (
        f"nothing changed, but the probe looks whether a file is there and reads {path}, which may be a result that it "
        f"saved earlier. {_REMEDY}. If it is an input, bring it in with --data"
    )
