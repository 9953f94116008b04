import random

import pytest
from compare.bench import differ, groups, judge, on_both, run, search, symptoms

from bisect_env.compare import text
from bisect_env.search import Goal


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("441.23456789012\n0.1 0.2", "441.23456789013\n0.1 0.2"),
        ("loss 0.1234", "loss 0.1235"),
        ("nan 1.0", "nan 1.0000001"),
        ("NaN", "nan"),
        ("[1. 2.]", "[1.0000001 2.       ]"),
        ("[ 1.5 -0.\n  2.5]", "[1.5 0. 2.5]"),
        ("[1.5 +2.j , 1.25+1.j ]", "[1.5000001+2.j, 1.25     +1.j]"),
        ("loss= 9.9999, lr=1", "loss=10.0000, lr=1"),
        ("1", "0.9999999"),
        ("max diff: 1.3e-07", "max diff: 4.1e-07"),
        ("1.1920929e-07", "3.5762787e-07"),
        ("0.0", "2.220446049250313e-16"),
        ("10%\r100% done\n", "50%\r70%\r100% done\n"),
        ("\x1b[1mok\x1b[0m\r\n", "ok\n"),
        ("total 1,234,567.89", "total 1,234,568.02"),
        ("12,345.678", "12,345.702"),
        ("cost: $999,999.98, ok", "cost: $1,000,000.03, ok"),
        ("sum=-1_999.9999", "sum=-2_000.0001"),
        ("0", "-0"),
        ("(1+0j)", "(1-0j)"),
        ("MAE 2.3e-08", "MAE 3.1e-08"),
        ("max diff:\n1.3e-07", "max diff:\n4.1e-07"),
        ("diff [1.3e-07\n 1.3e-07]", "diff [1.3e-07\n 4.1e-07]"),
    ],
)
def test_no_change(one, other):
    assert not differ(one, other)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("11.000000", "263.000000"),
        ("loss 0.1234", "loss 0.1236"),
        ("[1e-06, 0.93]", "[4e-05, 0.93]"),
        ("accuracy 93.1%", "accuracy 93.2%"),
        ("1e-06\n0.93", "4e-05\n0.93"),
        (f"[{text.EXACT}1e-06, {text.EXACT}0.93]", f"[{text.EXACT}4e-05, {text.EXACT}0.93]"),
        ("nan nan\n0.5", "0.00000000 0.00000000\n0.5"),
        ("1000000", "1000001"),
        ("1e9 0.500", "1e9 0.510"),
        ("p 1.234e-12", "p 2.468e-12"),
        ("p-value 1.2e-16", "p-value 3.1e-16"),
        ("accuracy 0.93", "accuracy 0.92"),
        ("[0.3, 0.3, 0.4]", "[0.4, 0.2, 0.5]"),
        ("loss 0.9312 lr 1.000e-06", "loss 0.9312 lr 4.000e-05"),
        ("red, green", "red , green"),
        ("it costs 3.50, or 4%", "it costs 3.50 , or 4 %"),
        ("born in 1990.", "born in 1990 ."),
        ("a 1\nb 2", "b 2\na 1"),
        ("accuracy 0.93 s.d. 0.02", "accuracy 0.13 s.d. 0.02"),
        ("max diff: 1.3e-07", "max diff: 3.6e-04"),
        ("interrupts 1.3e-07", "interrupts 4.1e-07"),
        ("float32", "float64"),
        ("True", "False"),
        pytest.param("7" * 100_000, "7" * 100_000 + "1", id="a huge integer"),
        ("1.0 2.0", "1.0 2.0 3.0"),
        ("", "warning"),
        ("took 1.5 s, loss 0.50", "took 1.6 s, loss 0.70"),
        ("a1b2c3d4e5f6", "a1b2c3d4e5f7"),
        ("u: 0.123 s: 0.456", "u: 0.923 s: 0.456"),
        ("first 0.53 second 0.11", "first 0.93 second 0.11"),
        ("first: 0.53 second: [0.11]", "first: 0.93 second: [0.11]"),
        ("12:00:01 1500 correct", "12:00:02 1100 correct"),
        ("12:00:01,3.25", "12:00:01,7.25"),
        ("12:00:01,350.25", "12:00:01,750.25"),
        ("/tmp/a.npy|0.53", "/tmp/a.npy|0.93"),
        ("[1.e+00 1.e-09]", "[2.e+00 1.e-09]"),
        ("0", "1e+06"),
        ("-0", "1"),
        ("total 1,234,567.89", "total 1,235,567.89"),
        ("1,234,567 parameters", "1,234,568 parameters"),
        ("step,loss\n900,123.456", "step,loss\n900,140.000"),
        ("[900,123.456]", "[900,140.000]"),
        ("row 900,123.456,7", "row 900,140.000,7"),
        ("diff 1.3e-07\n1.3e-07", "diff 1.3e-07\n4.1e-07"),
    ],
)
def test_change(one, other):
    assert differ(one, other)
    assert differ(other, one)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("2024-01-02 03:04:05,678 ok", "2025-11-12 13:14:15,161 ok"),
        ("Tue Mar  5 10:00:01 2024", "Wed Nov 12 11:59:59 2025"),
        ("2024-01-02T03:04:05.1+00:00", "2025-01-02T04:04:05.2+00:00"),
        ("took 1.52", "took 30.1"),
        ("done in 1.5s", "done in 250 ms"),
        ("1/1 ━━━ 0s 45ms/step", "1/1 ━━━ 2s 2s/step"),
        ("saved <tmp>/tmpab_c/model.h5", "saved <tmp>/tmp9x8y/model.h5"),
        ("wrote /tmp/a1", "wrote /tmp/zz"),
        ("<Model object at 0x7f00aa11bb22>", "<Model object at 0x7fccdd33ee44>"),
        ("Training time: 0.01", "Training time: 0.35"),
        ("{'elapsed': 0.01}", "{'elapsed': 0.35}"),
        ("Elapsed (s): 0.01", "Elapsed (s): 0.35"),
        ("done in 0m 59s", "done in 1m 3s"),
        ("took 59s", "took 1m3s"),
        ("5/5 [00:01<00:00, 5.2it/s]", "5/5 [00:11<00:00, 2.2s/it]"),
        ("1 s 45 ms/step 3 it/s", "2 s 90 ms/step 1 it/s"),
        ("matmul 3 ms 0.332", "matmul 12 ms 0.332"),
        ("took 3 s: 0.332", "took 12 s: 0.332"),
        ("after 1 second", "after 2 seconds"),
        ("done in 1,250 ms", "done in 980 ms"),
        ("took 12 iterations", "took 40 iterations"),
        ("due 2024-01-02", "due 2024-02-01"),
        ("split 80:10:10", "split 60:20:20"),
    ],
)
def test_what_looks_like_a_time_is_set_aside_only_once_it_is_seen_to_move(one, other):
    def probe(at):
        return f"{other if at else one}\nok"

    moving = search(2, probe, other_clock=lambda at, _: probe(1 - at))
    assert (moving.conclusion.outcome, moving.doubt) == ("none", None)
    assert moving.judgement.left_out
    assert search(2, probe).edges == [(0, 1, None)]


@pytest.mark.parametrize(("one", "other"), [("1.234e-12", "2.468e-12"), ("residual 1.13e-05", "residual 2.31e-05")])
def test_a_small_step_that_may_be_rounding_is_a_doubt(one, other):
    found = search(2, [one, other].__getitem__)
    assert found.edges == []
    assert "--atol" in found.doubt


@pytest.mark.parametrize(
    ("shown", "is_cut"),
    [
        ("[1. 1. ... 1. 1.]", True),
        ("0  1.5\n..  ...\n9  2.5", True),
        ("0  1.5  ...  2.5", True),
        ("Loading ... ok…", False),
    ],
)
def test_text_that_leaves_values_out_is_no_reason_for_none(shown, is_cut):
    assert bool(search(2, lambda at: shown, Goal(min_rate=1)).doubt) == is_cut


@pytest.mark.parametrize("text", ["3.0 kB\n{}", "{}\n3.0 kB", "{}"])
def test_a_line_whose_word_changes_is_one_change_from_what_it_was_to_what_it_is(text):
    texts = [text.format(each) for each in ("1000.0 kB", "1.0 MB")]
    for one, other in (texts, texts[::-1]):
        found = search(2, [one, other].__getitem__)
        runs = (found.samples[at][0].base for at in (0, 1))
        shown = [{each.expected, each.actual} for each in found.judge.differences(*runs, found.judgement.noise)]
        assert shown == [{"1000.0 kB", "1.0 MB"}]


def test_a_step_is_judged_against_all_that_the_column_does():
    assert groups("x 1.0e-08", "x 4.0e-07") == [0, 1]
    assert judge("x 1.0e-08", "x 4.0e-07").noise.is_faint
    assert groups("x 1.0e-08", "x 4.0e-07", "x 31.0", "x 2.0e-07") == [0, 0, 1, 0]


def printing(template, *versions):
    return [run(template.format(version), versions={"lib": version, "python": "3.11.7"}) for version in versions]


@pytest.mark.parametrize("template", ["lib {}", "lib=={}, ok", "v{}", "lib-{}", "Using {}.", "{{'lib': '{}'}}"])
def test_a_packages_own_version_is_left_out(template):
    runs = printing(template, "0.24.2", "1.0", "1.4.1.post1", "2.0.0rc1", "2.1.0+cu121")
    assert set(groups(*runs)) == {0}
    assert "version strings" in judge(*runs).left_out


@pytest.mark.parametrize(
    "template",
    ["({}, {}, {})", "lib [{}, {}]", "('{}', '{}', '{}')", "version_info(major={}, minor={}, micro={}, serial=0)"],
)
def test_a_version_may_be_a_tuple(template):
    def printed(version, shown, result=1):
        return run(f"{template.format(*shown.split('.'))} {result}", versions={"lib": version})

    old = printed("1.9.3", "1.9.3")
    assert not differ(old, printed("2.0.1", "2.0.1"))
    assert differ(old, printed("2.0.1", "2.0.1", result=2))
    assert differ(old, printed("2.0.1", "2.5.1"))


def test_a_prerelease_may_print_its_version_with_a_hyphen():
    spellings = {"2.15.0": "2.15.0", "2.16.0rc0": "2.16.0-rc0", "2.17.0.dev20240301": "2.17.0-dev20240301"}
    assert groups(*(run(text, versions={"lib": version}) for version, text in spellings.items())) == [0, 0, 0]


def test_a_number_that_is_the_version_in_some_runs_only_is_a_result():
    runs = [run(text, versions={"lib": version}) for text, version in [("1.0", "1.0"), ("1.0", "1.5"), ("2.0", "2.0")]]
    assert groups(*runs) == [0, 0, 1]


def test_a_result_beside_a_version_is_compared():
    assert differ(run("1.0 0.50", versions={"lib": "1.0"}), run("2.0 0.70", versions={"lib": "2.0"}))


def test_gpu_libraries_are_known_as_frameworks_print_them():
    old = run("cuda 11.8 cudnn 8700", facts={"cuda": "11.8.89", "cudnn": "8.7.0"})
    new = run("cuda 12.4 cudnn 90100", facts={"cuda": "12.4.127", "cudnn": "9.1.0"})
    assert not differ(old, new)


def test_pythons_banner_is_left_out():
    banners = ["3.9.1 (default, Jan 1 2021) [GCC 7]", "3.12.0 (main, Oct 2 2023) [Clang 17]"]
    assert not differ(*(run(banner, facts={"python_build": banner, "platform": ""}) for banner in banners))


def test_match_and_ignore_act_on_lines_or_on_groups():
    one, other = "seed 1\nloss 0.50 id 7", "seed 2\nloss 0.50 id 9"
    assert differ(one, other, match="loss")
    assert not differ(one, other, match=r"loss (\S+)")
    assert differ(one, other, ignore=("seed",))
    assert not differ(one, other, ignore=("seed", r"id (\d+)"))


def test_the_devices_name_is_no_difference_between_devices():
    gpu = "on cuda:0\ntensor([0.5000], device='cuda:0')"
    assert symptoms(on_both("on cpu\ntensor([0.5000])", gpu), on_both("on cpu\ntensor([0.7000])", gpu)) == [
        None,
        "devices",
    ]


def test_truncated_output_is_compared_by_its_ends():
    def cut(middle, last):
        return run("1.5\n" * 120 + middle + text.GAP + middle + "\n2.5" * 120 + last, truncated=True)

    assert not differ(cut("1.", " 3.00"), cut(".5", " 3.00"))
    assert differ(cut("1.", " 3.00"), cut(".5", " 4.00"))


def test_any_text_can_be_compared_and_equals_itself_but_for_spacing():
    rng = random.Random(0)
    pieces = [*"1.e- \nx٣²:0+", "999", "nan", "inf", "e-400", "cpu", "\u0131nf"]
    for _ in range(600):
        one, other = ("".join(rng.choices(pieces, k=rng.randrange(7))) for _ in range(2))
        assert differ(one, other) == differ(other, one)
        assert not differ(one, one + "  \n")
        judge([one, other], [other, one])


@pytest.mark.parametrize("line", ["{}: {}\n", "{} tensor({}, grad_fn=<Mean>)\n", "{}\n{}\n", "'{}': {}, "])
def test_large_numbers_do_not_hide_a_change_under_another_label(line):
    def log(score, drift=1.0):
        losses = (line.format("loss", f"{5e8 * drift / epoch:.1f}") for epoch in range(1, 20))
        return "".join(losses) + line.format("r2", score)

    assert differ(log("0.85"), log("0.83"))
    assert not differ(log("0.850000"), log("0.850001", drift=1.000005))


def test_the_lines_of_one_array_share_a_scale():
    rows = "y [" + " ".join(f"{value}.5" for value in range(500, 520)) + "\n {}]"
    assert not differ(rows.format("0.0100"), rows.format("0.0130"))
