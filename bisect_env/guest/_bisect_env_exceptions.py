"""Records an exception that ended the probe, and whose fault it is."""

import errno
import json
import linecache
import os
import re
import sys
import traceback

GUEST = os.path.dirname(os.path.abspath(__file__))
MESSAGE_LIMIT = 20000
NO_NETWORK = ("LocalEntryNotFoundError", "OfflineModeIsEnabled", "URLError", "gaierror")
REFUSALS = {"mounts": (errno.EROFS, errno.EOVERFLOW), "landlock": (errno.EACCES,), "hook": (errno.EACCES,)}
TEST_HELPERS = ("testing", "unittest", "_pytest", "chex", "test_util.py", "public_test_util.py")


def record(error, work, out, known_origin=None):
    # type: (BaseException, str, str, str) -> str
    """Write raised.json. Returns the traceback, as Python would have printed it without the guest."""
    trace = error.__traceback__
    while trace is not None and is_ours(trace.tb_frame):
        trace = trace.tb_next
    text = with_cells("".join(traceback.format_exception(type(error), error, trace)))
    text += "bisect-env: a run may change only its own folder, and what --writable PATH names.\n" * was_refused(error)
    usage = isinstance(error, SystemExit)
    raised = {
        "type": type(error).__name__,
        "message": "argparse refused the probe's arguments" if usage else str(error)[:MESSAGE_LIMIT],
        "traceback": text[-MESSAGE_LIMIT:],
        "origin": known_origin or ("probe" if usage else origin(error, traceback.extract_tb(trace), work)),
    }
    path = os.path.join(out, "raised.json")
    if not os.path.exists(path):  # a command's first failure is the cause of the rest
        with open(path, "w") as stream:
            json.dump(raised, stream)
    return text


def origin(error, frames, work):
    # type: (BaseException, list, str) -> str
    """Whose fault it is: the probe's, a library's, a failed check, or an environment that does not import."""
    beyond = []  # the frames below the probe's last
    for frame in frames:
        if os.path.dirname(frame.filename) != GUEST:
            beyond = [] if frame.filename.startswith(work + os.sep) else beyond + [frame]
    if isinstance(error, AssertionError) and (not beyond or is_test_helper(beyond[0])):
        return "assertion"
    if was_refused(error):
        return "environment"
    if isinstance(error, ImportError):
        missing = error.name and error.name.partition(".")[0] not in sys.modules
        if missing or any(frame.name == "<module>" for frame in beyond):
            return "environment"
    return "library" if beyond else "probe"


def was_refused(error):
    # type: (BaseException) -> bool
    """It comes from the confinement, and says nothing about a version. Compiled code gives the cause only as text."""
    return any(os.strerror(number) in str(error) for number in REFUSALS.get(os.environ.get("BISECT_ENV_CONFINED"), ()))


def is_test_helper(frame):
    # type: (traceback.FrameSummary) -> bool
    return frame.name.startswith("assert") or any(part in TEST_HELPERS for part in frame.filename.split(os.sep))


def is_ours(frame):
    # type: (object) -> bool
    return os.path.dirname(frame.f_code.co_filename) == GUEST or frame.f_globals.get("__name__") == "runpy"


def refused_arguments(stop):
    # type: (SystemExit) -> bool
    return stop.code == 2 and os.path.basename(traceback.extract_tb(stop.__traceback__)[-1].filename) == "argparse.py"


def lacks_the_network(error):
    # type: (BaseException) -> bool
    seen = []
    while error is not None and error not in seen:
        seen.append(error)
        error = error.__cause__ or error.__context__
    return any(kind.__name__ in NO_NETWORK for each in seen for kind in type(each).__mro__)


def with_cells(text):
    # type: (str) -> str
    """Name the notebook's cell beside each of its frames. The script made from it has a marker above each cell."""

    def named(frame):
        # type: (object) -> str
        above = linecache.getlines(frame.group(1))[: int(frame.group(2))]
        markers = [at for at, line in enumerate(above) if line.startswith("# %% cell ")]
        if not markers:
            return frame.group()
        return "%s (%s, line %d)" % (frame.group(), above[markers[-1]][5:].strip(), len(above) - markers[-1] - 1)

    return re.sub(r'(?m)File "(.*\.ipynb\.py)", line (\d+).*', named, text)
