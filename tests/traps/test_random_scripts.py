"""A change is never `none`, and noise is never a boundary, however a script shows them."""

import pytest
from support.desk import Desk, releases
from traps import scripts

pytestmark = pytest.mark.usefixtures("unpacked_once")

QUICK = {*range(8), 294}
SEEDS = [pytest.param(seed, marks=() if seed in QUICK else pytest.mark.large) for seed in range(300)]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_planted_change_is_found_and_noise_is_not(seed, tmp_path):
    script, desk = scripts.make(seed), Desk(tmp_path / "desk", tmp_path / "cache")
    desk.plant(releases(*(f"INDEX = {index}" for index in range(scripts.VERSIONS))))
    desk.write(script.source)
    result = desk.run("--quick")
    expected = [f"1.{script.changes_at}"] if script.changes_at else []
    answer = result["outcome"], [each["after"] for each in result["boundaries"]]
    assert answer == ("found" if expected else "none", expected), (
        script.source,
        result["reason"],
        result["boundaries"],
    )
