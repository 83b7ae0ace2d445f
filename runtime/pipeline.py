"""One or more sources as one stream of events."""

import collections
import itertools
import queue
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import NamedTuple, cast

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
from edgecaps.runtime.sources.choice import SourceSettings
from edgecaps.runtime.sources.clips import open_sources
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

    Live sources run side by side, and recordings one after the other unless there are `helpers`. With several
    sources, one that fails gives a Problem and the others go on.

    Closing the pipeline closes its parts only if `open` made it.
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
        helpers: Sequence[Recogniser] = (),
    ) -> None:
        """`rotate` is in degrees clockwise, and `flip` then mirrors. `max_frames` holds for each source.

        `realtime` plays recordings at their own pace. `country` names the implied limits: a code, or a file of rules.
        `search` says how the detector goes through a stream; see `SearchChoice`. With each of the `helpers`, which are
        more copies of the recogniser, one more recording is worked on at the same time.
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
        self._searches = [Searches(one, search) for one in (recogniser, *helpers)]
        self.loops: list[SourceLoop] = []
        self._lanes: dict[object, list[SourceLoop]] = {}
        for at, (source, name) in enumerate(zip(sources, _distinct_names(sources), strict=True)):
            searches = self._searches[at % len(self._searches)]
            search_here = searches.for_source(bool(source.stills))
            self.loops.append(SourceLoop(source, name, searches.recogniser, search_here, settings, self.times, began_s))
            self._lanes.setdefault(at if source.is_live else searches, []).append(self.loops[-1])
        self.finished = 0
        """How many of the sources have ended."""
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
        threshold: float | None = None,
        clips_at_once: int = 1,
    ) -> "Pipeline":
        """Open one source or a list of them, and load the models. Without `regions`, a detector finds the signs.

        `clips_at_once` recordings are worked on at the same time, each with its own copy of the models.
        """
        with ExitStack() as stack:
            sources: list[Source] = []
            given = [source] if isinstance(source, SourceLike) else source
            for are_open, some in itertools.groupby(given, lambda one: isinstance(one, Source)):
                if are_open:
                    sources += [stack.enter_context(cast(Source, one)) for one in some]
                else:
                    sources += open_sources(cast(list[str], list(some)), SourceSettings(threads=threads), stack)
            if regions is not None:
                stack.enter_context(regions)
            load = partial(Recogniser.load, model, detector=detector, backend=backend, precision=precision)
            recogniser, *helpers = (
                stack.enter_context(load(threads=threads, finds_signs=not regions, threshold=threshold))
                for _ in range(max(clips_at_once, 1))
            )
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
                helpers=helpers,
            )
            pipeline._owned = stack.pop_all()
        return pipeline

    def close(self) -> None:
        self.stopping.set()
        for thread in self._threads:
            thread.join(_HUNG_AFTER_S)
        for searches in self._searches:
            searches.close()
        self._owned.close()

    def __iter__(self) -> Iterator[Event]:
        lanes = list(self._lanes.values())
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
            self.finished += 1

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
