"""A real Docker engine, and a base image in it."""

import os
import shutil
import subprocess

import docker
import pytest
from filelock import FileLock

MADE = "bisect-env-test-base:bookworm"


def connect():
    """CI sets BISECT_ENV_TEST_DOCKER, so that a missing engine fails there and cannot pass as a skip."""
    try:
        return docker.from_env()
    except docker.errors.DockerException as error:
        (pytest.fail if os.environ.get("BISECT_ENV_TEST_DOCKER") else pytest.skip)(f"no Docker engine: {error}")


def base_image(client, lock_file):
    with FileLock(lock_file):
        for name in filter(None, [os.environ.get("BISECT_ENV_BASE_IMAGE"), MADE]):
            if client.images.list(name):
                return name
        if shutil.which("mmdebstrap") is None:
            return client.images.pull("debian:bookworm-slim").tags[0]
        tar = subprocess.run(["mmdebstrap", "--quiet", "--variant=apt", "bookworm"], capture_output=True, check=True)
        client.api.import_image_from_data(tar.stdout, *MADE.split(":"))
        return MADE
