"""Files to a node and back."""

import os
import random

import pytest
from support.wheels import make_wheel

from bisect_env.backends.cluster import transfer
from bisect_env.errors import InfrastructureError
from bisect_env.host import files
from bisect_env.host.cache import Cache
from bisect_env.model.environment import Lock, Package, Target
from bisect_env.supply.sources import Sources


@pytest.mark.parametrize("seed", range(5))
def test_files_of_any_size_arrive_whole_in_bounded_batches(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(transfer, "BATCH_BYTES", 8)
    chance = random.Random(seed)
    contents = {f"é {at}/file": chance.randbytes(chance.choice([0, 1, 7, 8, 9, 16, 30])) for at in range(12)}
    for name, content in contents.items():
        files.write_atomically(tmp_path / "from" / name, content)
    for batch in transfer.batches(transfer.plain_files(tmp_path / "from")):
        assert sum(len(content) for _, _, content in batch) <= 8
        transfer.write_batch(batch, tmp_path / "to")
    assert {name: path.read_bytes() for name, path in transfer.plain_files(tmp_path / "to").items()} == contents


def test_only_plain_files_come_back_and_none_lands_outside(tmp_path):
    files.write_atomically(tmp_path / "out/stdout", "1")
    (tmp_path / "out/arrays").symlink_to(tmp_path / "out/stdout")
    (tmp_path / "out/above").symlink_to(tmp_path)
    (tmp_path / "link").symlink_to(tmp_path / "out")
    os.mkfifo(tmp_path / "out/stderr")
    assert (list(transfer.plain_files(tmp_path / "out")), transfer.plain_files(tmp_path / "link")) == (["stdout"], {})
    for name in ("../stray", str(tmp_path / "stray")):
        with pytest.raises(InfrastructureError, match="leads out"):
            transfer.write_batch([(name, 0, b"")], tmp_path / "out")


def test_a_node_keeps_what_it_was_sent_until_that_is_written_to(tmp_path):
    files.write_atomically(script := tmp_path / "run.sh", "true")
    script.chmod(0o755)
    file = transfer.Hasher().data(script)
    with Cache(tmp_path / "cache") as cache, cache.scratch() as holder:
        received = transfer.ReceivedFiles(cache, holder)
        assert received.missing([file]) == [file]
        received.receive([(file.path, 0, b"lies")])
        with pytest.raises(InfrastructureError, match="changed"):
            received.accept([file])
        received.receive([(file.path, 0, b"true")])
        received.accept([file])
        assert (received.missing([file]), os.access(received.path(file), os.X_OK)) == ([], True)
        received.path(file).chmod(0o755)
        received.path(file).write_text("edit")
        assert received.missing([file]) == [file]


def test_only_the_local_files_of_a_lock_travel(tmp_path):
    def locked(path, **more):
        return Package(*path.name.split("-")[:2], (f"sha256:{files.sha256(path)}",), **more)

    def sent(*packages):
        lock = Lock("3.11", Target("x86_64", "2.36"), packages)
        return sorted(file.name.split("-py")[0] for file in transfer.wheels_to_send(lock, sources, transfer.Hasher()))

    flat = make_wheel(tmp_path / "links", "lib", "1.0")
    make_wheel(tmp_path / "links", "lib", "1.1")
    make_wheel(tmp_path / "links", "lib", "1.0", tag="py2-none-any")
    linked, named = make_wheel(tmp_path / "pool", "dep", "2.0"), make_wheel(tmp_path / "elsewhere", "own", "3.0")
    files.write_atomically(tmp_path / "simple/dep/index.html", f'<a href="../../pool/{linked.name}#sha256=0">it</a>')
    sources = Sources((tmp_path / "simple").as_uri(), find_links=(str(tmp_path / "links"), "http://127.0.0.1/links"))
    public = Package("numpy", "2.0", ("sha256:0",))
    assert sent(locked(flat), locked(linked), locked(named, url=named.as_uri()), public) == [
        "dep-2.0",
        "lib-1.0",
        "own-3.0",
    ]
    assert "lib-1.1" in sent(Package("built", "1.0", from_source=True))
    assert transfer.remote_sources(sources) == Sources(no_index=True, find_links=("http://127.0.0.1/links",))
