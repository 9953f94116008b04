import pytest

from bisect_env.model.finding import Boundary, Change, Device, Finding, Verdict
from bisect_env.report.advice import safe_ranges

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
    assert safe_ranges(finding(strip)) == {"lib": expected}


def test_a_yanked_release_is_never_recommended():
    assert safe_ranges(finding("++x", yanked=[1])) == {"lib": ["lib<=1,!=1"]}


def test_the_culprit_is_pinned_and_not_the_axis():
    assert safe_ranges(finding("+x", culprits=(Change("dep", "7.1", "7.2"),))) == {"dep": ["dep<=7.1"]}
    assert safe_ranges(finding("+x", culprits=(Change("dep", "7.2", "7.1"),))) == {"dep": ["dep>=7.2"]}
