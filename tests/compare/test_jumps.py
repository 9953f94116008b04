"""A number that varies on every version: a result is unstable and still shows a large step, and a time is set aside."""

import random

import numpy as np
import pytest
from compare.bench import on_both, search

seeds = pytest.mark.parametrize("seed", range(3))


def jittering(seed, jitter, before, after, show, changed=range(5, 8), **criteria):
    rng = random.Random(seed)

    def probe(at):
        return show((after if at in changed else before) * (1 + rng.uniform(0, jitter)))

    return search(8, probe, **criteria)


@seeds
@pytest.mark.parametrize(
    ("line", "jitter", "after"),
    [
        ("loss {:.4f}", 1e-3, 5.0),
        ("val_accuracy: {:.4f}", 0.02, 0.25),
        ("memory 120 MB loss {:.4f} time 3", 0.05, 5.0),
        ("epoch loss time\n1 {:.4f} 3", 1e-3, 5.0),
    ],
)
def test_a_result_that_jumps_is_a_boundary_and_one_that_does_not_is_unstable(seed, line, jitter, after):
    assert jittering(seed, jitter, 0.5, after, f"ok\n{line}".format).edges == [(4, 5, None)]
    found = jittering(seed, jitter, 0.5, 0.5, f"ok\n{line}".format)
    assert (found.conclusion.outcome, found.judgement.readings[0][0].symptom) == ("everywhere", "unstable")


@seeds
@pytest.mark.parametrize("after", [5.0, 0.7])
def test_a_jump_in_a_number_of_a_library_that_nothing_names_is_a_doubt(seed, after):
    found = jittering(seed, 1e-3, 0.5, after, "ok\n{:.4f}".format)
    assert found.edges == []
    assert all(word in found.doubt for word in ("0.5", f"-> {after:.2g}", "--bad-if", "--ignore"))


@seeds
@pytest.mark.parametrize(("factor", "first_noisy"), [(1, 0), (10, 0), (1, 40)])
def test_a_log_whose_jitter_grows_from_nothing_has_only_its_real_boundary(seed, factor, first_noisy):
    rng = random.Random(seed)

    def log(at):
        losses = [2 / (1 + step / 5) + rng.gauss(0, 1e-5 * max(step - first_noisy, 0)) for step in range(60)]
        losses[30:] = [loss * (factor if at > 4 else 1) for loss in losses[30:]]
        return "\n".join(f"step {step} loss {loss:.4f}" for step, loss in enumerate(losses))

    found = search(8, log)
    assert found.edges == [(4, 5, None)] * (factor > 1)


def test_the_steady_start_of_such_a_log_is_still_compared():
    rng = random.Random(0)

    def log(at):
        losses = [2.3456 + (at > 4), *(rng.uniform(0.5, 0.51) for _ in range(20))]
        return "\n".join(f"step {step} loss {loss:.4f}" for step, loss in enumerate(losses))

    assert [edge[:2] for edge in search(8, log).edges] == [(4, 5)]


@seeds
def test_a_jump_on_one_version_or_into_chaos_is_not_missed(seed):
    found = jittering(seed, 1e-3, 0.5, 5.0, "loss {:.4f}".format, changed=[3])
    assert [edge[:2] for edge in found.edges] == [(2, 3), (3, 4)]
    rng = random.Random(seed)
    assert search(8, lambda at: f"{rng.uniform(3, 900) if at > 4 else rng.uniform(0.5, 0.501)}").doubt


@pytest.mark.parametrize(
    ("show", "criteria"),
    [
        (lambda value: {"y": 1, "loss": value}, {}),
        (lambda value: {"y": value}, {}),
        (lambda value: {"log": f"loss {value:.4f}"}, {}),
        (lambda value: {"loss": np.full(500, value)}, {"check": "values"}),
        (lambda value: on_both(f"loss {random.uniform(0.5, 0.52)}", f"loss {value}"), {"check": "devices"}),
    ],
    ids=["returned", "with no telling name", "returned text", "array", "on the GPU"],
)
def test_wherever_the_number_is(show, criteria):
    random.seed(0)
    assert [edge[:2] for edge in jittering(0, 0.05, 0.5, 5.0, show, **criteria).edges] == [(4, 5)]
    assert jittering(0, 0.05, 0.5, 0.5, show, **criteria).edges == []


@pytest.mark.parametrize("jitter", [0.0, 0.03])
def test_another_clock_tells_a_time_with_no_label_from_a_result(jitter):
    def ask(other_clock):
        criteria = {"reads_clock": True, "seeds_itself": True, "other_clock": other_clock}
        return jittering(0, jitter, 0.5, 1.5, lambda value: {"n": 1, "t": value}, **criteria)

    timed = ask(lambda at, number: {"n": 1, "t": 1234.5 * number})
    assert (timed.conclusion.outcome, timed.doubt) == ("none", None)
    assert ask(None).edges == [(4, 5, None)]


@seeds
@pytest.mark.parametrize(
    ("line", "jitter", "factor"),
    [
        ("{:.4f}", 0.05, 2),
        ("matmul {:.4f}", 0.05, 2),
        ("{:.4f}", 0.5, 10),
        ("step time: {:.4f}", 1e-3, 50),
        ("loss 0.25 peak_rss={:.4f}", 1e-3, 2),
        ("loss 0.25 used {:.4f} GiB", 1e-3, 2),
        ("tokens/sec {:.4f}", 1e-3, 2),
    ],
)
def test_a_cost_is_no_doubt(seed, line, jitter, factor):
    found = jittering(seed, jitter, 0.5, 0.5 * factor, f"ok\n{line}".format)
    assert (found.conclusion.outcome, found.doubt) == ("none", None)


@seeds
def test_a_stalled_run_is_no_doubt(seed):
    rng = random.Random(seed)

    def timing():
        return rng.uniform(0.1, 0.105) * rng.choice([1] * 9 + [50])

    assert search(12, lambda at: "".join(f"ok {timing():.4f}\n" for _ in range(30))).doubt is None


def test_the_flags_that_the_doubt_names_settle_it():
    def settled(**criteria):
        found = jittering(0, 1e-3, 0.5, 5.0, "ok\nfit {:.4f}".format, **criteria)
        assert found.doubt is None
        return [edge[:2] for edge in found.edges]

    assert settled(rtol=0.01) == settled(metric=r"fit (\S+)") == [(4, 5)]
    assert settled(ignore=("fit",)) == []


@pytest.mark.parametrize("show", ["ok\nloss {:.4f}".format, "tensor({:.4f})".format, lambda value: {"loss": value}])
@pytest.mark.parametrize("after", [np.nan, np.inf])
def test_a_move_to_nan_is_a_boundary(show, after):
    assert jittering(0, 1e-3, 0.5, after, show).edges == [(4, 5, "after")]
