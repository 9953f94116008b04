"""No command deletes or overwrites what the user has made, and the cache is private."""

import stat

import pytest
from support.desk import PRINTS, values

MINE = ("data/train/x.csv", "packages/mine/setup.py", "downloads/a.zip", "store/b", "sessions/monday/c", "runtimes/d/e")


@pytest.fixture(autouse=True)
def planted(desk):
    desk.plant(values(1, 2))
    desk.write(PRINTS)


@pytest.mark.parametrize("was_a_cache_first", [False, True])
def test_a_cache_on_the_users_own_folder_removes_only_what_it_made(desk, was_a_cache_first):
    shared = desk.folder / "shared"
    desk.env["BISECT_ENV_CACHE"] = str(shared)
    if was_a_cache_first:
        desk.call("cache")
    for name in MINE:
        desk.write("mine", f"shared/{name}")
    assert desk.run("--quick", "--cache-size", "0")["outcome"] == "found"
    root = shared if was_a_cache_first else shared / "bisect-env-cache"
    assert desk.call("cache", "--json").json["path"] == str(root)
    assert stat.S_IMODE(root.stat().st_mode) == 0o700
    assert set(desk.call("cache", "prune", "--all", "--json").json["bytes"].values()) == {0}
    assert [(shared / name).read_text() for name in MINE] == ["mine"] * len(MINE)


def test_prune_knows_all_that_a_search_leaves(desk, tmp_path):
    desk.run("--quick")
    desk.call("cache", "prune", "--all")
    parts = ("packages", "runtimes", "data", "downloads", "store")
    assert [path for part in parts for path in (tmp_path / "cache" / part).iterdir()] == []


def test_build_leaves_a_dockerfile_that_was_written_or_edited_by_hand(desk):
    def build(value):
        return desk.ask("build", "--at", value, "--out", "images", "--render-only", "--env", "NOTE=a\xa0b \U0001f600")

    mine = desk.write("FROM mine", "images/1.0/Dockerfile")
    assert (build("1.0").code, mine.read_text()) == (2, "FROM mine")
    assert [build("1.1").code for _ in range(2)] == [0, 0]
    made = desk.folder / "images/1.1/Dockerfile"
    made.write_text(edited := made.read_text() + "RUN mine\n")
    refused = build("1.1")
    assert (refused.code, "has been edited" in refused.err, made.read_text()) == (2, True, edited)


def test_run_keeps_added_files_and_report_an_edited_issue(desk):
    desk.run("--quick")
    added = desk.write("mine", "out/boundaries/1/notes.md")
    desk.run("--quick")
    assert added.read_text() == "mine"
    assert [desk.call("report", "out", "--out", "bundle").code for _ in range(2)] == [0, 0]
    issue = desk.write("my own words", "bundle/issue.md")
    assert (desk.call("report", "out", "--out", "bundle").code, issue.read_text()) == (2, "my own words")
