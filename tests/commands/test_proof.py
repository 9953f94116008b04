"""The pin is run before it is given, and narrowed until it holds."""

import pytest
from support.desk import PRINTS, edges, releases, returning, values
from support.index import LoopbackIndex

pytestmark = pytest.mark.usefixtures("unpacked_once")

QUICKLY = ("--min-rate", "0.99")
GOOD, WRONG, CRASHES, RAISES = map(returning, ("1", "2", "os.abort()", "int('x')"))
USES_DEP = "import dep\ndef value(): return dep.value()"


def pin(result, side="pin"):
    return [each["name"] + each["specifier"] for each in result[side]["pins"]], result[side]["proved"]


def test_releases_that_raise_are_kept_out_even_beyond_the_labels(desk):
    desk.plant(releases(CRASHES, GOOD, RAISES, GOOD, GOOD, RAISES))
    desk.write(PRINTS)
    labels = ("--bad", "1.0", "--good", "1.3", *QUICKLY)
    assert pin(desk.run(*labels)) == (["lib>=1.1,!=1.2.*,<=1.4"], True)
    assert desk.run(*labels)["runs"] == 0


def test_a_second_fault_is_found_behind_a_dependency_unless_the_budget_ends(desk):
    desk.plant(releases(GOOD, WRONG), name="dep")
    desk.plant(releases(USES_DEP, USES_DEP, WRONG), requires=lambda v: ["dep<1.1" if v == "1.0" else "dep"])
    desk.write("import lib\nassert lib.value() == 1")
    short = desk.run("--max-builds", "4", *QUICKLY)
    assert (short["outcome"], short["stopped"], pin(short)) == ("found", "budget", (["dep<=1.0"], False))
    assert pin(desk.run(*QUICKLY)) == (["dep<=1.0", "lib<=1.1"], True)


def test_the_search_goes_on_from_a_series_that_lacks_the_fix(desk):
    good = dict.fromkeys(["1.0.1", "1.0.2", "1.0.3", "1.0.4", "1.1.1"], GOOD)
    desk.plant({"1.0.0": CRASHES, "1.1.0": CRASHES, **good})
    desk.write(PRINTS)
    result = desk.run(*QUICKLY)
    assert [edge[:2] for edge in edges(result)] == [("1.0.0", "1.0.1"), ("1.0.4", "1.1.0"), ("1.1.0", "1.1.1")]
    assert pin(result) == (["lib>=1.0.1,!=1.1.0.*"], True)


def test_two_files_get_the_companion_and_the_change_that_a_crash_hid(desk):
    desk.plant(releases("NAME = 1", ""), name="dep")
    desk.plant(releases(f"from dep import NAME\n{GOOD}", CRASHES), requires=lambda _: ["dep"])
    desk.plant(values("1", "2"), name="other")
    desk.write("import lib, other\nprint(lib.value(), other.value())")
    for name, version in (("old.txt", "1.0"), ("new.txt", "1.1")):
        desk.write("".join(f"{each}=={version}\n" for each in ("lib", "dep", "other")), name)
    pins, proved = pin(desk.run("--good", "old.txt", "--bad", "new.txt", *QUICKLY, axis=None))
    assert (sorted(pins), proved) == (["dep<=1.0", "lib<=1.0", "other<=1.0"], True)


def test_each_side_is_proved_with_todays_dependencies(desk):
    """dep 1.1 came out after every release of lib, so the search never meets it."""
    desk.plant(releases("NAME = 1", ""), name="dep")
    desk.plant(releases(f"from dep import NAME\n{GOOD}", WRONG), requires=lambda _: ["dep"])
    desk.write(PRINTS)
    with LoopbackIndex() as index:
        for wheel in desk.wheels.iterdir():
            index.add(wheel, "2024-06-01" if wheel.name.startswith("dep-1.1") else "2024-01-01")
        desk.flags[-2:] = ["--index-url", index.url]
        quick, whole = desk.run("--quick", *QUICKLY), desk.run(*QUICKLY)
    assert (pin(quick), "--quick" in quick["pin"]["proof"]) == ((["lib<=1.0"], False), True)
    assert (pin(whole), pin(whole, "newer_pin")) == ((["lib<=1.0", "dep<=1.0"], True), (["lib>=1.1"], True))
