"""Files to a node and back."""

import os
import random

import pytest
from support.wheels import make_wheel

from bisect_env.backends.cluster import cargo, wheelhouse
from bisect_env.errors import InfrastructureError
from bisect_env.host import files
from bisect_env.host.cache import Cache
from bisect_env.model.environment import Lock, Package, Target
from bisect_env.supply.sources import Sources


@pytest.mark.parametrize("seed", range(5))
def test_files_of_any_size_arrive_whole_in_bounded_loads(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(cargo, "LOAD_BYTES", 8)
    chance = random.Random(seed)
    contents = {f"é {at}/file": chance.randbytes(chance.choice([0, 1, 7, 8, 9, 16, 30])) for at in range(12)}
    for name, content in contents.items():
        files.write_atomically(tmp_path / "from" / name, content)
    for load in cargo.loads(cargo.plain_files(tmp_path / "from")):
        assert sum(len(content) for _, _, content in load) <= 8
        cargo.unload(load, tmp_path / "to")
    assert {name: path.read_bytes() for name, path in cargo.plain_files(tmp_path / "to").items()} == contents


def test_only_plain_files_come_back_and_none_lands_outside(tmp_path):
    files.write_atomically(tmp_path / "out/stdout", "1")
    (tmp_path / "out/arrays").symlink_to(tmp_path / "out/stdout")
    (tmp_path / "out/above").symlink_to(tmp_path)
    (tmp_path / "link").symlink_to(tmp_path / "out")
    os.mkfifo(tmp_path / "out/stderr")
    assert (list(cargo.plain_files(tmp_path / "out")), cargo.plain_files(tmp_path / "link")) == (["stdout"], {})
    for name in ("../stray", str(tmp_path / "stray")):
        with pytest.raises(InfrastructureError, match="leads out"):
            cargo.unload([(name, 0, b"")], tmp_path / "out")


def test_a_node_keeps_what_it_was_sent_until_that_is_written_to(tmp_path):
    files.write_atomically(script := tmp_path / "run.sh", "true")
    script.chmod(0o755)
    parcel = cargo.Packer().parcel(script)
    with Cache(tmp_path / "cache") as cache, cache.scratch() as holder:
        depot = cargo.Depot(cache, holder)
        assert depot.missing([parcel]) == [parcel]
        depot.receive([(parcel.path, 0, b"lies")])
        with pytest.raises(InfrastructureError, match="changed"):
            depot.accept([parcel])
        depot.receive([(parcel.path, 0, b"true")])
        depot.accept([parcel])
        assert (depot.missing([parcel]), os.access(depot.place(parcel), os.X_OK)) == ([], True)
        depot.place(parcel).chmod(0o755)
        depot.place(parcel).write_text("edit")
        assert depot.missing([parcel]) == [parcel]


def test_only_the_local_files_of_a_lock_travel(tmp_path):
    def locked(path, **more):
        return Package(*path.name.split("-")[:2], (f"sha256:{files.sha256(path)}",), **more)

    def sent(*packages):
        lock = Lock("3.11", Target("x86_64", "2.36"), packages)
        return sorted(parcel.name.split("-py")[0] for parcel in wheelhouse.for_lock(lock, sources, cargo.Packer()))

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
    assert wheelhouse.remote(sources) == Sources(no_index=True, find_links=("http://127.0.0.1/links",))
