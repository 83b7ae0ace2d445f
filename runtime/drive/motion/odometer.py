"""How far the vehicle has come and where it is heading, from its reported motion or else from an assumed speed."""

import cmath
import math
from typing import NamedTuple

from edgecaps.runtime.drive.motion.earth import moved, way_between
from edgecaps.runtime.drive.motion.turns import Turns
from edgecaps.runtime.drive.tuning import USUAL_SPEED_M_S
from edgecaps.runtime.events import LatLon, Motion

LOST_AFTER_S = 1.5
"""A report of motion holds for this long, which covers a satellite receiver's one report a second."""
STANDING_KMH = 0.5
"""Wheel sensors report nothing below about this."""
_POSITION_HOLDS_S = 5.0
"""For this long after a fix, the vehicle's own motion says well enough where it is."""
_SHORTEST_BEARING_M = 6.0
"""Two fixes that are closer than this give no direction, for their noise."""


class Anchor(NamedTuple):
    """A fix, which ties the odometer to the earth."""

    position: LatLon
    pose: "Pose"
    east_rad: float | None
    """The odometer's heading when the vehicle drives east, once two fixes have shown it."""


class Pose(NamedTuple):
    """The vehicle at one moment. Distance and heading count from anywhere, so only their changes mean something."""

    time_s: float
    distance_m: float = 0.0
    heading_rad: float = 0.0
    """Left is positive."""
    motion: Motion | None = None
    """What the vehicle reports for this moment, if anything."""
    anchor: Anchor | None = None

    def position_at(self, ahead_m: float = 0.0, right_m: float = 0.0) -> LatLon | None:
        """Return the vehicle's place on the earth, or that of something near it, if a recent fix tells."""
        if self.anchor is None or self.time_s - self.anchor.pose.time_s > _POSITION_HOLDS_S:
            return None
        position, at_the_fix, east_rad = self.anchor
        if east_rad is None:
            return position
        driven = cmath.rect(self.distance_m - at_the_fix.distance_m, (self.heading_rad + at_the_fix.heading_rad) / 2)
        beside = complex(ahead_m, -right_m) * cmath.rect(1, self.heading_rad)
        return moved(position, (driven + beside) * cmath.rect(1, -east_rad))

    @property
    def is_standing(self) -> bool:
        return self.motion is not None and abs(self.motion.speed_kmh) < STANDING_KMH

    def at(self, time_s: float) -> "Pose":
        """Return the pose at another time. The reported motion holds for a while, and then the usual speed does."""
        elapsed_s = time_s - self.time_s
        if self.motion is None:
            return Pose(time_s, self.distance_m + USUAL_SPEED_M_S * elapsed_s, self.heading_rad, None, self.anchor)
        if elapsed_s > LOST_AFTER_S:
            return self._moved_on(LOST_AFTER_S, self.motion)._replace(motion=None).at(time_s)
        return self._moved_on(elapsed_s, self.motion)

    def _moved_on(self, elapsed_s: float, motion: Motion) -> "Pose":
        if self.is_standing:  # a gyroscope's bias would add up to a turn
            return self._replace(time_s=self.time_s + elapsed_s)
        distance_m = self.distance_m + motion.speed_kmh / 3.6 * elapsed_s
        heading_rad = self.heading_rad + math.radians(motion.yaw_rate_dps or 0) * elapsed_s
        return Pose(self.time_s + elapsed_s, distance_m, heading_rad, motion, self.anchor)


class Odometer:
    """One thread reports to it, and any thread may ask it."""

    def __init__(self) -> None:
        self._latest = Pose(0.0)
        self._turns = Turns()
        self._bearing_from: Anchor | None = None

    def at(self, time_s: float) -> Pose:
        return self._latest.at(time_s)

    def forget_motion(self, time_s: float) -> None:
        """Go on at the usual speed, without waiting for the last report to lapse."""
        self._latest = self.at(time_s)._replace(motion=None)

    def locate(self, time_s: float, position: LatLon) -> None:
        """Take a fix."""
        pose = self.at(time_s)._replace(anchor=None)
        earlier = self._bearing_from
        anchor = Anchor(position, pose, earlier and earlier.east_rad)
        if earlier is None:
            self._bearing_from = anchor
        elif abs(way := way_between(earlier.position, position)) >= _SHORTEST_BEARING_M:
            heading_rad = (pose.heading_rad + earlier.pose.heading_rad) / 2
            is_reversing = pose.distance_m < earlier.pose.distance_m
            anchor = anchor._replace(east_rad=heading_rad - cmath.phase(-way if is_reversing else way))
            self._bearing_from = anchor
        self._latest = self._latest._replace(anchor=anchor)

    def report(self, time_s: float, motion: Motion) -> bool:
        """Take the vehicle's motion from this time on. Return whether it has just turned into another road."""
        pose = self._latest = self.at(time_s)._replace(motion=motion)
        return self._turns.has_turned(pose.distance_m, pose.heading_rad)
