"""A real Ray cluster that listens on loopback and tells nobody of itself."""

import contextlib
import json
import os
import secrets
import signal
import socket
import subprocess
import sys
from pathlib import Path

QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # else it takes the address of the route to an outside host
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
}
THRIFTY = {
    "RAY_enable_worker_prestart": "0",
    "RAY_prestart_worker_first_driver": "0",
    "RAY_enable_metrics_collection": "0",
    "RAY_memory_monitor_refresh_ms": "0",
    "GRPC_ENABLE_FORK_SUPPORT": "0",  # else the client server's child may die as it is forked
    "RAY_worker_niceness": "0",  # other tests would starve them
    # A dead node is noticed in seconds.
    "RAY_health_check_initial_delay_ms": "0",
    "RAY_health_check_period_ms": "500",
    "RAY_health_check_failure_threshold": "3",
}
_HIDING = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"']


def family(root):
    """`root` and all below it, parents first."""
    parents = {}
    for path in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            parents[int(path.parent.name)] = int(path.read_text().rpartition(")")[2].split()[1])
    found = [root]
    for pid in found:
        found += [child for child, parent in parents.items() if parent == pid]
    return found


def is_running(pid):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False


def kill(pids):
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


class LoopbackCluster:
    def __init__(self, folder, hidden, env, nodes):
        """`folder` must be short, as it holds sockets. The nodes cannot see into `hidden`, if this user may mount."""
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        self.folder, self.client_address = folder, f"ray://127.0.0.1:{port}"
        self.key = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
        can_hide = (
            subprocess.run(["sh", "-c", '"$@"', "", *_HIDING, hidden, "true"], capture_output=True).returncode == 0
        )
        plan = json.dumps({"folder": str(folder), "client_port": port, "nodes": nodes})
        self._launcher = subprocess.Popen(
            [*([*_HIDING, hidden] if can_hide else []), sys.executable, Path(__file__).with_name("launch.py"), plan],
            env=env | QUIET | THRIFTY | self.key,
            cwd="/",
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        started = json.loads(self._launcher.stdout.readline())
        self.address, self.raylets = started["address"], started["raylets"]

    def kill_node(self, name):
        """Its probes go first, as they may when a machine shuts down."""
        kill(reversed(family(self.raylets[name])))

    def listening(self):
        """The addresses of its TCP servers, as the kernel writes them."""
        own = set()
        for path in (path for pid in family(self._launcher.pid) for path in Path(f"/proc/{pid}/fd").glob("*")):
            with contextlib.suppress(OSError):
                own.add(os.readlink(path))
        tables = [path.read_text() for path in Path("/proc/net").glob("tcp*")]
        rows = [line.split() for table in tables for line in table.splitlines()[1:]]
        return {row[1].partition(":")[0] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in own}

    def close(self):
        self._launcher.communicate(timeout=60)
