"""The guilty dependency, and the switch that cures."""

import math
import sys

import pytest
from support.desk import PRINTS, culprits, edges, releases, returning, values
from support.index import LoopbackIndex
from support.wheels import make_wheel

pytestmark = pytest.mark.usefixtures("unpacked_once")

USES_DEP = "import dep\ndef value(): return dep.value()"


def freeze_files(desk, good, bad):
    for name, versions in (("old.txt", good), ("new.txt", bad)):
        desk.write("".join(f"{package}=={version}\n" for package, version in versions.items()), name)
    return desk.run("--good", "old.txt", "--bad", "new.txt", axis=None)


def test_the_axis_is_guilty_when_no_dependency_is(desk):
    desk.plant(values("1", "1"), name="dep")
    desk.plant(values("1", "2"), requires=lambda version: [f"dep<={version}"])
    desk.write(PRINTS)
    assert culprits(desk.run()["boundaries"][0]) == [("lib", "1.0", "1.1")]


def test_a_dependency_is_blamed_and_bisected(desk):
    desk.plant(values(*"111122"), name="dep")
    desk.plant(releases(USES_DEP, USES_DEP), requires=lambda version: ["dep<1.1" if version == "1.0" else "dep"])
    desk.write(PRINTS)
    assert culprits(desk.run()["boundaries"][0]) == [("dep", "1.3", "1.4")]
    assert "Pin: dep<=1.3" in desk.ask("run").out
    assert desk.run("--quick")["boundaries"][0]["culprits"] == []


def test_a_dependency_that_cannot_go_back_goes_as_near_as_it_may(desk):
    """The resolver refuses 1.0, and the import refuses 1.1."""
    desk.plant(values(*"111122"), name="dep")
    checks = "import dep\nif dep.__version__ < '1.2': raise ImportError('too old')\n"
    desk.plant(releases(USES_DEP, checks + USES_DEP), requires=lambda v: ["dep==1.0" if v == "1.0" else "dep>=1.1"])
    desk.write(PRINTS)
    assert culprits(desk.run()["boundaries"][0]) == [("dep", "1.3", "1.4")]


def test_packages_that_pin_each_other_are_named_as_a_group(desk):
    desk.plant(values("1", "2"), name="dep")
    desk.plant(releases(USES_DEP, USES_DEP), requires=lambda version: [f"dep=={version}"])
    desk.write(PRINTS)
    (boundary,) = desk.run()["boundaries"]
    assert (culprits(boundary), boundary["coupled"]) == (
        [("lib", "1.0", "1.1"), ("dep", "1.0", "1.1")],
        [["lib", "dep"]],
    )


def test_one_among_many_takes_few_swaps(desk):
    names = [f"pkg{number}" for number in range(16)]
    for name in names:
        desk.plant(values("1", "2" if name == "pkg11" else "1"), name=name)
    desk.write(f"print([__import__(name).value() for name in {names}])")
    result = freeze_files(desk, dict.fromkeys(names, "1.0"), dict.fromkeys(names, "1.1"))
    assert edges(result) == [("old.txt", "new.txt", "values", "introduced")]
    assert culprits(result["boundaries"][0]) == [("pkg11", "1.0", "1.1")]
    assert result["builds"] <= 2 + math.log2(len(names)) + 2


def test_two_changes_that_are_guilty_only_together(desk):
    for name in ("one", "two", "idle"):
        desk.plant(values("False", "False", "True"), name=name)
    desk.write("import one, two\nassert not (one.value() and two.value())")
    result = freeze_files(desk, *(dict.fromkeys(("one", "two", "idle"), version) for version in ("1.0", "1.2")))
    (boundary,) = result["boundaries"]
    assert (sorted(culprits(boundary)), len(boundary["cures"])) == ([("one", "1.1", "1.2"), ("two", "1.1", "1.2")], 2)


def test_a_package_that_is_merely_there_can_be_guilty(desk):
    desk.plant(values("bool(__import__('importlib.util').util.find_spec('speedup'))", "None"))
    desk.plant(values("1"), name="speedup")
    desk.write(PRINTS)
    result = freeze_files(desk, {"lib": "1.0"}, {"lib": "1.0", "speedup": "1.0"})
    assert culprits(result["boundaries"][0]) == [("speedup", None, "1.0")]


def test_only_switches_that_cure_are_listed(desk):
    fast = "def f(size, layers): return size + (layers > 1 and 'SAFE' not in __import__('os').environ)"
    desk.plant(releases("def f(size, layers): return size + (size == 7)", fast))
    desk.write("import lib\ndef probe(size=1, layers=3):\n    return lib.f(size, layers) * layers")
    tries = ["SAFE=1", "OTHER=1", "layers=1", "size=2", "size=oops"]
    (boundary,) = desk.run(*(f"--try={each}" for each in tries))["boundaries"]
    assert boundary["cured_by"] == ["SAFE=1", "layers=1"]
    assert list(boundary["tried"].values()) == ["cured", "still-bad", "cured", "still-bad", "refused"]


@pytest.mark.parametrize(("error_left", "cured_by"), [(1e-7, ["dtype=d"]), (1e-3, [])])
def test_a_switch_to_float64_is_held_to_the_tolerance_of_the_fault(desk, error_left, cured_by):
    desk.plant(values("0.0", "1e-3"))
    desk.write(f"""
        import array, lib
        def probe(mode="a", dtype="f"):
            error = lib.value() if dtype == "f" else {error_left} * bool(lib.value())
            return array.array(dtype, [1 + error * (mode == "b"), 0.5])
    """)
    result = desk.run("--variants", "mode=a,b", "--try", "dtype=d")
    assert edges(result) == [("1.0", "1.1", "variants", "introduced")]
    assert result["boundaries"][0]["cured_by"] == cured_by


def test_a_frameworks_own_switches_are_tried_for_everywhere_too(desk):
    desk.plant(releases(*["FUSED = True\n" + returning("FUSED")] * 2))
    desk.write("import lib\nassert not lib.value()")
    desk.write(
        """
        frameworks:
          lib:
            switches:
              - {name: fusion off, after-import: {lib: lib.FUSED = False}}
              - {env: {LIB_THREADS: 1}}
        """,
        "matrix.yaml",
    )
    result = desk.run("--matrix", "matrix.yaml")
    assert (result["outcome"], result["cured_by"]) == ("everywhere", ["fusion off"])
    assert result["tried"]["LIB_THREADS=1"] == "still-bad"


def test_a_listed_axis_is_bisected_between_its_values(desk):
    desk.plant(values(*"11122"))
    desk.write(PRINTS)
    (boundary,) = desk.run(axis="lib=1.0,1.4")["boundaries"]
    assert (boundary["before"], boundary["after"], culprits(boundary)) == ("1.0", "1.4", [("lib", "1.2", "1.3")])


def test_a_timing_in_the_output_hides_no_cure(desk):
    desk.plant(values("1", "2"), name="dep")
    desk.plant(releases(USES_DEP, USES_DEP), requires=lambda version: [f"dep<={version}"])
    desk.write(PRINTS + "print(__import__('random').SystemRandom().random())")
    assert culprits(desk.run()["boundaries"][0]) == [("dep", "1.0", "1.1")]


def test_instability_everywhere_has_its_cure(desk):
    desk.plant(values(*["[0.5 if 'SEEDED' in os.environ else random.SystemRandom().random()] * 2"] * 2))
    desk.write("import lib\ndef probe():\n    return {'y': lib.value()}")
    result = desk.run("--try", "SEEDED=1", "--try", "OTHER=1")
    assert (result["outcome"], result["symptom"], result["cured_by"]) == ("everywhere", "unstable", ["SEEDED=1"])


def test_a_cost_that_rises_twice_has_two_boundaries_with_their_culprits(desk):
    desk.plant(values("1", "10", "10"), name="dep")
    own = [f"import dep\ndef value(): return {factor} * dep.value()" for factor in (1, 1, 10)]
    desk.plant(releases(*own), requires=lambda version: [f"dep<={version}"])
    desk.write(PRINTS)
    result = desk.run("--metric", r"(\d+)")
    assert [edge[2:] for edge in edges(result)] == [("metric", "introduced")] * 2
    assert list(map(culprits, result["boundaries"])) == [[("dep", "1.0", "1.1")], [("lib", "1.1", "1.2")]]


def test_python_is_blamed_where_a_release_needs_a_newer_one(desk):
    minor = sys.version_info[1]
    source = {"lib.py": returning("sys.version_info[1]")}
    with LoopbackIndex() as index:
        index.add(make_wheel(desk.wheels, "lib", "1.0", source), f"{2011 + minor}-06-01")
        index.add(
            make_wheel(desk.wheels, "lib", "1.1", source, requires_python=f">=3.{minor}"), f"{2012 + minor}-06-01"
        )
        desk.write(PRINTS)
        desk.flags[-2:] = ["--index-url", index.url]
        assert culprits(desk.run()["boundaries"][0]) == [("python", f"3.{minor - 1}", f"3.{minor}")]


def test_a_dependency_that_cures_part_of_the_way_back_clears_the_axis(desk):
    """Taking lib back cures as well, since the old one never calls dep."""
    desk.plant(values(*"11122"), name="dep")
    desk.plant(releases(returning("1"), USES_DEP), requires=lambda v: ["dep" if v == "1.0" else "dep>=1.1"])
    desk.write(PRINTS)
    with LoopbackIndex() as index:
        for wheel in desk.wheels.iterdir():
            index.add(wheel, "2024-01-01" if "-1.0-" in wheel.name else "2024-06-01")
        desk.flags[-2:] = ["--index-url", index.url]
        assert culprits(desk.run()["boundaries"][0]) == [("dep", "1.2", "1.3")]


def test_a_group_is_bisected_by_its_lead(desk):
    desk.plant(values(*"11122"), name="core")
    uses_core = USES_DEP.replace("dep", "core")
    desk.plant(releases(*[uses_core] * 5), name="api", requires=lambda version: [f"core=={version}"])
    desk.write("import api\nprint(api.value())")
    (boundary,) = freeze_files(desk, {"api": "1.0", "core": "1.0"}, {"api": "1.4", "core": "1.4"})["boundaries"]
    assert (culprits(boundary), len(boundary["coupled"])) == ([("api", "1.2", "1.3"), ("core", "1.2", "1.3")], 1)


def test_a_freeze_file_may_break_what_its_packages_declare(desk):
    desk.plant(values(*"1122"), name="dep")
    desk.plant(values("0", "0"), name="idle")
    desk.plant(releases(USES_DEP), requires=lambda _: ["dep<1.1"])
    desk.write(PRINTS)
    result = freeze_files(
        desk, {"lib": "1.0", "dep": "1.0", "idle": "1.0"}, {"lib": "1.0", "dep": "1.3", "idle": "1.1"}
    )
    assert culprits(result["boundaries"][0]) == [("dep", "1.1", "1.2")]
    assert "conflict" in result["versions"][1]["notes"][0]


def test_more_jobs_change_no_answer(desk):
    desk.plant(values("1", "1", "1 if 'SAFE' in os.environ else 2"))
    desk.write(PRINTS)
    alone, together = (desk.run("--try=SAFE=1", "--try=OTHER=1", "--fresh", "--jobs", jobs) for jobs in (1, 8))
    counts = dict.fromkeys(("confidence", "hits_before", "hits_after"))  # spare workers make more runs
    assert [each | counts for each in together["boundaries"]] == [each | counts for each in alone["boundaries"]]


def test_two_files_of_one_version_are_a_difference(desk):
    desk.plant(values("0", "0"), name="idle")
    urls = [make_wheel(desk.folder / side, "lib", "1.0", {"lib.py": returning(side)}).as_uri() for side in "12"]
    for name, url, idle in zip(("old.txt", "new.txt"), urls, ("1.0", "1.1"), strict=True):
        desk.write(f"lib @ {url}\nidle=={idle}", name)
    desk.write(PRINTS)
    (boundary,) = desk.run("--good", "old.txt", "--bad", "new.txt", axis=None)["boundaries"]
    assert culprits(boundary) == [("lib", *urls)]


def test_a_wrong_value_is_no_cure_for_a_crash(desk):
    desk.plant(values("1.0", "9.0 if 'OTHER' in os.environ else os.abort()"))
    desk.write("import lib\ndef probe(): return lib.value()\ndef reference(): return 1.0")
    assert desk.run("--try", "OTHER=1")["boundaries"][0]["tried"] == {"OTHER=1": "refused"}


def test_another_exception_in_a_mixture_is_no_evidence(desk):
    desk.plant(releases("", returning("1"), returning("int('x')")), name="dep")
    desk.plant(releases(returning("1"), USES_DEP), requires=lambda version: ["dep<1.1" if version == "1.0" else "dep"])
    desk.write(PRINTS)
    (boundary,) = desk.run("--min-rate", "0.9")["boundaries"]
    assert (boundary["symptom"], culprits(boundary)) == ("error", [("dep", "1.1", "1.2")])


@pytest.mark.parametrize(("history", "expected"), [("133122", ("1.3", "1.4")), ("113322", ("1.1", "1.2"))])
def test_a_third_result_inside_a_culprit(desk, history, expected):
    desk.plant(values(*history), name="dep")
    desk.write("import dep\nprint(dep.value())")
    assert culprits(freeze_files(desk, {"dep": "1.0"}, {"dep": "1.5"})["boundaries"][0]) == [("dep", *expected)]
