from dataclasses import replace

import pytest

from bisect_env.model.finding import Boundary, Change, Device, Finding, Verdict
from bisect_env.report.advice import alternatives

STATUS = {"+": "good", "x": "bad"}


def finding(strip, yanked=(), culprits=()):
    """`strip` has a mark for each of the versions 0, 1, ...: + good, x bad, or a letter for a result."""
    versions = [
        Verdict("lib", str(at), STATUS.get(mark, "tested"), group=ord(mark), yanked=at in yanked)
        for at, mark in enumerate(strip)
    ]
    boundaries = [
        Boundary("lib", str(at), str(at + 1), (), "values", "changed", 0.99, "", culprits)
        for at in range(len(strip) - 1)
        if strip[at] != strip[at + 1]
    ]
    return Finding("found", "venv", Device("cpu", ""), tuple(boundaries), 0, 0, tuple(versions))


@pytest.mark.parametrize(
    ("strip", "expected"),
    [
        ("++xx", ["lib<=1"]),
        ("xx++", ["lib>=2"]),
        ("++x++", ["lib<=1", "lib>=3"]),
        ("x++x", ["lib>=1,<=2"]),
        ("x+x", ["lib==1"]),
        ("AABC", ["lib<=1"]),
        ("ABBA", ["lib<=0", "lib>=3"]),
    ],
)
def test_the_ranges_shut_out_every_bad_version(strip, expected):
    assert alternatives(finding(strip)) == expected


def test_a_yanked_release_is_never_recommended():
    assert alternatives(finding("++x", yanked=[1])) == ["lib<1"]
    assert alternatives(finding("x+x", yanked=[1])) == []
    assert alternatives(finding("x+", culprits=(Change("dep", "7.1", "7.2", yanked=("7.2",)),))) == ["dep>7.2"]


def test_the_culprit_is_pinned_and_not_the_axis():
    assert alternatives(finding("+x", culprits=(Change("dep", "7.1", "7.2"),))) == ["dep<=7.1"]
    assert alternatives(finding("+x", culprits=(Change("dep", "7.2", "7.1"),))) == ["dep>=7.2"]


def test_a_whole_cure_is_pinned():
    found = finding("+x", culprits=tuple(Change(name, "1", "2") for name in "abc"))
    boundary = replace(found.boundaries[0], cures=(("a", "b"), ("c",)))
    assert alternatives(replace(found, boundaries=(boundary,))) == ["a<=1 and b<=1"]


def test_a_window_that_another_package_closes_has_two_ways_out():
    found = finding("+x+")
    closing = replace(found.boundaries[1], culprits=(Change("dep", "1.2", "1.0"),))
    assert alternatives(replace(found, boundaries=(found.boundaries[0], closing))) == ["lib<=0", "dep<=1.0"]


def test_other_lines_of_a_grid_do_not_count():
    found = finding("+x")
    others = [replace(each, held={"env:A": "1"}) for each in finding("x+").versions]
    assert alternatives(replace(found, versions=(*found.versions, *others))) == ["lib<=0"]
