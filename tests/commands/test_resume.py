"""The store, and budgets."""

import pytest
from support.desk import edges, returning, values
from support.wheels import make_wheel

STEP = [("1.5", "1.6", "values", "changed")]
SHORT = "lib=1.5,1.6"


@pytest.fixture
def desk(desk):
    desk.plant(values(*["1.0"] * 6, *["1.01"] * 3))
    desk.write("1", "scale.txt")
    desk.write("import lib\nprint('%.4f' % (lib.value() * int(open('scale.txt').read())))")
    return desk


def test_only_a_change_in_what_runs_makes_it_run_again(desk):
    first = desk.run(axis=SHORT)
    again = desk.run(axis=SHORT)
    assert (again["runs"], again["builds"], again["boundaries"]) == (0, first["builds"], first["boundaries"])
    desk.write("no part of the probe", "notes.txt")
    assert desk.run("--rtol", "1e-3", axis=SHORT)["runs"] == 0
    assert desk.run("--fresh", axis=SHORT)["runs"] == first["runs"]
    desk.write("2", "scale.txt")
    assert desk.run(axis=SHORT)["runs"] == first["runs"]
    desk.write("import lib\nprint(lib.value() * 1.25)")
    assert desk.run(axis=SHORT)["runs"] == first["runs"]


def test_a_rebuilt_wheel_runs_again(desk):
    assert edges(desk.run()) == STEP
    desk.plant(values(*["1.0"] * 7))
    assert edges(desk.run()) == [("1.6", "1.7", "values", "changed")]


def test_a_budget_ends_with_the_narrowest_range_and_a_larger_one_carries_on(desk):
    short = desk.run("--max-builds", "3")
    (boundary,) = short["boundaries"]
    assert (short["outcome"], short["builds"]) == ("inconclusive", 3)
    assert (boundary["before"], boundary["after"], boundary["finished"]) == ("1.4", "1.8", False)
    assert boundary["untested"] == ["1.5", "1.6", "1.7"]
    rest = desk.run("--max-builds", "9")
    assert edges(rest) == STEP
    assert short["runs"] + rest["runs"] <= desk.run("--fresh")["runs"] + 1  # the one that checks the stored runs


def test_no_time_starts_nothing(desk):
    result = desk.run("--max-time", "0.000001")
    assert (result["outcome"], result["runs"]) == ("inconclusive", 0)
    assert "--max-time" in result["reason"]


def test_prune_keeps_the_runs_unless_told(desk):
    desk.env["DOCKER_HOST"] = f"unix://{desk.folder.parent}/no.sock"
    desk.flags.append("--quick")
    desk.run(axis=SHORT)
    assert desk.call("cache", "--json").json["bytes"]["packages"] > 0
    assert desk.call("cache", "prune", "--json").json["bytes"]["packages"] == 0
    assert desk.run(axis=SHORT)["runs"] == 0
    assert desk.call("cache", "prune", "--all", "--json").json["bytes"]["store"] == 0
    assert desk.run(axis=SHORT)["runs"] > 0


def test_a_wheel_that_is_named_by_path_is_read_again(desk):
    desk.write("import dep, lib\nprint(lib.value() * dep.FACTOR)")
    for factor, outcome in [(100, "found"), (0, "none")]:
        wheel = make_wheel(desk.folder, "dep", "1.0", {"dep.py": f"FACTOR = {factor}"})
        assert (
            desk.run("--with", f"dep @ {wheel.as_uri()}", "--min-rate", "0.9", axis="lib=1.5,1.6")["outcome"] == outcome
        )


def test_a_kill_from_outside_is_not_remembered(desk):
    flag = desk.write("", "killer")
    desk.plant({"1.8": returning(f"os.kill(os.getpid(), signal.SIGTERM) if os.path.exists({str(flag)!r}) else 5")})
    assert desk.run(axis="lib>=1.7")["versions"][-1]["status"] == "untestable"
    flag.unlink()
    assert desk.run(axis="lib>=1.7")["outcome"] == "found"
