"""Whole searches on one real Ray cluster. The GPUs are stand-ins."""

import contextlib
import signal
import tempfile
import time
from pathlib import Path

import pytest
from cluster.loopback import LoopbackCluster, is_running
from gpu import standins
from support.desk import ROOT, Desk, Done, edges, releases, values

pytest.importorskip("ray")

# It has the GPUs that CUDA_VISIBLE_DEVICES names, or two.
DRIVER = """
#include <stdlib.h>
#include <string.h>
static int active;
static const char *listed(void) { char *all = getenv("CUDA_VISIBLE_DEVICES"); return all ? all : "0,1"; }
int cuInit(int flags) { return 0; }
int use(void) { active = 1; return 0; }
int cuDeviceGetCount(int *n) { *n = !*listed() ? 0 : strchr(listed(), ',') ? 2 : 1; return 0; }
int cuDeviceGet(int *device, int index) { *device = index; return 0; }
int cuDeviceGetName(char *name, int size, int device) { strcpy(name, "MODEL"); return 0; }
int cuDeviceGetAttribute(int *value, int which, int device) { *value = which == 75 ? 8 : 0; return 0; }
int cuDeviceGetUuid(char *id, int device) {
    memset(id, 0x11 * ((*listed() == 'G' ? listed()[4] - 1 : listed()[2 * device]) - '0' + 1), 16);
    return 0;
}
int cuDeviceGetUuid_v2(char *id, int device) { return cuDeviceGetUuid(id, device); }
int cuDevicePrimaryCtxGetState(int device, unsigned *flags, int *on) { *on = active; return 0; }
"""
# Each run signs in on a board that the test can read, and stays while the test holds it.
SIGNS_IN = """
import os, sys, time, uuid
def sign_in(version):
    node = sys.prefix.split("/caches/")[1].split("/")[0]
    entry = os.path.join(os.environ["BOARD"], uuid.uuid4().hex)
    with open(entry + ".draft", "w") as stream:
        stream.write(" ".join([node, version, str(os.getpid()), os.environ["CUDA_VISIBLE_DEVICES"] or "-"]))
    os.rename(entry + ".draft", entry + ".run")
    while os.path.exists(os.path.join(os.environ["BOARD"], "hold-" + version)):
        time.sleep(0.05)
"""
PATIENCE = 180
PASSWORD = "not-for-any-log"


class Board:
    def __init__(self, folder):
        self.folder = folder

    def runs(self):
        """Node, version, process and GPU of each."""
        return [path.read_text().split() for path in self.folder.glob("*.run")]

    @contextlib.contextmanager
    def holding(self, *versions):
        for version in versions:
            (self.folder / f"hold-{version}").touch()
        try:
            yield
        finally:
            for version in versions:
                (self.folder / f"hold-{version}").unlink()

    def wait_for(self, version, search):
        deadline = time.monotonic() + PATIENCE
        while not (found := [run for run in self.runs() if run[1] == version]):
            assert search.poll() is None, search.communicate()
            assert time.monotonic() < deadline, f"{version} never ran"
            time.sleep(0.05)
        return found[0]


@pytest.fixture(scope="module")
def root():
    with tempfile.TemporaryDirectory(prefix="ray", dir="/tmp") as folder:
        (Path(folder) / "driver").mkdir()
        yield Path(folder)


@pytest.fixture(scope="module")
def cluster(root):
    (root / "bin").mkdir()
    (root / "bin/nvidia-smi").write_text("#!/bin/sh\nexit 1")
    (root / "bin/nvidia-smi").chmod(0o755)
    (root / "bare/bisect_env").mkdir(parents=True)
    (root / "bare/bisect_env/__init__.py").write_text("raise ModuleNotFoundError(\"No module named 'bisect_env'\")")
    env = Desk(root / "unused", root / "unused").env
    env.pop("CUDA_VISIBLE_DEVICES", None)

    def node(name, count, model=None, **more):
        more["BISECT_ENV_CACHE"] = str(root / "caches" / name)
        if model:
            standins.build(root / name / "libcuda.so.1", DRIVER.replace("MODEL", model))
            more |= {"LD_LIBRARY_PATH": str(root / name), "PATH": f"{root / 'bin'}:{env['PATH']}"}
        return {"cpus": count, "gpus": count if model else 0, "env": more}

    nodes = {
        "a100": node("a100", 2, "NVIDIA A100-SXM4-80GB"),
        "v100": node("v100", 2, "Tesla V100-PCIE-16GB"),
        "plain": node("plain", 1),
        "bare": node("bare", 1, PYTHONPATH=f"{root / 'bare'}:{ROOT}"),
    }
    with contextlib.closing(LoopbackCluster(root / "ray", root / "driver", env, nodes)) as started:
        yield started


def desk_at(cluster, name, address):
    root = cluster.folder.parent
    desk, board = Desk(root / "driver" / name / "my désk", root / "driver/cache"), Board(root / f"board-{name}")
    board.folder.mkdir()
    desk.env |= cluster.key
    desk.flags += ["--ray", address, "--min-rate", "0.99", "--quick", "--env", f"BOARD={board.folder}"]
    desk.flags += ["--writable", str(board.folder)]
    desk.write(SIGNS_IN, "board.py")
    return desk, board


def begin(desk, *words):
    return desk.start("run", "probe.py", "--axis", "lib", *desk.flags, "--json", "--out", "out", *words)


def finish(search):
    out, err = search.communicate(timeout=PATIENCE)
    return Done(search.returncode, out, err)


def check_gpus(cluster):
    """The driver has none, and comes in by Ray's client server."""
    desk, board = desk_at(cluster, "gpus", cluster.client_address)
    body = "import ctypes\ndef value():\n    ctypes.CDLL('libcuda.so.1').use()\n    return {}"
    desk.plant(releases(body.format(1), body.format(2)))
    desk.write("import board, lib\nboard.sign_in(lib.__version__)\nprint(lib.value())")
    with board.holding("1.0", "1.1"):
        search = begin(desk, "--device", "auto", "--gpu-model", "A100", "--jobs", "2")
        together = [board.wait_for(version, search) for version in ("1.0", "1.1")]
    result = finish(search).json
    assert edges(result) == [("1.0", "1.1", "values", "changed")]
    assert result["device"] == {"kind": "cuda", "name": "NVIDIA A100-SXM4-80GB"}
    assert {run[0] for run in board.runs()} == {"a100"}
    assert sorted(run[3][:8] for run in together) == ["GPU-1111", "GPU-2222"]

    assert desk.run("--ray", cluster.address, "--device", "auto", "--gpu-model", "A100")["runs"] == 0

    refused = desk.ask("run", "--ray", cluster.address, "--device", "auto", "--gpu-model", "A10")
    assert refused.code == 2
    for words in ("has a GPU of the model A10", "2 x Tesla V100-PCIE-16GB", "no GPU", "cannot import bisect-env"):
        assert words in refused.err


def check_interrupt(cluster):
    """With --metric, so the worker has a node to itself."""
    desk, board = desk_at(cluster, "interrupt", cluster.address)
    desk.plant(values(1, 2))
    desk.write("import board, lib\nboard.sign_in(lib.__version__)")
    with board.holding("1.0", "1.1"):
        search = begin(desk, "--metric", "time")
        probe = int(board.wait_for("1.1", search)[2])
        search.send_signal(signal.SIGINT)
        done = finish(search)
        assert not is_running(probe)
    assert (done.code, done.json["stopped"], "Using 1 worker on 1 node" in done.err) == (130, "interrupted", True)


def check_a_lost_node(cluster):
    desk, board = desk_at(cluster, "loss", cluster.address)
    desk.plant(values(1, 1, 1, 1, 1, 2, 2), requires=lambda version: ["helper"])
    desk.plant({"1.0": ""}, name="helper")
    desk.write("10", "inputs/factor.txt")
    desk.write("""
        import board, lib
        def probe():
            board.sign_in(lib.__version__)
            return {"y": lib.value() * float(open("inputs/factor.txt").read())}
    """)
    with board.holding("1.5"):
        search = begin(desk, "--jobs", "3", "--env", f"TOKEN={PASSWORD}")
        victim = board.wait_for("1.5", search)[0]
        cluster.kill_node(victim)
    result = finish(search).json
    assert edges(result) == [("1.4", "1.5", "values", "changed")]
    assert (result["backend"], result["boundaries"][0]["untestable"]) == ("venv", [])
    assert {each["symptom"] for each in result["versions"]} <= {None, "values"}
    assert "was lost" in " ".join(result["notes"])
    assert "cannot import bisect-env" in " ".join(result["notes"])
    nodes = [run[0] for run in board.runs() if run[1] == "1.5"]
    assert nodes.count(victim) == 1 < len(nodes)
    assert result["runs"] <= len(board.runs()) - 1
    assert list(cluster.folder.parent.glob("driver/cache/packages/*")) == []


def test_searches_on_a_cluster(cluster):
    """One test, as the cluster is dear, and the last part leaves it a node short."""
    check_gpus(cluster)
    check_interrupt(cluster)
    check_a_lost_node(cluster)
    assert cluster.listening() <= {"0100007F", "0000000000000000FFFF00000100007F", "00000000000000000000000001000000"}
    logs = [path for path in cluster.folder.rglob("*") if path.is_file()]
    assert logs
    assert [path for path in logs if PASSWORD.encode() in path.read_bytes()] == []
