"""One physical sign as the vehicle comes up to it: how it moves, and what it showed last.

A fixed sign's size is inversely proportional to its distance. So 1 / size falls in a straight line, and reaches zero
at the moment when the vehicle goes by.
"""

import collections
import itertools
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from edgecaps.core.arrays import Pixels
from edgecaps.core.mountings import Mounting
from edgecaps.runtime.events import Frame, Sign
from edgecaps.runtime.limit.road_motion import Pace
from edgecaps.runtime.tracker import CONFIRM_READINGS

_REMEMBERED_S, _MOST_SIGHTINGS = 3.0, 200
_MOTION_S, _FEWEST_SIGHTINGS = 1.2, 3
"""Its motion is judged over this time, or over this many sightings if they take longer."""
_LEAST_GROWTH = 1.15
"""A box's size jitters by less than this."""
_EDGE_PX = 2
"""A box this near the frame's edge may be cut off, so that its size and its reading are not to be trusted."""
_STEADY_S, _STEADY_GROWTH_PER_S = 2.0, 0.025
"""A sign that grows more slowly than this for so long is over 40 s away, which no readable fixed sign is."""
_MEASURABLE_PX = 18
"""The detector's boxes are never much smaller than this, so a distant sign seems not to grow."""
_CREEPING_GROWTH, _CREEPING_WIDTHS = 1.5, 0.25
"""A sign that we creep past has grown by this factor, and has lately moved outwards by this many of its widths."""
_PULLING_AWAY_WIDTHS = 1.5
"""A sign that was near from the start, as when we were parked before it, need only grow a little if it moves so far."""
_STANDING_HOLDS_S = 0.5
"""If the road's pace cannot be told for this long, we are taken to be moving again."""
_LATEST_READINGS = 6
_LEAST_READ_SHARE = 0.25
"""Blur and glare spoil a true sign's last few views, and seldom three in four."""
_LIKELY_LIMIT_SCORE, _SURE_DETECTION, _READABLE_PX = 0.35, 0.6, 22
_RING_REDNESS = 0.12


class Sighting(NamedTuple):
    time_s: float
    x: float
    y: float
    size: float
    sign: Sign
    is_whole: bool
    may_be_limit: bool


class Reading(NamedTuple):
    sign: Sign
    """Its prediction is unknown for a limit that could not be read."""
    mounting: Mounting


@dataclass
class _Run:
    """Accepted readings of one class with no other class between them."""

    sign: Sign
    count: int = 1


class Approach:
    def __init__(self) -> None:
        self.sightings: collections.deque[Sighting] = collections.deque(maxlen=_MOST_SIGHTINGS)
        self.track_ids: set[int | None] = set()
        self.is_confirmed = self.rides_along = False
        self.road_votes: collections.deque[bool] = collections.deque(maxlen=round(10 * _STEADY_S))
        self.stood_s = 0.0
        """For how long the vehicle has stood since the last sighting."""
        self._has_rolled, self._stands_until_s = False, -math.inf
        self._smallest, self._largest, self._frame_wh = math.inf, 0.0, (0, 0)
        self._run: _Run | None = None
        self._settled: _Run | None = None
        self._contact_s: float | None = None

    @property
    def last(self) -> Sighting:
        return self.sightings[-1]

    def add(self, frame: Frame, sign: Sign) -> None:
        (x1, y1, x2, y2), (height, width) = sign.box_xyxy, frame.image_bgr.shape[:2]
        is_whole = min(x1, y1, width - x2, height - y2) >= _EDGE_PX
        size, may_be_limit = math.sqrt((x2 - x1) * (y2 - y1)), is_whole and _may_be_limit(frame.image_bgr, sign)
        self.sightings.append(Sighting(frame.time_s, (x1 + x2) / 2, (y1 + y2) / 2, size, sign, is_whole, may_be_limit))
        while frame.time_s - self.sightings[0].time_s > _REMEMBERED_S and len(self.sightings) > _LATEST_READINGS:
            self.sightings.popleft()
        self.track_ids, self._frame_wh, self._contact_s = self.track_ids | {sign.track_id}, (width, height), None
        self.stood_s = 0.0
        if not is_whole:
            return
        self._smallest, self._largest = min(self._smallest, size), max(self._largest, size)
        if (class_id := sign.prediction.class_id) is not None:
            if self._run is not None and self._run.sign.prediction.class_id == class_id:
                self._run.sign, self._run.count = sign, self._run.count + 1
            else:
                self._run = _Run(sign)
            self._settled = self._run if self._run.count >= CONFIRM_READINGS else self._settled

    def note_pace(self, pace: Pace | None, time_s: float, frame_s: float) -> None:
        """Count the time that we stand. A picture that never moved may be mostly dashboard, and does not count."""
        if pace == "standing" and self._has_rolled:
            self._stands_until_s = time_s + _STANDING_HOLDS_S
        elif pace not in (None, "standing"):
            self._has_rolled, self._stands_until_s = True, -math.inf
        self.stood_s += frame_s if self.is_paused_at(time_s) else 0

    def is_paused_at(self, time_s: float) -> bool:
        """Whether the vehicle then stands, short of this sign."""
        return time_s < self._stands_until_s

    def expected(self, time_s: float) -> tuple[float, float]:
        """Return where its centre should be at that time."""
        last, earlier = self.last, self.sightings[max(len(self.sightings) - 3, 0)]
        ahead = 0 if earlier is last else min((time_s - last.time_s) / max(last.time_s - earlier.time_s, 1e-6), 3)
        return last.x + (last.x - earlier.x) * ahead, last.y + (last.y - earlier.y) * ahead

    def contact_s(self) -> float:
        """Return the time from its last sighting until the vehicle goes by, or infinity if it is not coming nearer."""
        if self._contact_s is None:
            self._contact_s = math.inf
            whole = [sighting for sighting in self.sightings if sighting.is_whole]
            recent = [s for s in whole if whole[-1].time_s - s.time_s <= _MOTION_S]
            recent = max(recent, whole[-_FEWEST_SIGHTINGS:], key=len)
            if len(recent) >= _FEWEST_SIGHTINGS and max(s.size for s in recent[-2:]) >= _LEAST_GROWTH * self._smallest:
                slope, nearness = _line([s.time_s - self.last.time_s for s in recent], [1 / s.size for s in recent])
                self._contact_s = max(nearness / -slope, 0) if slope < 0 else math.inf
        return self._contact_s

    def left_the_picture(self) -> bool:
        last, (width, height) = self.last, self._frame_wh
        return min(last.x, last.y, width - last.x, height - last.y) < 1.5 * last.size

    def crept_out(self) -> bool:
        """Whether it came near, and then slid over the picture's edge while the road hardly moved, as in a queue."""
        first, last, middle = self.sightings[0], self.last, self._frame_wh[0] / 2
        outward_widths = (abs(last.x - middle) - abs(first.x - middle)) / first.size
        came_near = first.size >= _CREEPING_GROWTH * self._smallest and outward_widths >= _CREEPING_WIDTHS
        pulled_away = math.isfinite(self.contact_s()) and outward_widths >= _PULLING_AWAY_WIDTHS
        return not last.is_whole and (came_near or pulled_away) and 2 * sum(self.road_votes) < len(self.road_votes)

    def keeps_its_distance(self) -> bool:
        """Whether it has not come nearer for a while. That is so for a sticker, and for any sign while we stand."""
        recent = [s for s in self.sightings if s.is_whole and self.last.time_s - s.time_s <= 1.25 * _STEADY_S]
        if len(recent) < _LATEST_READINGS or recent[-1].time_s - recent[0].time_s < _STEADY_S:
            return False
        if np.median([s.size for s in recent]) < _MEASURABLE_PX:
            return False
        return _line([s.time_s for s in recent], [math.log(s.size) for s in recent])[0] < _STEADY_GROWTH_PER_S

    def reading(self) -> Reading | None:
        """Return its last and best reading, or None if it was never more than a doubtful box."""
        whole = [sighting for sighting in self.sightings if sighting.is_whole]
        settled, run = self._settled, self._run
        if self.is_confirmed and settled is not None and run is not None:
            # One other reading at the end is a slip. Two leave it open which is right.
            agree = run is settled or run.count == 1 or run.sign.prediction.class_id == settled.sign.prediction.class_id
            agree = agree and not _is_refused_from_near(whole)
            # A number that was only ever seen from afar may be a wheel, and the limit must not rest on it.
            if agree and (settled.sign.prediction.kmh is None or self._largest >= _READABLE_PX):
                same = (
                    s.sign for s in reversed(whole) if s.sign.prediction.class_id == settled.sign.prediction.class_id
                )
                latest = list(itertools.islice(same, _LATEST_READINGS)) or [settled.sign]
                mounting = Mounting(*(np.mean([sign.mounting for sign in latest], 0) >= 0.5).tolist())
                return Reading(max(latest, key=lambda sign: sign.prediction.score), mounting)
            if settled.sign.prediction.kind == run.sign.prediction.kind == "other":
                return None
        elif sum(sighting.may_be_limit for sighting in whole[-_LATEST_READINGS:]) < _FEWEST_SIGHTINGS:
            return None
        sign = self.last.sign
        return Reading(Sign(sign.box_xyxy, sign.prediction.as_unknown(), sign.track_id), Mounting())


def _is_refused_from_near(sightings: list[Sighting]) -> bool:
    """Whether the nearer views nearly all came out unknown. A weight looks like a limit only from afar."""
    are_read = [s.sign.prediction.class_id is not None for s in sightings if s.size >= _READABLE_PX]
    return len(are_read) >= _LATEST_READINGS and sum(are_read) < _LEAST_READ_SHARE * len(are_read)


def _line(xs: list[float], ys: list[float]) -> tuple[float, float]:
    """Return the slope of the least-squares line, and its value at zero."""
    x, y = np.array(xs), np.array(ys)
    slope = float((x - x.mean()) @ y / max((x - x.mean()) @ x, 1e-12))
    return slope, float(y.mean() - slope * x.mean())


def _may_be_limit(frame_bgr: Pixels, sign: Sign) -> bool:
    """Whether it is read as something that bears on the limit, or is unknown and looks like a limit."""
    prediction, (x1, y1, x2, y2) = sign.prediction, sign.box_xyxy
    if prediction.class_id is not None:
        return prediction.kind != "other"
    if min(x2 - x1, y2 - y1) < _READABLE_PX or (sign.detector_score or 1) < _SURE_DETECTION:
        return False
    kind = prediction.likeliest_kind
    if prediction.score >= _LIKELY_LIMIT_SCORE:
        return kind in ("limit", "end")
    return kind == "limit" and _has_red_ring(frame_bgr[y1:y2, x1:x2])


def _has_red_ring(crop_bgr: Pixels) -> bool:
    """Whether nearly all of a circle near the box's edge is redder than the middle."""
    angles = np.linspace(0, 2 * np.pi, 16, endpoint=False)

    def redness(radius: float) -> Pixels:
        rows, columns = (
            (side * (1 + radius * wave) / 2).astype(int)
            for side, wave in zip(crop_bgr.shape, (np.sin(angles), np.cos(angles)), strict=False)
        )
        blue, green, red = crop_bgr[rows, columns].T.astype(float)
        return np.asarray((red - green) / (red + green + blue + 30) * 3)

    return bool(np.mean(np.maximum(redness(0.78), redness(0.9)) > np.median(redness(0.45)) + _RING_REDNESS) >= 0.75)
