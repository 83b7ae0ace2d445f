"""How a sign came nearer, from its first good box to its last. This is the evidence on which its track is judged."""

import cmath
import math
from typing import NamedTuple

from edgecaps.core.arrays import Box
from edgecaps.runtime.drive.motion.picture import Pace
from edgecaps.runtime.drive.tracking.position import AHEAD, DOWN, Lens, Position, Step
from edgecaps.runtime.drive.tuning import BOX_NOISE, MEMORY, READABLE_PX, SAME_PLACE_M

_SPEEDS_M_S: dict[Pace | None, tuple[float, float]] = {
    "standing": (0.0, 0.3),
    "creeping": (0.4, 6.0),
    "driving": (3.0, 36.0),
    None: (0.0, 36.0),
}
"""The least and the most that the vehicle's speed may be, if only the picture tells of it."""
_TRUE_TO_SIZE_PX = 18
"""The detector's boxes have a least size, so a smaller sign seems not to grow."""
_CLEARLY_NEARER = 0.88
"""Three times the boxes' noise."""
_KEPT_AWAY_M_A_WIDTH = 0.3
"""For each of its widths that a sign is ahead, the largest fixed one comes clearly nearer within 0.18 m of way."""
_NEAR_WIDTHS = 25
"""Nearer than this, that way is only a few frames."""
_SHARP_TURN_RAD = math.radians(25)
"""No change of lanes turns a vehicle by this much."""
_AIM_RAD = math.radians(3.5)
"""How far a camera is usually aimed above or below the horizon."""
_HILL_RAD = math.radians(1.0)
"""How much the road's slope and the vehicle's nodding change that from one sign to the next."""


class Sighting(NamedTuple):
    """The filter's place for a sign at one box, in widths of that sign."""

    right: float
    down: float
    ahead: float
    ahead_error: float
    down_error: float


class Approach:
    def __init__(self, position: Position, box: Box, lens: Lens) -> None:
        self.first = self.last = _sighting(position)
        self.least_m = self.most_m = 0.0
        """The bounds of the way that the vehicle came between those two. They are the same if it reported its speed."""
        self.watched_m = 0.0
        """The whole way over which it was followed, as the odometer counts."""
        self.swept = 0j
        """How far the vehicle's turns between those two have moved it in the picture: ahead, and to the right."""
        self._unseen_swept = 0j
        self.aspect = 1.0
        """Its width over its height in recent frames."""
        self.is_at_the_edge = False
        self._turn_rad = 0.0
        self._held_since = (self.last.ahead, 0.0)
        """How far ahead it was, and the least way, when it last got clearly nearer."""
        self._nearest = self.last.ahead
        self.knows_fov = lens.fov_deg is not None
        self._was_seen_from_afar = lens.size_px(box) < READABLE_PX
        self._unseen_m = [0.0, 0.0, 0.0]
        """What the next box will add to the least, the most and the watched way."""

    @property
    def came_late(self) -> bool:
        """Whether it was large from the start, and showed only for a moment."""
        return not self._was_seen_from_afar and self.watched_m < SAME_PLACE_M

    @property
    def turn_towards_rad(self) -> float:
        """How far the vehicle has turned to the sign's side since the last box."""
        return -self._turn_rad if self.last.right > 0 else self._turn_rad

    @property
    def was_in_a_turn(self) -> bool:
        return abs(self.swept) > _SHARP_TURN_RAD * (self.first.ahead + self.last.ahead) / 2

    @property
    def has_kept_away(self) -> bool:
        """Whether it has clearly drawn away, or the vehicle has come a long way since it last got clearly nearer."""
        if self._nearest < _CLEARLY_NEARER * self.last.ahead and not self.is_at_the_edge:
            return True
        ahead, least_m = self._held_since
        return self.least_m - least_m > _KEPT_AWAY_M_A_WIDTH * max(ahead, _NEAR_WIDTHS)

    def advance(self, step: Step, position: Position) -> None:
        right, _, ahead = position.place
        self._unseen_swept += complex(ahead, right) * (cmath.rect(1, step.turn_rad) - 1)
        least_m = most_m = step.distance_m
        if not step.has_speed:
            least_m, most_m = (speed * step.seconds for speed in _SPEEDS_M_S[step.pace])
        self._unseen_m[0] += least_m
        self._unseen_m[1] += most_m
        self._unseen_m[2] += step.distance_m
        self._turn_rad += step.turn_rad

    def locate(self, position: Position, box: Box, lens: Lens) -> None:
        least_m, most_m, watched_m = self._unseen_m
        self._unseen_m = [0.0, 0.0, 0.0]
        self.least_m += least_m
        self.most_m += most_m
        self.watched_m += watched_m
        self.swept += self._unseen_swept
        self._unseen_swept = 0j
        self._turn_rad = 0.0
        self.last = _sighting(position)
        if lens.focal_px < _TRUE_TO_SIZE_PX * min(self.first.ahead, self.last.ahead) and self._is_young():
            self.first = self.last
            self.least_m = self.most_m = 0.0
            self.swept = 0j
        self._nearest = self.last.ahead if self.last is self.first else min(self._nearest, self.last.ahead)
        if self.last is self.first or self.last.ahead < _CLEARLY_NEARER * self._held_since[0]:
            self._held_since = (self.last.ahead, self.least_m)
        x1, y1, x2, y2 = box
        size = round(lens.size_px(box))
        self.is_at_the_edge = lens.cuts((x1 - size, y1 - size, x2 + size, y2 + size))
        if not lens.cuts(box):
            self.aspect += (1 - MEMORY) * ((x2 - x1) * lens.pixel_aspect / max(y2 - y1, 1) - self.aspect)

    def _is_young(self) -> bool:
        """A fixed sign outgrows the smallest boxes within this way. One that has not is keeping its distance."""
        return self.watched_m < 4 * SAME_PLACE_M

    def continue_from(self, earlier: "Approach") -> None:
        """Begin where another track of the same sign began. That one's way has run on while it had no box."""
        self.first = earlier.first
        self.swept = earlier.swept + earlier._unseen_swept
        self.least_m = earlier.least_m + earlier._unseen_m[0]
        self.most_m = earlier.most_m + earlier._unseen_m[1]
        self.watched_m = earlier.watched_m + earlier._unseen_m[2]
        self._held_since = (self.last.ahead, self.least_m)
        self._was_seen_from_afar |= earlier._was_seen_from_afar


def _sighting(position: Position) -> Sighting:
    """The filter takes boxes' errors as independent. Those of one sign are not, so they never average out."""
    right, down, ahead = position.place
    return Sighting(right, down, ahead, math.hypot(position.error(AHEAD), BOX_NOISE * ahead), position.error(DOWN))


class Horizon:
    """Where it lies in one camera's picture, as the slope of a line of sight. Signs come from it in straight lines."""

    def __init__(self) -> None:
        self.slope = 0.0
        """Downwards is positive."""
        self._variance = _AIM_RAD**2

    @property
    def error(self) -> float:
        return math.sqrt(self._variance + _HILL_RAD**2)

    def after(self, approach: Approach) -> "Horizon":
        """Return the estimate with that sign's line too. This is one step of a Kalman filter."""
        first, last = approach.first, approach.last
        way = first.ahead - last.ahead
        if way < 2 * first.ahead_error:
            return self
        noise = (first.down_error**2 + last.down_error**2) / way**2 + 2 * _HILL_RAD**2
        gain = self._variance / (self._variance + noise)
        horizon = Horizon()
        horizon.slope = self.slope + gain * ((first.down - last.down) / way - self.slope)
        # A camera can be knocked, so old signs never count for more than a few new ones.
        horizon._variance = max((1 - gain) * self._variance, (_HILL_RAD / 2) ** 2)
        return horizon
