"""Searches that must look past the first thing they find, on planted wheels."""

import pytest
from support.desk import PRINTS, edges, values

pytestmark = pytest.mark.usefixtures("unpacked_once")

QUICKLY = ("--quick", "--min-rate", "0.99", "--confidence", "0.5")


@pytest.mark.parametrize(
    ("history", "expected"),
    [
        ("2221", [("1.2", "1.3", "values", "fixed")]),
        ("1221", [("1.0", "1.1", "values", "introduced"), ("1.2", "1.3", "values", "fixed")]),
    ],
    ids=["the range starts bad", "came and went"],
)
def test_a_lone_bad_version_is_searched_on_both_sides(desk, history, expected):
    desk.plant(values(*history))
    desk.write(PRINTS)
    result = desk.run("--bad", "1.1", *QUICKLY)
    assert (result["outcome"], edges(result)) == ("found", expected)
    assert [each["status"] for each in result["versions"]] == ["bad" if value == "2" else "good" for value in history]


def test_a_lone_bad_version_that_is_like_all_others_is_not_reproduced(desk):
    desk.plant(values(*"111"))
    desk.write(PRINTS)
    result = desk.run("--bad", "1.1", *QUICKLY)
    assert result["outcome"] == "inconclusive"
    assert "lib 1.1 was called bad" in result["reason"]
    assert [each["status"] for each in result["versions"]] == ["tested"] * 3
