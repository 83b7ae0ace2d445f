"""The pictures that the detector is shown for a frame.

The detector finds signs of about 7 to 31 px. So the frame is halved, which brings 16 px signs into that range, and
then shrunk by thirds until a sign that fills it is in range too. These are the pyramid's levels.
"""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import cv2

from edgecaps.core.arrays import Box, Pixels
from edgecaps.core.image.yuv import Image, halved_bgr
from edgecaps.core.model.cells import sign_size

LEVEL_STEP = 3
_LAST_LEVEL_PX = 26
"""On a level this small, a sign that fills the frame is within the detector's range."""
_SIGN_SIZES_PX = (6, 38)
"""A sign gets a window on each level that shows it at such a size, since the full search may take either's box.
The detector still answers a fifth beyond its range, and other boxes would move the moment of passing."""
_OVERLAP_PX = 32
"""Where a level is too large for one picture, its parts share this much, so that each sign lies whole in one."""
_WINDOW_PX = 64
"""A window holds all that the network sees around a sign's centre, even if the sign is a little off its middle."""
_GRID_PX = 8
"""A window starts on the grid of the network's stride, so that its cells lie where the whole level's do."""


class Region(NamedTuple):
    """A level of the pyramid, or a part of one."""

    pixels_bgr: Pixels
    corner_xy: tuple[int, int]
    """Where it starts on its level."""
    level: int


def level_step(level: int) -> int:
    """Return how many of the frame's pixels lie along one of this level's."""
    return int(2 * LEVEL_STEP**level)


def level_sizes(frame_hw: tuple[int, ...]) -> list[tuple[int, int]]:
    """Return the width and height of each level. A frame of a single row or column has none."""
    sizes = [(frame_hw[1] // 2, frame_hw[0] // 2)]
    while min(sizes[-1]) > _LAST_LEVEL_PX:
        sizes.append((sizes[-1][0] // LEVEL_STEP, sizes[-1][1] // LEVEL_STEP))
    return sizes if min(sizes[0]) else []


def whole_levels(frame: Image, largest_hw: tuple[int, ...]) -> Iterator[Region]:
    """Yield all levels. One that is larger than `largest_hw` comes in parts, which bounds the network's memory."""
    pixels = None
    for level, (width, height) in enumerate(level_sizes(frame.shape)):
        pixels = halved_bgr(frame, (0, 0, width, height)) if pixels is None else _third(pixels)
        tops = range(0, max(height - _OVERLAP_PX, 1), largest_hw[0] - _OVERLAP_PX)
        lefts = range(0, max(width - _OVERLAP_PX, 1), largest_hw[1] - _OVERLAP_PX)
        for y, x in itertools.product(tops, lefts):
            yield Region(pixels[y : y + largest_hw[0], x : x + largest_hw[1]], (x, y), level)


def windows(frame: Image, box_xyxy: Box) -> Iterator[Region]:
    """Yield the small parts of the pyramid in which a sign in that box can be found."""
    x1, y1, x2, y2 = box_xyxy
    for level, (width, height) in enumerate(level_sizes(frame.shape)):
        step = level_step(level)
        size = sign_size(x2 - x1, y2 - y1) / step
        if size > _SIGN_SIZES_PX[1] or (level and size < _SIGN_SIZES_PX[0]):
            continue
        left, right = _span_around((x1 + x2) / 2 / step, width)
        top, bottom = _span_around((y1 + y2) / 2 / step, height)
        scale = LEVEL_STEP**level
        pixels = halved_bgr(frame, (left * scale, top * scale, right * scale, bottom * scale))
        for _ in range(level):
            pixels = _third(pixels)
        yield Region(pixels, (left, top), level)


def _span_around(centre: float, length: int) -> tuple[int, int]:
    centre = min(centre, length - 1)
    start = max(round((centre - _WINDOW_PX / 2) / _GRID_PX) * _GRID_PX, 0)
    return start, min(start + _WINDOW_PX, length)


def _third(pixels: Pixels) -> Pixels:
    """A halving and a bilinear step skip no pixel, and are much quicker than OpenCV's averaging over thirds."""
    height, width = (side // LEVEL_STEP * LEVEL_STEP for side in pixels.shape[:2])
    return cv2.resize(halved_bgr(pixels, (0, 0, width // 2, height // 2)), None, fx=2 / LEVEL_STEP, fy=2 / LEVEL_STEP)
