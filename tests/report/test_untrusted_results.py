"""`report` on a results folder that is damaged, or that a stranger has edited."""

import os

import pytest
from report.bundles import LOCK, SETUPS, edit, report


@pytest.mark.parametrize(
    ("pattern", "keys", "value", "cause"),
    [
        ("case.json", ("probe", "files", "../result.json"), "x", "leads outside"),
        ("case.json", ("withheld",), ["../../private"], "leads outside"),
        ("boundaries/1/*/1-1.json", ("run", "kept"), [{"name": "../x", "offset": 0, "size": 0}], "leads outside"),
        ("case.json", ("exhibits",), [], "does not go with"),
        ("case.json", ("exhibits", 0, "bad", "folder"), "a\0", "leads outside"),
        ("case.json", ("exhibits", 0, "bad", "launches", 0, "env"), {"A=1 LD_PRELOAD": "x"}, "the variable"),
        ("case.json", ("exhibits", 0, "difference", "excess"), 0, "is damaged"),
        ("result.json", ("settings", "apt"), ["-oAPT::Update::Pre-Invoke::=id"], "the package"),
        (SETUPS, (*LOCK, "python"), "3.11; id", "the Python"),
        (SETUPS, (*LOCK, "target", "machine"), "$(id)", "the machine"),
        (SETUPS, (*LOCK, "inherited"), {"-r /etc/passwd #": "1"}, "the package"),
        (SETUPS, (*LOCK, "packages", 0, "url"), "https://example.invalid/${HOME}.whl", "the package"),
        (SETUPS, (*LOCK, "vendor", "find_links"), ["/home"], "the index"),
    ],
)
def test_a_name_that_could_be_a_path_or_a_command_is_refused(results, tmp_path, capsys, pattern, keys, value, cause):
    edit(results, pattern, keys, value)
    assert (report(results, tmp_path / "b"), cause in capsys.readouterr().err) == (2, True)
    assert not list((tmp_path / "b").glob("*"))


@pytest.mark.parametrize("name", ["result.json", "case.json", "probe/inputs.json", "boundaries/1/*/1-1.outputs.npz"])
@pytest.mark.parametrize("damage", ["link", "loop", "pipe"])
def test_only_plain_files_inside_the_folder_are_read(results, tmp_path, name, damage):
    for at, path in enumerate(list(results.glob(name))):
        outside = path.rename(tmp_path / str(at))
        os.mkfifo(path) if damage == "pipe" else path.symlink_to(outside if damage == "link" else path)
    assert report(results, tmp_path / "b") == 2
