"""Faults that depend on the seeded generators. The seeds are fixed, so nothing here is left to chance.

With seed 0, `random.random()` gives 0.84, 0.76, 0.42, 0.26. The first draw is below 0.3 with seeds 1, 3, 4, 8, 13...
"""

import json

import pytest
from support.desk import PRINTS, culprits, edges, releases, returning, values

pytestmark = pytest.mark.usefixtures("unpacked_once")

THOROUGHLY = ("--min-rate", "0.5")
QUICKLY = (*THOROUGHLY, "--quick")
WRONG_AT_TIMES = "2 if random.random() < 0.3 else 1"
ABORTS_AT_TIMES = "os.abort() if random.random() < 0.3 else 1"
DRAWS_AN_INPUT = "import lib, random\nx = random.random()\n"


def after_draws(count, expression):
    return returning(f"[random.random() for _ in range({count})] * 0 or ({expression})")


def functions(*expressions):
    return releases(*(f"import random\ndef f(x): return {expression}" for expression in expressions))


def has_note(result, words):
    return any(words in note for note in result["notes"])


def assert_the_bundle_reproduces(desk):
    done = desk.call("report", "out", "--out", "bundle", "--verify", "--backend", "venv")
    verification = json.loads((desk.folder / "bundle/bundle.json").read_text())["verification"]
    assert verification["outcome"] == "verified", done


@pytest.mark.parametrize(
    ("fault", "symptom", "labels"),
    [
        (WRONG_AT_TIMES, "values", ()),
        pytest.param(WRONG_AT_TIMES, "values", ("--good", "1.0", "--bad", "1.3"), marks=pytest.mark.large),
        (ABORTS_AT_TIMES, "crash", ("--good", "1.0", "--bad", "1.3")),
    ],
    ids=["value", "labelled value", "labelled crash"],
)
def test_a_fault_that_the_usual_seed_misses_is_found(desk, fault, symptom, labels):
    desk.plant(values("1", "1", fault, fault))
    desk.write(PRINTS)
    words = (*labels, *QUICKLY) if labels else THOROUGHLY  # one proof of a pin will do
    result = desk.run(*words)
    assert edges(result) == [("1.1", "1.2", symptom, "introduced")]
    assert result["boundaries"][0]["flaky"]
    assert has_note(result, "another seed for each run")
    again = desk.run(*words)
    assert (again["runs"], again["boundaries"]) == (0, result["boundaries"])
    assert_the_bundle_reproduces(desk)


@pytest.mark.large
def test_an_assertion_that_fails_for_some_inputs_has_its_culprit(desk):
    desk.plant(functions("x", "x", "x + (x < 0.3)"), name="dep")
    desk.plant(releases(*["from dep import f"] * 2), requires=lambda v: ["dep<1.1" if v == "1.0" else "dep"])
    desk.write(DRAWS_AN_INPUT + "print(x)\nassert lib.f(x) == x")
    result = desk.run(*THOROUGHLY)
    assert edges(result) == [("1.0", "1.1", "exit", "introduced")]
    assert culprits(result["boundaries"][0]) == [("dep", "1.1", "1.2")]
    assert desk.run(*THOROUGHLY)["runs"] == 0
    assert_the_bundle_reproduces(desk)


def test_a_fault_that_seed_0_shows_late_is_placed_where_it_begins_whatever_the_jobs(desk):
    desk.plant(functions("x", "x + (x < 0.3)", "x + (x < 0.9)"))
    desk.write(DRAWS_AN_INPUT + "assert lib.f(x) == x")
    assert edges(desk.run("--jobs", "3", *QUICKLY)) == [("1.0", "1.1", "exit", "introduced")]


@pytest.mark.large
def test_a_reference_shows_a_wrong_value_for_some_inputs_and_variants_share_their_seed(desk):
    desk.plant(functions("x", "x + (x < 0.3)"))
    desk.write(DRAWS_AN_INPUT + "def probe(mode): return [lib.f(x)] * 2\ndef reference(): return [x] * 2")
    assert edges(desk.run("--variants", "mode=a,b", *QUICKLY)) == [("1.0", "1.1", "values", "introduced")]
    assert_the_bundle_reproduces(desk)


@pytest.mark.large
def test_a_printed_result_that_is_wrong_for_some_inputs_is_searched_with_such_a_seed(desk):
    desk.plant(functions("x", "x", "x + (x < 0.3)"))
    desk.write(DRAWS_AN_INPUT + "print(lib.f(x))")
    result = desk.run(*QUICKLY)
    assert edges(result) == [("1.1", "1.2", "values", "changed")]
    assert has_note(result, "differ with seed 1, so the search was made again with that seed")
    assert desk.run(*QUICKLY)["runs"] == 0
    assert_the_bundle_reproduces(desk)


@pytest.mark.parametrize(
    ("fault", "symptom"), [(WRONG_AT_TIMES, "values"), pytest.param(ABORTS_AT_TIMES, "crash", marks=pytest.mark.large)]
)
def test_a_release_that_only_draws_more_is_no_boundary(desk, fault, symptom):
    """The fault begins at 1.1. With seed 0 it strikes in 1.2 alone."""
    desk.plant(releases(returning("1"), after_draws(0, fault), after_draws(3, fault)))
    desk.write(PRINTS)
    result = desk.run(*QUICKLY)
    assert edges(result) == [("1.0", "1.1", symptom, "introduced")]
    assert has_note(result, "With one fixed seed the result changed at 1.1 -> 1.2")
    assert desk.run(*QUICKLY)["runs"] == 0


@pytest.mark.parametrize(("fault", "outcome"), [(ABORTS_AT_TIMES, "everywhere"), (WRONG_AT_TIMES, "inconclusive")])
def test_a_fault_of_every_release_is_not_found_where_the_stream_shifts(desk, fault, outcome):
    desk.plant(releases(after_draws(0, fault), after_draws(3, fault)))
    desk.write(PRINTS)
    assert desk.run(*QUICKLY)["outcome"] == outcome


@pytest.mark.parametrize(
    "probe",
    [
        DRAWS_AN_INPUT + "print(lib.f(x), x < 0.2, random.SystemRandom().random())\nprint('again\\n' * int(x * 4))",
        DRAWS_AN_INPUT + "def probe(): return {'y': [lib.f(x)] * int(2 + x * 4), 'rare': x < 0.2}",
    ],
    ids=["printed", "returned"],
)
def test_random_results_that_every_release_shares_are_no_fault(desk, probe):
    """1.1 uses up one more number, on which nothing depends."""
    desk.plant(functions("x", "x + 0 * random.random()"))
    desk.write(probe)
    result = desk.run(*QUICKLY)
    assert (result["outcome"], has_note(result, "4 other seeds")) == ("none", True)
    assert desk.run(*QUICKLY)["runs"] == 0


@pytest.mark.parametrize("history", [("x", "x"), ("x", "x + 1 + 0 * random.random()")], ids=["none", "found"])
def test_draws_on_which_nothing_depends_cost_no_run(desk, history):
    desk.plant(functions(*history))
    desk.write(DRAWS_AN_INPUT + "def probe(): return lib.f(1)\ndef reference(): return 1")
    seeded, unseeded = desk.run(*QUICKLY), desk.run("--no-seed", *QUICKLY)
    assert (seeded["runs"], edges(seeded)) == (unseeded["runs"], edges(unseeded))


def test_a_boundary_between_equal_draws_needs_no_other_seed(desk):
    desk.plant(functions("x", "x + 1"))
    desk.write(DRAWS_AN_INPUT + "print(lib.f(x))")
    result = desk.run("--quick")
    assert (edges(result), result["runs"]) == ([("1.0", "1.1", "values", "changed")], 7 + 3 + 1)
    assert has_note(result, "Seeds were fixed")
