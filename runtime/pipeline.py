"""One or more sources as one stream of events."""

import collections
import queue
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from edgecaps.core.closing import Closing
from edgecaps.core.errors import InputError
from edgecaps.core.orientation import Orientation
from edgecaps.runtime.backends.choice import PrecisionChoice
from edgecaps.runtime.events import Event
from edgecaps.runtime.limit.keeper import FORGET_AFTER_S, LimitKeeper
from edgecaps.runtime.limit.rules import load_rules
from edgecaps.runtime.recogniser import Recogniser
from edgecaps.runtime.regions import Regions
from edgecaps.runtime.search import SearchChoice, Searches
from edgecaps.runtime.source_loop import LoopSettings, SourceLoop
from edgecaps.runtime.sources.base import Source
from edgecaps.runtime.sources.choice import SourceSettings, open_source
from edgecaps.runtime.timing import StageTimes

SourceLike = Source | int | str | Path

MAX_CAMERAS = 16
"""Each takes a process and two threads."""
_POLL_S = 0.1
_HUNG_AFTER_S = 5.0
"""A source's thread that has not turned for this long hangs. Loops turn several times a second, even while waiting."""


class _Turn(NamedTuple):
    loop: SourceLoop
    events: list[Event]


class Pipeline(Closing):
    """Iterate over it for the events of all its sources. Each source has its own tracker, and all share the models.

    Live sources run side by side, and recordings one after the other. With several sources, one that fails gives a
    Problem and the others go on. Closing the pipeline closes its parts only if `open` made it.
    """

    def __init__(
        self,
        sources: Source | Sequence[Source],
        recogniser: Recogniser,
        regions: Regions | None = None,
        *,
        rotate: int = 0,
        flip: bool = False,
        max_frames: int | None = None,
        realtime: bool = False,
        country: str | Path | None = None,
        forget_after_s: float = FORGET_AFTER_S,
        search: SearchChoice = "auto",
    ) -> None:
        """`rotate` is in degrees clockwise, and `flip` then mirrors. `max_frames` holds for each source.

        `realtime` plays recordings at their own pace. `country` names the implied limits: a code, or a file of rules.
        `search` says how the detector goes through a stream; see `SearchChoice`.
        """
        sources = [sources] if isinstance(sources, Source) else sources
        if not sources or sum(source.is_live for source in sources) > MAX_CAMERAS:
            raise InputError(f"There are {len(sources)} sources. Give at least one, and at most {MAX_CAMERAS} cameras.")
        if len(sources) > 1 and regions is not None and not regions.serves_any_source:
            raise InputError("An upstream detector's boxes belong to one source. Start one run for each source.")
        self.recogniser, self.regions, self.times = recogniser, regions, StageTimes()
        self.stopping = threading.Event()
        """Set it, from any thread or a signal handler, to end the iteration after the frame in hand."""
        self.on_progress: Callable[[], None] = lambda: None
        """It is called on every turn of the loop, also while a camera is away or boxes are awaited."""
        settings = LoopSettings(regions, Orientation.checked(rotate, flip), max_frames, realtime)
        began_s = min(time.monotonic(), *(source.opened_s for source in sources))
        self._searches = Searches(recogniser, search)
        self.loops = [
            SourceLoop(
                source, name, recogniser, self._searches.for_source(bool(source.stills)), settings, self.times, began_s
            )
            for source, name in zip(sources, _distinct_names(sources), strict=True)
        ]
        # The cameras are on one vehicle. Each recording is a drive of its own.
        rules = load_rules(country)
        vehicle = LimitKeeper(rules, forget_after_s)
        self._keepers = {
            loop: vehicle if loop.source.is_live else LimitKeeper(rules, forget_after_s)
            for loop in self.loops
            if loop.sees_passings
        }
        self._threads: list[threading.Thread] = []
        self._owned = ExitStack()

    @classmethod
    def open(
        cls,
        source: SourceLike | Sequence[SourceLike],
        regions: Regions | None = None,
        *,
        model: Path | str | None = None,
        detector: Path | str | None = None,
        backend: str = "auto",
        precision: PrecisionChoice = "auto",
        threads: int | None = None,
        rotate: int = 0,
        flip: bool = False,
        max_frames: int | None = None,
        realtime: bool = False,
        country: str | Path | None = None,
        forget_after_s: float = FORGET_AFTER_S,
        search: SearchChoice = "auto",
    ) -> "Pipeline":
        """Open one source or a list of them, and load the models. Without `regions`, a detector finds the signs."""
        with ExitStack() as stack:
            sources = [
                stack.enter_context(
                    one if isinstance(one, Source) else open_source(one, SourceSettings(threads=threads))
                )
                for one in ([source] if isinstance(source, SourceLike) else source)
            ]
            if regions is not None:
                stack.enter_context(regions)
            recogniser = Recogniser.load(
                model, detector=detector, backend=backend, precision=precision, threads=threads, finds_signs=not regions
            )
            stack.enter_context(recogniser)
            pipeline = cls(
                sources,
                recogniser,
                regions,
                rotate=rotate,
                flip=flip,
                max_frames=max_frames,
                realtime=realtime,
                country=country,
                forget_after_s=forget_after_s,
                search=search,
            )
            pipeline._owned = stack.pop_all()
        return pipeline

    def close(self) -> None:
        self.stopping.set()
        for thread in self._threads:
            thread.join(_HUNG_AFTER_S)
        self._searches.close()
        self._owned.close()

    def __iter__(self) -> Iterator[Event]:
        recordings = [loop for loop in self.loops if not loop.source.is_live]
        lanes = [[loop] for loop in self.loops if loop.source.is_live] + ([recordings] if recordings else [])
        if len(lanes) > 1:
            yield from self._side_by_side(lanes)
            return
        for turn in self._turns(lanes[0]):
            self.on_progress()
            yield from self._with_limit(turn)

    def _with_limit(self, turn: _Turn) -> list[Event]:
        if (keeper := self._keepers.get(turn.loop)) is None:
            return turn.events
        return keeper.with_changes(turn.events[-1].header if turn.events else turn.loop.header(), turn.events)

    def _turns(self, loops: Sequence[SourceLoop]) -> Iterator[_Turn]:
        for loop in loops:
            try:
                if not self.stopping.is_set():
                    yield from (_Turn(loop, events) for events in loop.turns(self.stopping))
            except InputError as error:
                if len(self.loops) == 1:
                    raise
                yield _Turn(loop, [loop.problem(str(error))])

    def _side_by_side(self, lanes: Sequence[Sequence[SourceLoop]]) -> Iterator[Event]:
        """Run each list of loops on a thread. A thread takes its next frame only when its events have been taken."""
        handed: queue.SimpleQueue[tuple[_Turn, threading.Event] | BaseException | None] = queue.SimpleQueue()
        turned_s = dict.fromkeys(range(len(lanes)), time.monotonic())

        def work(lane: int) -> None:
            try:
                for turn in self._turns(lanes[lane]):
                    handed.put((turn, taken := threading.Event()))
                    while not (taken.wait(_POLL_S) or self.stopping.is_set()):
                        pass
                    turned_s[lane] = time.monotonic()
                turned_s[lane] = float("inf")
                handed.put(None)
            except BaseException as error:
                handed.put(error)

        self._threads = [threading.Thread(target=work, args=(lane,), name="source", daemon=True) for lane in turned_s]
        for thread in self._threads:
            thread.start()
        running = len(lanes)
        while running:
            try:
                item = handed.get(timeout=_POLL_S)
            except queue.Empty:
                if self.stopping.is_set() and time.monotonic() - min(turned_s.values()) > _HUNG_AFTER_S:
                    return
                continue
            if isinstance(item, BaseException):
                self.stopping.set()
                raise item
            if item is None:
                running -= 1
                continue
            if time.monotonic() - min(turned_s.values()) < _HUNG_AFTER_S:
                self.on_progress()
            yield from self._with_limit(item[0])
            item[1].set()


def _distinct_names(sources: Sequence[Source]) -> list[str]:
    """Two streams of one camera have the same name, since only its host is safe to show. They are numbered."""
    counts, seen = collections.Counter(source.name for source in sources), collections.Counter[str]()
    names = []
    for source in sources:
        seen[source.name] += 1
        names.append(source.name if counts[source.name] == 1 else f"{source.name} #{seen[source.name]}")
    return names
