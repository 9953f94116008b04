import contextlib
import threading

import pytest

from bisect_env.model.environment import Gpu
from bisect_env.trials.seats import Seats

GPUS = [Gpu("cuda", id="a"), Gpu("cuda", id="b")]


@pytest.mark.parametrize(
    ("width", "gpus", "share", "legs", "on_a_gpu", "samples"),
    [(8, [], False, 1, 0, 8), (8, GPUS, False, 2, 1, 2), (8, GPUS, True, 2, 1, 4), (1, GPUS, False, 4, 2, 1)],
)
def test_samples_at_once(width, gpus, share, legs, on_a_gpu, samples):
    assert Seats(width, gpus, share_gpus=share).at_once(legs, on_a_gpu) == samples


def test_no_gpu_has_two_probes_and_one_that_is_alone_has_no_neighbour():
    seats, present, seen = Seats(3, GPUS, share_gpus=False), [], []

    def sit(number):
        for turn in range(30):
            with seats.take(with_gpu=number % 2 == 0, alone=(number + turn) % 7 == 0) as seat:
                present.append(seat)
                threading.Event().wait(0.001)
                seen.append(list(present))
                present.remove(seat)

    threads = [threading.Thread(target=sit, args=(number,)) for number in range(6)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(seen) == 180
    for together in seen:
        used = [seat.gpu for seat in together if seat.gpu]
        assert len(used) == len(set(used))
        assert len(together) <= (1 if any(seat.alone for seat in together) else 3)


def test_shared_gpus_fill_evenly_and_company_is_remembered():
    seats = Seats(4, GPUS, share_gpus=True)
    with seats.take(with_gpu=True) as lonely:
        pass
    with contextlib.ExitStack() as held:
        taken = [held.enter_context(seats.take(with_gpu=True)) for _ in range(4)]
    assert [seat.gpu.id for seat in taken] == ["a", "b", "a", "b"]
    assert [seat.had_company for seat in (lonely, *taken)] == [False, True, True, True, True]
