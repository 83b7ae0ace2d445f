"""Spreading seeded work over processes, so that the result is the same for any number of them."""

import math
import mmap
import multiprocessing
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any, TypeVar

import cv2
import numpy as np
from rich.progress import Progress

from edgecaps.core.arrays import Pixels

T = TypeVar("T")

_LARGEST_PART = 500
"""Items a seed. Making a generator and sending a result cost nothing beside this many."""
_FEWEST_PARTS = 64
"""A short list of slow items is still spread over all processes."""
_work: Callable[[int], Any]
"""In a worker, the function that it was forked with."""


def shared_pixels(*shape: int) -> Pixels:
    """Return an array that workers can fill, which saves sending gigabytes back."""
    count = math.prod(shape)
    return np.frombuffer(mmap.mmap(-1, max(count, 1)), np.uint8, count).reshape(shape)


class Workers:
    """Forked processes, which inherit all that the work needs. With a count of 1, the caller does the work itself."""

    def __init__(self, count: int, seed: int, progress: Progress) -> None:
        self._count = count
        self._seed = seed
        self.progress = progress

    def make(self, description: str, items: int, make_item: Callable[[int, np.random.Generator], T]) -> list[T]:
        """Return `make_item(number, rng)` for each number. Another description gives other random numbers."""
        size = min(max(items // _FEWEST_PARTS, 1), _LARGEST_PART)
        starts = range(0, items, size)

        def make_part(start: int) -> list[T]:
            rng = np.random.default_rng([self._seed, start, *description.encode()])
            return [make_item(number, rng) for number in range(start, min(start + size, items))]

        parts = map(make_part, starts) if self._count == 1 else self._in_workers(make_part, starts)
        return [item for part in self.progress.track(parts, len(starts), description=description) for item in part]

    def _in_workers(self, work: Callable[[int], T], arguments: Sequence[int]) -> Iterator[T]:
        threads = cv2.getNumThreads()
        cv2.setNumThreads(1)  # OpenCV's pool of threads does not survive a fork
        pool = ProcessPoolExecutor(self._count, multiprocessing.get_context("fork"), _start_worker, (work,))
        try:
            yield from pool.map(_call_work, arguments)
        finally:
            pool.shutdown(cancel_futures=True)
            cv2.setNumThreads(threads)


def _start_worker(work: Callable[[int], Any]) -> None:
    global _work
    _work = work
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


def _call_work(argument: int) -> Any:
    return _work(argument)
