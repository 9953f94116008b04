"""Runs a command so that its end says as much as a script's.

Python, or a Python program, takes the place of the script in execute.py. Anything else is a child, with a `python`
on its PATH that leads back to execute.py. Each such Python says how it ended, which a shell would lose.
What only commands need is imported late: every script's process loads this module too.
"""

import contextlib
import faulthandler
import os
import re
import signal
import sys

GUEST = os.path.dirname(os.path.abspath(__file__))
PYTHONS, SCRIPTS, ENDS = (os.path.join(GUEST, name) for name in ("pythons", "scripts", "ends"))
PYTHON = re.compile(r"python(3(\.\d+)?)?$")
FATAL = (signal.SIGSEGV, signal.SIGABRT, signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGTRAP, signal.SIGKILL)
SKIP, NOT_EXECUTABLE, NOT_FOUND = 125, 126, 127
SCRIPT = "#!/usr/bin/env python3\nimport sys\nfrom %s import %s\nif __name__ == '__main__':\n    sys.exit(%s())\n"


class NoProgram(Exception):
    """The command needs a program that the environment lacks."""


def set_path():
    # type: () -> None
    """An inherited installation's scripts would start its own Python, and so would another environment's."""
    import glob

    own = os.path.dirname(sys.executable)
    os.mkdir(SCRIPTS)
    for site in reversed([entry for entry in sys.path if entry.endswith("-packages")]):
        for listing in [] if site.startswith(sys.prefix + os.sep) else glob.glob(site + "/*-info/entry_points.txt"):
            section = "".join(re.findall(r"(?ms)^\[console_scripts\](.*?)(?:^\[|\Z)", read(listing)))
            for name, module, target in re.findall(r"(?m)^\s*(\w[\w.+-]*)\s*=\s*([\w.]+)\s*:\s*([\w.]+)", section):
                write_program(os.path.join(SCRIPTS, name), SCRIPT % (module, target.partition(".")[0], target))
    folders = []
    for folder in os.environ.get("PATH", os.defpath).split(":"):
        if os.path.realpath(folder) == os.path.realpath(own):
            folders += [folder, SCRIPTS]
        elif not os.path.exists(os.path.join(folder, "..", "pyvenv.cfg")):
            folders.append(folder)
    os.environ["PATH"] = ":".join(folders if SCRIPTS in folders else [own, SCRIPTS] + folders)


def for_python(words):
    # type: (list) -> list
    """What Python is given, if that is what the command starts."""
    import shutil

    if PYTHON.match(words[0]):
        return words[1:]
    program = shutil.which(words[0]) or (os.path.isfile(words[0]) and words[0])
    if not program:
        raise NoProgram("there is no program %s in the environment" % words[0])
    if program.endswith(".py") or re.match(r"#!.*python", read(program, 200)):
        return [program] + words[1:]
    return None


def split_options(words):
    # type: (list) -> tuple
    """The interpreter's own options, and the rest, with -m or -c as a word of its own."""
    options, rest = [], list(words)
    while rest and re.match(r"-[^-]", rest[0]):
        flags, letter, value = re.match(r"(?s)-([^cmWX]*)(.?)(.*)", rest.pop(0)).groups()
        options += ["-" + flags] if flags else []
        given = ["-" + letter] + ([value] if value else rest[:1]) if letter else []
        rest = rest[1:] if letter and not value else rest
        if letter in ("c", "m"):
            return options, given + rest
        options += given
    return options, rest


def run_child(words, folder, inspector):
    # type: (list, str, int) -> int
    """Runs the command, and returns its exit status, or its signal as a negative number."""
    import shlex
    import subprocess

    os.mkdir(PYTHONS)
    again = [sys.executable, os.path.join(GUEST, "execute.py"), folder, str(inspector), "--started"]
    for name in ["python", "python3"] + ["python3.%d" % minor for minor in range(5, 20)]:
        write_program(os.path.join(PYTHONS, name), '#!/bin/sh\nexec %s "$@"\n' % " ".join(map(shlex.quote, again)))
    env = dict(
        os.environ, PATH=PYTHONS + ":" + os.environ["PATH"], BISECT_ENV_INSPECTOR=str(os.fstat(inspector).st_ino)
    )
    status = subprocess.call(["sh"] + words if needs_a_shell(words[0]) else words, env=env, pass_fds=[inspector])
    return true_status(status, words, os.path.join(folder, "out", "raised.json"))


def needs_a_shell(program):
    # type: (str) -> bool
    """A file that is not executable, or is neither a binary nor a script that names its interpreter."""
    import shutil

    return os.path.isfile(program) and (read(program, 2) not in ("#!", "\x7fE") or not shutil.which(program))


def true_status(status, words, raised):
    # type: (int, list, str) -> int
    """A shell reports only its last command, so the ends of the Pythons that it started are weighed too."""
    ends = [int(line) for line in read(ENDS).split()]
    if status == 0 and any("||" in word or "||" in read(word, 1 << 16) for word in words if not word.endswith(".py")):
        with contextlib.suppress(OSError):  # it has dealt with whatever failed
            os.remove(raised)
        return 0
    lost = [end for end in ends if -end in FATAL or end == SKIP]
    if lost or os.path.exists(raised):
        return (lost + [1])[0]
    if status in (NOT_EXECUTABLE, NOT_FOUND) and status not in ends:
        raise NoProgram("the command needs a program that the environment lacks: its stderr says which")
    return 128 - status if status - 128 in FATAL and status not in ends else status


def watched(inspector):
    # type: (int) -> int
    """Forks, so that a parent sees how this Python ends.

    Returns in the child, with the inspector's pipe if it has one.
    """
    os.environ["PATH"] = ":".join(folder for folder in os.environ.get("PATH", "").split(":") if folder != PYTHONS)
    child = os.fork()
    if child:
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2):
            signal.signal(number, lambda number, _: os.kill(child, number))
        status = os.waitpid(child, 0)[1]
        ended = -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
        with open(ENDS, "a") as stream:
            stream.write("%d\n" % ended)
        end_with(ended)
    with contextlib.suppress(OSError):
        if str(os.fstat(inspector).st_ino) == os.environ.get("BISECT_ENV_INSPECTOR"):
            return inspector
    nowhere = os.open(os.devnull, os.O_WRONLY)
    os.set_inheritable(nowhere, True)
    return nowhere


def end_with(status):
    # type: (int) -> None
    if status < 0:
        faulthandler.disable()
        with contextlib.suppress(OSError):  # SIGKILL has no handler
            signal.signal(-status, signal.SIG_DFL)
        os.kill(os.getpid(), -status)
    os._exit(status)


def write_program(path, text):
    # type: (str, str) -> None
    with open(path, "wb") as stream:
        stream.write(os.fsencode(text))
    os.chmod(path, 0o755)


def read(path, size=-1):
    # type: (str, int) -> str
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return ""
    with open(path, encoding="latin-1") as stream:
        return stream.read(size)
