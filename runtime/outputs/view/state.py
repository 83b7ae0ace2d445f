"""What the live page shows. The loop's thread leaves references here, and a browser's thread puts them in words."""

import collections
import statistics
import time
import uuid
from dataclasses import asdict, dataclass, field
from typing import Any

from edgecaps.core.units import from_kmh
from edgecaps.runtime.drive.journey import MOTION
from edgecaps.runtime.events import Event, FrameResult, Header, HealthEvent, LimitEvent, Problem
from edgecaps.runtime.log_fields import Line
from edgecaps.runtime.outputs.history.history import History, picture_url
from edgecaps.runtime.outputs.history.sightings import Sighting
from edgecaps.runtime.outputs.history.words import OUTCOMES, Explainer, Explanation, sign_words, where_words
from edgecaps.runtime.outputs.status import Status, StatusBoard
from edgecaps.runtime.pipeline.pipeline import Pipeline

_RECENT_FRAMES = 30
_PICTURED_ENTRIES = 30
"""The lists are fetched again at each event, so only their newest rows have pictures."""
_LIVE_ENTRIES = 200
"""A live run has no end, so its page lists only this many signs and changes."""


@dataclass
class Tile:
    """A camera, or the recording that plays."""

    name: str
    health: str = "starting"
    result: FrameResult | None = None
    recent: collections.deque[tuple[int, float]] = field(
        default_factory=lambda: collections.deque(maxlen=_RECENT_FRAMES)
    )
    """The capture time and the latency of its last frames."""
    place: str | None = None
    """Which of the recordings it is, such as "4 of 30"."""

    def as_json(self) -> dict[str, Any]:
        recent = self.recent.copy()
        span_ns = recent[-1][0] - recent[0][0] if recent else 0
        return {
            "name": self.name,
            "place": self.place,
            "health": self.health,
            "frame_age_s": (time.monotonic_ns() - recent[-1][0]) / 1e9 if recent else None,
            "fps": (len(recent) - 1) * 1e9 / span_ns if span_ns else None,
            "latency_ms": statistics.median(ms for _, ms in recent) if recent else None,
        }


class ViewState:
    def __init__(self, pipeline: Pipeline, board: StatusBoard) -> None:
        self._pipeline = pipeline
        self._board = board
        self._run_id = uuid.uuid4().hex
        rules = pipeline.rules
        self._history = History(rules.name, rules.vehicle, has_pictures=True, keeps_all=False)
        self._explainer = Explainer(rules.name, rules.vehicle)
        named = list(zip(pipeline.names, pipeline.sources, strict=True))
        self._cameras = {name: Tile(name) for name, source in named if source.is_live}
        recordings = [name for name, source in named if not source.is_live]
        self._places = {name: f"{at} of {len(recordings)}" for at, name in enumerate(recordings, 1)}
        self._recording = self._new_recording(recordings[0]) if recordings else None
        self._limit = pipeline.playing.limit
        self._cause_sign: Sighting | None = None
        self._explanation = self._explainer.explain(asdict(self._limit))
        self._camera_at_fault = ""
        self._speed_kmh: float | None = None
        self.has_ended = False

    @property
    def tiles(self) -> list[Tile]:
        return [*self._cameras.values(), *([self._recording] if self._recording else [])]

    def note(self, event: Event) -> None:
        self._board.note(event)
        self._history.note(event)
        self._note_limit(event)
        if event.source == MOTION or isinstance(event, LimitEvent):
            return
        tile = self._cameras.get(event.source) or self._recording
        if tile is None:
            return
        if tile.name != event.source:
            tile = self._recording = self._new_recording(event.source)
        if isinstance(event, FrameResult):
            tile.result = event
            tile.recent.append((event.frame.captured_ns, event.latency_ms))
            if tile.health in ("starting", "damaged"):
                tile.health = "ok"
        elif isinstance(event, HealthEvent):
            tile.health = event.state
        elif isinstance(event, Problem) and tile is self._recording and tile.result is None:
            tile.health = "damaged"

    def note_turn(self, now: Header) -> None:
        self._board.note_turn(now)

    def end_source(self, source: str) -> None:
        if self._recording is not None and self._recording.name == source and self._recording.health != "damaged":
            self._recording.health = "finished"

    def now(self) -> dict[str, Any]:
        status = self._board.at_the_end() if self.has_ended else self._board.now()
        times = self._pipeline.times
        speed_kmh = None if self.has_ended else self._speed_kmh
        return {
            "run": self._run_id,
            "ended": self.has_ended,
            "limit": self._describe(status),
            "speed": None if speed_kmh is None else f"{from_kmh(speed_kmh, status.unit)} {status.unit}",
            "motion": status.motion,
            "sources": [tile.as_json() for tile in self.tiles],
            "history_version": self._history.version,
            "backend": str(self._pipeline.recogniser.classifier.backend),
            "frames": times.frames,
            "dropped": times.dropped,
            "stages": {name: [round(ms["p50_ms"], 2), round(ms["p99_ms"], 2)] for name, ms in times.summary().items()},
        }

    def history(self) -> dict[str, Any]:
        """Return the signs, the changes of the limit and the faults, each as rows with the newest first."""
        history = self._history
        changes = [change for drive in list(history.drives.values()) for change in drive.changes.copy()]
        lists: dict[str, list[tuple[str, str, Line, Sighting | None]]] = {
            "signs": [
                (sign_words(one.line), OUTCOMES[one.outcome], one.line, one.sighting) for one in history.signs.copy()
            ],
            "limits": [
                (explanation.limit, "; ".join(filter(None, explanation[1:3])), line, sighting)
                for line, explanation, sighting in changes
                if line["cause"] != "start"
            ],
            "faults": [(fault.words, "", fault.line, None) for fault in history.faults.copy()],
        }
        most = _LIVE_ENTRIES if self._pipeline.is_live else None
        return {
            name: [
                [what, why, where_words(line), picture_url(sighting) if at < _PICTURED_ENTRIES else None]
                for at, (what, why, line, sighting) in enumerate(rows[::-1][:most])
            ]
            for name, rows in lists.items()
        }

    def _new_recording(self, name: str) -> Tile:
        return Tile(name, place=self._places.get(name) if len(self._places) > 1 else None)

    def _note_limit(self, event: Event) -> None:
        """The drive knows the latest cause, also where the limit stayed the same and so gave no event."""
        drive = self._pipeline.playing
        if self._pipeline.is_live and event.header.drive != 0:
            return
        if isinstance(event, FrameResult):
            self._speed_kmh = None if event.motion is None else abs(event.motion.speed_kmh)
        is_fault = isinstance(event, HealthEvent) and event.state != "ok" and event.source != MOTION
        if is_fault or (isinstance(event, LimitEvent) and event.cause == "camera_fault"):
            self._camera_at_fault = event.source
        if drive.limit != self._limit:
            self._limit = drive.limit
            self._explanation = self._explainer.explain(asdict(self._limit), self._camera_words())
            self._cause_sign = None
        if self._cause_sign is None and self._explanation.track_id is not None and self._history.sightings:
            self._cause_sign = self._history.sightings.behind(event.header.drive, self._explanation.track_id)

    def _describe(self, status: Status) -> dict[str, Any]:
        explanation, sign = self._explanation, self._cause_sign
        if self.has_ended or (status.state, status.kmh) != (self._limit.state, self._limit.kmh):
            explanation, sign = self._explain_alone(status), None
        return status.limit_fields() | {
            "number": None if status.kmh is None else from_kmh(status.kmh, status.unit),
            "words": explanation.limit,
            "reason": explanation.why,
            "condition": explanation.condition,
            "sign": sign and sign_words(sign.sign.as_json()),
            "picture": picture_url(sign),
        }

    def _explain_alone(self, status: Status) -> Explanation:
        rules = self._pipeline.rules
        return Explainer(rules.name, rules.vehicle).explain(status.limit_fields(), self._camera_words())

    def _camera_words(self) -> str:
        return self._camera_at_fault if self._camera_at_fault and len(self._cameras) > 1 else "the camera"
