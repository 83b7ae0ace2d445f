"""One drawing of a sign, with what lies around it."""

from typing import NamedTuple

import cv2
import numpy as np

from edgecaps.core.arrays import Pixels
from edgecaps.synthetic.drawing.canvas import Colour

Rng = np.random.Generator
SURROUND = 4
"""A picture of a sign's surroundings is this many times as wide and high as the sign, which is in its middle."""


class Design(NamedTuple):
    image_bgra: Pixels
    """The sign alone, stretched to a square, with the colours multiplied by alpha."""
    aspect: float = 1.0
    backing: Colour | None = None
    """The colour of the plain board or panel that lies close around it, if it is on one."""
    surround_bgra: Pixels | None = None
    """The sign on its board, if what is on that board gives it its meaning."""

    @classmethod
    def in_the_middle_of(cls, surround_bgra: Pixels) -> "Design":
        side = len(surround_bgra) // SURROUND
        start = (len(surround_bgra) - side) // 2
        return cls(surround_bgra[start : start + side, start : start + side], surround_bgra=surround_bgra)

    @classmethod
    def cut_tight(cls, image_bgra: Pixels) -> "Design":
        """Return all that is drawn on a picture, without the empty space around it."""
        x, y, width, height = cv2.boundingRect(np.ascontiguousarray(image_bgra[..., 3]))
        side = max(width, height)
        return cls(cv2.resize(image_bgra[y : y + height, x : x + width], (side, side)), width / height)
