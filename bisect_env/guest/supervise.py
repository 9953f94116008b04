"""Starts the probe's process, watches it, and records how it ended.

Everything in this folder runs inside an environment: standard library only, Python 3.5 and later.

usage: supervise.py FOLDER, which holds job.json, guest/, work/, home/, tmp/ and out/.

A second process is what tells a signal from an exit status in a container, and what enforces the
timeout and clears lingering children when the host is gone.
"""

import collections
import ctypes
import json
import os
import platform
import select
import signal
import subprocess
import sys
import time

KEPT_BYTES = 2 << 20  # of each end of stdout and stderr
GAP = b"\n[bisect-env: the middle of this output was dropped]\n"
PR_SET_CHILD_SUBREAPER = 36


class Capture:
    """The head and the tail of a stream."""

    def __init__(self):
        # type: () -> None
        self.head = bytearray()
        self.tail = collections.deque()
        self.tail_size = 0
        self.truncated = False

    def add(self, chunk):
        # type: (bytes) -> None
        if len(self.head) < KEPT_BYTES:
            self.head += chunk
            return
        self.tail.append(chunk)
        self.tail_size += len(chunk)
        while self.tail_size > KEPT_BYTES:
            self.tail_size -= len(self.tail.popleft())
            self.truncated = True

    def text(self, roots):
        # type: (list) -> bytes
        return hide_paths(bytes(self.head) + (GAP if self.truncated else b"") + b"".join(self.tail), roots)


def known_paths(folder):
    # type: (str) -> list
    """Paths that differ from run to run or name this machine, longest first, with what stands for each."""
    library = "python%d.%d" % sys.version_info[:2]
    roots = {os.path.join(folder, name): "<%s>" % name for name in ("work", "home", "tmp", "guest")}
    roots[os.path.join(sys.prefix, "lib", library, "site-packages")] = "<site-packages>"
    roots[os.path.dirname(os.__file__)] = "<stdlib>"
    if sys.prefix != sys.base_prefix:
        roots[sys.prefix] = "<env>"
    return sorted(roots.items(), key=lambda root: -len(root[0]))


def hide_paths(data, roots):
    # type: (bytes, list) -> bytes
    for path, name in roots:
        data = data.replace(os.fsencode(path), name.encode())
    return data


def descendants():
    # type: () -> list
    children = collections.defaultdict(list)
    for name in filter(str.isdigit, os.listdir("/proc")):
        try:
            with open("/proc/%s/stat" % name, "rb") as stream:
                children[int(stream.read().rpartition(b")")[2].split()[1])].append(int(name))
        except (OSError, IndexError):
            continue
    found = list(children[os.getpid()])
    for pid in found:
        found.extend(children[pid])
    return found


def kill_descendants():
    # type: () -> None
    for pid in descendants():
        try:
            os.kill(pid, signal.SIGKILL)
        except OSError:
            continue


def clear_strays():
    # type: () -> None
    while True:
        kill_descendants()
        try:
            os.wait()
        except ChildProcessError:
            return


def pump(captures, seconds, lifeline=()):
    # type: (dict, float, tuple) -> bool
    """Move what is waiting in the pipes. Exits when the host closes the lifeline."""
    ready = select.select(list(captures) + list(lifeline), [], [], seconds)[0]
    for descriptor in ready:
        chunk = os.read(descriptor, 1 << 16)
        if descriptor in lifeline:
            raise SystemExit("the host has gone")
        if chunk:
            captures[descriptor].add(chunk)
        else:
            del captures[descriptor]
    return bool(ready)


def watch(child, job, captures):
    # type: (subprocess.Popen, dict, dict) -> dict
    began = time.monotonic()
    lifeline = (0,) if job["lifeline"] else ()
    timed_out = False
    while True:
        pid, status, usage = os.wait4(child.pid, os.WNOHANG)
        if pid:
            break
        if not timed_out and time.monotonic() - began > job["timeout"]:
            timed_out = True
            kill_descendants()
        pump(captures, 0.05 if captures else 0.002, lifeline)
    child.returncode = status
    return {
        "exit_code": os.WEXITSTATUS(status) if os.WIFEXITED(status) else None,
        "signal": os.WTERMSIG(status) if os.WIFSIGNALED(status) and not timed_out else None,
        "timed_out": timed_out,
        "seconds": time.monotonic() - began,
        "peak_memory": usage.ru_maxrss * 1024,
    }


def probe_environment(folder, job):
    # type: (str, dict) -> dict
    env = dict(os.environ, HOME=os.path.join(folder, "home"), TMPDIR=os.path.join(folder, "tmp"))
    env.update(job["env"])
    return env


def main(folder):
    # type: (str) -> None
    with open(os.path.join(folder, "job.json"), encoding="utf-8") as stream:
        job = json.load(stream)
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    child = subprocess.Popen(
        [sys.executable, os.path.join(folder, "guest", "execute.py"), folder],
        cwd=os.path.join(folder, "work"),
        env=probe_environment(folder, job),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
    )
    stdout, stderr = Capture(), Capture()
    captures = {child.stdout.fileno(): stdout, child.stderr.fileno(): stderr}
    try:
        status = watch(child, job, captures)
    finally:
        clear_strays()
    while captures and pump(captures, 0):
        pass

    roots = known_paths(folder)
    status["truncated"] = stdout.truncated
    status["paths"] = roots
    status["facts"] = {
        "python": platform.python_version(),
        "python_build": sys.version,
        "platform": platform.platform(),
    }
    for name, content in [
        ("stdout", stdout.text(roots)),
        ("stderr", stderr.text(roots)),
        ("status.json", json.dumps(status).encode()),  # last: its presence says that the rest is whole
    ]:
        with open(os.path.join(folder, "out", name), "wb") as stream:
            stream.write(content)


if __name__ == "__main__":
    main(os.path.abspath(sys.argv[1]))
