import itertools
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from bisect_env.errors import UsageError
from bisect_env.report import replacing
from bisect_env.report.folder import file_name

PARTS = ("runs", "extra", "result")


def write(folder, word):
    with replacing.draft(folder, PARTS) as draft:
        (draft / "runs").mkdir()
        for name in ("runs/1", "result", *["extra"] * (word == "old")):
            (draft / name).write_text(word)


def held(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and path.name != replacing.WRITTEN)
    return {str(path.relative_to(folder)): path.read_text() for path in paths}


def dies_writing(folder, renames):
    """Whether a process that has only so many renames to live was cut off."""
    if not (child := os.fork()):
        rename, left = Path.rename, itertools.count(renames, -1)
        Path.rename = lambda *paths: rename(*paths) if next(left) else os._exit(9)
        try:
            write(folder, "new")
        finally:
            os._exit(0)
    return os.waitpid(child, 0)[1] != 0


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_kill_at_any_step_never_mixes_two_results_and_its_litter_goes(tmp_path):
    old, new = dict.fromkeys(("runs/1", "extra", "result"), "old"), dict.fromkeys(("runs/1", "result"), "new")
    write(tmp_path, "old")
    mine = dict.fromkeys(("mine", "runs/notes"), "kept")
    for name in mine:
        (tmp_path / name).write_text("kept")
    for renames in itertools.count():
        write(tmp_path, "old")
        if not dies_writing(tmp_path, renames):
            break
        seen = {name: text for name, text in held(tmp_path).items() if name.startswith(PARTS) and name not in mine}
        assert "result" not in seen or seen in (old, new)
        replacing.check(tmp_path, PARTS, lambda _: (tmp_path / "result").exists())
        assert held(tmp_path) == {**mine, **(new if renames else old)}
    assert renames > len(PARTS)


def test_an_edited_file_is_refused_and_one_that_is_edited_later_is_kept(tmp_path):
    write(tmp_path, "old")
    (tmp_path / "runs/1").write_text("edited")
    with pytest.raises(UsageError, match="runs/1 has been edited"):
        replacing.check(tmp_path, PARTS, lambda _: True)
    write(tmp_path, "new")
    assert held(tmp_path) == {"runs/1": "new", "result": "new", "yours-runs-1": "edited"}


def test_a_folder_that_does_not_list_its_files_is_kept_whole(tmp_path):
    for word in ("first", "second"):
        write(tmp_path, word)
        (tmp_path / replacing.WRITTEN).unlink()
    write(tmp_path, "new")
    assert [held(tmp_path)[name] for name in ("earlier/runs/1", "earlier-2/runs/1", "runs/1")] == [
        "first",
        "second",
        "new",
    ]


def test_writers_of_one_folder_take_turns(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda word: write(tmp_path, word), map(str, range(40))))
    assert (sorted(os.listdir(tmp_path)), len(set(held(tmp_path).values()))) == (
        [replacing.WRITTEN, "result", "runs"],
        1,
    )


def test_a_link_in_the_drafts_place_is_not_followed(tmp_path):
    write(tmp_path / "elsewhere/landing", "private")
    (tmp_path / "out").mkdir()
    (tmp_path / "out/.draft-result").symlink_to(tmp_path / "elsewhere")
    write(tmp_path / "out", "new")
    assert held(tmp_path / "elsewhere/landing") == {"runs/1": "private", "result": "private"}


def test_long_labels_get_folders_of_their_own():
    assert len({file_name(f"registry/{'x' * 90}:{tag}") for tag in "12"}) == 2
