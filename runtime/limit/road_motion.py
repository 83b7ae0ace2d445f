"""Whether the vehicle is moving, from the picture alone."""

from typing import Literal

import cv2
import numpy as np

from edgecaps.core.arrays import Pixels
from edgecaps.runtime.events import Frame

Pace = Literal["standing", "creeping", "driving"]

_SIZE = (192, 108)
_EVERY_S, _LONGEST_STEP_S = 0.095, 0.4
"""Two frames are compared if they are between these times apart."""
_CORNERS, _FEWEST_CORNERS = 60, 4
_SIDE = 0.18
"""Only what lies this far from the middle, as a share of the width, counts. The vehicle ahead is in the middle."""
_SPREADING_PER_S = 0.12
"""At 10 km/h, things within 25 m spread outwards at least this fast."""
_STANDING_PER_S = 0.012
"""The same for 1 km/h."""


class RoadMotion:
    """Driving makes both sides of the picture spread outwards. Cross traffic and wipers move one way at a time."""

    def __init__(self) -> None:
        self._earlier: tuple[float, Pixels] | None = None

    def pace(self, frame: Frame) -> Pace | None:
        """Compare the frame with the last one that was looked at. Return None if this one cannot tell."""
        earlier = self._earlier
        if earlier is not None and frame.time_s - earlier[0] < _EVERY_S:
            return None
        sampled = cv2.resize(frame.image_bgr, (2 * _SIZE[0], 2 * _SIZE[1]))
        grey = cv2.cvtColor(cv2.resize(sampled, _SIZE, interpolation=cv2.INTER_AREA), cv2.COLOR_BGR2GRAY)
        self._earlier = frame.time_s, grey
        if earlier is None or frame.time_s - earlier[0] > _LONGEST_STEP_S:
            return None
        corners = cv2.goodFeaturesToTrack(earlier[1], _CORNERS, 0.02, 6)
        if corners is None:
            return None
        moved, found, _ = cv2.calcOpticalFlowPyrLK(
            earlier[1], grey, corners, corners.copy(), winSize=(11, 11), maxLevel=2
        )
        before, after = (points.reshape(-1, 2)[found.ravel() > 0, 0] / _SIZE[0] - 0.5 for points in (corners, moved))
        sides = [before < -_SIDE, before > _SIDE]
        if min(side.sum() for side in sides) < _FEWEST_CORNERS:
            return None
        # The faster part of each side, since the sky and the far distance hardly move.
        rates = [np.quantile(after[side] / before[side] - 1, 0.7) / (frame.time_s - earlier[0]) for side in sides]
        if min(rates) > _SPREADING_PER_S:
            return "driving"
        return "standing" if abs(np.mean(rates)) < _STANDING_PER_S else "creeping"
