"""Hands each event to every output, so that a slow one holds up no other."""

import collections
import logging
import threading
import time
from collections.abc import Iterable
from typing import Any

from edgecaps.core.closing import Closing
from edgecaps.core.errors import OutputError
from edgecaps.runtime.events import Event, Header, Problem
from edgecaps.runtime.outputs.base import TICK_S, Output

_GIVE_UP_S = 3.0
"""At the end, an output that hangs for this long is left behind, unless it must lose nothing and no one hurries."""

log = logging.getLogger(__name__)


class _Worker:
    """One output, its queue and its thread."""

    def __init__(self, output: Output[Any], stopping: threading.Event) -> None:
        self.output, self._stopping = output, stopping
        self.dropped = 0
        self.failure: BaseException | None = None
        self._items: collections.deque[Any] = collections.deque()
        self._changed, self._closing, self._moved_s = threading.Condition(), False, time.monotonic()
        self._thread = threading.Thread(target=self._work, name="output", daemon=True)
        self._thread.start()

    def put(self, event: Event) -> None:
        if (item := self.output.select(event)) is None:
            return
        with self._changed:
            while self.output.when_full == "wait" and self._is_full() and not self._is_hopeless():
                self._changed.wait(TICK_S)
            if self._is_full():
                self._items.popleft()
                self.dropped += 1
            self._items.append(item)
            self._changed.notify_all()

    def begin_closing(self) -> None:
        with self._changed:
            self._closing = True
            self._changed.notify_all()

    def join(self) -> None:
        while self._thread.is_alive() and not self._is_hopeless():
            self._thread.join(TICK_S)
        self.dropped += len(self._items) if self.failure is None else 0

    def _is_full(self) -> bool:
        return len(self._items) >= self.output.capacity

    def _is_hopeless(self) -> bool:
        may_leave = self._stopping.is_set() or self.output.when_full != "wait"
        is_stuck = may_leave and time.monotonic() - self._moved_s > _GIVE_UP_S
        return is_stuck or not self._thread.is_alive()

    def _work(self) -> None:
        try:
            with self.output:
                tick_s = time.monotonic() + TICK_S
                while self._items or not self._closing:
                    with self._changed:
                        self._changed.wait_for(lambda: self._items or self._closing, tick_s - time.monotonic())
                        item = self._items.popleft() if self._items else None
                        self._changed.notify_all()
                    if item is not None:
                        self.output.write(item)
                    self._moved_s = now_s = time.monotonic()
                    if now_s >= tick_s:
                        self.output.tick()
                        tick_s += TICK_S * (1 + (now_s - tick_s) // TICK_S)
        except BaseException as error:
            self.failure = error


class Outputs(Closing):
    """It owns the outputs. Closing it lets each work off its queue, and then closes it.

    If `stopping` is set, an output that hangs is given up after a few seconds, and does not keep the run from ending.
    """

    def __init__(self, outputs: Iterable[Output[Any]], stopping: threading.Event | None = None) -> None:
        stopping = stopping or threading.Event()
        # Those that may make the loop wait get each event last.
        self._workers = [_Worker(output, stopping) for output in sorted(outputs, key=lambda o: o.when_full == "wait")]
        self.problems = 0
        """How many Problem events have passed, including those for failed outputs."""

    def write(self, event: Event) -> None:
        """Queue the event for every output. Raises what an essential output has raised since the last call."""
        self.problems += isinstance(event, Problem)
        for worker in self._workers:
            worker.put(event)
        self._report_failures(event.header)

    def _report_failures(self, header: Header) -> None:
        for message in [message for worker in self._workers for message in worker.output.take_reports()]:
            self.write(Problem(header, message))
        for worker in self._workers:
            if worker.failure is not None:
                self._workers.remove(worker)
                if worker.output.is_essential or not isinstance(worker.failure, OutputError):
                    raise worker.failure
                self.write(Problem(header, str(worker.failure)))
                return

    def close(self) -> None:
        workers, self._workers = self._workers, []
        for worker in workers:
            worker.begin_closing()
        for worker in workers:
            worker.join()
            if worker.dropped:
                log.warning("%s could not keep up, and left out %d items.", worker.output, worker.dropped)
        for worker in workers:
            if worker.failure is not None:
                raise worker.failure
