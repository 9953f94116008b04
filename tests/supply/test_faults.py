"""An index that fails at each stage, and damage to what was kept of it."""

import threading

import pytest
from support.desk import PRINTS, edges, values
from support.index import LoopbackIndex

from bisect_env.errors import InfrastructureError, Interrupted, UsageError
from bisect_env.host import files, processes
from bisect_env.supply import index, uv, web
from bisect_env.supply.index import Index
from bisect_env.supply.packages import Packages

FAULTS = [429, 503, "silence", "cut", "unmeasured"]


def versions(shop):
    return list(map(str, Index(shop.sources, shop.cache).releases("lib")))


@pytest.fixture
def stocked(shop, monkeypatch):
    shop.add("lib 1.0", requires=["dep"])
    shop.add("dep 1.0")
    shop.add("dep 2.0", files={"dep.py": "whole = True\n"})
    monkeypatch.setenv("UV_HTTP_TIMEOUT", "1")
    monkeypatch.setattr(uv, "ATTEMPTS", 1)
    return shop


def fails_then_works(shop, monkeypatch, faults, work):
    shop.index.faults = faults
    with pytest.raises(InfrastructureError):
        work()
    shop.index.faults = {}
    monkeypatch.delenv("UV_HTTP_TIMEOUT")
    shop.use(timeout=30)
    return work()


@pytest.mark.parametrize("fault", FAULTS)
def test_while_listing(stocked, monkeypatch, fault):
    stocked.use(timeout=0.1)
    assert fails_then_works(stocked, monkeypatch, {"simple/lib": fault}, lambda: versions(stocked)) == ["1.0"]


@pytest.mark.parametrize(
    ("paths", "fault"),
    [*(("simple/dep", each) for each in FAULTS), *(("dep-2.*metadata", each) for each in FAULTS[:4])],
)
def test_while_resolving(stocked, monkeypatch, paths, fault):
    lock = fails_then_works(stocked, monkeypatch, {paths: fault}, lambda: stocked.lock("lib"))
    assert lock.versions == {"lib": "1.0", "dep": "2.0"}


@pytest.mark.parametrize("fault", FAULTS)
def test_while_downloading(stocked, monkeypatch, fault):
    lock = stocked.lock("dep=2.0")

    def installed():
        packages = Packages(uv.Uv(stocked.sources, stocked.cache), stocked.cache)
        with stocked.cache.scratch() as folder:
            packages.link(lock, folder / "env", None, bytecode=False)
            return [path.read_text() for path in folder.rglob("dep.py")]

    assert fails_then_works(stocked, monkeypatch, {"whl$": fault}, installed) == ["whole = True\n"]


def test_half_a_page_of_html_is_not_taken_for_all_the_releases(shop):
    links = "".join(f'<a href="lib-1.{minor}.tar.gz">.</a>' for minor in range(9))
    shop.index.answer = lambda *_: (200, "text/html", f"<html><body>{links}</body></html>".encode())
    shop.index.faults = {"": "unmeasured"}
    with pytest.raises(InfrastructureError, match="cut short"):
        versions(shop)


def test_a_page_has_a_limit(stocked, monkeypatch):
    monkeypatch.setattr(web, "MAX_PAGE_MIB", 0)
    with pytest.raises(InfrastructureError, match="larger than the limit"):
        versions(stocked)


@pytest.mark.parametrize(("asked", "pause"), [("7", 7), ("86400", 60), ("soon", 0.5)])
def test_a_server_may_say_when_to_ask_again(stocked, monkeypatch, asked, pause):
    stocked.index.faults, stocked.index.headers, pauses = {"": 429}, {"Retry-After": asked}, []
    monkeypatch.setattr(processes, "pause", lambda seconds: (pauses.append(seconds), stocked.index.faults.clear()))
    assert (versions(stocked), pauses) == (["1.0"], [pause])


def test_a_silent_index_does_not_hold_up_an_interruption(stocked, monkeypatch):
    monkeypatch.setattr(processes, "STOP", threading.Event())
    stocked.use(timeout=3600)
    stocked.index.faults = {"": "silence"}
    threading.Timer(0.2, processes.STOP.set).start()
    with pytest.raises(Interrupted):
        versions(stocked)


def test_only_the_default_indexs_pages_are_used_again_and_not_for_long(stocked, monkeypatch):
    monkeypatch.setattr(web, "default_index", lambda: stocked.index.url)
    assert versions(stocked) == ["1.0"]
    stocked.add("lib 2.0")
    assert versions(stocked) == ["1.0", "2.0"]
    stocked.use(index=None)
    assert len(versions(stocked)) == 2
    stocked.add("lib 3.0")
    assert len(versions(stocked)) == 2
    stocked.use(fresh=True)
    assert len(versions(stocked)) == 3
    stocked.add("lib 4.0")
    stocked.use(fresh=False)
    monkeypatch.setattr(index, "REUSE_SECONDS", 0)
    assert len(versions(stocked)) == 4


def test_planning_lists_only_what_is_pinned(stocked):
    stocked.axis("lib", ["dep"])
    assert stocked.index.requests == ["/simple/lib/"]


@pytest.mark.parametrize("damage", [lambda data: data[: len(data) // 2], lambda data: bytes(len(data))])
def test_damaged_downloads_are_fetched_again(stocked, damage):
    stocked.index.headers = {"Cache-Control": "max-age=600"}
    before = stocked.lock("lib")
    for name, _ in list(files.walk(stocked.cache.downloads)):
        if (path := stocked.cache.downloads / name).is_file():
            path.write_bytes(damage(path.read_bytes()))
    assert stocked.lock("lib") == before


def test_a_kept_page_that_has_changed_is_not_believed(stocked):
    versions(stocked)
    (page,) = (stocked.cache.downloads / "pages").iterdir()
    page.write_bytes(page.read_bytes().replace(b'"1.0"', b'"1.1"'))
    stocked.use(offline=True)
    with pytest.raises(UsageError, match="offline"):
        stocked.axis("lib")


def test_the_same_command_gives_the_right_answer_once_the_index_works(desk):
    desk.plant(values(1, 1, 2, 2))
    desk.write(PRINTS)
    del desk.env["PIP_NO_INDEX"]
    desk.env |= {"UV_HTTP_RETRIES": "0", "no_proxy": "127.0.0.1"}
    with LoopbackIndex() as served:
        for wheel in desk.wheels.iterdir():
            served.add(wheel, "2025-06-01")
        desk.flags = [
            "--backend",
            "venv",
            "--device",
            "cpu",
            "--index-url",
            served.url,
            "--min-rate",
            "0.99",
            "--quick",
        ]
        served.faults = {r"lib-1\.2-.*whl$": "cut"}
        done = desk.ask("run", "--out", "out")
        assert done.code == 1 and "resumes" in done.err, done.err
        served.faults = {}
        result = desk.run()
    assert edges(result) == [("1.1", "1.2", "values", "changed")] and result["boundaries"][0]["untestable"] == []
