import pytest
from support.desk import PRINTS, Desk, edges, values


@pytest.mark.large
@pytest.mark.parametrize("fault", ["os.kill(os.getpid(), signal.SIGSEGV)", "2"], ids=["crash", "value"])
def test_nine_of_ten_searches_place_a_fault_that_strikes_three_runs_in_ten(tmp_path, fault):
    """Really random, so it is opt-in."""
    right = 0
    for number in range(10):
        desk, first_bad = Desk(tmp_path / str(number), tmp_path / f"cache-{number}"), 1 + number
        desk.plant(
            values(*["1"] * first_bad, *[f"{fault} if random.SystemRandom().random() < 0.3 else 1"] * (12 - first_bad))
        )
        desk.write(PRINTS)
        found = [(before, after, direction) for before, after, _, direction in edges(desk.run())]
        right += found == [(f"1.{first_bad - 1}", f"1.{first_bad}", "introduced")]
    print(f"{right} of 10 right")
    assert right >= 9
