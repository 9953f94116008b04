import re
import shutil
import subprocess
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest
from report.findings import HOSTILE, amended, blamed, changes, finding, saved, together
from support.desk import releases

from bisect_env.compare import numbers
from bisect_env.errors import UsageError
from bisect_env.model.finding import Difference
from bisect_env.pinning.timelines import timelines_of
from bisect_env.report.folder import check
from bisect_env.report.pages import chart, heatmap, page


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(text)
        self.text = " ".join(self.text.split())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += f" {data}"


def test_a_search_leaves_constraints_that_pin_prints_again(searched):
    text = (searched[1] / "constraints.txt").read_text()
    assert text == searched[0].call("pin", searched[1]).out
    assert (text.splitlines()[-1], "dep 1.2" in text.splitlines()[0]) == ("dep<=1.1", True)


def test_the_page_has_the_answer_and_its_evidence_as_text(searched):
    text = (searched[1] / "report.html").read_text()
    shown = Page(text)
    assert "<h1>dep 1.2 introduced wrong values.</h1>" in text
    wanted = ["tolerance", "against reference()", "Output sums", "Axis 1: at all 2 indices", HOSTILE, "dep<=1.1"]
    wanted += ["culprit at 1.1 → 1.2", "SLOW=1 does not cure it", "What was not tested"]
    assert [each for each in wanted if each not in shown.text] == []
    assert not shown.tags & {"script", "img", "link", "iframe"}
    assert all(link.startswith("#") for link in shown.links)
    assert not re.search(r"url\(|@import|https?://", text)


def test_variants_are_charted_and_mapped_against_each_other(desk):
    body = "def value(mode):\n    return [1.0, 1.0 + ({} if mode == 'b' else 0)]"
    desk.plant(releases(body.format("1e-6"), body.format("0.5")))
    desk.write("import lib\ndef probe(mode='a'):\n    return {'y': lib.value(mode)}")
    small, large = desk.run("--variants", "mode=a,b", "--quick", "--min-rate", "0.99")["versions"]
    assert 0 < small["difference"]["excess"] < 0.1 < 1000 < large["difference"]["excess"]
    text = Page((desk.folder / "out/report.html").read_text()).text
    assert ("against its own first variant" in text, "Axis 0: at 1 of 2 indices: 1" in text) == (True, True)


def test_damaged_arrays_cost_only_their_picture(searched, tmp_path):
    folder = shutil.copytree(searched[1], tmp_path / "moved")
    np.savez(folder / "boundaries/1/after/1-1.outputs.npz", *[np.array([print, print])] * 2)
    page.write(folder)
    text = Page((folder / "report.html").read_text()).text
    assert ("Output sums" in text, "Axis 1" in text) == (True, False)


@pytest.mark.large
def test_a_browser_shows_it_and_runs_nothing(searched, tmp_path):
    browser = shutil.which("chromium") or pytest.skip("needs chromium")
    flags = [
        "--headless",
        "--no-sandbox",
        "--disable-background-networking",
        f"--user-data-dir={tmp_path}",
        "--dump-dom",
    ]
    done = subprocess.run([browser, *flags, (searched[1] / "report.html").as_uri()], capture_output=True, text=True)
    shown = Page(done.stdout)
    assert (HOSTILE in shown.text, "script" in shown.tags, "svg" in shown.tags) == (True, False, True)


def flaky():
    found = amended(finding("+x"), flaky=True)
    return replace(found, versions=tuple(replace(each, runs=9, hits=3 * at) for at, each in enumerate(found.versions)))


@pytest.mark.parametrize(
    ("found", "wanted"),
    [
        (finding("+...+?"), ["No change in lib 0 to 4.", "3 not run", "untestable lib 5"]),
        (finding("xx", tried={HOSTILE: "cured"}, reason="it is off"), ["Every tested version", f"{HOSTILE} cures it"]),
        (
            finding("", outcome="inconclusive", reason="why", traceback=f"{HOSTILE}\x1b\ud800"),
            [f"{HOSTILE}\\x1b\\ud800"],
        ),
        (finding("+x+"), ["lib 1 introduced wrong values; lib 2 fixed that."]),
        (finding("+?x"), ["One of lib 1 to 2 introduced"]),
        (amended(finding("+x"), changes=changes("dep 1 2")), ["lib 1, or what came with it, introduced"]),
        (blamed(finding("+x"), "a - 2, b 1 2"), ["Adding a 2 and b 2 introduced"]),
        (flaky(), ["0 of 9", "3 of 9"]),
        (
            together(finding("++", held={"dep": "1"}), finding("+x", held={"dep": "2"})),
            ["dep 1 dep 2 0 good good 1 good bad"],
        ),
    ],
)
def test_every_outcome_has_a_page(tmp_path, found, wanted):
    page.write(saved(tmp_path / "out", found))
    text = Page((tmp_path / "out/report.html").read_text()).text
    assert [each for each in wanted if each not in text] == []


@pytest.mark.parametrize("name", ["constraints.txt", "report.html"])
def test_a_users_own_file_is_not_replaced(tmp_path, name):
    page.write(saved(tmp_path / "out", finding("+x")))
    check(tmp_path / "out")
    (tmp_path / "out" / name).write_text("numpy<2")
    with pytest.raises(UsageError, match=name):
        check(tmp_path / "out")


def test_the_scale_is_logarithmic_with_lanes_for_what_has_no_size():
    sizes = [None, *(Difference("y", "numbers", "", "", excess) for excess in (0.01, 100, 1e4, None))]
    found = finding("++xxx")
    versions = [replace(each, held_to="it", difference=size) for each, size in zip(found.versions, sizes, strict=True)]
    drawn = chart.chart(timelines_of(replace(found, versions=tuple(versions)))[0])
    same, small, large, huge, unmeasured = (point.y for point in drawn.points)
    assert same > small > drawn.tolerance > large > huge > unmeasured
    assert small - drawn.tolerance == pytest.approx(large - huge, abs=0.2)


@pytest.mark.parametrize("wrong", [7.0, np.nan])
def test_the_map_finds_a_block_in_an_array_of_many_chunks(tmp_path, wrong):
    expected = np.ones((4, 300, 640), np.float32)
    actual = expected + 1e-6
    actual[3, 10:20, 320:] = wrong
    np.savez(tmp_path / "both.npz", expected, actual)
    difference = numbers.compare_close("y", expected, actual, numbers.Tolerance(5e-5)).difference
    drawn = heatmap.heatmap((tmp_path / "both.npz", 0), (tmp_path / "both.npz", 1), difference)
    assert [each.rpartition(": ")[2] for each in drawn.axes] == ["3", "10 to 19", "320 to 639"]
    assert {cell[:2] for cell in drawn.cells} == {(30, column) for column in range(32, 64)}
    assert drawn.example == (30, 32)
