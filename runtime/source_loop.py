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
from edgecaps.runtime.events import Event, Frame, FrameResult, Header, HealthEvent, Problem, Sign, SignEvent
from edgecaps.runtime.recogniser import Recogniser
from edgecaps.runtime.regions import Given, Regions
from edgecaps.runtime.sources.base import Fault, HealthChange, Source
from edgecaps.runtime.timing import StageTimes
from edgecaps.runtime.tracker import Tracker

log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class LoopSettings:
    regions: Regions | None = None
    """Where to look. Without it, the detector searches each frame."""
    orientation: Orientation = UPRIGHT
    max_frames: int | None = None


class SourceLoop:
    """It owns nothing but its tracker."""

    def __init__(
        self,
        source: Source,
        name: str,
        recogniser: Recogniser,
        settings: LoopSettings,
        times: StageTimes,
        began_s: float,
    ) -> None:
        """`began_s` is the moment on the monotonic clock from which a live source's times count."""
        self.source, self.name = source, name
        self._recogniser, self._settings, self._times, self._began_s = recogniser, settings, times, began_s
        self._tracker = None if source.stills else Tracker(recogniser.classifier.card)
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
                waits = self.source.is_live or self.source.is_paced
                self._times.add("capture", reading.captured_ns if waits else asked_ns, monotonic_ns())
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

    def process(self, frame: Frame) -> list[Event] | None:
        """Return a frame's problems, its result and the signs that it confirms, or None while boxes are awaited."""
        header, regions = self._header(frame.number, frame.time_s), self._settings.regions
        problems: list[str] = []
        if regions is None:
            signs = self._recogniser.search(frame.image_bgr, frame.pixel_aspect, self._times)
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
        signs, confirmed = self._track(header, frame, signs)
        done_ns = monotonic_ns()
        self._times.add_frame(frame.captured_ns, done_ns, frame.dropped)
        kept, rejected = [s for s in signs if not s.is_rejected], [s for s in signs if s.is_rejected]
        result = FrameResult(header, frame, kept, rejected, (done_ns - frame.captured_ns) / 1e6)
        return [*(Problem(header, message) for message in problems), result, *confirmed]

    def problem(self, message: str) -> Problem:
        """Return a problem of this source that is about no one frame."""
        return Problem(self._header(), message)

    def _upright(self, frame: Frame) -> Frame:
        if (orientation := self._settings.orientation) != UPRIGHT:
            image, aspect = orientation.apply(frame.image_bgr), orientation.pixel_aspect(frame.pixel_aspect)
            frame = dataclasses.replace(frame, image_bgr=image, pixel_aspect=aspect)
        return dataclasses.replace(frame, time_s=frame.time_s - self._began_s) if self.source.is_live else frame

    def _header(self, number: int | None = None, time_s: float | None = None) -> Header:
        if not self.source.is_live:
            self._latest_s = self._latest_s if time_s is None else time_s
            return Header(self.name, number, self._latest_s)
        now_s = time.monotonic() - self._began_s
        time_s = now_s if time_s is None else time_s
        # The time of day is read anew each time, since a board's clock is often set only after it has started.
        return Header(self.name, number, time_s, time.time() - (now_s - time_s))

    def _report(self, reading: HealthChange | Fault) -> Event:
        if isinstance(reading, HealthChange):
            return HealthEvent(self._header(None, reading.at_ns / 1e9 - self._began_s), reading.state, reading.at_ns)
        if reading.frame is not None and self._settings.regions is not None:
            self._settings.regions.skip(reading.frame)
        return Problem(self._header(reading.frame, reading.time_s), reading.message)

    def _follow_size(self, frame: Frame) -> list[str]:
        """Carry the tracks over to a frame of another size. Return a problem if fixed regions cannot follow."""
        before, self._size = self._size, frame.image_bgr.shape[1::-1]
        if self._tracker is None or before is None or before == self._size:
            return []
        self._tracker.rescale(self._size[0] / before[0], self._size[1] / before[1])
        change = "{} changes from {}x{} to {}x{} at frame {}.".format(self.name, *before, *self._size, frame.number)
        if self._settings.regions is not None and self._settings.regions.are_fixed:
            return [f"{change} The fixed regions now cover another part of the road. Give the source one size."]
        log.info("%s Boxes are in each frame's own pixels.", change)
        return []

    def _track(self, header: Header, frame: Frame, signs: list[Sign]) -> tuple[list[Sign], list[SignEvent]]:
        if self._tracker is None:
            return signs, []
        started_ns, boxes = monotonic_ns(), [sign.box_xyxy for sign in signs]
        track_ids, confirmed = self._tracker.update(frame.time_s, boxes, [sign.prediction for sign in signs])
        tracked = [
            Sign(sign.box_xyxy, sign.prediction, track_id, sign.detector_score)
            for sign, track_id in zip(signs, track_ids, strict=True)
        ]
        events = [
            SignEvent(header, frame.captured_ns, track_ids[at], boxes[at], fused) for at, fused in confirmed.items()
        ]
        self._times.add("track", started_ns, monotonic_ns())
        return tracked, events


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
