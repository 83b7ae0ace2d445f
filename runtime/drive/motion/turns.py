"""Telling a turn into another road from a bend."""

import collections
import math

from edgecaps.runtime.drive.tuning import TURN_DEG, TURN_WITHIN_M

_PATH_POINTS = 50
"""The stretch in which a turn is looked for is remembered at this many points."""


class Turns:
    def __init__(self) -> None:
        self._path: collections.deque[tuple[float, float]] = collections.deque(maxlen=_PATH_POINTS + 1)
        """Distances and headings."""

    def has_turned(self, distance_m: float, heading_rad: float) -> bool:
        """Take the next point of the vehicle's path. Each turn gives True once."""
        if self._path and abs(distance_m - self._path[-1][0]) < TURN_WITHIN_M / _PATH_POINTS:
            return False
        self._path.append((distance_m, heading_rad))
        while abs(distance_m - self._path[0][0]) > TURN_WITHIN_M:
            self._path.popleft()
        sharpest_rad = max(abs(heading_rad - earlier_rad) for _, earlier_rad in self._path)
        if sharpest_rad < math.radians(TURN_DEG):
            return False
        self._path.clear()  # or the rest of this turn would end a limit that is posted at its corner
        return True
