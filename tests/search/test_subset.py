import math
import random
from itertools import combinations, permutations

import pytest

from bisect_env.search.subset import Blame, Effect, find_culprits


def blame(size, cures, needs=(), axis=None):
    """`cures` says whether a set taken back cures. A pair (a, b) in `needs` refuses to take a back without b."""
    asked = []

    def take_back(taken):
        assert taken not in asked and 0 < len(taken) < size
        asked.append(taken)
        if any(one in taken and other not in taken for one, other in needs):
            return Effect.REFUSED
        return Effect.CURED if cures(taken) else Effect.STILL_BAD

    return find_culprits(range(size), take_back, axis), len(asked)


def named(found):
    return sorted(tuple(sorted(culprit.members)) for culprit in found.culprits)


def coupled(*members):
    return list(permutations(members, 2))


def test_no_differences():
    assert blame(0, bool) == (Blame((), ()), 0)


@pytest.mark.parametrize("size", [1, 2, 3, 10, 64])
@pytest.mark.parametrize("axis", [None, 0])
def test_one_guilty_among_many_takes_few_swaps(size, axis):
    for guilty in range(size):
        found, calls = blame(size, {guilty}.issubset, axis=axis)
        assert named(found) == [(guilty,)]
        assert calls <= math.ceil(math.log2(size)) + 2


@pytest.mark.parametrize("axis", [None, 0])
def test_two_that_are_guilty_only_together(axis):
    for one, other in combinations(range(12), 2):
        found, calls = blame(12, {one, other}.intersection, axis=axis)
        assert named(found) == sorted(found.cures) == [(one,), (other,)]
        assert calls <= 12


@pytest.mark.parametrize("axis", [None, 0])
def test_two_that_are_each_enough(axis):
    for one, other in combinations(range(12), 2):
        found, _ = blame(12, {one, other}.issubset, axis=axis)
        assert named(found) == [(one,), (other,)]
        assert [set(cure) for cure in found.cures] == [{one, other}]


def test_coupled_differences_end_as_one_group():
    for group in combinations(range(8), 3):
        found, _ = blame(8, {group[1]}.issubset, coupled(*group), axis=0)
        assert named(found) == [group]
        assert len(found.culprits[0].members) > 1


def test_innocent_coupled_groups_are_cleared():
    for seed in range(50):
        order = random.Random(seed).sample(range(20), 20)
        found, _ = blame(20, {order[0]}.issubset, coupled(*order[1:4]) + coupled(*order[4:6]), axis=order[1])
        assert named(found) == [(order[0],)]


def test_a_dependency_that_cures_is_alone_guilty_when_the_reverse_swap_is_refused():
    for dependency in range(1, 9):
        found, _ = blame(9, {0, dependency}.intersection, needs=[(0, dependency)], axis=0)
        assert named(found) == [(dependency,)]


def test_a_dependency_is_found_although_the_axis_cures_and_most_swaps_are_refused():
    for dependency, tied in permutations(range(1, 9), 2):
        found, _ = blame(9, {0, dependency}.intersection, needs=[(tied, 0)], axis=0)
        assert (dependency,) in named(found)


@pytest.mark.parametrize(("guilty", "passenger"), [(0, 3), (3, 0)])
def test_what_only_has_to_come_along_is_in_the_cure_but_not_blamed(guilty, passenger):
    found, _ = blame(6, {guilty}.issubset, needs=[(guilty, passenger)], axis=0)
    assert named(found) == [(guilty,)]
    assert set(found.cures[0]) == {0, 3}


def test_when_everything_is_refused_it_gives_up_in_time():
    found, calls = blame(30, {7}.issubset, coupled(*range(30)), axis=0)
    assert named(found) == [tuple(range(30))]
    assert calls < 200


def test_every_group_named_holds_a_guilty_difference_whatever_is_refused():
    for seed in range(500):
        chance = random.Random(seed)
        guilty = set(chance.sample(range(9), chance.randint(1, 3)))
        needs = [chance.sample(range(9), 2) for _ in range(chance.randint(0, 9))]
        cures = chance.choice([guilty.issubset, guilty.intersection])
        found, _ = blame(9, cures, needs, axis=0)
        assert found.culprits and all(guilty.intersection(group) for group in named(found))
        assert all(cures(set(cure)) for cure in found.cures)
