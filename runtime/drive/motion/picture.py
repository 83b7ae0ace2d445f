"""Whether the vehicle stands, creeps or drives, and how it turns, from the picture alone."""

import collections
import math
import statistics
from typing import Literal, NamedTuple

import cv2
import numpy as np

from edgecaps.core.arrays import Pixels
from edgecaps.runtime.drive.tuning import FARTHEST_CONTACT_S, STANDING_SPREAD_PER_S

Pace = Literal["standing", "creeping", "driving"]

_SIZE = (192, 108)
_EVERY_S = 0.095
"""Ten pictures a second are kept, whatever the camera's rate."""
_APART = 2
"""Pictures this far apart are compared. Over a shorter time, a walking pace moves things by less than the noise."""
_WATCH_EVERY_S = 1.0
"""The flow is measured this often even if nobody asks, so that a stop is noticed. Setting off is noticed at once."""
_JUST_STOPPED_S = 15.0
"""A vehicle rolls to a stand, and an encoder then settles on identical frames, within this time."""
_CORNERS, _FEWEST_CORNERS = 60, 4
_MIDDLE_SHARE = 0.36
"""This much of the picture's width is left out, since the vehicle ahead is there."""
_PAN_SIZE = (96, 54)
_PAN_POINTS = np.array([(x, y) for x in (24, 48, 72) for y in (11, 24)], np.float32)
"""They lie above the road, where things are far enough to move by the turn alone."""
_LEAST_AGREEMENT = 0.1
"""A point moves with the others if it does so by this share of their shift. Driving on slows one side down."""
_LONGEST_PAN_S = 0.35
"""In a longer time, a turn moves the picture further than it can be followed."""


class _Glance(NamedTuple):
    time_s: float
    grey: Pixels
    small: Pixels


class PictureMotion:
    """Driving makes both sides of the picture spread outwards. Cross traffic and wipers move one way at a time."""

    def __init__(self) -> None:
        self._glances: collections.deque[_Glance] = collections.deque(maxlen=_APART + 1)
        self.latest_pace: Pace | None = None
        self._measured_s = -math.inf
        self._moved_s = -math.inf
        self.has_moved = False
        """A picture that never has may be mostly dashboard, and so cannot say that the vehicle stands."""
        self.pan_widths = 0.0
        """How far the whole picture has moved to the right so far, as it does when the vehicle turns left."""

    def add(self, image: Pixels, time_s: float) -> None:
        """Take a picture in BGR or grey."""
        if self._glances and time_s - self._glances[-1].time_s < _EVERY_S:
            return
        rows = image[:: max(len(image) // (2 * _SIZE[1]), 1)]
        if rows.ndim == 3:
            rows = cv2.cvtColor(rows, cv2.COLOR_BGR2GRAY)
        sampled = cv2.resize(rows, (2 * _SIZE[0], 2 * _SIZE[1]))
        grey = cv2.resize(sampled, _SIZE, interpolation=cv2.INTER_AREA)
        glance = _Glance(time_s, grey, cv2.resize(grey, _PAN_SIZE, interpolation=cv2.INTER_AREA))
        if self._glances:
            self.pan_widths += _pan_between(self._glances[-1], glance)
        self._glances.append(glance)
        if self.latest_pace == "standing" or time_s - self._measured_s >= _WATCH_EVERY_S:
            self.pace()

    def pace(self) -> Pace | None:
        """Return the pace over the latest pictures, or None if they cannot tell."""
        if len(self._glances) > _APART and self._is_due():
            self.latest_pace = _pace_between(self._glances[0], self._glances[-1])
            self._measured_s = self._glances[-1].time_s
            if self.latest_pace in ("creeping", "driving"):
                self._moved_s = self._measured_s
                self.has_moved = True
        return self.latest_pace

    def _is_due(self) -> bool:
        """A fast pace takes seconds to end, so it is measured only once over each stretch of time."""
        if self.latest_pace == "driving":
            return self._glances[0].time_s >= self._measured_s
        return self._glances[-1].time_s != self._measured_s

    def has_just_stopped(self) -> bool:
        """Whether the picture moved a little while ago and stands now. One that freezes stops dead, or stood before."""
        return self.pace() == "standing" and self._measured_s - self._moved_s <= _JUST_STOPPED_S


def _pan_between(earlier: _Glance, later: _Glance) -> float:
    """Return 0 unless nearly all of the picture moves one way. Cross traffic and wipers move only a part of it."""
    if later.time_s - earlier.time_s > _LONGEST_PAN_S:
        return 0.0
    moved, found, _ = cv2.calcOpticalFlowPyrLK(
        earlier.small, later.small, _PAN_POINTS, _PAN_POINTS.copy(), winSize=(15, 15), maxLevel=1
    )
    shifts = (moved - _PAN_POINTS)[found.ravel() > 0, 0].tolist()
    if len(shifts) < _FEWEST_CORNERS:
        return 0.0
    shift: float = statistics.median(shifts)
    dissenting = sum(other * shift < _LEAST_AGREEMENT * shift**2 for other in shifts)
    return shift / _PAN_SIZE[0] if dissenting <= 1 else 0.0


def _pace_between(earlier: _Glance, later: _Glance) -> Pace | None:
    corners = cv2.goodFeaturesToTrack(earlier.grey, _CORNERS, 0.02, 6)
    if corners is None:
        return None
    moved, found, _ = cv2.calcOpticalFlowPyrLK(
        earlier.grey, later.grey, corners, corners.copy(), winSize=(11, 11), maxLevel=2
    )
    # Each corner's place across the picture, from -0.5 to 0.5.
    before, after = (points.reshape(-1, 2)[found.ravel() > 0, 0] / _SIZE[0] - 0.5 for points in (corners, moved))
    sides = [before < -_MIDDLE_SHARE / 2, before > _MIDDLE_SHARE / 2]
    if min(side.sum() for side in sides) < _FEWEST_CORNERS:
        return None
    # The faster part of each side, since the sky and the far distance hardly move.
    spreads = [np.quantile(after[side] / before[side] - 1, 0.7) / (later.time_s - earlier.time_s) for side in sides]
    if min(spreads) > 1 / FARTHEST_CONTACT_S:
        return "driving"
    is_still = abs(np.mean(spreads)) < STANDING_SPREAD_PER_S
    return "standing" if is_still else "creeping"
