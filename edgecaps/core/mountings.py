"""How a limit is mounted: on a zone's board, or above a plate that restricts it. Both lie outside its own crop."""

from typing import NamedTuple

import cv2

from edgecaps.core.arrays import Box, Pixels

MOUNTING_LABELS = ("plain", "zone", "plate", "zone and plate")
"""The classes of the network that reads it, in its order."""
BESIDE, ABOVE, BELOW = 0.6, 0.5, 1.5
"""How far around a sign that network looks, in widths and heights of the sign."""


class Mounting(NamedTuple):
    zone: bool = False
    plate: bool = False

    @property
    def class_id(self) -> int:
        return self.zone + 2 * self.plate

    @classmethod
    def of_class(cls, class_id: int) -> "Mounting":
        return cls(bool(class_id & 1), bool(class_id & 2))


PLAIN = Mounting()


def cut_surroundings(frame_bgr: Pixels, box_xyxy: Box) -> Pixels:
    """Return a tight box's surroundings. What lies outside the frame is black, so that the sign keeps its place."""
    (height, width), (x1, y1, x2, y2) = frame_bgr.shape[:2], box_xyxy
    beside, above, below = round(BESIDE * (x2 - x1)), round(ABOVE * (y2 - y1)), round(BELOW * (y2 - y1))
    left, top, right, bottom = x1 - beside, y1 - above, x2 + beside, y2 + below
    inside = frame_bgr[max(top, 0) : bottom, max(left, 0) : right]
    missing = (max(-top, 0), max(bottom - height, 0), max(-left, 0), max(right - width, 0))
    return cv2.copyMakeBorder(inside, *missing, cv2.BORDER_CONSTANT) if any(missing) else inside
