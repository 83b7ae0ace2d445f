"""Hands each event to every output, so that a slow or broken one holds up no other."""

import collections
import logging
import math
import threading
import time
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from edgecaps.core.closing import Closing
from edgecaps.core.errors import OutputError
from edgecaps.runtime.events import Event, Header, Problem
from edgecaps.runtime.outputs.base import TICK_S, Output

_GIVE_UP_S = 3.0
"""At the end, an output that hangs for this long is left behind, unless it must lose nothing and no one hurries."""
_REPORT_AGAIN_S = 60.0
"""An output's trouble is reported once, and again only after it has been free of it for this long."""

log = logging.getLogger(__name__)


class _Worker:
    """One output, its queue and its thread."""

    def __init__(self, output: Output[Any], stopping: threading.Event, is_live: bool, outlives_readers: bool) -> None:
        self.output = output
        self.waits = output.is_a_record and not is_live
        self.dropped = 0
        self.failure: BaseException | None = None
        self._stopping = stopping
        self._is_live = is_live
        self._outlives_readers = outlives_readers
        self._items: collections.deque[Any] = collections.deque()
        self._reports: collections.deque[str] = collections.deque()
        self._troubled_s: dict[str, float] = {}
        self._changed = threading.Condition()
        self._is_closing = False
        self._moved_s = time.monotonic()
        self._thread = threading.Thread(target=self._work, name="output", daemon=True)
        self._thread.start()

    def try_out(self) -> None:
        self._attempt(self.output.try_out)

    def put(self, item: object) -> None:
        if item is None:
            return
        with self._changed:
            while self.waits and self._is_full() and not self._is_hopeless():
                self._changed.wait(TICK_S)
            if self._is_full():
                self._items.popleft()
                self.dropped += 1
                if self.output.is_a_record and time.monotonic() - self._moved_s > _GIVE_UP_S:
                    self._report("blocked", f"{self.output} is blocked, and loses its oldest items. Check its reader.")
            self._items.append(item)
            self._changed.notify_all()

    def take_reports(self) -> list[str]:
        return [*(self._reports.popleft() for _ in range(len(self._reports))), *self.output.take_reports()]

    def begin_closing(self) -> None:
        with self._changed:
            self._is_closing = True
            self._changed.notify_all()

    def join(self) -> None:
        while self._thread.is_alive() and not self._is_hopeless():
            self._thread.join(TICK_S)
        if self.failure is None:
            self.dropped += len(self._items)

    def _is_full(self) -> bool:
        return len(self._items) >= self.output.capacity

    def _is_hopeless(self) -> bool:
        may_leave = self._stopping.is_set() or not self.waits
        is_stuck = may_leave and time.monotonic() - self._moved_s > _GIVE_UP_S
        return is_stuck or not self._thread.is_alive()

    def _report(self, trouble: str, message: str) -> None:
        now_s = time.monotonic()
        if now_s - self._troubled_s.get(trouble, -math.inf) > _REPORT_AGAIN_S:
            self._reports.append(message)
        self._troubled_s[trouble] = now_s

    def _work(self) -> None:
        try:
            try:
                self._work_off_queue()
            finally:
                self._attempt(self.output.close)
        except BaseException as error:
            self.failure = error

    def _work_off_queue(self) -> None:
        tick_s = time.monotonic() + TICK_S
        while self._items or not self._is_closing:
            with self._changed:
                self._changed.wait_for(lambda: self._items or self._is_closing, tick_s - time.monotonic())
                item = self._items.popleft() if self._items else None
                self._changed.notify_all()
            if item is not None:
                self._attempt(partial(self.output.write, item))
            self._moved_s = now_s = time.monotonic()
            if now_s >= tick_s:
                self._attempt(self.output.tick)
                tick_s += TICK_S * (1 + (now_s - tick_s) // TICK_S)

    def _attempt(self, call: Callable[[], None]) -> None:
        try:
            call()
        except BrokenPipeError:  # the reader has had enough, as `head` does
            if not self._outlives_readers:
                raise
            self._report("failed", f"{self.output} cannot be written: its reader has gone. The run goes on.")
        except OutputError as error:
            if not self._is_live:
                raise
            self._report("failed", str(error))


class Outputs(Closing):
    """It owns the outputs. Closing it lets each work off its queue, and then closes it.

    Args:
        stopping: Once it is set, an output that hangs is given up after a few seconds.
        is_live: Whether there is a camera. Then no output may hold up the loop or end the run.
        has_listeners: Whether a bus depends on the run. Then not even a closed pipe ends a live one.
    """

    def __init__(
        self,
        outputs: Iterable[Output[Any]],
        stopping: threading.Event | None = None,
        is_live: bool = False,
        has_listeners: bool = False,
    ) -> None:
        stopping = stopping or threading.Event()
        workers = [_Worker(output, stopping, is_live, is_live and has_listeners) for output in outputs]
        # Those that may make the loop wait get each event last.
        self._workers = sorted(workers, key=lambda worker: worker.waits)
        self.problems = 0
        """How many Problem events have passed, including those for failed outputs."""
        try:
            for worker in workers:
                worker.try_out()
        except BaseException:
            self.close()
            raise

    def write(self, event: Event) -> None:
        """Queue the event for every output. Raises what has ended an output since the last call."""
        self.problems += isinstance(event, Problem)
        for worker in self._workers:
            worker.put(worker.output.select(event))
        self.check(event.header)

    def end_source(self, source: str) -> None:
        for worker in self._workers:
            worker.put(worker.output.select_end(source))

    def turn(self, now: Header) -> None:
        """Tell the outputs that the loop is alive, and what time it has. Call it also while there are no events."""
        for worker in self._workers:
            worker.output.note_turn(now)
        self.check(now)

    def check(self, header: Header) -> None:
        """Pass on the outputs' troubles as problems."""
        for message in [message for worker in self._workers for message in worker.take_reports()]:
            self.write(Problem(header, message))
        for worker in self._workers:
            if worker.failure is not None:
                self._workers.remove(worker)
                raise worker.failure

    def __exit__(self, *failure: object) -> None:
        if isinstance(error := failure[1], Exception):
            for worker in self._workers:
                worker.output.note_failure(str(error) or type(error).__name__)
        self.close()

    def close(self) -> None:
        workers, self._workers = self._workers, []
        for worker in workers:
            worker.begin_closing()
        for worker in workers:
            worker.join()
            for message in worker.take_reports():
                self.problems += 1
                log.error("%s", message)
            if worker.dropped:
                log.warning("%s could not keep up, and left out %d items.", worker.output, worker.dropped)
        for worker in workers:
            if worker.failure is not None:
                raise worker.failure
