"""The loop of one source: its frames, their signs, and its own tracker."""

import dataclasses
import logging
import threading
import time
from collections.abc import Iterator
from time import monotonic_ns

from edgecaps.core.arrays import Box
from edgecaps.core.crops import cut_box
from edgecaps.core.errors import InputError
from edgecaps.core.orientation import UPRIGHT, Orientation
from edgecaps.runtime.events import (
    Event,
    Frame,
    FrameResult,
    Header,
    HealthEvent,
    PassedEvent,
    Problem,
    Sign,
    SignEvent,
)
from edgecaps.runtime.limit.passing import Passings
from edgecaps.runtime.recogniser import Recogniser
from edgecaps.runtime.regions import Given, Regions
from edgecaps.runtime.search import Search
from edgecaps.runtime.sources.base import Fault, HealthChange, Source
from edgecaps.runtime.timing import StageTimes
from edgecaps.runtime.tracker import Tracker

_TURN_S = 0.1

log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class LoopSettings:
    regions: Regions | None = None
    """Where to look. Without it, the detector searches each frame."""
    orientation: Orientation = UPRIGHT
    max_frames: int | None = None
    realtime: bool = False
    """Whether a recording is played at its own pace."""


class SourceLoop:
    """It owns nothing but what it knows of the signs in view."""

    def __init__(
        self,
        source: Source,
        name: str,
        recogniser: Recogniser,
        search: Search,
        settings: LoopSettings,
        times: StageTimes,
        began_s: float,
    ) -> None:
        """`began_s` is the moment on the monotonic clock from which a live source's times count."""
        self.source, self.name = source, name
        self._recogniser, self._settings, self._times, self._began_s = recogniser, settings, times, began_s
        self._tracker = None if source.stills else Tracker(recogniser.classifier.card)
        # A fixed region or a whole frame never comes nearer, so there is no passing to see.
        self.sees_passings = not source.stills and (settings.regions is None or settings.regions.are_tight)
        self._search, self._passings = search, Passings()
        self._clock_offset_s: float | None = None
        self._size: tuple[int, ...] | None = None
        self._latest_s = 0.0

    def turns(self, stopping: threading.Event) -> Iterator[list[Event]]:
        """Yield the events of each turn, which are none while it waits, until the source ends or `stopping` is set."""
        regions, frames, asked_ns = self._settings.regions, 0, monotonic_ns()
        for reading in self.source:
            if stopping.is_set():
                return
            if isinstance(reading, Frame):
                # A file costs its decoding. A frame that comes in its own time costs only its wait for the loop.
                self._times.add("capture", reading.captured_ns if self.source.is_live else asked_ns, monotonic_ns())
                if self._settings.realtime and not self.source.is_live:
                    yield from self._wait_until_due(reading.time_s, stopping)
                    reading = reading.captured_now()
                frame = self._upright(reading)
                while (events := self.process(frame)) is None:
                    yield []
                    if stopping.is_set():
                        return
                done_ns = monotonic_ns()
                yield events
                self._times.add("output", done_ns, monotonic_ns())
                frames += any(isinstance(event, FrameResult) for event in events)
                if frames == self._settings.max_frames:
                    return
            else:
                yield [] if reading is None else [self._report(reading)]
            asked_ns = monotonic_ns()
        if regions is not None and not stopping.is_set():
            yield [self.problem(message) for message in regions.leftovers()]
        if self.sees_passings and not stopping.is_set():
            yield [*self._passings.finish(self.header())]

    def _wait_until_due(self, time_s: float, stopping: threading.Event) -> Iterator[list[Event]]:
        if self._clock_offset_s is None:
            self._clock_offset_s = time.monotonic() - time_s
        while (wait_s := self._clock_offset_s + time_s - time.monotonic()) > 0 and not stopping.is_set():
            time.sleep(min(wait_s, _TURN_S))
            yield []

    def process(self, frame: Frame) -> list[Event] | None:
        """Return what was passed, the frame's problems, result and confirmed signs, or None while boxes are awaited."""
        header, regions = self.header(frame.number, frame.time_s), self._settings.regions
        problems: list[str] = []
        if regions is None:
            signs = self._search.signs_in(frame, self._times)
        else:
            try:
                if (given := regions.for_frame(frame)) is None:
                    return None
            except InputError as error:
                if not self.source.stills:
                    raise
                return [Problem(header, str(error))]
            boxes, problems = _usable(given, frame)
            signs = self._recogniser.read(frame.image_bgr, boxes, regions.are_tight, self._times)
        problems += self._follow_size(frame)
        signs, confirmed, passed = self._track(header, frame, signs)
        done_ns = monotonic_ns()
        self._times.add_frame(frame.captured_ns, done_ns, frame.dropped)
        kept, rejected = [s for s in signs if not s.is_rejected], [s for s in signs if s.is_rejected]
        result = FrameResult(header, frame, kept, rejected, (done_ns - frame.captured_ns) / 1e6)
        return [*passed, *(Problem(header, message) for message in problems), result, *confirmed]

    def problem(self, message: str) -> Problem:
        """Return a problem of this source that is about no one frame."""
        return Problem(self.header(), message)

    def _upright(self, frame: Frame) -> Frame:
        if (orientation := self._settings.orientation) != UPRIGHT:
            image, aspect = orientation.apply(frame.image_bgr), orientation.pixel_aspect(frame.pixel_aspect)
            frame = dataclasses.replace(frame, image_bgr=image, pixel_aspect=aspect)
        return dataclasses.replace(frame, time_s=frame.time_s - self._began_s) if self.source.is_live else frame

    def header(self, number: int | None = None, time_s: float | None = None) -> Header:
        """Return the header for that frame and time, or for the present."""
        if not self.source.is_live:
            self._latest_s = self._latest_s if time_s is None else time_s
            return Header(self.name, number, self._latest_s)
        now_s = time.monotonic() - self._began_s
        time_s = now_s if time_s is None else time_s
        # The time of day is read anew each time, since a board's clock is often set only after it has started.
        return Header(self.name, number, time_s, time.time() - (now_s - time_s))

    def _report(self, reading: HealthChange | Fault) -> Event:
        if isinstance(reading, HealthChange):
            return HealthEvent(self.header(None, reading.at_ns / 1e9 - self._began_s), reading.state, reading.at_ns)
        if reading.frame is not None and self._settings.regions is not None:
            self._settings.regions.skip(reading.frame)
        return Problem(self.header(reading.frame, reading.time_s), reading.message)

    def _follow_size(self, frame: Frame) -> list[str]:
        """Carry the tracks over to a frame of another size. Return a problem if fixed regions cannot follow."""
        before, self._size = self._size, frame.image_bgr.shape[1::-1]
        if self._tracker is None or before is None or before == self._size:
            return []
        self._passings = Passings()  # a change of size is no motion
        self._tracker.rescale(self._size[0] / before[0], self._size[1] / before[1])
        change = "{} changes from {}x{} to {}x{} at frame {}.".format(self.name, *before, *self._size, frame.number)
        if self._settings.regions is not None and self._settings.regions.are_fixed:
            return [f"{change} The fixed regions now cover another part of the road. Give the source one size."]
        log.info("%s Boxes are in each frame's own pixels.", change)
        return []

    def _track(
        self, header: Header, frame: Frame, signs: list[Sign]
    ) -> tuple[list[Sign], list[SignEvent], list[PassedEvent]]:
        if self._tracker is None:
            return signs, [], []
        started_ns = monotonic_ns()
        tracked, confirmed = self._tracker.update(frame.time_s, signs)
        self._search.follow(frame.time_s, tracked)
        events = [
            SignEvent(header, frame.captured_ns, s.track_id or 0, s.box_xyxy, s.prediction, s.zone, s.plate)
            for s in confirmed
        ]
        passed = self._passings.update(header, frame, tracked, confirmed) if self.sees_passings else []
        self._times.add("track", started_ns, monotonic_ns())
        return tracked, events, passed


def _usable(given: Given, frame: Frame) -> tuple[list[Box], list[str]]:
    """Return the boxes that show some of the frame, and what is wrong with the others."""
    boxes, problems = [], list(given.problems)
    for box in given.boxes_xyxy:
        try:
            cut_box(frame.image_bgr, box)
            boxes.append(box)
        except InputError as error:
            problems.append(f"{frame.path or f'Frame {frame.number}'}: {error}")
    return boxes, problems
