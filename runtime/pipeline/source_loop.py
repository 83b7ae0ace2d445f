"""The loop of one source: it reads each frame, turns it upright, finds its boxes, and shows it to a viewpoint."""

import dataclasses
import logging
import threading
import time
from collections.abc import Generator, Iterator
from time import monotonic_ns

from edgecaps.core.arrays import Box
from edgecaps.core.errors import InputError
from edgecaps.core.image.crops import check_box
from edgecaps.core.image.orientation import UPRIGHT, Orientation
from edgecaps.runtime.drive.drive import Drive
from edgecaps.runtime.drive.records import Observation, Tick
from edgecaps.runtime.drive.viewpoint import Viewpoint
from edgecaps.runtime.events import Event, Frame, Header, HealthEvent, Problem
from edgecaps.runtime.pipeline.box_numbering import NumberingCheck
from edgecaps.runtime.pipeline.clip_clock import ClipClock
from edgecaps.runtime.pipeline.clip_motion import ClipMotion, ClipPlayback
from edgecaps.runtime.sources.base import Fault, HealthChange, Source
from edgecaps.runtime.sources.boxes.regions import Given, Regions
from edgecaps.runtime.sources.cameras.health import STALLED_AFTER_S
from edgecaps.runtime.sources.clips import Unreadable
from edgecaps.runtime.timing import StageTimes

_TURN_S = 0.1

log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class LoopSettings:
    began_s: float
    """The moment on the monotonic clock from which a live source's times count."""
    regions: Regions | None = None
    """Where to look. Without it, the detector searches each frame."""
    orientation: Orientation = UPRIGHT
    max_frames: int | None = None
    realtime: bool = False
    """Whether a recording is played at its own pace."""
    clip_motion: ClipMotion | None = None
    is_alone: bool = True
    """Whether the run has no other source to go on with."""
    clip_clock: ClipClock | None = None
    """It is there if all clips are one drive."""


class SourceLoop:
    """It gives the records that its drive is to take. It may run on a thread of its own."""

    def __init__(
        self, source: Source, start: Header, drive: Drive, viewpoint: Viewpoint, settings: LoopSettings
    ) -> None:
        """`start` has the source's name, its drive's number, and the time that this drive has reached."""
        self.source = source
        self.name = start.source
        self.drive = drive
        self.drive_number = start.drive
        self.has_reached_its_end = False
        self._viewpoint = viewpoint
        self._settings = settings
        self._size: tuple[int, ...] | None = None
        self._latest_s = start.time_s
        self._clock_offset_s = settings.began_s if source.is_live else None
        """What the monotonic clock reads at this source's time zero, if it runs at a real pace."""
        self._clip_start_s = None if settings.clip_clock is None else start.time_s
        """Where this clip begins on its drive's clock, if that is not its own."""
        self._answered_s: float | None = None
        self._lacks_boxes = False
        has_numbered_boxes = not (source.is_live or settings.regions is None or settings.regions.serves_any_source)
        self._numbering = NumberingCheck(viewpoint.search.recogniser) if has_numbered_boxes else None

    def turns(self, stopping: threading.Event, times: StageTimes) -> Iterator[Observation | Tick]:
        """Yield a record on each turn, also while it waits, until the source ends or `stopping` is set."""
        playbacks = yield from self._open_motion()
        frames = 0
        asked_ns = monotonic_ns()
        for reading in self.source:
            if stopping.is_set():
                return
            if not isinstance(reading, Frame):
                yield self.tick() if reading is None else self.tick(self._report(reading))
            elif (frame := self._on_our_clock(reading)) is not None:
                # A file costs its decoding. A frame that comes in its own time costs only its wait for the loop.
                times.add("capture", reading.captured_ns if self.source.is_live else asked_ns, monotonic_ns())
                if self._settings.realtime and not self.source.is_live:
                    yield from self._wait_until_due(frame.time_s, stopping)
                    frame = frame.captured_now()
                for playback, is_on_the_drives_clock in playbacks:
                    shift_s = 0.0 if is_on_the_drives_clock else frame.time_s - reading.time_s
                    reports = tuple(playback.take_until(frame.time_s - shift_s, shift_s))
                    yield Tick(self.header(frame.number, frame.time_s), reports=reports, expected=playback.signals)
                while (record := self._observe(frame)) is None:
                    yield self.tick()
                    if stopping.is_set():
                        return
                done_ns = monotonic_ns()
                yield record
                times.add("output", done_ns, monotonic_ns())
                frames += isinstance(record, Observation)
                if frames == self._settings.max_frames:
                    return
            asked_ns = monotonic_ns()
        if self._settings.regions is not None and not stopping.is_set():
            yield self.tick(*map(self.problem, self._settings.regions.leftovers()))
        self.has_reached_its_end = not stopping.is_set()

    def tick(self, *events: Event) -> Tick:
        """Return the record of the present, or of the moment of these events."""
        is_watching = self.source.is_live and self._viewpoint.setup.sees_passings
        header = events[-1].header if events else self.header()
        return Tick(header, events, camera=self._viewpoint.number if is_watching else None)

    def end(self) -> Observation:
        return self.drive.observe(self._viewpoint, self.header(), frame=None)

    def problem(self, message: str) -> Problem:
        """Return a problem of this source that is about no one frame."""
        return Problem(self.header(), message)

    def header(self, number: int | None = None, time_s: float | None = None) -> Header:
        """Return the header for that frame and time, or for the present."""
        if not self.source.is_live:
            self._latest_s = self._latest_s if time_s is None else time_s
            clip_time_s = None if self._clip_start_s is None else max(self._latest_s - self._clip_start_s, 0.0)
            return Header(self.name, number, self._latest_s, drive=self.drive_number, clip_time_s=clip_time_s)
        now_s = self.time_at(time.monotonic())
        time_s = now_s if time_s is None else time_s
        # The time of day is read anew each time, since a board's clock is often set only after it has started.
        return Header(self.name, number, time_s, time.time() - (now_s - time_s), self.drive_number)

    def time_at(self, monotonic_s: float) -> float:
        """Return this source's time at a moment of the monotonic clock."""
        return self._latest_s if self._clock_offset_s is None else monotonic_s - self._clock_offset_s

    def _open_motion(self) -> Generator[Tick, None, list[ClipPlayback]]:
        """One clip among many is still read if its motion cannot be."""
        if self._settings.clip_motion is None or self.source.stills or isinstance(self.source, Unreadable):
            return []
        try:
            return self._settings.clip_motion.playbacks_for(self.source)
        except InputError as error:
            if self._settings.is_alone:
                raise
            yield self.tick(self.problem(str(error)))
            return []

    def _on_our_clock(self, frame: Frame) -> Frame | None:
        """Return the frame upright and with its time on the drive, or None if it is to be left out."""
        time_s: float | None = frame.time_s
        if self.source.is_live:
            time_s = self.time_at(frame.time_s)
        elif self._settings.clip_clock is not None:
            time_s = self._settings.clip_clock.time_of(self.source, frame)
            self._clip_start_s = self._clip_start_s if time_s is None else time_s - frame.time_s
        if time_s is None:
            return None
        orientation = self._settings.orientation
        image = frame.image if orientation == UPRIGHT else orientation.apply(frame.image_bgr)
        aspect = orientation.pixel_aspect(frame.pixel_aspect)
        return dataclasses.replace(frame, image=image, pixel_aspect=aspect, time_s=time_s)

    def _wait_until_due(self, time_s: float, stopping: threading.Event) -> Iterator[Tick]:
        if self._clock_offset_s is None:
            self._clock_offset_s = time.monotonic() - time_s
        while (wait_s := self._clock_offset_s + time_s - time.monotonic()) > 0 and not stopping.is_set():
            time.sleep(min(wait_s, _TURN_S))
            yield self.tick()

    def _observe(self, frame: Frame) -> Observation | Tick | None:
        """Return the frame's record, or None while its boxes or its frame graph are awaited."""
        regions = self._settings.regions
        # A recording waits for a frame graph that was asked for. A camera cannot, and does without meanwhile.
        if regions is None and not self.source.is_live and not self._viewpoint.search.is_ready(frame, _TURN_S):
            return None
        try:
            given = None if regions is None else regions.for_frame(frame)
        except InputError as error:
            if not self.source.stills:
                raise
            return self.tick(Problem(self.header(frame.number, frame.time_s), str(error)))
        if regions is not None and given is None:
            return None

        header = self.header(frame.number, frame.time_s)
        boxes, messages = (None, []) if given is None else _usable(given, frame)
        if self._numbering is not None and boxes is not None:
            messages += self._numbering.problems(frame, boxes)
        events: list[Event] = [Problem(header, message) for message in (*messages, *self._note_size(frame))]
        if given is not None:
            events += self._watch_upstream(header, given)
        is_searched = given is None or given.has_answered
        observation = self.drive.observe(self._viewpoint, header, frame, boxes, is_searched)
        return dataclasses.replace(observation, events=(*events, *observation.events)) if events else observation

    def _watch_upstream(self, header: Header, given: Given) -> list[HealthEvent]:
        if given.has_answered or self._answered_s is None:
            self._answered_s = header.time_s
        lacks_boxes = header.time_s - self._answered_s > STALLED_AFTER_S
        if lacks_boxes == self._lacks_boxes:
            return []
        self._lacks_boxes = lacks_boxes
        return [HealthEvent(header, "no_boxes" if lacks_boxes else "ok", monotonic_ns())]

    def _report(self, reading: HealthChange | Fault) -> Event:
        if isinstance(reading, HealthChange):
            self._answered_s, self._lacks_boxes = None, False
            return HealthEvent(self.header(None, self.time_at(reading.at_ns / 1e9)), reading.state, reading.at_ns)
        if reading.frame is not None and self._settings.regions is not None:
            self._settings.regions.skip(reading.frame)
        time_s = reading.time_s if self._settings.clip_clock is None else None
        return Problem(self.header(reading.frame, time_s), reading.message)

    def _note_size(self, frame: Frame) -> list[str]:
        """Return a problem if the frame has another size than the last, and fixed regions cannot follow."""
        before, self._size = self._size, frame.size
        if self.source.stills or before is None or before == self._size:
            return []
        change = "{} changes from {}x{} to {}x{} at frame {}.".format(self.name, *before, *self._size, frame.number)
        if self._settings.regions is not None and self._settings.regions.are_fixed:
            return [f"{change} The fixed regions now cover another part of the road. Give the source one size."]
        log.info("%s Boxes are in each frame's own pixels.", change)
        return []


def _usable(given: Given, frame: Frame) -> tuple[list[Box], list[str]]:
    """Return the boxes that show some of the frame, and what is wrong with the others."""
    boxes, problems = [], list(given.problems)
    for box in given.boxes_xyxy:
        try:
            check_box(frame.image, box)
            boxes.append(box)
        except InputError as error:
            problems.append(f"{frame.path or f'Frame {frame.number}'}: {error}")
    return boxes, problems
