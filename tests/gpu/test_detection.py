import os
import subprocess
from pathlib import Path

import pytest
from gpu import standins

from bisect_env.errors import UsageError
from bisect_env.host import gpus
from bisect_env.model.environment import Gpu

H100 = Gpu("cuda", "NVIDIA H100", "sm_90", "580.1", "GPU-aaaa")
T4 = Gpu("cuda", "Tesla T4", "sm_75", "580.1", "GPU-bbbb")
MI200 = Gpu("rocm", "AMD gfx90a", "gfx90a", "6.8.5", "0")
MI300 = Gpu("rocm", "AMD Instinct MI300X", "gfx942", "6.8.5", "1")


def test_a_host_without_gpus_starts_no_process(host, monkeypatch):
    monkeypatch.delattr(subprocess, "run")
    assert gpus.detect() == ()


@pytest.mark.parametrize(
    ("listed", "expected"),
    [
        (None, (H100, T4)),
        ("1,0", (T4, H100)),
        ("GPU-bb", (T4,)),
        ("1,7,0", (T4,)),
        ("", ()),
        ("-1", ()),
        ("GPU-", ()),
        ("NoDevFiles", ()),
    ],
)
def test_only_the_nvidia_gpus_that_were_given_are_found(host, monkeypatch, listed, expected):
    host.add_nvidia()
    if listed is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", listed)
    assert gpus.detect() == expected


def test_free_memory_is_told_only_of_a_gpu_that_can_be_shared(host):
    host.add_nvidia()
    host.add_amd()
    for name, size in (("total", 1000), ("used", 300)):
        host.write(f"sys/class/drm/renderD130/device/mem_info_vram_{name}", f"{size}\n")
    ids = ("GPU-aaaa", "GPU-aaaa,GPU-dddd", "GPU-aaaa,GPU-bbbb", "GPU-cccc", "MIG-aaaa")
    asked = [*(Gpu("cuda", id=each) for each in ids), MI200, MI300]
    assert list(map(gpus.free_memory, asked)) == [81000 << 20, 500 << 20, None, None, None, None, 700]


def test_an_old_nvidia_smi_has_no_architecture(host, monkeypatch):
    host.add_nvidia()
    monkeypatch.setenv("OLD_DRIVER", "1")
    assert gpus.detect() == (Gpu("cuda", "Tesla V100", None, "470.1", "GPU-aaaa"),)


def test_the_driver_is_believed_over_nvidia_smi(host, monkeypatch):
    host.add_nvidia()
    monkeypatch.setenv("LD_LIBRARY_PATH", str(standins.driver(host.root / "driver", count=2).parent))
    assert [(gpu.name, gpu.architecture, gpu.id) for gpu in gpus.detect()] == [
        ("Stand-in", "sm_86", "GPU-11111111-1111-1111-1111-111111111111"),
        ("Slice", "sm_86", "MIG-22222222-2222-2222-2222-222222222222"),
    ]


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({}, (MI200, MI300)),
        ({"HIP_VISIBLE_DEVICES": "1"}, (MI300,)),
        ({"CUDA_VISIBLE_DEVICES": "1"}, (MI300,)),
        ({"ROCR_VISIBLE_DEVICES": "1,0", "HIP_VISIBLE_DEVICES": "1"}, (MI200,)),
        ({"ROCR_VISIBLE_DEVICES": "GPU-0000000000000082"}, (MI300,)),
        ({"ROCR_VISIBLE_DEVICES": ""}, ()),
    ],
)
def test_only_the_amd_gpus_that_were_given_are_found(host, monkeypatch, variables, expected):
    host.add_amd()
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert gpus.detect() == expected


@pytest.mark.parametrize("gpu", [None, H100, T4, MI200, MI300])
def test_visibility_leaves_exactly_one_gpu_or_none(host, monkeypatch, gpu):
    if gpu not in (MI200, MI300):
        host.add_nvidia()
    host.add_amd()
    for name, value in gpus.visibility(gpu).items():
        monkeypatch.setenv(name, value)
    assert gpus.detect() == ((gpu,) if gpu else ())


def test_a_number_counts_among_the_gpus_that_were_given(host, monkeypatch):
    host.add_nvidia()
    host.add_amd()
    assert [gpus.choose(name) for name in ("cuda", "cuda:1", "rocm:1")] == [H100, T4, MI300]
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1")
    assert gpus.choose("cuda:0") == T4


@pytest.mark.parametrize(
    ("device", "listed", "hint"),
    [
        ("cuda:1", "1", "cuda:0 (Tesla T4)"),
        ("cuda", "", "CUDA_VISIBLE_DEVICES=''"),
        ("rocm", "0", "/dev/kfd"),
        ("cuda:x", "0", "cuda:N"),
    ],
)
def test_a_gpu_that_is_not_there_is_refused_with_the_reason(host, monkeypatch, device, listed, hint):
    host.add_nvidia()
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", listed)
    with pytest.raises(UsageError) as refusal:
        gpus.choose(device)
    assert hint in refusal.value.hint


def test_the_library_path_has_the_driver_and_no_stub_or_cudnn(host, monkeypatch):
    assert gpus.driver_library_path() == []
    standins.driver(host.root / "cuda/stubs")
    standins.build(host.root / "cuda/libcudnn.so.9")
    standins.driver(host.root / "driver")
    monkeypatch.setenv("LD_LIBRARY_PATH", f"{host.root}/cuda::{host.root}/cuda/stubs:{host.root}/driver")
    assert gpus.driver_library_path() == [f"{host.root}/driver"]


def test_a_driver_that_shares_its_folder_is_linked_into_one_of_its_own(host, monkeypatch):
    real = standins.driver(host.root / "all")
    for name in ("libcudnn.so.9", "libcudart.so.12", "libnvidia-ptxjitcompiler.so.1"):
        host.write(f"all/{name}")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(real.parent))
    (folder,) = gpus.driver_library_path()
    assert sorted(os.listdir(folder)) == ["libcuda.so", "libcuda.so.1", "libnvidia-ptxjitcompiler.so.1"]
    assert Path(folder, "libcuda.so.1").resolve() == real
    assert gpus.driver_library_path() == [folder]
