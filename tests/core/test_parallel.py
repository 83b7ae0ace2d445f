import numpy as np
import pytest
from rich.progress import Progress

from edgecaps.core.errors import InputError
from edgecaps.core.parallel import Workers, shared_pixels


def filled(processes, seed=0):
    pixels = shared_pixels(300, 4)

    def fill(at, rng):
        pixels[at] = rng.integers(256, size=4)
        return at

    assert Workers(processes, seed, Progress(disable=True)).make("Filling", 300, fill) == list(range(300))
    return pixels


def test_the_result_follows_the_seed_and_not_the_number_of_processes():
    assert np.array_equal(filled(1), filled(3))
    assert not np.array_equal(filled(1), filled(1, seed=1))
    assert len(np.unique(filled(3), axis=0)) == 300


def test_a_workers_error_reaches_the_caller():
    def fail(at, rng):
        raise InputError("0.png is damaged.")

    with pytest.raises(InputError, match="damaged"):
        Workers(2, 0, Progress(disable=True)).make("Loading", 10, fail)
