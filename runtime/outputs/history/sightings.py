"""Each physical sign of a run, with its best picture and what became of it."""

import collections
from dataclasses import dataclass
from typing import Literal

import cv2

from edgecaps.core.arrays import Pixels
from edgecaps.core.image.crops import CROP_MARGIN, cut_box
from edgecaps.core.image.yuv import Image
from edgecaps.runtime.events import Event, FrameResult, Header, IgnoredEvent, PassedEvent, Reason, Sign, SignEvent

Outcome = Literal["passed", "photographed", Reason]

_MOST_TRACKS = 256
"""The pictures of this many recent tracks are kept, since a sign may be passed long after it was seen."""


@dataclass(eq=False)
class Sighting:
    header: Header
    """Where and when it was confirmed. For a still, the source is the image's file."""
    sign: Sign
    seen_s: float
    outcome: Outcome = "ahead"
    crop_bgr: Pixels | None = None
    is_listed: bool = False
    """Whether an event has named it. Until then it is a track that may come to nothing."""
    ending: PassedEvent | IgnoredEvent | None = None
    _quality: float = -1.0

    def offer(self, image: Image, sign: Sign, longest_side_px: int) -> None:
        """Keep the crop if it is the best so far: whole, large and surely read."""
        x1, y1, x2, y2 = sign.box_xyxy
        height, width = image.shape[:2]
        is_whole = min(x1, y1, width - x2, height - y2) > 0
        quality = min(x2 - x1, y2 - y1) * sign.prediction.score**2 if is_whole else 0
        if quality > self._quality:
            crop = cut_box(image, sign.box_xyxy, CROP_MARGIN)
            scale = min(1, longest_side_px / max(crop.shape))
            size = [max(1, round(side * scale)) for side in crop.shape[1::-1]]
            self.crop_bgr = cv2.resize(crop, size, interpolation=cv2.INTER_AREA)
            self._quality = quality

    def jpeg(self, quality: int = 95) -> bytes | None:
        crop = self.crop_bgr
        return None if crop is None else cv2.imencode(".jpg", crop, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


class Sightings:
    """It follows the events on the loop's thread."""

    def __init__(self, longest_side_px: int) -> None:
        self._longest_side_px = longest_side_px
        self._tracks: collections.OrderedDict[tuple[int, str, int], Sighting] = collections.OrderedDict()

    def note(self, event: Event) -> list[Sighting]:
        """Take in an event, and return the signs that it is the first to name. Later events keep them up to date."""
        if isinstance(event, FrameResult):
            return self._note_frame(event)
        if not isinstance(event, SignEvent | PassedEvent | IgnoredEvent):
            return []
        sighting = self._track(event.header, event.sign)
        sighting.sign = event.sign
        if not isinstance(event, SignEvent):
            sighting.outcome = "passed" if isinstance(event, PassedEvent) else event.reason
        if sighting.is_listed:
            return []
        sighting.header = event.header
        sighting.is_listed = True
        return [sighting]

    def of(self, event: PassedEvent | IgnoredEvent) -> Sighting:
        return self._track(event.header, event.sign)

    def behind(self, drive: int, track_id: int | None) -> Sighting | None:
        """Return the latest sign with that id which the drive has left behind."""
        for (its_drive, _, its_id), sighting in reversed(self._tracks.items()):
            if (its_drive, its_id) == (drive, track_id) and sighting.outcome != "ahead":
                return sighting
        return None

    def _note_frame(self, result: FrameResult) -> list[Sighting]:
        stills = []
        for sign in (*result.signs, *result.rejected):
            is_read = sign.prediction.class_id is not None
            if result.frame.path is not None and is_read:  # a still's signs are not tracked
                header = Header(str(result.frame.path), result.frame.number, result.time_s, drive=result.header.drive)
                sighting = Sighting(header, sign, result.time_s, "photographed", is_listed=True)
                stills.append(sighting)
            elif sign.track_id is not None and (is_read or sign.looks_like_a_limit):
                sighting = self._track(result.header, sign)
                sighting.seen_s = result.time_s
            else:
                continue
            if not sign.predicted:
                sighting.offer(result.frame.image, sign, self._longest_side_px)
        return stills

    def _track(self, header: Header, sign: Sign) -> Sighting:
        # Each camera numbers its own tracks. A recorded drive has one camera, whose name changes with each clip.
        key = (header.drive, "" if header.unix_time_s is None else header.source, sign.track_id or 0)
        if key not in self._tracks:
            self._tracks[key] = Sighting(header, sign, header.time_s)
        self._tracks.move_to_end(key)
        if len(self._tracks) > _MOST_TRACKS:
            self._tracks.popitem(last=False)
        return self._tracks[key]
