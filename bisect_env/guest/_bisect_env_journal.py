"""What any process of a run has to tell the supervisor: one line of JSON each, appended to one file."""

import os

FOLDER = os.environ.get("BISECT_ENV_RUN", "")
NAME = os.path.join("out", "journal")
LARGEST = 48 << 20


def write(**entry):
    # type: (object) -> None
    import json

    descriptor = os.open(os.path.join(FOLDER, NAME), os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o644)
    try:
        os.write(descriptor, (json.dumps(entry) + "\n").encode())
    finally:
        os.close(descriptor)


def read(folder):
    # type: (str) -> list
    """A process that was killed may have left half a line."""
    import json

    path, entries = os.path.join(folder, NAME), []
    if os.path.islink(path) or not os.path.isfile(path):
        return entries
    with open(path, "rb") as stream:
        for line in stream.read(LARGEST).splitlines():
            try:
                entries.append(json.loads(line.decode()))
            except (ValueError, RecursionError):
                continue
    return [entry for entry in entries if isinstance(entry, dict)]
