"""The command line.

`commands` has a Typer function for each command, with the settings added by `options`. Each hands its work to the
module of its name, or to `search` for `run` and `sweep`. `terminal` and `live` write the output and the progress.
"""

import io
import os
import signal
import sys
from collections.abc import Sequence

from bisect_env.cli import commands, terminal
from bisect_env.errors import BisectEnvError, Interrupted
from bisect_env.host import processes


def main(words: Sequence[str] | None = None) -> int:
    if words is None and sys.getfilesystemencoding() == "ascii":  # no name with an accent could be opened
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        with processes.stopping_in_order([signal.SIGINT, signal.SIGTERM]):
            status = commands.parse(sys.argv[1:] if words is None else words)()
        sys.stdout.flush()
    except BisectEnvError as error:
        terminal.err(f"bisect-env: {error}", error.hint)
        return error.exit_code
    except KeyboardInterrupt:
        return Interrupted.exit_code
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return BisectEnvError.exit_code
    except OSError as error:
        terminal.err(f"bisect-env: {error}", "Finished runs are kept: the same command resumes.")
        return BisectEnvError.exit_code
    return status
