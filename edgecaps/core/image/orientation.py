"""The eight ways in which a picture can be turned and mirrored."""

from typing import NamedTuple

import cv2

from edgecaps.core.arrays import Pixels
from edgecaps.core.errors import InputError

_ROTATIONS = {90: cv2.ROTATE_90_CLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_COUNTERCLOCKWISE}


class Orientation(NamedTuple):
    """What makes a picture upright: first a turn, and then a mirroring of left and right."""

    clockwise_deg: int = 0
    mirror: bool = False

    @classmethod
    def checked(cls, clockwise_deg: int, mirror: bool) -> "Orientation":
        if clockwise_deg not in (0, *_ROTATIONS):
            raise InputError(f"A picture cannot be rotated by {clockwise_deg}. Give 90, 180 or 270 degrees, clockwise.")
        return cls(clockwise_deg, mirror)

    def apply(self, image: Pixels) -> Pixels:
        if self.clockwise_deg:
            image = cv2.rotate(image, _ROTATIONS[self.clockwise_deg])
        return cv2.flip(image, 1) if self.mirror else image

    def pixel_aspect(self, before: float) -> float:
        """Return a pixel's width over its height after the turn."""
        return 1 / before if self.clockwise_deg in (90, 270) else before


UPRIGHT = Orientation()
EXIF_ORIENTATIONS = {
    2: Orientation(0, True),
    3: Orientation(180),
    4: Orientation(180, True),
    5: Orientation(90, True),
    6: Orientation(90),
    7: Orientation(270, True),
    8: Orientation(270),
}
