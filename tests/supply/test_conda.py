"""The real rattler, against a channel on loopback."""

import hashlib
import io
import json
import os
import platform
import py_compile
import tarfile
from pathlib import Path

import pytest

from bisect_env.errors import InfrastructureError, Untestable
from bisect_env.host import files
from bisect_env.supply import conda, inventory

SUBDIR = "linux-aarch64" if platform.machine() == "aarch64" else "linux-64"
RECORD = {"name": "thing", "version": "1.0", "build": "0", "build_number": 0, "depends": [], "subdir": SUBDIR}
CONTENT = b"whole\n"
LISTING, PACKAGE = f"{SUBDIR}/repodata.json$", "tar.bz2$"


def archive():
    members = {"lib/thing.so": CONTENT, "info/index.json": json.dumps(RECORD).encode(), "info/files": b"lib/thing.so\n"}
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:bz2") as tar:
        for name, content in members.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mtime = len(content), 1_600_000_000
            tar.addfile(entry, io.BytesIO(content))
    return packed.getvalue()


@pytest.fixture
def fetch(shop, monkeypatch):
    """As a new command would."""
    content = archive()
    record = {**RECORD, "sha256": hashlib.sha256(content).hexdigest(), "size": len(content)}
    shop.index.serve(f"{SUBDIR}/thing-1.0-0.tar.bz2", content)
    for subdir, packages in {SUBDIR: {"thing-1.0-0.tar.bz2": record}, "noarch": {}}.items():
        shop.index.serve(f"{subdir}/repodata.json", json.dumps({"info": {}, "packages": packages}).encode())
    monkeypatch.setenv("BISECT_ENV_CONDA_CHANNEL", f"{shop.index.address}/files")
    return lambda spec="thing": conda.Conda(shop.sources, shop.cache).prefix([spec], shop.target, "/opt/thing")


def is_whole(prefix):
    return prefix.records == ("thing=1.0=0",) and (prefix.path / "lib/thing.so").read_bytes() == CONTENT


@pytest.mark.parametrize(
    ("paths", "fault"),
    [
        *((LISTING, fault) for fault in (429, "silence", "unmeasured")),
        *((PACKAGE, fault) for fault in (503, "silence", "cut")),
        # rattler pauses for seconds before it tries these again.
        pytest.param(LISTING, "cut", marks=pytest.mark.large),
        pytest.param(PACKAGE, "unmeasured", marks=pytest.mark.large),
    ],
)
def test_a_failing_channel_leaves_nothing_behind(shop, fetch, monkeypatch, paths, fault):
    monkeypatch.setattr(conda, "_PAUSES", (1,))
    shop.index.faults = {paths: fault}
    shop.use(timeout=0.3 if fault == "silence" else 30)
    with pytest.raises(InfrastructureError, match="conda-forge"):
        fetch()
    assert list(shop.cache.runtimes.iterdir()) == []
    shop.index.faults = {}
    shop.use(timeout=30)
    assert is_whole(fetch())


def test_bytecode_that_is_a_second_out_is_made_valid_and_damaged_bytecode_is_removed(tmp_path):
    source = tmp_path / "lib/python3/module.py"
    source.parent.mkdir(parents=True)
    source.write_text("x = 1\n")
    os.utime(source, (1000, 1000))
    bytecode = Path(py_compile.compile(source, invalidation_mode=py_compile.PycInvalidationMode.TIMESTAMP))
    os.utime(source, (1001, 1001))
    conda._revive_bytecode(tmp_path)
    assert source.stat().st_mtime == 1000
    inventory.write(tmp_path)
    bytecode.write_bytes(bytecode.read_bytes()[:20])
    assert inventory.holds(tmp_path) and not bytecode.exists()


def test_what_the_channel_lacks_is_untestable(fetch):
    with pytest.raises(Untestable, match="has no thing 2"):
        fetch("thing 2.*")


def test_damage_is_mended_and_a_copy_is_not_fetched_again(shop, fetch):
    shop.index.headers = {"Cache-Control": "public, max-age=600"}
    library = fetch().path / "lib/thing.so"
    os.utime(library)
    shop.index.requests.clear()
    assert is_whole(fetch()) and shop.index.requests == []
    for damage in (library.unlink, lambda: library.write_bytes(bytes(len(CONTENT)))):
        damage()
        assert is_whole(fetch())
    for name, info in list(files.walk(shop.cache.root)):
        if name.startswith(("runtimes", "downloads")):
            (shop.cache.root / name).write_bytes(b"x" * info.st_size)
    assert is_whole(fetch())
