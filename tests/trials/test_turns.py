import contextlib
import threading

import pytest

from bisect_env.model.environment import Gpu
from bisect_env.trials.turns import Turns

GPUS = [Gpu("cuda", id="a"), Gpu("cuda", id="b")]


@pytest.mark.parametrize(
    ("width", "gpus", "share", "modes", "on_a_gpu", "samples"),
    [(8, [], False, 1, 0, 8), (8, GPUS, False, 2, 1, 2), (8, GPUS, True, 2, 1, 4), (1, GPUS, False, 4, 2, 1)],
)
def test_samples_at_once(width, gpus, share, modes, on_a_gpu, samples):
    assert Turns(width, gpus, share_gpus=share).at_once(modes, on_a_gpu) == samples


def test_no_gpu_has_two_probes_and_one_that_is_alone_has_no_neighbour():
    turns, present, seen = Turns(3, GPUS, share_gpus=False), [], []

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
    turns = Turns(4, GPUS, share_gpus=True)
    with turns.take(with_gpu=True) as lonely:
        pass
    with contextlib.ExitStack() as held:
        taken = [held.enter_context(turns.take(with_gpu=True)) for _ in range(4)]
    assert [turn.gpu.id for turn in taken] == ["a", "b", "a", "b"]
    assert [turn.overlapped for turn in (lonely, *taken)] == [False, True, True, True, True]
