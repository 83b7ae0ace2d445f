"""Whether the vehicle's motion keeps coming, and whether it can be believed."""

import math
from typing import Literal

from edgecaps.runtime.drive.motion.odometer import LOST_AFTER_S, STANDING_KMH
from edgecaps.runtime.drive.motion.picture import Pace
from edgecaps.runtime.events import Health, Motion

Signals = Literal["none", "speed", "speed and yaw rate"]

_CONTRADICTED_AFTER_S = 1.0
"""Lorries that pass on both sides can make a standing picture spread for a moment."""


class MotionWatch:
    def __init__(self) -> None:
        self.health: Health = "ok"
        self.start_again()

    def start_again(self) -> None:
        """Forget all times."""
        self._speed_s: float | None = None
        self._yaw_rate_s: float | None = None
        """When each last came, or when it was first expected."""
        self._claims_to_stand = False
        self._agreed_s = -math.inf
        """When the picture last did not rush by under that claim."""
        self.is_stuck_at_zero = False

    def expect(self, time_s: float, yaw_rate_too: bool) -> None:
        if self._speed_s is None:
            self._speed_s = time_s
        if self._yaw_rate_s is None and yaw_rate_too:
            self._yaw_rate_s = time_s

    def believes(self, time_s: float, motion: Motion) -> bool:
        """Take a report. One of standing counts as none while the picture says otherwise."""
        self._claims_to_stand = abs(motion.speed_kmh) < STANDING_KMH
        if self._claims_to_stand and self.is_stuck_at_zero:
            return False
        self.is_stuck_at_zero = False
        self._speed_s = time_s
        if motion.yaw_rate_dps is not None:
            self._yaw_rate_s = time_s
        return True

    def update(self, time_s: float, picture: Pace | None) -> None:
        """Judge the motion at that time, beside what the cameras show."""
        if picture != "driving" or not self._claims_to_stand:
            self._agreed_s = time_s
        if time_s - self._agreed_s > _CONTRADICTED_AFTER_S:
            self.is_stuck_at_zero = True
        elif picture == "standing":
            self.is_stuck_at_zero = False
        if self.is_stuck_at_zero or _is_late(self._speed_s, time_s):
            self.health = "no_motion"
        else:
            self.health = "no_yaw_rate" if _is_late(self._yaw_rate_s, time_s) else "ok"


def _is_late(last_s: float | None, now_s: float) -> bool:
    return last_s is not None and now_s - last_s > LOST_AFTER_S
