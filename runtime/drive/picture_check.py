"""Whether a frame of a recording, or of a user's own loop, shows the road as it is now."""

import math
from typing import Literal

from edgecaps.core.arrays import Pixels
from edgecaps.core.image.yuv import luma_or_bgr
from edgecaps.runtime.drive.motion.picture import PictureMotion
from edgecaps.runtime.events import Frame, Header, Health, HealthEvent
from edgecaps.runtime.sources.cameras.health import HealthMonitor
from edgecaps.runtime.sources.video.blank import checksum, is_blank

Picture = Literal["new", "repeated", "blank"]

_LONGEST_STILL_STAND_S = 30.0
"""An encoder may give a standing vehicle's picture as identical frames. That is believed for one red light."""
_CLEAR_FOR_S = 0.095
"""A picture that showed something is trusted for this long. A cover takes six times that to count as a fault."""


class PictureCheck:
    def __init__(self, motion: PictureMotion, is_needed: bool) -> None:
        """It shows `motion` each picture that is new. If it is not needed, all are taken as new."""
        self._motion = motion
        self._is_needed = is_needed
        self._monitor = HealthMonitor()
        self._health: Health = "ok"
        self._changed_s = 0.0
        self._clear_s = -math.inf
        self._is_a_stand: bool | None = None

    def look_at(self, header: Header, frame: Frame) -> tuple[Picture, list[HealthEvent]]:
        """Return what kind of picture it is, and any change of health."""
        picture = self._judge(frame) if self._is_needed else "new"
        if picture == "new":
            self._motion.add(luma_or_bgr(frame.image), frame.time_s)
        health = "ok" if picture == "new" else self._monitor.state or "ok"
        if health == self._health:
            return picture, []
        self._health = health
        return picture, [HealthEvent(header, health, frame.captured_ns)]

    def _judge(self, frame: Frame) -> Picture:
        image = luma_or_bgr(frame.image)
        its_checksum = None if self._is_blank(image, frame.time_s) else checksum(image)
        if self._monitor.frame(frame.time_s, its_checksum):
            self._changed_s = frame.time_s
            self._is_a_stand = None
            return "new"
        if its_checksum is None:
            return "blank"
        if self._is_a_stand is None:
            self._is_a_stand = self._motion.has_just_stopped()
        is_believed = self._is_a_stand and frame.time_s - self._changed_s < _LONGEST_STILL_STAND_S
        return "new" if is_believed else "repeated"

    def _is_blank(self, image: Pixels, time_s: float) -> bool:
        if time_s - self._clear_s < _CLEAR_FOR_S:
            return False
        if is_blank(image):
            return True
        self._clear_s = time_s
        return False
