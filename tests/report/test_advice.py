import itertools
import random
from dataclasses import replace
from pathlib import Path

import pytest
from packaging.specifiers import SpecifierSet
from packaging.version import Version
from report.findings import amended, blamed, changes, finding, together

from bisect_env.compare.wording import describe
from bisect_env.model.finding import Change, Difference, Listing
from bisect_env.report import summary
from bisect_env.report.pinning import formats
from bisect_env.report.pinning.advice import advise


def terminal(found):
    return summary.lines(found, Path("out"))


@pytest.mark.parametrize(
    ("strip", "expected"),
    [
        ("++xx", "lib<=1"),
        ("+?x", "lib<=0"),
        ("xx++", "lib>=2"),
        ("++x++", "lib!=2.*"),
        ("+?x.x?+", "lib!=1.*,!=2.*,!=3.*,!=4.*,!=5.*"),
        ("x+x+x", "lib>=1,!=2.*,<=3"),
        ("x+x", "lib==1"),
        ("AABC", "lib<=1"),
        ("ABBA", "lib!=1.*,!=2.*"),
    ],
)
def test_the_pin_and_the_terminal_agree(strip, expected):
    assert advise(finding(strip)).line == expected
    assert formats.text(advise(finding(strip))).splitlines()[-1] == expected
    assert [line.split()[1] for line in terminal(finding(strip)) if line.startswith("Pin:")] == [expected]


def test_every_short_history_lets_in_the_good_and_shuts_out_the_bad_and_the_doubtful():
    values = ["1.9.3", "2.0", "2.0.post1", "2.0.1", "2.1.0rc1", "2.1.0"]
    for strip in map("".join, itertools.product("+x?", repeat=len(values))):
        if not {"+", "x"} <= set(strip):
            continue
        (pin,) = advise(finding(strip, values)).pins
        for at, value in enumerate(values):
            beside = strip[: at + 1].replace("?", "")[-1:] + strip[at:].replace("?", "")[:1]
            for build in (value, f"{value}+cpu"):
                allowed = SpecifierSet(pin.specifier).contains(build, prereleases=True)
                assert allowed == ("x" not in beside), (strip, pin.specifier, build)
        assert strip[values.index(pin.recommended)] == "+"


def test_no_wildcard_shuts_out_a_good_release_or_lets_in_a_bad_one():
    rng = random.Random(0)
    numbers = ["0.9", "1", "1.0.1", "1.0.1.1", "1.1", "1.1.1", "1.10", "1.10.0.2", "2.0.0", "10.0", "1!0.9", "1!1.1"]
    known = [number + end for number in numbers for end in ("", ".dev1", "rc1", ".post1", ".post1.dev2")]
    for _ in range(400):
        values = sorted(rng.sample(known, 8), key=Version)
        strip = "".join(rng.sample("++++xxxx", 8))
        (pin,) = advise(finding(strip, values, packages={"lib": Listing(tuple(known))})).pins
        allowed = [SpecifierSet(pin.specifier).contains(each, prereleases=True) for each in values]
        assert allowed == [mark == "+" for mark in strip], (values, strip, pin.specifier)


def test_releases_that_the_axis_left_out_are_shut_out_or_named():
    listing = Listing(("0.9", "1.0", "1.0.1", "1.1", "1.2", "1.3", "1.4"))
    advice = advise(finding("+x+", ["1.0", "1.2", "1.3"], packages={"lib": listing}))
    assert (advice.line, advice.pins[0].not_run) == ("lib!=1.0.1.*,!=1.1.*,!=1.2.*", ("0.9", "1.4"))
    assert "lib 0.9, 1.4, and any later release of lib" in " ".join(formats.remarks(advice))


def test_a_yanked_release_is_never_recommended():
    (pin,) = advise(finding("+.+x", yanked=[2])).pins
    assert (pin.specifier, pin.recommended, pin.not_run) == ("<2", "0", ("1",))
    assert advise(finding("x+x", yanked=[1])).pins == ()
    (pin,) = advise(amended(finding("x+"), culprits=(Change("dep", "7.1", "7.2", yanked=("7.2",)),))).pins
    assert (pin.requirement, pin.recommended) == ("dep>7.2", None)


@pytest.mark.parametrize(
    ("strip", "culprits", "more", "expected"),
    [
        ("+x", ["dep 7.1 7.2"], {}, "dep<=7.1"),
        ("+x", ["dep 7.2 7.1"], {}, "dep>=7.2"),
        ("+x", ["dep 7+cpu 8+cpu"], {}, "dep<=7"),
        ("+x", ["dep 7+cu118 7+cu121"], {}, "dep==7+cu118"),
        ("+x", ["dep 7 7+cpu"], {}, "dep===7"),
        ("+x", ["a 1 2, b 1 2, c 1 2"], {"cures": (("a", "b"), ("c",))}, "a<=1 and b<=1 or c<=1"),
        ("+x", ["a 1 2, b 3 4, c - 1"], {"coupled": (("a", "b", "c"),)}, "a<=1 and b<=3"),
        ("+x", ["python 3.11 3.12, a 1 2"], {"cures": (("python",), ("a",))}, "a<=1 or python<3.12"),
        ("+x", ["dep - 1"], {}, "lib<=0"),
        ("+x+", ["dep 1.1 1.2", "dep 1.3 1.4"], {}, "dep!=1.2.*,!=1.3.*"),
        ("+x+", ["lib 0 1", "dep 1.2 1.0"], {}, "dep<=1.0 or lib<=0"),
        ("+x+", ["dep 1 2", "dep 2 1"], {}, "dep<=1"),
        ("ABC", ["dep 1 2", "lib 1 2"], {}, "dep<=1 and lib<=1"),
        ("x+x", ["dep 4 5", "dep 2 3"], {}, ""),
    ],
)
def test_the_culprit_is_pinned(strip, culprits, more, expected):
    assert advise(blamed(finding(strip), *culprits, **more)).line == expected


def test_each_side_has_its_pin_where_nothing_says_which_is_right():
    advice = advise(finding("AABCC"))
    assert (advice.line, advice.newer.pins[0].requirement) == ("lib<=1", "lib>=3")
    assert "To keep the newer behaviour instead: lib>=3. Not proved" in " ".join(formats.remarks(advice))
    assert "To keep the newer behaviour instead: lib>=3 (not proved" in " ".join(terminal(finding("AABCC")))
    assert advise(finding("+x")).newer is None


def test_the_terminal_names_what_moved_and_the_warnings_that_went():
    moved = tuple(Difference(f"y{at}", "text", "a", "b") for at in range(7))
    for symptom, shown in [("values", moved[1:4]), ("exit", moved[:4])]:
        found = amended(finding("+x"), symptom=symptom, differences=moved, gone_warnings=("FutureWarning: n_init",))
        lines = [line.strip() for line in terminal(found)]
        assert [line for line in lines if "'a' -> 'b'" in line] == list(map(describe, shown))
        assert "Only on the good side: FutureWarning: n_init" in lines


def test_a_later_crash_does_not_vouch_for_changed_values():
    found = finding("ABx")
    versions = [replace(each, status="good") if each.value == "1" else each for each in found.versions]
    advice = advise(replace(found, versions=tuple(versions)))
    assert (advice.line, "older behaviour" in advice.purpose) == ("lib<=0", True)


@pytest.mark.parametrize(
    ("more", "why"),
    [({"settings": {"quick": True}}, "without --quick"), ({"stopped": "budget"}, "stopped first"), ({}, "single one")],
)
def test_an_unknown_culprit_is_owned_up_to(more, why):
    found = amended(finding("+x", **more), changes=changes("lib 0 1, dep 1 2"))
    cautions = " ".join(advise(found).cautions)
    assert ("The culprit is unknown" in cautions, why in cautions) == (True, True)
    assert "  Also different there, and not ruled out: dep 1 -> 2" in terminal(found)
    assert "lib 1, or what came with it," in formats.text(advise(found))
    assert not advise(amended(found, changes=changes("lib 0 1"))).cautions


def test_one_clean_run_does_not_clear_a_version_of_a_flaky_fault():
    found = amended(finding("x++"), flaky=True)
    versions = [replace(each, runs=14) if each.value == "1" else each for each in found.versions]
    (pin,) = advise(replace(found, versions=tuple(versions))).pins
    assert (pin.recommended, pin.not_run) == ("1", ("2",))


def test_cudnn_goes_by_its_wheel_where_it_has_one():
    found = finding("+x", ["9.1.0.70", "9.2.0.82"], axis="cudnn")
    assert [(each.kind, each.requirement) for each in advise(found).pins] == [("library", "cudnn<=9.1.0.70")]
    (pin,) = advise(amended(found, changes=changes("nvidia-cudnn-cu12 9.1.0.70 9.2.0.82"))).pins
    assert (pin.requirement, pin.recommended) == ("nvidia-cudnn-cu12<=9.1.0.70", "9.1.0.70")


def test_two_freeze_files_pin_what_matters_and_nothing_without_a_culprit():
    found = finding("+x", ["old.txt", "new.txt"], axis="environment")
    assert advise(blamed(found, "dep 1 2")).line == "dep<=1"
    assert [each.kind for each in advise(blamed(found, "dep - 2")).conditions] == ["absent"]
    assert (advise(found).line, "old.txt" in advise(found).conditions[0].text) == ("", True)


@pytest.mark.parametrize(
    "found",
    [
        finding("++"),
        finding("xx"),
        finding("+x", outcome="inconclusive"),
        amended(finding("+x"), finished=False),
        blamed(finding("+x", axis="env:MODE"), "MODE 0 1"),
        blamed(finding("+x", axis="image"), "image 0 1"),
        blamed(finding("+x"), "python 3.11 3.12"),
    ],
)
def test_no_constraint_is_invented(found):
    assert all(line.startswith("#") for line in formats.text(advise(found)).splitlines())


def grid(*rows):
    """A row for each version of dep."""
    along = [finding(row, held={"dep": str(at)}) for at, row in enumerate(rows)]
    columns = map("".join, zip(*rows, strict=True))
    return together(*along, *(finding(each, axis="dep", held={"lib": str(at)}) for at, each in enumerate(columns)))


def test_a_pin_for_a_grid_shuts_out_every_bad_cell():
    assert advise(grid("++", "+x")).line == "lib<=0 or dep<=0"
    assert advise(grid("++x", "+xx")).line == "lib<=0"
    rows = [blamed(finding("+x", held={"dep": at}), culprit) for at, culprit in [("0", "a 1 2"), ("1", "b 1 2")]]
    assert advise(together(*rows)).line == "a<=1 and dep==0"
    assert advise(together(rows[0], blamed(rows[1], "a 1 2"))).line == "a<=1"
    assert advise(grid("+x", "x+")).line == "lib<=0 and dep==0"
