"""How one of this host's GPUs gets into a container that has no privileges."""

import re
import shutil
import stat
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from docker import DockerClient
from docker.types import DeviceRequest, Mount

from bisect_env.backends.engine import guarded
from bisect_env.errors import BackendUnavailable
from bisect_env.host import amd, gpus, nvidia
from bisect_env.model.environment import Gpu

DRIVER_FOLDER = "/run/gpu-driver"
"""Not below /usr or /opt, which may be read-only mounts of the host's."""

_USE_TOOLKIT = "Install the NVIDIA Container Toolkit, or use --backend venv."
_GROUP_MAY_USE = stat.S_IRGRP | stat.S_IWGRP
_ALL_MAY_USE = stat.S_IROTH | stat.S_IWOTH


@dataclass(frozen=True)
class Passthrough:
    method: str
    options: dict[str, Any]
    """Keyword arguments for `containers.create`."""
    mounts: list[Mount] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)
    """For the container and the probe, in place of `gpus.visibility`: a container numbers its GPUs afresh."""
    library_path: list[str] = field(default_factory=list)
    """Folders in the container, for the probe's LD_LIBRARY_PATH."""


def plan(client: DockerClient, gpu: Gpu) -> Passthrough:
    """The first method that this engine and host allow. Raises BackendUnavailable if there is none."""
    if urlsplit(client.api.base_url).hostname not in ("localhost", "127.0.0.1", "::1"):  # a Unix socket is localhost
        raise BackendUnavailable(
            "the container engine is on another machine, and the GPU is on this one",
            "Run bisect-env on the engine's machine, or use --backend venv or --device cpu.",
        )
    if gpu.kind == "rocm":
        return _amd_device_files(gpu)
    with guarded("ask the engine about GPUs", BackendUnavailable):
        info, components = client.info(), client.version().get("Components") or ()
    is_podman = any("podman" in part.get("Name", "").lower() for part in components)
    # Podman's Docker API accepts a request for a GPU and ignores it.
    if not is_podman and _has_toolkit(info):
        return _toolkit(gpu)
    if not is_podman and all(_has_cdi_device(info, each) for each in gpu.members):
        return _cdi(gpu)
    return _nvidia_device_files(gpu)


def _has_toolkit(info: Mapping[str, Any]) -> bool:
    """The engine serves a GPU request through the toolkit's hook, whether or not the runtime is registered."""
    return "nvidia" in (info.get("Runtimes") or ()) or shutil.which("nvidia-container-runtime-hook") is not None


def _has_cdi_device(info: Mapping[str, Any], gpu: Gpu) -> bool:
    """Looks for the GPU by its UUID only, since a specification's numbers need not be CUDA's."""
    if any(device.get("ID") == f"nvidia.com/gpu={gpu.id}" for device in info.get("DiscoveredDevices") or ()):
        return True
    named = re.compile(rf"""name["']?:\s*["']?{re.escape(gpu.id)}\b""")
    for path in (path for folder in info.get("CDISpecDirs") or () for path in Path(folder).glob("*")):
        try:
            text = path.read_text(errors="replace") if path.suffix in (".yaml", ".json") else ""
        except OSError:
            continue
        if re.search(r"""kind["']?:\s*["']?nvidia\.com/gpu\b""", text) and named.search(text):
            return True
    return False


def _toolkit(gpu: Gpu) -> Passthrough:
    request = DeviceRequest(device_ids=[each.id for each in gpu.members], capabilities=[["gpu", "compute", "utility"]])
    # An image that wants a newer driver has to fail in the probe, as one version, and not in the engine.
    env = {"CUDA_VISIBLE_DEVICES": gpu.id, "NVIDIA_DISABLE_REQUIRE": "true"}
    return Passthrough("toolkit", {"device_requests": [request], **_groups(_existing_files(gpu))}, env=env)


def _cdi(gpu: Gpu) -> Passthrough:
    request = DeviceRequest(driver="cdi", device_ids=[f"nvidia.com/gpu={each.id}" for each in gpu.members])
    options = {"device_requests": [request], **_groups(_existing_files(gpu))}
    return Passthrough("CDI", options, env={"CUDA_VISIBLE_DEVICES": gpu.id})


def _existing_files(gpu: Gpu) -> list[Path]:
    return [path for path in _files(gpu, nvidia.device_files) if path.exists()]


def _files(gpu: Gpu, of_one: Callable[[Gpu], list[Path]]) -> list[Path]:
    """The device files of all members of a team; empty if those of any member are unknown."""
    found = [of_one(each) for each in gpu.members]
    return list(dict.fromkeys(path for some in found for path in some)) if all(found) else []


def _nvidia_device_files(gpu: Gpu) -> Passthrough:
    if gpu.id.startswith("MIG-"):
        raise BackendUnavailable("a MIG slice reaches a container only through the toolkit or CDI", _USE_TOOLKIT)
    files = _files(gpu, nvidia.device_files)
    if not files:
        raise BackendUnavailable(f"the driver does not say which device file is {gpu.name} ({gpu.id})", _USE_TOOLKIT)
    if missing := [str(path) for path in files if not path.exists()]:
        raise BackendUnavailable(
            f"a container cannot have the GPU without {' and '.join(missing)}",
            f"`nvidia-modprobe -u -c 0` and `nvidia-smi` create the device files. {_USE_TOOLKIT}",
        )
    libraries = nvidia.driver_libraries()
    if not libraries:
        raise BackendUnavailable(
            "the driver's libcuda.so.1 is neither on LD_LIBRARY_PATH nor known to ldconfig",
            f"Add its folder to LD_LIBRARY_PATH. {_USE_TOOLKIT}",
        )
    # File by file: their folder may hold the host's cuDNN, or its libc.
    mounts = [Mount(f"{DRIVER_FOLDER}/{name}", str(path), "bind", read_only=True) for name, path in libraries.items()]
    return Passthrough(
        "device files", _devices(files), mounts, env={"CUDA_VISIBLE_DEVICES": gpu.id}, library_path=[DRIVER_FOLDER]
    )


def _amd_device_files(gpu: Gpu) -> Passthrough:
    files = _files(gpu, amd.device_files)
    if not files:
        raise BackendUnavailable(
            f"this user cannot open /dev/kfd and the render node of {gpu.name}",
            "Load the amdgpu driver, and join the group of those files, usually render or video.",
        )
    return Passthrough("AMD device files", _devices(files), env={"HIP_VISIBLE_DEVICES": gpus.numbered_afresh(gpu)})


def _devices(files: list[Path]) -> dict[str, Any]:
    for path in files:
        if not _allows(path, _ALL_MAY_USE) and not _allows(path, _GROUP_MAY_USE):
            raise BackendUnavailable(
                f"only its owner may use {path}, and probes run as an unprivileged user",
                "Give its group read and write access, or use --backend venv.",
            )
    return {"devices": [f"{path}:{path}:rw" for path in files], **_groups(files)}


def _groups(files: list[Path]) -> dict[str, list[str]]:
    """The groups that the container's user must join. By number, since an image has other names for them or none."""
    groups = sorted({str(path.stat().st_gid) for path in files if not _allows(path, _ALL_MAY_USE)})
    return {"group_add": groups} if groups else {}


def _allows(path: Path, bits: int) -> bool:
    return path.stat().st_mode & bits == bits
