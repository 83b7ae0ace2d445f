"""All drives of a run, with its signs and its faults. It is made from the run's events, or from its log."""

import base64
import collections
from dataclasses import dataclass
from datetime import datetime

from edgecaps.runtime.drive.journey import MOTION
from edgecaps.runtime.events import Event, FrameResult, LatLon
from edgecaps.runtime.log_fields import Line
from edgecaps.runtime.outputs.history.itinerary import Change, Itinerary, Sample
from edgecaps.runtime.outputs.history.sightings import Outcome, Sighting, Sightings
from edgecaps.runtime.outputs.history.words import FAULTS, Explainer

MOST_ENTRIES = 20_000
"""A page keeps the newest this many signs, changes and faults. That is about ten hours in a city."""
MOST_PICTURES = 3000
"""The newest this many signs keep their pictures, which take 4 kB each in a page."""
_MOST_SAMPLES = 2 * 86_400
"""That is a day of one drive."""
_PICTURE_PX, _JPEG_QUALITY = 72, 80


@dataclass
class SignNote:
    line: Line
    """Its latest: that of its outcome, once it has one."""
    outcome: Outcome
    sighting: Sighting | None = None


@dataclass
class FaultNote:
    line: Line
    words: str
    lasted_s: float | None = None
    """It is set when a source has recovered."""


def picture_url(sighting: Sighting | None) -> str | None:
    jpeg = None if sighting is None else sighting.jpeg(_JPEG_QUALITY)
    return None if jpeg is None else f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"


class History:
    """The loop's thread writes to it. Another thread may copy its queues."""

    def __init__(self, country: str | None, vehicle: str, *, has_pictures: bool, keeps_all: bool) -> None:
        self.country = country
        self.vehicle = vehicle
        self.sightings = Sightings(_PICTURE_PX) if has_pictures else None
        self._keeps_all = keeps_all
        self._most_entries = None if keeps_all else MOST_ENTRIES
        self.signs: collections.deque[SignNote] = collections.deque(maxlen=self._most_entries)
        self.faults: collections.deque[FaultNote] = collections.deque(maxlen=self._most_entries)
        self.drives: dict[int, Itinerary] = {}
        """By their number. Photographs have none."""
        self.sign_count = 0
        self.version = 0
        """It rises with everything but a frame."""
        self._cameras: set[str] = set()
        self._explainers: dict[int, Explainer] = {}
        self._signs_ahead: dict[tuple[int, str, int], SignNote] = {}
        self._open_faults: dict[str, FaultNote] = {}

    def note(self, event: Event) -> None:
        named = [] if self.sightings is None else self.sightings.note(event)
        if not isinstance(event, FrameResult):
            self.note_line(event.as_json(), event.header.drive, named[0] if named else None)
        elif event.frame.path is None:
            header = event.header
            drive = self._drive(header.drive, event.source, event.time_s, header.unix_time_s)
            drive.note_frame(event.source, header.clip_time_s, Sample(event.time_s, event.speed_kmh, event.position))
        else:
            for sighting in named:
                line = sighting.header.as_json() | sighting.sign.as_json()
                self._add_sign(SignNote(line, "photographed", sighting))

    def note_line(self, line: Line, drive: int = 0, sighting: Sighting | None = None) -> None:
        match line["type"]:
            case "frame":
                position = LatLon(line["latitude"], line["longitude"]) if "latitude" in line else None
                sample = Sample(line["time_s"], line.get("speed_kmh"), position)
                self._drive_of(line, drive).note_frame(line["source"], line.get("clip_time_s"), sample)
                return
            case "sign" | "passed" | "ignored":
                self._note_sign(line, drive, sighting)
            case "limit":
                self._note_limit(line, drive)
            case "over_limit":
                itinerary = self._drive_of(line, drive)
                if itinerary.changes:
                    itinerary.warnings.append(itinerary.changes[-1]._replace(line=line))
            case "error":
                self.faults.append(FaultNote(line, line["message"]))
            case "health":
                self._note_health(line)
        if drive in self.drives:
            self.drives[drive].reach(line["source"], line["time_s"])
        self.version += 1

    def camera_words(self, source: str) -> str:
        """A camera is named only if there are several."""
        return source if len(self._cameras) > 1 else "the camera"

    def _drive_of(self, line: Line, drive: int) -> Itinerary:
        is_new_and_live = "time" in line and line["source"] not in self._cameras
        unix_time_s = datetime.fromisoformat(line["time"]).timestamp() if is_new_and_live else None
        return self._drive(drive, line["source"], line["time_s"], unix_time_s)

    def _drive(self, drive: int, source: str, time_s: float, unix_time_s: float | None) -> Itinerary:
        if drive not in self.drives:
            self.drives[drive] = Itinerary(self._most_entries, None if self._keeps_all else _MOST_SAMPLES)
            self._explainers[drive] = Explainer(self.country, self.vehicle)
        if unix_time_s is not None and source != MOTION:
            self._cameras.add(source)
            self.drives[drive].began_unix_s = unix_time_s - time_s
        return self.drives[drive]

    def _note_sign(self, line: Line, drive: int, sighting: Sighting | None) -> None:
        # Each camera numbers its own tracks. A recorded drive has one camera, whose name changes with each clip.
        key = (drive, line["source"] if "time" in line else "", line["track_id"])
        note = self._signs_ahead.pop(key, None)
        if note is None:
            note = SignNote(line, "ahead", sighting)
            self._add_sign(note)
        note.line = line
        if line["type"] == "sign":
            self._signs_ahead[key] = note
        else:
            note.outcome = line.get("reason", "passed")

    def _add_sign(self, note: SignNote) -> None:
        self.signs.append(note)
        self.sign_count += 1
        self.version += 1
        if len(self.signs) > MOST_PICTURES and (oldest := self.signs[-MOST_PICTURES - 1].sighting):
            oldest.crop_bgr = None

    def _note_limit(self, line: Line, drive: int) -> None:
        itinerary = self._drive_of(line, drive)
        explanation = self._explainers[drive].explain(line, self.camera_words(line["source"]))
        sighting = None if self.sightings is None else self.sightings.behind(drive, explanation.track_id)
        change = Change(line, explanation, sighting)
        itinerary.changes.append(change)
        if itinerary.warnings and (warning := itinerary.warnings[-1].line)["over_limit"] and line["kmh"]:
            # The warning gives no line of its own if it goes on under the new limit.
            itinerary.warnings.append(change._replace(line=warning | {key: line[key] for key in ("time_s", "kmh")}))

    def _note_health(self, line: Line) -> None:
        if (fault := self._open_faults.pop(line["source"], None)) is not None:
            fault.lasted_s = line["time_s"] - fault.line["time_s"]
        if line["state"] != "ok":
            self._open_faults[line["source"]] = FaultNote(line, FAULTS[line["state"]])
            self.faults.append(self._open_faults[line["source"]])
