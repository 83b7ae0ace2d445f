"""What has happened in a run, for the pages that explain it."""

import base64
import collections
from dataclasses import dataclass, field
from typing import NamedTuple

from edgecaps.runtime.events import Event, FrameResult, HealthEvent, LimitEvent, OverLimitEvent, Problem
from edgecaps.runtime.outputs.sightings import Sighting, Sightings

MOST_ENTRIES = 20_000
"""The newest this many are kept of signs, of changes and of faults. That is about ten hours in a city."""
MOST_PICTURES = 3000
"""The newest this many signs keep their pictures, which take 4 kB each in a page."""
_PICTURE_PX, _JPEG_QUALITY = 72, 80
_SPEED_EVERY_S = 1.0
_MOST_SPEEDS = 36_000


class Change(NamedTuple):
    event: LimitEvent
    sighting: Sighting | None
    """The sign that caused it, if one did."""


@dataclass
class Span:
    """One drive's part of the run."""

    source: str
    start_s: float
    end_s: float
    speeds: collections.deque[tuple[float, float | None]] = field(default_factory=collections.deque)
    """Times with the speed in km/h, which is None while no motion came."""


def picture_url(sighting: Sighting | None) -> str | None:
    jpeg = None if sighting is None else sighting.jpeg(_JPEG_QUALITY)
    return None if jpeg is None else f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"


class History:
    """The loop's thread writes to it. Another thread may copy its queues."""

    def __init__(self) -> None:
        self.sightings = Sightings(_PICTURE_PX)
        self.signs: collections.deque[Sighting] = collections.deque(maxlen=MOST_ENTRIES)
        self.changes: collections.deque[Change] = collections.deque(maxlen=MOST_ENTRIES)
        self.warnings: collections.deque[OverLimitEvent] = collections.deque(maxlen=MOST_ENTRIES)
        self.faults: collections.deque[HealthEvent | Problem] = collections.deque(maxlen=MOST_ENTRIES)
        self.spans: dict[int, Span] = {}
        """By the number of their drive. Photographs have none."""
        self.sign_count = 0
        self.version = 0
        """It rises with everything but a frame."""
        self._unwell: set[str] = set()

    def note(self, event: Event) -> None:
        for sighting in self.sightings.note(event):
            self.signs.append(sighting)
            self.sign_count += 1
            self.version += 1
            if len(self.signs) > MOST_PICTURES:
                self.signs[-MOST_PICTURES - 1].crop_bgr = None
        if isinstance(event, FrameResult):
            self._note_frame(event)
            return
        self.version += 1
        if event.header.drive in self.spans:
            span = self.spans[event.header.drive]
            span.end_s = max(span.end_s, event.time_s)
        match event:
            case LimitEvent():
                self.changes.append(Change(event, self.sightings.behind(event.header.drive, event.track_id)))
            case OverLimitEvent():
                self.warnings.append(event)
            case Problem():
                self.faults.append(event)
            case HealthEvent() if event.state != "ok":
                self._unwell.add(event.source)
                self.faults.append(event)
            case HealthEvent() if event.source in self._unwell:
                self._unwell.remove(event.source)
                self.faults.append(event)

    def _note_frame(self, result: FrameResult) -> None:
        if result.frame.path is not None:
            return
        if result.header.drive not in self.spans:
            self.spans[result.header.drive] = Span(result.source, result.time_s, result.time_s)
        span = self.spans[result.header.drive]
        span.end_s = max(span.end_s, result.time_s)
        is_due = result.time_s - span.speeds[-1][0] >= _SPEED_EVERY_S if span.speeds else result.motion is not None
        if is_due:
            span.speeds.append((result.time_s, None if result.motion is None else abs(result.motion.speed_kmh)))
            if len(span.speeds) > _MOST_SPEEDS:
                span.speeds.popleft()
