"""How far the vehicle has come and where it is heading, from its reported motion or else from an assumed speed."""

import collections
import math
from typing import NamedTuple, SupportsFloat

from edgecaps.core.errors import InputError
from edgecaps.runtime.drive.tuning import TURN_DEG, TURN_WITHIN_M, USUAL_SPEED_M_S
from edgecaps.runtime.events import Motion

LOST_AFTER_S = 1.5
"""A report of motion holds for this long, which covers a satellite receiver's one report a second."""
STANDING_KMH = 0.5
"""Wheel sensors report nothing below about this."""
_HIGHEST_KMH, _HIGHEST_YAW_DPS = 400, 200
"""No road vehicle reaches these, so such a value is in another unit, or is a sensor's code for a fault."""
_PATH_POINTS = 50
"""The stretch in which a turn is looked for is remembered at this many points."""


class Pose(NamedTuple):
    """The vehicle at one moment. Distance and heading count from anywhere, so only their changes mean something."""

    time_s: float
    distance_m: float = 0.0
    heading_rad: float = 0.0
    """Left is positive."""
    motion: Motion | None = None
    """What the vehicle reports for this moment, if anything."""

    @property
    def is_standing(self) -> bool:
        return self.motion is not None and abs(self.motion.speed_kmh) < STANDING_KMH

    def at(self, time_s: float) -> "Pose":
        """Return the pose at another time. The reported motion holds for a while, and then the usual speed does."""
        elapsed_s = time_s - self.time_s
        if self.motion is None:
            return Pose(time_s, self.distance_m + USUAL_SPEED_M_S * elapsed_s, self.heading_rad)
        if elapsed_s > LOST_AFTER_S:
            return self._moved_on(LOST_AFTER_S, self.motion)._replace(motion=None).at(time_s)
        return self._moved_on(elapsed_s, self.motion)

    def _moved_on(self, elapsed_s: float, motion: Motion) -> "Pose":
        if self.is_standing:  # a gyroscope's bias would add up to a turn
            return self._replace(time_s=self.time_s + elapsed_s)
        distance_m = self.distance_m + motion.speed_kmh / 3.6 * elapsed_s
        heading_rad = self.heading_rad + math.radians(motion.yaw_rate_dps or 0) * elapsed_s
        return Pose(self.time_s + elapsed_s, distance_m, heading_rad, motion)


def check_motion(motion: Motion) -> Motion:
    """Return it in plain floats, or raise InputError if no vehicle moves like that."""
    speed_kmh, yaw_rate_dps = motion
    if not isinstance(speed_kmh, SupportsFloat) or not abs(speed_kmh) <= _HIGHEST_KMH:
        raise InputError(f"The speed is {speed_kmh}. Give a number of km/h, up to {_HIGHEST_KMH}.")
    if yaw_rate_dps is None:
        return Motion(float(speed_kmh))
    if not isinstance(yaw_rate_dps, SupportsFloat) or not abs(yaw_rate_dps) <= _HIGHEST_YAW_DPS:
        raise InputError(
            f"The yaw rate is {yaw_rate_dps}. Give a number of degrees a second, up to {_HIGHEST_YAW_DPS}."
        )
    return Motion(float(speed_kmh), float(yaw_rate_dps))


class Odometer:
    """One thread reports to it, and any thread may ask it."""

    def __init__(self) -> None:
        self._latest = Pose(0.0)
        self._path: collections.deque[Pose] = collections.deque(maxlen=_PATH_POINTS + 1)

    def at(self, time_s: float) -> Pose:
        return self._latest.at(time_s)

    def forget_motion(self, time_s: float) -> None:
        """Go on at the usual speed, without waiting for the last report to lapse."""
        self._latest = self.at(time_s)._replace(motion=None)

    def report(self, time_s: float, motion: Motion) -> bool:
        """Take the vehicle's motion from this time on. Return whether it has just turned into another road."""
        pose = self._latest = self.at(time_s)._replace(motion=motion)
        if self._path and abs(pose.distance_m - self._path[-1].distance_m) < TURN_WITHIN_M / _PATH_POINTS:
            return False
        self._path.append(pose)
        while abs(pose.distance_m - self._path[0].distance_m) > TURN_WITHIN_M:
            self._path.popleft()
        sharpest_rad = max(abs(pose.heading_rad - earlier.heading_rad) for earlier in self._path)
        if sharpest_rad < math.radians(TURN_DEG):
            return False
        self._path.clear()  # or the rest of this turn would end a limit that is posted at its corner
        return True
