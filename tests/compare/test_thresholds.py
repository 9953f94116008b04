"""--bad-if, and tolerances per output."""

import contextlib
import random

import numpy as np
import pytest
from compare import bench

from bisect_env.compare import thresholds
from bisect_env.compare.criteria import Criteria
from bisect_env.errors import UsageError
from bisect_env.model.probe import Probe
from bisect_env.settings import header, layers

ACCURACY, LOSS = r"accuracy: (\S+) < 0.5", r"loss: (\S+) is nan"


def verdict(result, *tests):
    (reading,) = bench.firsts(bench.judge(result, bad_if=tuple(map(thresholds.parse, tests))))
    return "untestable" if reading.untestable else "bad" if reading.bad else reading.bad is False and "good"


@pytest.mark.parametrize(
    ("result", "tests", "expected"),
    [
        ("accuracy: 0.1\naccuracy: 0.9\n", [ACCURACY], "good"),
        ("accuracy: 0.9\raccuracy: 0.1, next\n", [ACCURACY], "bad"),
        ("\x1b[1maccuracy: \x1b[0mtensor(4e-1)\naccuracy: n/a", [ACCURACY], "bad"),
        ("accuracy: nan", [ACCURACY], "bad"),
        ("accuracy: inf", [ACCURACY], "good"),
        ("loss: NaN.", [LOSS], "bad"),
        ("loss: -inf", [LOSS], "good"),
        ("loss: -inf", [r"loss: (\S+) is not finite"], "bad"),
        ("steps 1,200", [r"steps (\S+)>=1000"], "bad"),
        ("accuracy: 0.1\n[bisect-env: the middle of this output was dropped]\nsaved", [ACCURACY], "untestable"),
        ("loss: info", [LOSS], "untestable"),
        ("loss: 1", [ACCURACY, LOSS], "untestable"),
        ("loss: nan", [ACCURACY, LOSS], "bad"),
        (bench.run("", stderr="INFO accuracy: 0.2"), [ACCURACY], "bad"),
        ({"loss": np.array([9.0, 0.1])}, ["loss > 1"], "good"),
        ({"loss": np.array([np.nan, np.inf, 0.1])}, ["loss is inf"], "bad"),
        ({"loss": 3.0}, ["los > 1"], "untestable"),
    ],
)
def test_the_last_number_is_judged(result, tests, expected):
    assert verdict(result, *tests) == expected


def test_a_drifting_log_has_only_the_boundaries_of_the_threshold():
    noise = random.Random(0)
    found = bench.search(
        12,
        lambda at: f"accuracy: {noise.uniform(0.1, 0.4) + 0.5 * (not 4 <= at < 9):.4f}",
        bad_if=(thresholds.parse(ACCURACY),),
    )
    assert found.edges == [(3, 4, "after"), (8, 9, "before")]


@pytest.mark.parametrize(
    ("flag", "text", "words"),
    [
        ("bad-if", r"accuracy: (\S+)", "to end in <"),
        ("bad-if", r"accuracy: (\S+) = 1", "to end in <"),
        ("bad-if", r"accuracy: \S+ < 0.5", "one group"),
        ("bad-if", "accuracy: < 0.5", "one group"),
        ("bad-if", "(a)(b) < 0.5", "one group"),
        ("bad-if", "accuracy: ([ < 0.5", "regular expression"),
        ("bad-if", "< 0.5", "name first"),
        ("bad-if", "loss == nan", "is nan"),
        ("rtol", "logits=-1", "0 or more"),
        ("rtol", "=1", "name before"),
        ("output", "../*.npy", "below the probe's"),
        ("output", "/etc/*", "below the probe's"),
    ],
)
def test_bad_syntax_says_what_is_expected(flag, text, words):
    with pytest.raises(UsageError, match=words):
        layers.parse({flag: text}, str)


def test_any_text_is_a_threshold_or_a_value_error():
    rng, parsed = random.Random(1), []
    parts = [*"()[]\\<>=!. +-e:", "is", " is nan", "inf", r"(\S+)", "0.5", "loss", " < 1"]
    for _ in range(3000):
        with contextlib.suppress(ValueError):
            parsed.append(thresholds.parse("".join(rng.choices(parts, k=rng.randint(0, 6)))))
    assert len(parsed) > 50
    assert all(each.pattern is None or each.pattern.groups == 1 for each in parsed)


def test_each_output_has_its_own_tolerance(tmp_path):
    text = "# /// script\n# [tool.bisect-env]\n# rtol = {logits = 1e-9, 'layers' = 0.1}\n# atol = ['steps=2']\n# ///\n"
    flags = layers.parse({"rtol": ["log*=1e-2", "1e-6"]}, str)
    criteria = Criteria.of(layers.merge(header.read(text, tmp_path / "probe.py"), flags), Probe("", {}))
    assert [criteria.for_output(name).rtol for name in ("logits", "layers[3]", "other")] == [1e-2, 0.1, 1e-6]

    def differ(**changed):
        usual = {"logits": np.ones(3), "other": np.ones(3), "steps": 10, "count": 10}
        return bench.differ(usual, usual | changed, **vars(criteria))

    assert not differ(logits=np.full(3, 1.005), steps=12)
    assert all([differ(other=np.full(3, 1.005)), differ(steps=13), differ(count=11)])
    assert [bench.differ("10 steps", f"{n} steps", atols=(("stdout", 2),)) for n in (12, 13)] == [False, True]
