import dataclasses
import os
import stat
import sys
from types import SimpleNamespace

import pytest
from gpu import containers, standins
from guest import jobs

from bisect_env.backends import inherit, passthrough
from bisect_env.compare import proof
from bisect_env.errors import BackendUnavailable
from bisect_env.host import gpus
from bisect_env.model.environment import Gpu

GPU = Gpu("cuda", "NVIDIA H100", id="GPU-aaaa")


def fake_engine(name="Engine", url="http+docker://localhost", **info):
    version = {"Components": [{"Name": name}]}
    return SimpleNamespace(api=SimpleNamespace(base_url=url), info=lambda: info, version=lambda: version)


@pytest.fixture
def nvidia(host):
    host.add_nvidia()
    standins.driver(host.root / "usr/lib64")
    for name in ("libnvidia-ml.so.1", "libcudnn.so.9", "libc.so.6"):
        host.write(f"usr/lib64/{name}")
    return host


def devices(plan):
    return [os.path.basename(entry.split(":")[0]) for entry in plan.options["devices"]]


def test_the_toolkit_is_asked_for_one_gpu(nvidia):
    plan = passthrough.plan(fake_engine(Runtimes={"nvidia": {}}), GPU)
    (request,) = plan.options["device_requests"]
    assert (plan.method, request.device_ids, request.count, plan.mounts) == ("toolkit", ["GPU-aaaa"], 0, [])


def test_the_toolkits_hook_is_enough(nvidia):
    nvidia.write("bin/nvidia-container-runtime-hook", mode=0o755)
    assert passthrough.plan(fake_engine(), GPU).method == "toolkit"


def test_podman_gets_device_files_since_it_ignores_requests(nvidia):
    assert passthrough.plan(fake_engine("Podman Engine", Runtimes={"nvidia": {}}), GPU).method == "device files"


@pytest.mark.parametrize(
    ("name", "method"), [("GPU-aaaa", "CDI"), ("GPU-aaaab", "device files"), ("0", "device files")]
)
def test_cdi_is_used_where_it_names_this_gpu(nvidia, name, method):
    spec = nvidia.write("etc/cdi/nvidia.yaml", f"kind: nvidia.com/gpu\ndevices:\n- name: {name}\n")
    assert passthrough.plan(fake_engine(CDISpecDirs=[str(spec.parent)]), GPU).method == method


def test_cdi_is_used_where_the_engine_has_found_this_gpu(nvidia):
    plan = passthrough.plan(fake_engine(DiscoveredDevices=[{"ID": "nvidia.com/gpu=GPU-aaaa"}]), GPU)
    (request,) = plan.options["device_requests"]
    assert (request.driver, request.device_ids) == ("cdi", ["nvidia.com/gpu=GPU-aaaa"])


@pytest.mark.parametrize(("uuid", "node"), [("GPU-aaaa", "nvidia3"), ("GPU-bbbb", "nvidia5")])
def test_device_files_bring_one_gpu_and_only_the_drivers_libraries(nvidia, uuid, node):
    plan = passthrough.plan(fake_engine(), dataclasses.replace(GPU, id=uuid))
    assert devices(plan) == [node, "nvidiactl", "nvidia-uvm"]
    names = ("libcuda.so.1", "libcuda.so", "libnvidia-ml.so.1")
    assert [mount["Target"] for mount in plan.mounts] == [f"{plan.library_path[0]}/{name}" for name in names]
    assert all(mount["ReadOnly"] for mount in plan.mounts)
    assert "group_add" not in plan.options


@pytest.mark.parametrize(
    ("damage", "hint"),
    [
        (lambda root: (root / "dev/nvidia-uvm").unlink(), "nvidia-modprobe"),
        (lambda root: (root / "dev/nvidia3").chmod(0o600), "group"),
        (lambda root: (root / "usr/lib64/libcuda.so.1").unlink(), "LD_LIBRARY_PATH"),
        (lambda root: next(root.glob("proc/**/information")).unlink(), "Toolkit"),
    ],
)
def test_what_is_missing_comes_with_its_remedy(nvidia, damage, hint):
    damage(nvidia.root)
    with pytest.raises(BackendUnavailable) as refusal:
        passthrough.plan(fake_engine(), GPU)
    assert hint in refusal.value.hint


def test_a_remote_engine_and_a_bare_mig_slice_are_refused(nvidia):
    with pytest.raises(BackendUnavailable, match="another machine"):
        passthrough.plan(fake_engine(url="http+docker://ssh"), GPU)
    with pytest.raises(BackendUnavailable, match="MIG"):
        passthrough.plan(fake_engine(), dataclasses.replace(GPU, id="MIG-cccc"))


def test_amd_gets_one_render_node_and_its_group(host):
    host.add_amd()
    plan = passthrough.plan(fake_engine(), gpus.choose("rocm:1"))
    assert (plan.method, devices(plan)) == ("AMD device files", ["kfd", "renderD130"])
    assert plan.options["group_add"] == [str((host.root / "dev/kfd").stat().st_gid)]


def test_an_unprivileged_container_reaches_the_devices_and_the_driver(nvidia, engine, tmp_path):
    for path in nvidia.root.glob("dev/*"):
        path.unlink()
        try:
            os.mknod(path, stat.S_IFCHR, os.stat("/dev/zero").st_rdev)
        except PermissionError:
            pytest.skip("cannot make device files")
        os.chown(path, 0, 4321)
        path.chmod(0o660)
    source = """
        import ctypes, os
        ctypes.CDLL("libcuda.so.1").use()
        for name in sorted(name for name in os.listdir("/dev") if "nvidia" in name):
            print(name, open("/dev/" + name, "r+b", buffering=0).read(1))
    """
    folder = tmp_path / "run"
    jobs.lay_out(folder, source, device="cuda")
    for path in (folder, *folder.rglob("*")):
        path.chmod(0o777)
    python = inherit.describe(sys.executable)
    with containers.empty_image(engine) as image:
        plan = passthrough.plan(engine, GPU)
        if plan.method != "device files":
            pytest.skip("this engine has the real toolkit")
        plan.options["devices"] = [entry.replace(f":{nvidia.root}", ":") for entry in plan.options["devices"]]
        containers.run(engine, image, jobs.command(folder), plan, python.prefixes, [str(folder)])
    result = jobs.Result(folder / "out")
    assert result.text("stdout") == "".join(f"{name} b'\\x00'\n" for name in ("nvidia-uvm", "nvidia3", "nvidiactl"))
    assert proof.summary(result.facts).startswith("Stand-in")


def test_a_team_is_asked_for_member_by_member():
    team = dataclasses.replace(GPU, id="GPU-aaaa,GPU-bbbb")
    plan = passthrough.plan(fake_engine(Runtimes={"nvidia": {}}), team)
    assert plan.options["device_requests"][0]["DeviceIDs"] == ["GPU-aaaa", "GPU-bbbb"]
    assert plan.env["CUDA_VISIBLE_DEVICES"] == team.id
