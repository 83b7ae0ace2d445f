"""The one crop-and-resize routine, shared by training, calibration and the runtime."""

import cv2

from edgecaps.core.arrays import Box, Pixels
from edgecaps.core.errors import InputError

CROP_MARGIN = 0.1
"""The border of a training crop, as a share of the sign. It is that of GTSRB's crops."""
LEAST_BORDER_PX = 5
"""GTSRB's crops have at least this border. It also absorbs the pixel or two by which a small sign's box is off."""


def resize_crop(crop_bgr: Pixels, size: int, out: Pixels | None = None) -> Pixels:
    """Stretch a crop to a square.

    Bilinear sampling skips no pixel up to a halving, so it serves once or twice. Past that, areas are averaged,
    which is several times slower.
    """
    height, width = crop_bgr.shape[:2]
    if height > 2 * size or width > 2 * size:
        if height > 4 * size or width > 4 * size:
            return cv2.resize(crop_bgr, (size, size), out, interpolation=cv2.INTER_AREA)
        crop_bgr = cv2.resize(crop_bgr, (2 * size, 2 * size))
    return cv2.resize(crop_bgr, (size, size), out)


def cut_box(frame_bgr: Pixels, box_xyxy: Box, margin: float = 0.0, least_border_px: int = LEAST_BORDER_PX) -> Pixels:
    """Return a view of the box, widened on each side by `margin` of its size and clipped to the frame.

    Raises InputError if the box is empty or lies outside the frame.
    """
    height, width = frame_bgr.shape[:2]
    x1, y1, x2, y2 = box_xyxy
    if x1 >= width or y1 >= height or x2 <= 0 or y2 <= 0 or x2 <= x1 or y2 <= y1:
        raise InputError(
            f"The box x1,y1,x2,y2 = {x1},{y1},{x2},{y2} is empty or lies outside the {width}x{height} frame. "
            "Give boxes in the source's own pixels."
        )
    dx, dy = (max(round(side * margin), least_border_px) if margin else 0 for side in (x2 - x1, y2 - y1))
    return frame_bgr[max(y1 - dy, 0) : y2 + dy, max(x1 - dx, 0) : x2 + dx]
