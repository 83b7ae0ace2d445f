"""Telling a covered or blinded camera from a dark road, and a frozen one from a standing vehicle."""

import zlib

import cv2
import numpy as np

from edgecaps.core.arrays import Pixels

_GLANCE_PX = (80, 45)
_STEPS = (16, 4)
"""The picture is searched at these reductions. At the second, the smallest sign that can be found is 4 px wide."""
_CLEAR_EDGE = 8.0
"""In grey levels. Averaging leaves no sensor's noise this strong, so it is always a real edge."""
_FAINTEST_EDGE = 2.0
"""Compression turns even a flat picture into steps of up to about this size."""
_NOISE_FACTOR = 11
"""The peak of even noise is about seven times its median."""
_RIM_PX = 3
"""Blurring makes up edges at the picture's rim."""
_CHECKSUM_ROW_STEP = 16
"""Each block of a codec has one of these rows in it."""


def checksum(frame: Pixels) -> int:
    """Return a number that is the same for a repeated picture."""
    return zlib.crc32(frame[::_CHECKSUM_ROW_STEP].tobytes())


def is_blank(frame: Pixels) -> bool:
    """Whether there is no edge anywhere, as under a cap or a hand. One dim sign in the dark is enough to say no."""
    width, height = _GLANCE_PX
    # A few samples for each pixel of a glance are much faster than averaging all, and enough for most frames.
    # The middle third holds the horizon, and so mostly settles it.
    middle = frame[len(frame) // 3 : len(frame) - len(frame) // 3]
    for part, rows, samples in ((middle, height // 3, 2), (frame, height, 2), (frame, height, 4)):
        sampled = cv2.resize(part, (samples * width, samples * rows))
        if _edges(cv2.resize(sampled, (width, rows), interpolation=cv2.INTER_AREA)).max() > 8 * _CLEAR_EDGE / samples:
            return False
    for step in _STEPS:
        size = (max(frame.shape[1] // step, width), max(frame.shape[0] // step, height))
        edges = _edges(cv2.resize(frame, size, interpolation=cv2.INTER_AREA))
        # Gain turns the dark under a cap into noise, which has edges too, but spread evenly.
        if edges.max() > np.clip(_NOISE_FACTOR * np.median(edges[::3, ::3]), _FAINTEST_EDGE, _CLEAR_EDGE):
            return False
    return True


def _edges(picture: Pixels) -> Pixels:
    """Return the difference of two Gaussians in each colour, which a smooth gradient does not show in."""
    image = picture.astype(np.float32)
    edges = np.abs(cv2.GaussianBlur(image, (0, 0), 0.8) - cv2.GaussianBlur(image, (0, 0), 2))
    return np.asarray(edges[_RIM_PX:-_RIM_PX, _RIM_PX:-_RIM_PX])
