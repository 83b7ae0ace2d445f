"""Running several iterators side by side, each on a thread that goes on only when its last item has been taken."""

import math
import queue
import threading
import time
from collections.abc import Iterator, Sequence
from typing import Generic, TypeVar

Item = TypeVar("Item")

_POLL_S = 0.1
_HUNG_AFTER_S = 5.0
"""A lane that has given nothing for this long hangs. Loops turn several times a second, even while they wait."""


class Lanes(Generic[Item]):
    def __init__(self, lanes: Sequence[Iterator[Item]], stopping: threading.Event) -> None:
        self._stopping = stopping
        self._handed: queue.SimpleQueue[tuple[Item, threading.Event] | BaseException | None] = queue.SimpleQueue()
        self._turned_s = [time.monotonic()] * len(lanes)
        self._threads = [
            threading.Thread(target=self._work, args=(at, lane), name="source", daemon=True)
            for at, lane in enumerate(lanes)
        ]

    @property
    def has_a_hung_lane(self) -> bool:
        return time.monotonic() - min(self._turned_s) > _HUNG_AFTER_S

    def __iter__(self) -> Iterator[Item]:
        for thread in self._threads:
            thread.start()
        running = len(self._threads)
        while running:
            try:
                handed = self._handed.get(timeout=_POLL_S)
            except queue.Empty:
                if self._stopping.is_set() and self.has_a_hung_lane:
                    return
                continue
            if isinstance(handed, BaseException):
                self._stopping.set()
                raise handed
            if handed is None:
                running -= 1
                continue
            item, taken = handed
            yield item
            taken.set()

    def join(self) -> None:
        for thread in self._threads:
            if thread.is_alive():
                thread.join(_HUNG_AFTER_S)

    def _work(self, at: int, lane: Iterator[Item]) -> None:
        try:
            for item in lane:
                taken = threading.Event()
                self._handed.put((item, taken))
                while not (taken.wait(_POLL_S) or self._stopping.is_set()):
                    pass
                self._turned_s[at] = time.monotonic()
            self._turned_s[at] = math.inf
            self._handed.put(None)
        except BaseException as error:
            self._handed.put(error)
