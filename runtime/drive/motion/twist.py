"""A twist as the vehicle's motion. Wheels give it forward and to the left, and a satellite receiver east and north."""

import math

from edgecaps.runtime.drive.motion.odometer import LOST_AFTER_S
from edgecaps.runtime.events import Motion

_FASTEST_SLIP_M_S = 1.5
"""No vehicle on a road slides sideways as fast as this, or backs up as fast as the next."""
_FASTEST_REVERSING_M_S = 8.0
_HAS_A_COURSE_M_S = 2.0
"""A receiver's course is noise below this speed."""


class TwistReader:
    """The messages do not say which kind they are, so it is told from their values."""

    def __init__(self) -> None:
        self._is_east_and_north = False
        self._course = (-math.inf, 0.0)
        """When it was last known, and its angle."""

    def motion(self, time_s: float, x_m_s: float, y_m_s: float, yaw_rad_s: float) -> Motion:
        speed_m_s = math.hypot(x_m_s, y_m_s)
        is_sideways = abs(y_m_s) > max(_FASTEST_SLIP_M_S, abs(x_m_s) / 2)
        if is_sideways or x_m_s < -_FASTEST_REVERSING_M_S:
            self._is_east_and_north = True
        if not self._is_east_and_north:
            return Motion(math.copysign(speed_m_s, x_m_s) * 3.6, math.degrees(yaw_rad_s))
        course_rad_s = self._turn_of_course(time_s, math.atan2(y_m_s, x_m_s)) if speed_m_s > _HAS_A_COURSE_M_S else 0
        return Motion(speed_m_s * 3.6, math.degrees(yaw_rad_s or course_rad_s))

    def _turn_of_course(self, time_s: float, course_rad: float) -> float:
        earlier_s, earlier_rad = self._course
        self._course = (time_s, course_rad)
        if not 0 < time_s - earlier_s <= LOST_AFTER_S:
            return 0.0
        return math.remainder(course_rad - earlier_rad, math.tau) / (time_s - earlier_s)
