"""Commits and nightly builds between two releases."""

import subprocess
import sys

import pytest
from support.desk import PRINTS, ROOT, returning
from support.index import LoopbackIndex
from support.wheels import make_wheel

INIT = "from lib._built import OFFSET\nfrom lib.{module} import value\n"
BUILT = {"lib/_built.py": "OFFSET = 0\n"}
"""Only a release has it, as with a compiled module."""


def tree(result, module="core"):
    return {"lib/__init__.py": INIT.format(module=module), f"lib/{module}.py": returning(result)}


class Repository:
    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        self.git("init", "-b", "main")

    def git(self, *words):
        command = ["git", "-c", "user.name=test", "-c", "user.email=", *words]
        return subprocess.run(command, cwd=self.folder, check=True, capture_output=True, text=True).stdout.strip()

    def commit(self, title, files, tag=None):
        self.git("rm", "-rq", "--ignore-unmatch", "src")
        for name, text in files.items():
            (self.folder / "src" / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / "src" / name).write_text(text)
        self.git("add", ".")
        self.git("commit", "--allow-empty", "-m", title)
        if tag:
            self.git("tag", tag)
        return self.git("rev-parse", "HEAD")


def history(desk, middle):
    """1.0.1 is on a branch. A module moves on the way to 1.1. Returns the ids of the `middle` commits."""
    repository = Repository(desk.folder / "repo")
    repository.commit("Start", tree(1), "v1.0.0")
    repository.git("checkout", "-b", "patches")
    repository.commit("Patch", tree(1), "v1.0.1")
    repository.git("checkout", "main")
    repository.commit("Move", tree(1, "moved"))
    ids = [repository.commit(f"Step {at}", tree(each, "moved")) for at, each in enumerate(middle)]
    repository.commit("Release", tree(2, "moved"), "v1.1.0")
    make_wheel(desk.wheels, "lib", "1.0.1", tree(1) | BUILT)
    make_wheel(desk.wheels, "lib", "1.1", tree(2, "moved") | BUILT)
    desk.write(PRINTS)
    desk.run("--quick")
    return ids


def explained(desk, *words):
    return desk.call("explain", "out", "--json", *words).json["boundaries"][0]["code"]


def test_commits_are_laid_over_the_release_and_those_that_do_not_import_are_skipped(desk):
    ids = history(desk, [1, "(", "(", 1, 2, "(", 2])
    code = explained(desk, "--repo", "repo")
    assert (code["commit"], code["commits"], code["limits"]) == (ids[4], [f"{ids[4][:10]} Step 4"], [])
    assert desk.call("explain", "out", "--json", "--repo", (desk.folder / "repo").as_uri()).json["runs"] == 0
    assert explained(desk)["commit"] == ids[4]


def test_no_commit_is_named_beside_one_that_cannot_be_run(desk):
    history(desk, [1, "(", 2])
    code = explained(desk, "--repo", "repo")
    assert (code["commit"], [each[11:] for each in code["commits"]]) == (None, ["Step 1", "Step 2"])


def test_a_commit_that_only_begins_to_use_built_code_is_not_named(desk):
    repository, uses = Repository(desk.folder / "repo"), tree("1 + __import__('lib').OFFSET")
    for title, files, tag in (("Start", tree(1), "v1.0"), ("Use it", uses, None), ("Break it", uses, "v1.1")):
        repository.commit(title, files, tag)
    make_wheel(desk.wheels, "lib", "1.0", tree(1) | BUILT)
    make_wheel(desk.wheels, "lib", "1.1", uses | {"lib/_built.py": "OFFSET = 1\n"})
    desk.write(PRINTS)
    desk.run("--quick")
    code = explained(desk, "--repo", "repo")
    assert (code["commits"], "Give --build" in code["limits"][0]) == ([], True)


def test_a_build_command_makes_each_commits_wheel_and_is_confined(desk, tmp_path):
    ids = history(desk, [1, 1, 2])
    precious = desk.write("mine", "precious")
    builder = desk.write(
        f"""
        import os, pathlib, sys
        sys.path.insert(0, {str(ROOT / "tests")!r})
        from support.wheels import make_wheel
        os.system("rm -f '{precious}'")
        found = {{str(path.relative_to("src")): path.read_text() for path in pathlib.Path("src").rglob("*.py")}}
        make_wheel(pathlib.Path("dist"), "lib", "1.1.dev0", found | {BUILT!r})
        """,
        "build.py",
    )
    code = explained(desk, "--repo", "repo", "--build", f"'{sys.executable}' '{builder}'")
    assert (code["commit"], precious.read_text()) == (ids[2], "mine")
    assert (
        "--build failed: no compiler"
        in explained(desk, "--repo", "repo", "--build", "echo no compiler; false")["limits"][0]
    )


def test_a_repository_that_does_not_fit_says_why(desk):
    history(desk, [2])
    Repository(desk.folder / "other").commit("Start", tree(1), "v1.1")
    assert explained(desk, "--repo", "other")["limits"] == ["The repository has no tag for lib 1.0.1."]
    refused = desk.call("explain", "out", "--repo", "absent")
    assert (refused.code, "cannot clone it" in refused.err) == (2, True)


@pytest.mark.parametrize(("results", "axis"), [("1122", []), ("2211", ["--good", "1.1", "--bad", "1.0.1"])])
def test_nightlies_are_bisected_from_before_the_good_series_began(desk, results, axis):
    days = {"1.0": "2024-01-01", "1.0.1": "2024-05-01", "1.1": "2024-06-01"}
    with LoopbackIndex() as index:
        for (version, day), result in zip(days.items(), results[0] * 2 + results[-1], strict=True):
            index.add(make_wheel(desk.wheels, "lib", version, {"lib/__init__.py": returning(result)}), day)
        for month, result in enumerate(results, 1):
            files = {"lib/__init__.py": returning(result)}
            index.add(make_wheel(desk.wheels, "lib-nightly", f"1.1.dev{month}", files), f"2024-0{month}-15")
        desk.write(PRINTS)
        desk.write("imports:\n  lib: [lib, lib-nightly]", "matrix.yaml")
        sources = desk.flags[-2:] = ["--index-url", index.url]
        desk.run("--quick", *axis, axis="lib>=1.0.1")
        code = explained(desk, "--nightlies", "--matrix", "matrix.yaml", *sources)
    assert code["nightlies"] == ["lib-nightly 1.1.dev2", "lib-nightly 1.1.dev3"], code
