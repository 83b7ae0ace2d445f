"""The one crop-and-resize routine, shared by training, calibration and the runtime."""

from collections.abc import Sequence

import cv2
import numpy as np

from edgecaps.core.arrays import Box, Floats, Pixels
from edgecaps.core.errors import InputError
from edgecaps.core.image.boxes import sides
from edgecaps.core.image.yuv import Image

CROP_MARGIN = 0.1
"""The border of a training crop, as a share of the sign. It is that of GTSRB's crops."""
LEAST_BORDER_PX = 5
"""GTSRB's crops have at least this border. It also absorbs the pixel or two by which a small sign's box is off."""
_OUTWARDS = np.array([-1, -1, 1, 1])


Size = int | tuple[int, ...]
"""The side of a square, or a height and a width."""


def height_and_width(size: Size) -> tuple[int, ...]:
    return size if isinstance(size, tuple) else (size, size)


def resize_crop(crop_bgr: Pixels, size: Size, out: Pixels | None = None) -> Pixels:
    """Stretch a crop to a size.

    Bilinear sampling skips no pixel up to a halving, so it serves once or twice. Past that, areas are averaged,
    which is several times slower.
    """
    height, width = crop_bgr.shape[:2]
    rows, columns = height_and_width(size)
    if height > 2 * rows or width > 2 * columns:
        if height > 4 * rows or width > 4 * columns:
            return cv2.resize(crop_bgr, (columns, rows), out, interpolation=cv2.INTER_AREA)
        crop_bgr = cv2.resize(crop_bgr, (2 * columns, 2 * rows))
    return cv2.resize(crop_bgr, (columns, rows), out)


def with_border(boxes: Floats, margin: float, least_border_px: int) -> Floats:
    """Return the boxes, widened on each side by `margin` of their size."""
    if not margin:
        return boxes
    widened: Floats = boxes + np.maximum(np.rint(sides(boxes) * margin), least_border_px) * _OUTWARDS
    return widened


def check_box(frame: Image, box_xyxy: Box) -> None:
    """Raise InputError if the box is empty or lies outside the frame."""
    height, width = frame.shape[:2]
    x1, y1, x2, y2 = box_xyxy
    if x1 >= width or y1 >= height or x2 <= 0 or y2 <= 0 or x2 <= x1 or y2 <= y1:
        raise InputError(
            f"The box x1,y1,x2,y2 = {x1},{y1},{x2},{y2} is empty or lies outside the {width}x{height} frame. "
            "Give boxes in the source's own pixels."
        )


def cut_boxes(frame: Image, boxes_xyxy: Sequence[Box], margin: float, least_border_px: int) -> list[Pixels]:
    """Return each box in BGR, with its border and clipped to the frame. Raises InputError as `check_box` does."""
    for box in boxes_xyxy:
        check_box(frame, box)
    widened = with_border(np.array(boxes_xyxy, float), margin, least_border_px).tolist()
    return [frame[max(int(y1), 0) : int(y2), max(int(x1), 0) : int(x2)] for x1, y1, x2, y2 in widened]


def cut_box(frame: Image, box_xyxy: Box, margin: float = 0.0, least_border_px: int = LEAST_BORDER_PX) -> Pixels:
    return cut_boxes(frame, [box_xyxy], margin, least_border_px)[0]
