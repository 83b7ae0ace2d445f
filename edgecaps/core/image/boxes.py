"""Geometry of boxes held as rows of x1, y1, x2, y2."""

import numpy as np

from edgecaps.core.arrays import Box, Floats, Marks

_SUPPRESSION_ROUNDS = 3
"""Each round settles one more link in a chain of boxes that overlap each other."""


def areas(boxes: Floats) -> Floats:
    return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])


def sides(boxes: Floats) -> Floats:
    """Return each box's width, height, width and height: the side that goes with each of its edges."""
    widths_heights = boxes[:, 2:] - boxes[:, :2]
    return np.concatenate([widths_heights, widths_heights], 1)


def intersections(first: Floats, second: Floats) -> Floats:
    """Return the area that each of `first` shares with each of `second`."""
    extents = np.minimum(first[:, None, 2:], second[:, 2:]) - np.maximum(first[:, None, :2], second[:, :2])
    extents = np.maximum(extents, 0)
    shared: Floats = extents[:, :, 0] * extents[:, :, 1]
    return shared


def iou(first: Floats, second: Floats) -> Floats:
    shared = intersections(first, second)
    return shared / np.maximum(areas(first)[:, None] + areas(second) - shared, 1e-9)


def suppressed(clashes: Marks, may_win: Marks) -> Marks:
    """Non-maximum suppression: mark each box that clashes with an earlier one which may win and is not suppressed.

    `clashes` is (box, box), with the surest box first.
    """
    with_earlier = clashes & np.tri(len(clashes), k=-1, dtype=bool)
    winners = may_win
    for _ in range(_SUPPRESSION_ROUNDS):
        losers: Marks = (with_earlier & winners).any(1)
        winners = may_win & ~losers
    return losers


def holds_centre(box: Box, other: Box) -> bool:
    x1, y1, x2, y2 = box
    return x1 <= (other[0] + other[2]) / 2 <= x2 and y1 <= (other[1] + other[3]) / 2 <= y2
