"""`run` and `sweep` on planted wheels."""

import pytest
from support.desk import FLAKY, PRINTS, edges, releases, returning, values

pytestmark = pytest.mark.usefixtures("unpacked_once")

CRASH = "os.kill(os.getpid(), signal.SIGSEGV)"
RAISES = "int('many')"
QUICKLY = ("--min-rate", "0.9")


def test_one_step_takes_few_environments(desk):
    desk.plant(values(*["1.5"] * 11, *["2.5"] * 5))
    desk.write(PRINTS)
    result = desk.run()
    assert edges(result) == [("1.10", "1.11", "values", "changed")]
    assert result["builds"] <= 4 + 3 + 5  # the bisection and its ends; spot checks, and the series that prove both pins
    assert (result["schema"], result["outcome"], result["backend"], result["device"]["kind"]) == (
        1,
        "found",
        "venv",
        "cpu",
    )
    assert result["boundaries"][0]["confidence"] >= 0.95


@pytest.mark.parametrize(
    ("history", "flags", "expected"),
    [
        (["1", "1", CRASH, "1", "1"], [], [("1.1", "1.2", "crash", "introduced"), ("1.2", "1.3", "crash", "fixed")]),
        (["1", "2", "2", "3"], [], [("1.0", "1.1", "values", "changed"), ("1.2", "1.3", "values", "changed")]),
        (["1", "2", "2"], ["--good", "1.2", "--bad", "1.0"], [("1.0", "1.1", "values", "fixed")]),
        (["1", "1", "2"], ["--good", "1.0", "--bad", "1.2"], [("1.1", "1.2", "values", "introduced")]),
        (["sys.exit(1)", "1"], [], [("1.0", "1.1", "exit", "fixed")]),
        (["1", "1", RAISES], [], [("1.1", "1.2", "error", "introduced")]),
        ([RAISES, RAISES, "1", "2"], [], [("1.2", "1.3", "values", "changed")]),
        (["1", "2", "[][0]", RAISES], ["--bad", "1.3", "--check", "error"], [("1.1", "1.3", "error", "introduced")]),
    ],
    ids=[
        "window",
        "two changes",
        "labelled fix",
        "labelled",
        "exit",
        "only an error",
        "unrelated error",
        "stated error",
    ],
)
def test_histories(desk, history, flags, expected):
    desk.plant(values(*history))
    desk.write(PRINTS)
    assert edges(desk.run(*flags)) == expected


def test_untestable_versions_widen_the_answer_and_an_end_moves_in(desk):
    desk.plant(
        values("1", "1", "sys.exit(125)", "1", "2", "2"), requires=lambda v: ["absent"] if v in ("1.3", "1.5") else []
    )
    desk.write(PRINTS)
    result = desk.run()
    assert edges(result) == [("1.1", "1.4", "values", "changed")]
    assert result["boundaries"][0]["untestable"] == ["1.2", "1.3"]
    assert "lib 1.5 cannot be tested, so that end moved in to 1.4." in result["notes"]


def test_noise_is_no_boundary(desk):
    desk.plant(values("0.1234567", "0.1234568", "0.1234566"))
    desk.write("""
        import datetime, tempfile, time, lib
        began = time.perf_counter()
        print("lib", lib.__version__, "at", datetime.datetime.now(), "in", tempfile.mkdtemp())
        print(lib.value(), float("nan"))
        print(time.perf_counter() - began)
    """)
    result = desk.run(*QUICKLY)
    assert result["outcome"] == "none"
    assert "version strings" in " ".join(result["notes"])


def test_everywhere_says_what_all_show(desk):
    desk.plant(values("1", "1", "1"))
    desk.write("import lib\nassert lib.value() == 2, 'not two'")
    result = desk.run()
    assert (result["outcome"], result["symptom"], result["reason"]) == ("everywhere", "exit", "AssertionError: not two")


@pytest.mark.parametrize(
    ("history", "probe", "flags", "reason"),
    [
        (["1", "1"], PRINTS, ["--good", "1.0", "--bad", "1.1"], "lib 1.1 was called bad"),
        (["1", "2"], "import lib\nx = lib.value()", [], "prints nothing"),
        (["sys.exit(125)", CRASH], PRINTS, ["--good", "1.0"], "lib 1.0 was called good and cannot be tested"),
        (["sys.exit(125)"] * 2, PRINTS, [], "no version of lib could be tested"),
        (["random.SystemRandom().random()"] * 2, PRINTS, [], "varies from run to run"),
        (["1"], PRINTS, [], "only one version"),
        (["1", "1"], "import lib\nprint(lib.__version__)", [], "prints nothing that is compared"),
    ],
    ids=["bad is not", "silent", "good untestable", "nothing testable", "unseeded", "one version", "versions only"],
)
def test_a_false_premise_is_inconclusive(desk, history, probe, flags, reason):
    desk.plant(values(*history))
    desk.write(probe)
    result = desk.run(*flags, *QUICKLY)
    assert (result["outcome"], result["boundaries"]) == ("inconclusive", [])
    assert reason in result["reason"]


@pytest.mark.parametrize("labels", [[], ["--bad", "1.2"]])
def test_a_jittering_result_that_jumps_is_a_boundary(desk, labels):
    desk.plant(values("0.5", "0.5", "5.0"))
    desk.write("import lib, os\nprint('done\\nloss', lib.value() + os.urandom(1)[0] / 1e5)")
    direction = "introduced" if labels else "changed"
    assert edges(desk.run(*labels, "--quick")) == [("1.1", "1.2", "values", direction)]


def test_a_broken_probe_stops_early_with_its_traceback(desk):
    desk.plant(values(*["1"] * 12))
    desk.write("import lib\nprint(lbi.value())")
    result = desk.run()
    assert (result["outcome"], result["builds"]) == ("inconclusive", 3)
    assert "line 2" in result["traceback"]
    assert "NameError" in result["reason"]


def test_variants_are_held_to_each_other(desk):
    desk.plant(releases("def f(mode): return 1.0", "def f(mode): return 1.0 if mode == 'eager' else 1.1"))
    desk.write("""
        # /// script
        # [tool.bisect-env]
        # variants = { mode = ["eager", "graph"] }
        # ///
        import lib
        def probe(mode, scale):
            return {"same": 1.0, "y": scale * lib.f(mode)}
    """)
    result = desk.run("--param", "scale=2")
    assert edges(result) == [("1.0", "1.1", "variants", "introduced")]
    difference = result["boundaries"][0]["difference"]
    assert (difference["output"], difference["abs_error"]) == ("y", pytest.approx(0.2))


def test_results_that_never_repeat_are_unstable(desk):
    desk.plant(values("0.5", "0.5", "random.SystemRandom().random()", "random.SystemRandom().random()"))
    desk.write(PRINTS)
    assert edges(desk.run("--quick", *FLAKY)) == [("1.1", "1.2", "unstable", "introduced")]


def test_a_flaky_crash_needs_no_flag(desk):
    """The plant keeps a count outside the run, so that it fails exactly every third time."""
    count = str(desk.folder / "count")
    flaky = returning(f"{CRASH} if open({count!r}, 'a').write('.') and os.path.getsize({count!r}) % 3 == 0 else 1")
    desk.plant(releases(*[returning("1")] * 3, *[flaky] * 3))
    desk.write(PRINTS)
    result = desk.run("--quick", "--writable", ".", *FLAKY)
    assert edges(result) == [("1.2", "1.3", "crash", "introduced")]
    (boundary,) = result["boundaries"]
    assert boundary["flaky"]
    assert 0 == boundary["hits_before"]["hits"] < boundary["hits_after"]["hits"] < boundary["hits_after"]["runs"]


def test_a_printed_cost_is_a_metric(desk):
    desk.plant(values(*(f"{cost} * random.SystemRandom().uniform(1, 1.2)" for cost in (3, 3, 40, 40))))
    desk.write("import lib\nprint('cost', lib.value())")
    assert edges(desk.run("--metric", r"cost (\S+)")) == [("1.1", "1.2", "metric", "introduced")]


def test_memory_growth_is_a_metric(desk):
    desk.plant(values("1", "len(b'x' * 200_000_000) > 0"))
    desk.write("import lib\nlib.value()")
    assert edges(desk.run("--metric", "memory")) == [("1.0", "1.1", "metric", "introduced")]


def test_sweep_tests_every_version_whatever_the_jobs(desk):
    desk.plant(values(*"112211"))
    desk.write(PRINTS)
    result = desk.run("--jobs", "3", command="sweep")
    assert [(before, after) for before, after, *_ in edges(result)] == [("1.1", "1.2"), ("1.3", "1.4")]
    assert result["builds"] == 6


def test_the_next_axis_is_searched_when_the_first_shows_nothing(desk):
    desk.plant(values(*["os.environ['MODE'] == 'c'"] * 2))
    desk.write(PRINTS)
    result = desk.run("--axis", "env:MODE=a,b,c", *QUICKLY)
    assert edges(result) == [("b", "c", "values", "changed")]
    assert result["boundaries"][0]["held"] == {"lib": "1.1"}


def test_a_sweep_over_two_axes_tests_every_cell_once(desk):
    desk.plant(values("False", "os.environ['MODE'] == 'b'"))
    desk.write(PRINTS)
    result = desk.run("--axis", "env:MODE=a,b", *QUICKLY, command="sweep")
    assert result["builds"] == 4
    assert [(each["before"], each["after"], *each["held"].values()) for each in result["boundaries"]] == [
        ("1.0", "1.1", "b"),
        ("a", "b", "1.1"),
    ]


def test_values_that_change_under_a_crash_are_not_recommended(desk):
    desk.plant(values("1", CRASH, "2"))
    desk.write(PRINTS)
    out = desk.ask("run", "--good", "1.0", "--bad", "1.2").out
    assert "Pin: lib<=1.0 (proved)" in out
    assert "lib 1.0 -> 1.2: wrong values, introduced" in out


@pytest.mark.parametrize(
    ("history", "labels"),
    [(["1", CRASH, "1"], ["--bad", "1.2"]), ([CRASH, "1"], ["--good", "1.0", "--bad", "1.1"])],
    ids=["another fault", "labels reversed"],
)
def test_other_boundaries_do_not_stand_in_for_the_stated_fault(desk, history, labels):
    desk.plant(values(*history))
    desk.write(PRINTS)
    result = desk.run(*labels, *QUICKLY)
    assert (result["outcome"], "was called bad" in result["reason"], bool(edges(result))) == (
        "inconclusive",
        True,
        True,
    )


def test_only_what_the_good_end_gives_is_recommended(desk):
    desk.plant(values(*"123"))
    desk.write(PRINTS)
    assert "Pin: lib>=1.2 (" in desk.ask("run", "--good", "1.2", "--bad", "1.0").out


@pytest.mark.parametrize("texts", [("2024-01-01 01:00:00", "2025-06-09 02:00:00"), ("limit=0.5", "limit=0.6")])
def test_returned_text_is_a_result(desk, texts):
    desk.plant(values(*map(repr, texts)))
    desk.write("import lib\ndef probe():\n    return lib.value()")
    assert edges(desk.run()) == [("1.0", "1.1", "values", "changed")]


def test_the_likely_answer_is_said_once_before_it_is_confirmed(desk):
    desk.plant(values(1, 1, 2, 2))
    desk.write(PRINTS)
    before, said, after = desk.ask("run", "--quick").err.partition("not confirmed yet: a change at lib 1.1 -> 1.2\n")
    assert said and "to rule out chance" in after and "Likely" not in after and before.count("Likely") == 1
