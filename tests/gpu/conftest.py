"""A made-up host: its /dev, /proc, /sys and nvidia-smi."""

import pytest

from bisect_env.host import amd, nvidia

SMI = """#!/bin/sh
case "$*" in
  *memory.free*GPU-aaaa) echo "81000 MiB, Default";;
  *memory.free*GPU-bbbb) echo "15000 MiB, Exclusive_Process";;
  *memory.free*GPU-cccc) echo "[N/A], Default";;
  *memory.free*GPU-dddd) echo "500 MiB, Default";;
  *compute_cap*) [ -z "$OLD_DRIVER" ] || exit 2
    echo "GPU-aaaa, NVIDIA H100, 580.1, 9.0"; echo "GPU-bbbb, Tesla T4, 580.1, 7.5";;
  --query-gpu*) echo "GPU-aaaa, Tesla V100, 470.1";;
  "-q -i GPU-bbbb") echo "    Minor Number      : 5";;
  *) exit 6;;
esac
"""


class Host:
    def __init__(self, root):
        self.root = root

    def write(self, name, text="", mode=0o666):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(mode)
        return path

    def add_nvidia(self):
        self.write("bin/nvidia-smi", SMI, 0o755)
        self.write("proc/driver/nvidia/gpus/0000:01:00.0/information", "GPU UUID: \t GPU-aaaa\nDevice Minor: \t 3\n")
        for name in ("nvidia3", "nvidia5", "nvidiactl", "nvidia-uvm"):
            self.write(f"dev/{name}")

    def add_amd(self):
        """The processor, two GPUs, and between them one whose render node was not given to this process."""
        self.write("dev/kfd", mode=0o660)
        self.write("sys/module/amdgpu/version", "6.8.5\n")
        self.write("sys/class/drm/renderD130/device/product_name", "AMD Instinct MI300X\n")
        for node, simds, target, minor in [(0, 0, 0, 0), (2, 8, 90010, 128), (3, 8, 90010, 129), (10, 8, 90402, 130)]:
            fields = f"simd_count {simds}\ngfx_target_version {target}\ndrm_render_minor {minor}\nunique_id {minor}\n"
            self.write(f"sys/class/kfd/kfd/topology/nodes/{node}/properties", fields)
        for minor in (128, 130):
            self.write(f"dev/dri/renderD{minor}", mode=0o660)


@pytest.fixture
def host(tmp_path, monkeypatch):
    made = Host(tmp_path / "host")
    made.write("bin/ldconfig", "#!/bin/sh\n", 0o755)
    # The loader stops at this one, so a real driver on the machine that runs the tests stays out of them.
    made.write("no-driver/libcuda.so.1")
    for module in (amd, nvidia):
        monkeypatch.setattr(module, "ROOT", made.root)
    for name in ("CUDA", "HIP", "ROCR"):
        monkeypatch.delenv(f"{name}_VISIBLE_DEVICES", raising=False)
    monkeypatch.setenv("PATH", str(made.root / "bin"))
    monkeypatch.setenv("LD_LIBRARY_PATH", str(made.root / "no-driver"))
    monkeypatch.setenv("BISECT_ENV_CACHE", str(tmp_path / "cache"))
    return made
