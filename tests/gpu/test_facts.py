"""The facts that the guest records, with stand-ins for the libraries and for the device files."""

import sys

import pytest
from gpu import standins
from guest import jobs

from bisect_env.compare import proof

PRELUDE = """
import ctypes, mmap, os, subprocess, sys, threading, time
def load(*names):
    return [ctypes.CDLL(os.path.join(os.environ["KIT"], name)) for name in names][0]
def touch(name="nvidia-uvm", kept=[]):
    with open(os.path.join(os.environ["KIT"], "dev", name), "r+b") as device:
        kept.append(mmap.mmap(device.fileno(), 0))
"""


@pytest.fixture(scope="module")
def kit(tmp_path_factory):
    root = tmp_path_factory.mktemp("kit")
    standins.driver(root / "driver")
    standins.cudnn(root / "new/libcudnn.so.9", 91900)
    standins.build(root / "new/libcudnn_ops.so.9")
    standins.build(root / "system/libcudnn_cnn.so.9.14.0")
    standins.cudnn(root / "old/libcudnn.so.8", 8005)
    standins.runtime(root / "old/libcudart.so.11.0", 11070)
    standins.runtime(root / "vision/libcudart.41118559.so.12", 12010)
    (root / "dev").mkdir()
    for name in ("nvidia-uvm", "nvidia0", "kfd"):
        (root / "dev" / name).write_bytes(bytes(4096))
    return root


@pytest.fixture
def run(kit, tmp_path):
    def run(source, files=None, python=sys.executable, device="cuda", **job):
        files = {"prelude.py": PRELUDE, **(files or {})}
        source = f"from prelude import *\n{source}"
        return jobs.run(tmp_path / "run", source, files, python, device=device, env={"KIT": str(kit)}, **job)

    return run


@pytest.mark.parametrize("python", jobs.PYTHONS)
def test_versions_come_from_the_libraries_that_were_loaded(run, kit, python):
    facts = run("load('driver/libcuda.so.1', 'old/libcudnn.so.8', 'old/libcudart.so.11.0').use()", python=python).facts
    assert proof.summary(facts) == "Stand-in, driver 555.42.06, CUDA 11.7, cuDNN 8.0.5"
    assert facts["cudnn_path"] == str(kit / "old/libcudnn.so.8")
    assert all(isinstance(value, str) for value in facts.values())


@pytest.mark.parametrize("python", jobs.PYTHONS)
@pytest.mark.parametrize(
    "end",
    [
        "",
        "1 / 0",
        "os._exit(0)",
        "os.abort()",
        "ctypes.string_at(0)",
        "threading.Thread(target=ctypes.string_at, args=(0,)).start(); time.sleep(600)",
    ],
)
def test_what_is_loaded_at_the_last_moment_survives_any_end(run, python, end):
    # A CPU run is not looked at in between, so only the hold can explain a pass.
    facts = run(f"load('new/libcudnn.so.9'); touch()\n{end}", python=python, device="cpu").facts
    assert (facts["cudnn"], facts["gpu_used"]) == ("9.19.0", "true")


def test_facts_survive_a_timeout(run):
    result = run("load('driver/libcuda.so.1', 'new/libcudnn.so.9'); touch(); time.sleep(600)", timeout=4)
    assert result.status["timed_out"]
    assert proof.summary(result.facts) == "Stand-in, driver 555.42.06, cuDNN 9.19.0"


def test_a_child_counts(run):
    child = "from prelude import *; load('new/libcudnn.so.9'); touch(); print(flush=True); time.sleep(600)"
    facts = run(f"subprocess.Popen([sys.executable, '-c', {child!r}], stdout=-1).stdout.readline()").facts
    assert (facts["cudnn"], facts["gpu_used"]) == ("9.19.0", "true")


def test_a_child_that_ends_before_the_probe_counts(run):
    child = "from prelude import *; load('new/libcudnn.so.9'); touch(); time.sleep(2)"
    facts = run(f"subprocess.call([sys.executable, '-c', {child!r}])").facts
    assert (facts["cudnn"], facts["gpu_used"]) == ("9.19.0", "true")


@pytest.mark.parametrize(
    "source",
    ["", "load('driver/libcuda.so.1')", "load('driver/libcuda.so.1').cuInit(0); touch('nvidia0')", "touch('kfd')"],
)
def test_listing_devices_is_not_using_one(run, source):
    result = run(source)
    assert result.facts["gpu_used"] == "false"
    assert "did not use" in proof.disproof(result.as_run(device="cuda"))


def test_nothing_is_loaded_for_the_sake_of_the_proof(kit, tmp_path):
    source = "import atexit; atexit._run_exitfuncs(); print('libcud' in open('/proc/self/maps').read())"
    result = jobs.run(tmp_path, source, device="cuda", env={"LD_LIBRARY_PATH": f"{kit}/driver:{kit}/new"})
    assert result.text("stdout") == "False\n"
    assert not {"driver", "cudnn"} & set(result.facts)


def test_reading_a_library_is_not_loading_it(run):
    assert "cudnn" not in run("touch('../new/libcudnn.so.9')").facts


def test_the_parts_of_one_cudnn_are_one_version(run):
    facts = run("load('new/libcudnn.so.9', 'new/libcudnn_ops.so.9')").facts
    assert facts["cudnn"] == "9.19.0"
    assert "cudnn_mixed" not in facts


def test_two_cudnns_in_one_process_are_a_wrong_library(run):
    result = run("load('new/libcudnn.so.9', 'system/libcudnn_cnn.so.9.14.0'); touch()")
    assert "mixed cuDNN 9.14.0 and 9.19.0" in proof.disproof(result.as_run(device="cuda"))


def test_a_packages_private_runtime_gives_way_to_the_shared_one(run):
    assert run("load('old/libcudart.so.11.0', 'vision/libcudart.41118559.so.12')").facts["cuda"] == "11.7"


@pytest.mark.parametrize(("growth", "version"), [(0, "12.1.3"), (1, "unknown")])
def test_a_wheel_speaks_for_its_own_file_and_paths_are_hidden(run, tmp_path, growth, version):
    home = tmp_path / "run/home"
    library = standins.build(home / "nvidia/cublas/lib/libcublas.so.12")
    (home / "nvidia_cublas_cu12-12.1.3.1.dist-info").mkdir()
    record = f"nvidia/cublas/lib/libcublas.so.12,sha256=x,{library.stat().st_size + growth}\n"
    (home / "nvidia_cublas_cu12-12.1.3.1.dist-info/RECORD").write_text(record)
    facts = run(f"load('{library}')").facts
    assert (facts["cublas"], facts["cublas_path"]) == (version, "<home>/nvidia/cublas/lib/libcublas.so.12")


def test_a_library_that_crashes_when_asked_does_not_touch_the_run(run, tmp_path):
    library = standins.build(tmp_path / "libcudnn.so.9", "int cudnnGetVersion(void) { return *(volatile int *)0; }")
    result = run(f"load('{library}'); touch()")
    assert (result.status["exit_code"], result.facts["cudnn"]) == (0, "unknown")
    assert "does not tell" in proof.disproof(result.as_run(device="cuda", cudnn="9.1.0.70", varied="cudnn"))


@pytest.mark.parametrize(("installed", "version"), [(True, "6.2.4"), (False, "6.2")])
def test_rocm_is_read_from_its_installation_or_from_hip(run, tmp_path, installed, version):
    hip = "int hipRuntimeGetVersion(int *v) { *v = 60241134; return 0; }"
    miopen = "int miopenGetVersion(long *a, long *b, long *c) { *a = 3; *b = 2; *c = 0; return 0; }"
    libraries = [
        str(standins.build(tmp_path / "rocm/lib/libamdhip64.so.6.2.60204", hip)),
        str(standins.build(tmp_path / "rocm/lib/libMIOpen.so.1.0.60204", miopen)),
    ]
    if installed:
        (tmp_path / "rocm/.info").mkdir()
        (tmp_path / "rocm/.info/version").write_text("6.2.4-139\n")
    facts = run(f"load(*{libraries})", device="rocm").facts
    assert (facts["rocm"], facts["miopen"]) == (version, "3.2.0")


@pytest.mark.parametrize(("offset", "used"), [("d0cf400000000000", True), ("8000000000000000", False)])
def test_an_amd_gpu_is_in_use_once_it_has_a_doorbell(run, offset, used):
    line = f"7f00-7f02 rw-s {offset} 00:05 512    /dev/kfd".encode()
    source = f"""
sys.path.append("../guest")
from _bisect_env_inspector import Inspector
inspector = Inspector("rocm")
inspector.read_maps({line!r})
print(inspector.used)
"""
    assert run(source).text("stdout") == f"{used}\n"
