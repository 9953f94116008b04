import numpy as np
import pytest
from compare.bench import differ, firsts, groups, judge, run

from bisect_env.compare import numbers
from bisect_env.compare.wording import describe, warnings_only_in

NAN, INF = float("nan"), float("inf")


def f32(*values):
    return np.array(values, "float32")


def arrays_differ(one, other, **criteria):
    forward, backward = differ({"y": one}, {"y": other}, **criteria), differ({"y": other}, {"y": one}, **criteria)
    assert forward == backward
    return forward


@pytest.mark.parametrize("seed", range(25))
def test_noise_is_no_change_and_a_small_error_is_at_any_scale(seed):
    rng = np.random.RandomState(seed)
    values = rng.randn(rng.randint(1, 400)) * 10.0 ** rng.randint(-12, 12)
    largest = abs(values).max()
    noisy = values + rng.uniform(-6e-6, 6e-6, values.size) * largest
    wrong = values.copy()
    wrong[rng.randint(values.size)] += 3.6e-4 * largest
    assert not arrays_differ(f32(*values), f32(*noisy))
    assert arrays_differ(f32(*values), f32(*wrong))


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [
        (f32(NAN, 1, INF), f32(NAN, 1.000001, INF), False),
        (f32(NAN, 1), f32(0, 1), True),
        (f32(NAN, 1), f32(NAN, 1.1), True),
        (f32(INF), f32(-INF), True),
        (f32(INF), f32(NAN), True),
        (f32(0.0), f32(-0.0), False),
        (f32(), f32(), False),
        (f32(1e9, 0.5, 0.25), f32(1e9, 0.5, 0.26), True),
        (f32(1e9, 0.5), f32(1e9 + 64, 0.5), False),
        (f32(*[-1e9] * 20, 0.5, 2), f32(*[-1e9] * 20, 0.5, 2.1), True),
        (f32(1, 3e-8, -2e-8, 1), f32(1, -5e-8, 0, 1), False),
        (f32(1000, 3e-5, -2e-5, 1000), f32(1000, -5e-5, 0, 1000), False),
        (f32(0, 0), f32(0, 1e-20), True),
        (np.array([1e308]), np.array([-1e308]), True),
        (np.array([1.0]), np.array([1 + 1e-12]), False),
        (np.array([1.0]), np.array([1 + 1e-7]), True),
        (np.array([1], "float16"), np.array([1.002], "float16"), False),
        (np.array([1 + 1j], "complex64"), np.array([1 + 1.000001j], "complex64"), False),
        (np.array([1 + 1j], "complex64"), np.array([1 - 1j], "complex64"), True),
        (np.array([2**60]), np.array([2**60 + 1]), True),
        (np.array([True]), np.array([False]), True),
        (f32(1, 2), np.array([1.0, 2.0]), True),
        (f32(1, 2), f32(1, 2).reshape(1, 2), True),
        (0.3, 0.3000001, False),
        (0.3, np.float64(0.3), False),
        (1, 1.0, False),
        (2.0**-23, 3 * 2.0**-23, False),
        (0.0, 2.0**-52, False),
        (1.3e-9, 2.9e-9, True),
        ("adam", "sgd", True),
        ("loss 0.30000001", "loss 0.30000002", False),
        ("", "x", True),
        ("1", 1, True),
    ],
)
def test_pairs(one, other, expected):
    assert arrays_differ(one, other) == expected


def test_an_output_that_is_itself_an_error_may_wander_below_the_tolerance():
    assert not differ({"max_error": 1.3e-7}, {"max_error": 4.1e-7})
    assert differ({"max_error": 1.3e-7}, {"max_error": 3.6e-4})
    assert differ({"diffusion": 1.3e-7}, {"diffusion": 4.1e-7})


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [
        (f32(1.3e-7, -2.1e-7), f32(-0.7e-7, 3.3e-7), False),
        (f32(1.3e-7, 2.1e-7), f32(1.3e-7, 3.6e-4), True),
        (f32(1e-3, 2e-3), f32(1.02e-3, 2e-3), True),
        (f32(1.3e-7, 2.1e-7), f32(1.3e-7, NAN), True),
        (np.float64(1.2e-7), np.float64(2.3e-7), False),
        (np.float64(1.2e-16), np.float64(2.3e-7), True),
        (np.float64(2e-4), np.float64(4e-4), True),
    ],
)
def test_so_may_an_array_of_errors_and_a_float64_that_holds_the_error_of_float32(one, other, expected):
    assert differ({"abs_error": one}, {"abs_error": other}) == expected


def test_the_users_tolerance_replaces_the_dtypes():
    assert not arrays_differ(f32(1), f32(1.01), rtol=0.1)
    assert not arrays_differ(f32(1), f32(1.01), atol=0.1)
    assert arrays_differ(f32(1), f32(1.0000002), rtol=0)
    assert arrays_differ(2.0**-23, 2.0**-22, rtol=0)


def test_a_missing_output_is_a_change():
    assert differ({"a": 1, "b": 2}, {"a": 1})


def test_a_difference_in_a_later_chunk_is_found_and_placed():
    expected = np.ones((3, numbers.CHUNK // 2), "float32")
    actual = expected.copy()
    actual[2, 7] = 2
    found = numbers.compare_close("y", expected, actual, numbers.Tolerance(5e-5)).difference
    assert (found.index, found.count, found.abs_error) == ((2, 7), 1, 1)
    assert describe(found).endswith("1.0 -> 2.0 at [2, 7]")


def test_drift_that_adds_up_past_the_tolerance_is_no_boundary():
    assert set(groups(*({"y": f32(1 + 3e-5 * step)} for step in range(8)))) == {0}


def test_a_result_that_comes_back_rejoins_its_group_however_many_lie_between():
    assert groups({"y": 0}, *({"y": step} for step in range(1, 40)), {"y": 0})[-1] == 0


def test_a_reference_says_which_side_is_right():
    right = {"y": np.array([1.0, 2.0])}
    good, bad = firsts(judge(run({"y": f32(1, 2.000001)}, right), run({"y": f32(1, 2.5)}, right)))
    assert (good.bad, bad.bad) == (False, True)
    assert bad.symptoms["values"].endswith("2.0 -> 2.5 at [1] (reference())")


def test_with_a_reference_two_wrong_answers_differ_and_two_imprecise_ones_do_not():
    results = [run({"y": f32(value)}, {"y": np.ones(1)}) for value in (1, 1.0004, 0.9996, 2, 3)]
    assert groups(*results) == [0, 1, 1, 2, 3]


def test_an_output_that_the_reference_lacks_is_compared_between_versions():
    one, other = firsts(judge(*(run({"y": f32(1), "z": f32(z)}, {"y": np.ones(1)}) for z in (1, 2))))
    assert one.group != other.group
    assert (one.bad, other.bad) == (None, None)


def test_only_the_bad_sides_warnings_are_new():
    good = "a.py:3: FutureWarning: gone in 2.0\n"
    assert warnings_only_in("a.py:9: FutureWarning: gone in 3.0\nb.py:1: UserWarning: no mask\n", good) == (
        "UserWarning: no mask",
    )
