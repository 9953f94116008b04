"""What the answer and the progress lines say of each observation, and the controls that stand behind them."""

import re

import pytest
from support.desk import FLAKY, PRINTS, edges, releases, returning, values

pytestmark = pytest.mark.usefixtures("unpacked_once")


def test_the_answer_names_what_moved_and_the_warning_that_went(desk):
    warning = "import warnings\nwarnings.warn('the default of n_init will change', FutureWarning)\n"
    desk.plant(releases(warning + "AUC, LOSS = 0.7861, 0.5", "AUC, LOSS = 0.7924, 1.5"))
    desk.write("import lib\nprint(f'auc: {lib.AUC:.4f}, rows: 7')\nprint({'loss': lib.LOSS})")
    lines = [line.strip() for line in desk.ask("run", "--quick").out.splitlines()]
    assert lines[1:3] == ["loss 0.5 -> 1.5 (line 2 of stdout)", "auc 0.7861 -> 0.7924 (line 1 of stdout)"]
    assert "Only on the good side: FutureWarning: the default of n_init will change" in lines


def test_each_result_keeps_its_letter(desk):
    desk.plant(values("1.5", "1.5", "2.5", "3.5"))
    desk.write(PRINTS)
    letters = dict(re.findall(r"lib (\S+): result (\w+)", desk.ask("run", "--quick").err))
    assert letters["1.0"] == letters["1.1"]
    assert len({letters[each] for each in ("1.1", "1.2", "1.3")}) == 3


def test_progress_does_not_call_a_loss_of_precision_bad_and_shows_the_real_error(desk):
    desk.plant(values("1.0002, 1.0002", "1.0002, 1.0002", "1.0002, 1.63"))
    desk.write("import lib\ndef probe(): return dict(zip('ab', lib.value()))\ndef reference(): return dict(a=1., b=1.)")
    done = desk.ask("run", "--quick")
    assert re.findall(r"lib (\S+): (?:now read as )?bad", done.err) == ["1.2"]
    assert "lib 1.2: bad: b 1.0 -> 1.63" in done.err


def test_a_probe_that_shows_nothing_is_told_so_at_once(desk):
    desk.plant(values(*"123456"))
    desk.write("import lib\nresult = lib.value()")
    done = desk.ask("run", "--json", *FLAKY)
    assert (done.json["outcome"], done.json["runs"]) == ("inconclusive", 6)
    assert done.err.partition("prints nothing")[0].count("result A") <= 2


@pytest.mark.parametrize("shows", ["", "print(f'fit took {time.time() - began:.4f} s')"])
def test_a_bad_end_that_is_only_slower_is_searched_by_time(desk, shows):
    pauses = (0.01, 0.1) if shows else (0, 0.8)
    desk.plant(values(*(f"time.sleep({pause}) or 7" for pause in pauses)))
    desk.write(f"import lib, time\nbegan = time.time()\nprint(lib.value())\n{shows}")
    result = desk.run("--good", "1.0", "--bad", "1.1", "--quick")
    assert edges(result) == [("1.0", "1.1", "metric", "introduced")]
    assert ("fit" if shows else "time") in result["settings"]["metric"]


def test_an_exception_that_turns_into_nan_is_no_fix(desk):
    desk.plant(releases("def value(): raise ValueError('singular')", returning("float('nan')")))
    desk.write(PRINTS)
    result = desk.run("--quick")
    assert edges(result) == [("1.0", "1.1", "error", "changed")]
    assert [each["status"] for each in result["versions"]] == ["bad", "bad"]


def test_a_nan_that_the_user_calls_good_is_good(desk):
    desk.plant(values("float('nan')", "0.0"))
    desk.write(PRINTS)
    assert edges(desk.run("--good", "1.0", "--bad", "1.1", "--quick")) == [("1.0", "1.1", "values", "introduced")]


def test_a_change_under_a_crash_has_its_own_boundary(desk):
    desk.plant(releases("X, OK = 1.5, True", "X, OK = 1.5, False", "X, OK = 2.5, False"))
    desk.write("import lib, os\nprint('x', lib.X)\nif not lib.OK: os.abort()\nprint('done')")
    result = desk.run()
    assert edges(result) == [("1.0", "1.1", "crash", "introduced"), ("1.1", "1.2", "values", "changed")]
    assert result["boundaries"][1]["detail"].startswith("x 1.5 -> 2.5")


def test_what_versions_showed_before_they_raised_places_a_change_among_them(desk):
    desk.plant(releases("X, N = 1.5, 1", "X, N = 1.5, 0", "X, N = 2.5, 0", "X, N = 2.5, 1"))
    desk.write("import lib\nprint('x', lib.X)\nprint(1 / lib.N)")
    result = desk.run("--quick")
    assert edges(result) == [("1.0", "1.3", "values", "changed")]
    assert any(note.endswith("between lib 1.1 and 1.2.") for note in result["notes"])


def test_a_result_that_was_saved_before_the_search_is_no_reason_for_none(desk, tmp_path):
    (saved := tmp_path / "features.txt").write_text("7.25")
    desk.plant(values("7.25", "9.75"))
    desk.write(f"import lib, os\nprint(open({str(saved)!r}).read() if os.path.exists({str(saved)!r}) else lib.value())")
    result = desk.run("--quick")
    assert result["outcome"] == "inconclusive"
    assert "features.txt" in result["reason"]


def test_stored_runs_are_dropped_when_something_else_has_changed(desk, tmp_path):
    desk.plant(values("1", "1", "1"))
    desk.write(f"import lib, os\nprint('rows', lib.value() + len(os.listdir({str(tmp_path)!r})))")
    assert desk.run("--quick", axis="lib<1.2")["outcome"] == "none"
    (tmp_path / "more").touch()
    result = desk.run("--quick")
    assert result["outcome"] == "none"
    assert any("those runs were dropped" in note for note in result["notes"])
