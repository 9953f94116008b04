"""Whose fault an exception is."""

import os
import sys

TEST_HELPERS = ("testing", "unittest", "_pytest", "chex", "test_util.py", "public_test_util.py")


def origin(error, frames, work):
    # type: (BaseException, list, str) -> str
    """Whose fault it is: the probe's, a library's, a failed check, or an environment that does not import."""
    beyond = []  # the frames below the probe's last
    for frame in frames:
        beyond = [] if frame.filename.startswith(work + os.sep) else beyond + [frame]
    if isinstance(error, AssertionError):
        if (
            not beyond
            or beyond[0].name.startswith("assert")
            or set(beyond[0].filename.split(os.sep)) & set(TEST_HELPERS)
        ):
            return "assertion"
    elif isinstance(error, ImportError):
        missing = error.name and error.name.partition(".")[0] not in sys.modules
        if missing or any(frame.name == "<module>" for frame in beyond):
            return "environment"
    return "library" if beyond else "probe"
