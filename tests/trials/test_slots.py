import contextlib
import threading

import pytest

from bisect_env.model.environment import Gpu
from bisect_env.trials.slots import Slots

GPUS = [Gpu("cuda", id="a"), Gpu("cuda", id="b")]


@pytest.mark.parametrize(
    ("width", "gpus", "share", "legs", "on_a_gpu", "samples"),
    [(8, [], False, 1, 0, 8), (8, GPUS, False, 2, 1, 2), (8, GPUS, True, 2, 1, 4), (1, GPUS, False, 4, 2, 1)],
)
def test_samples_at_once(width, gpus, share, legs, on_a_gpu, samples):
    assert Slots(width, gpus, share_gpus=share).at_once(legs, on_a_gpu) == samples


def test_no_gpu_has_two_probes_and_one_that_is_alone_has_no_neighbour():
    slots, present, seen = Slots(3, GPUS, share_gpus=False), [], []

    def work(number):
        for turn in range(30):
            with slots.take(with_gpu=number % 2 == 0, alone=(number + turn) % 7 == 0) as slot:
                present.append(slot)
                threading.Event().wait(0.001)
                seen.append(list(present))
                present.remove(slot)

    threads = [threading.Thread(target=work, args=(number,)) for number in range(6)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(seen) == 180
    for together in seen:
        used = [slot.gpu for slot in together if slot.gpu]
        assert len(used) == len(set(used))
        assert len(together) <= (1 if any(slot.alone for slot in together) else 3)


def test_shared_gpus_fill_evenly_and_overlap_is_remembered():
    slots = Slots(4, GPUS, share_gpus=True)
    with slots.take(with_gpu=True) as lonely:
        pass
    with contextlib.ExitStack() as held:
        taken = [held.enter_context(slots.take(with_gpu=True)) for _ in range(4)]
    assert [slot.gpu.id for slot in taken] == ["a", "b", "a", "b"]
    assert [slot.overlapped for slot in (lonely, *taken)] == [False, True, True, True, True]
