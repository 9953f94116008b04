import contextlib
import threading

import pytest

from bisect_env.host import hardware
from bisect_env.model.environment import Gpu
from bisect_env.trials.sharing import FreeMemory, Sharing
from bisect_env.trials.turns import Turns

GPUS = [Gpu("cuda", id="a"), Gpu("cuda", id="b")]


@pytest.mark.parametrize(
    ("width", "gpus", "share", "modes", "on_a_gpu", "samples"),
    [(8, [], False, 1, 0, 8), (8, GPUS, False, 2, 1, 2), (8, GPUS, True, 2, 1, 4), (1, GPUS, False, 4, 2, 1)],
)
def test_samples_at_once(width, gpus, share, modes, on_a_gpu, samples):
    assert Turns(width, gpus, Sharing(always=share)).at_once(modes, on_a_gpu) == samples


def test_no_gpu_has_two_probes_and_one_that_is_alone_has_no_neighbour():
    turns, present, seen = Turns(3, GPUS, Sharing(always=False)), [], []

    def work(number):
        for turn in range(30):
            with turns.take(with_gpu=number % 2 == 0, alone=(number + turn) % 7 == 0) as turn:
                present.append(turn)
                threading.Event().wait(0.001)
                seen.append(list(present))
                present.remove(turn)

    threads = [threading.Thread(target=work, args=(number,)) for number in range(6)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(seen) == 180
    for together in seen:
        used = [turn.gpu for turn in together if turn.gpu]
        assert len(used) == len(set(used))
        assert len(together) <= (1 if any(turn.alone for turn in together) else 3)


def test_shared_gpus_fill_evenly_and_overlap_is_remembered():
    turns = Turns(4, GPUS, Sharing(always=True))
    with turns.take(with_gpu=True) as lonely:
        pass
    with contextlib.ExitStack() as held:
        taken = [held.enter_context(turns.take(with_gpu=True)) for _ in range(4)]
    assert [turn.gpu.id for turn in taken] == ["a", "b", "a", "b"]
    assert [turn.overlapped for turn in (lonely, *taken)] == [False, True, True, True, True]
    assert [turn.shared_gpu for turn in (lonely, *taken)] == [False, True, True, True, True]


@pytest.mark.parametrize(
    ("taken", "on_host", "places"),
    [([], 0, 1), ([0], 0, 1), ([10], 0, 7), ([10, 30, 5], 0, 2), ([75], 0, 1), ([1], 0.3, 2)],
)
def test_the_largest_run_so_far_says_how_many_fit_on_its_gpu(taken, on_host, places):
    sharing = Sharing(always=False)
    for size in taken:
        sharing.learn(GPUS[0], FreeMemory(101, 101 - size), int(on_host * hardware.memory()))
    assert list(map(sharing.places, GPUS)) == [places, 1]
