"""Containers of an empty image that borrow the host's system, so that no registry is needed."""

import contextlib
import io
import os
import tarfile
import uuid
from pathlib import Path

from docker.types import Mount

_SYSTEM = ("/bin", "/sbin", "/lib", "/lib64")


@contextlib.contextmanager
def empty_image(client):
    archive, name = io.BytesIO(), f"bisect-env-test-empty:{uuid.uuid4().hex}"
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for path in filter(os.path.islink, _SYSTEM):
            tar.add(path)
    client.api.import_image_from_data(archive.getvalue(), *name.split(":"))
    try:
        yield name
    finally:
        client.images.remove(name)


def run(client, image, command, passthrough, shared=(), writable=()):
    """What `command` prints, as an unprivileged user with no network."""
    # /usr/local/cuda, where JAX finds ptxas, is a link through /etc/alternatives.
    system = [
        path for path in ("/usr", "/etc/alternatives", *_SYSTEM) if Path(path).is_dir() and not os.path.islink(path)
    ]
    folders = [*system, *(path for path in shared if not any(Path(path).is_relative_to(top) for top in system))]
    mounts = [Mount(path, path, "bind", read_only=path not in writable) for path in (*folders, *writable)]
    container = client.containers.create(
        image,
        command,
        user="65534:65534",
        cap_drop=["ALL"],
        security_opt=["no-new-privileges"],
        network_mode="none",
        mounts=mounts + passthrough.mounts,
        environment={**passthrough.env, "LD_LIBRARY_PATH": ":".join(passthrough.library_path)},
        **passthrough.options,
    )
    try:
        container.start()
        code, log = container.wait(timeout=300)["StatusCode"], container.logs().decode()
        assert code == 0, log
        return log
    finally:
        container.remove(force=True)
