"""The one crop-and-resize routine, shared by training, calibration and the runtime."""

import cv2

from edgecaps.core.arrays import Box, Pixels
from edgecaps.core.errors import InputError


def resize_crop(crop_bgr: Pixels, size: int, out: Pixels | None = None) -> Pixels:
    """Stretch a crop to a square. Bilinear sampling skips no pixel up to a halving; past that, areas are averaged."""
    height, width = crop_bgr.shape[:2]
    method = cv2.INTER_LINEAR if height <= 2 * size and width <= 2 * size else cv2.INTER_AREA
    return cv2.resize(crop_bgr, (size, size), out, interpolation=method)


def cut_box(frame_bgr: Pixels, box_xyxy: Box, margin: float = 0.0) -> Pixels:
    """A view of the box, widened on each side by `margin` of its size and clipped to the frame."""
    height, width = frame_bgr.shape[:2]
    x1, y1, x2, y2 = box_xyxy
    if x1 >= width or y1 >= height or x2 <= 0 or y2 <= 0 or x2 <= x1 or y2 <= y1:
        raise InputError(
            f"The box x1,y1,x2,y2 = {x1},{y1},{x2},{y2} is empty or lies outside the {width}x{height} frame. "
            "Give boxes in the source's own pixels."
        )
    dx, dy = round((x2 - x1) * margin), round((y2 - y1) * margin)
    return frame_bgr[max(y1 - dy, 0) : y2 + dy, max(x1 - dx, 0) : x2 + dx]
