"""A frame with its results drawn on it."""

import cv2
import numpy as np

from edgecaps.core.arrays import Pixels
from edgecaps.runtime.events import FrameResult

_KNOWN, _UNKNOWN, _INK = (90, 215, 70), (170, 170, 170), (20, 20, 20)
_FONT, _FONT_SCALE = cv2.FONT_HERSHEY_SIMPLEX, 0.55
_ROOM_FOR_LABELS_PX = 320


def annotate(result: FrameResult, size: tuple[int, int]) -> Pixels:
    """Return a new picture of that width and height, with the frame fitted into its top left corner."""
    image = result.frame.image_bgr
    shown_width = image.shape[1] * result.frame.pixel_aspect
    scale = min(size[0] / shown_width, size[1] / image.shape[0])
    width, height = max(1, round(shown_width * scale)), max(1, round(image.shape[0] * scale))
    scales = (scale * result.frame.pixel_aspect, scale) * 2
    picture = np.zeros((size[1], size[0], 3), np.uint8)
    picture[:height, :width] = cv2.resize(image, (width, height))
    for sign in (*result.rejected, *result.signs):
        prediction = sign.prediction
        x1, y1, x2, y2 = (round(edge * factor) for edge, factor in zip(sign.box_xyxy, scales, strict=True))
        colour = _UNKNOWN if prediction.class_id is None else _KNOWN
        text = prediction.label if prediction.class_id is None else f"{prediction.label} {prediction.score:.2f}"
        (text_width, text_height), descent = cv2.getTextSize(text, _FONT, _FONT_SCALE, 1)
        left, base = max(0, min(x1 - 2, size[0] - text_width - 6)), max(y1 - descent - 4, text_height + 3)
        cv2.rectangle(picture, (x1 - 2, y1 - 2), (x2 + 1, y2 + 1), colour, 2)
        cv2.rectangle(picture, (left, base - text_height - 3), (left + text_width + 6, base + descent), colour, -1)
        cv2.putText(picture, text, (left + 3, base), _FONT, _FONT_SCALE, _INK, 1, cv2.LINE_AA)
    return picture


def picture_size(result: FrameResult, longest: int) -> tuple[int, int]:
    """Return the frame's size in square pixels, enlarged if labels would not fit, and even, as video codecs need."""
    height, width = result.frame.image_bgr.shape[0], result.frame.image_bgr.shape[1] * result.frame.pixel_aspect
    scale = min(max(1, _ROOM_FOR_LABELS_PX / max(width, height)), longest / max(width, height))
    return max(2, round(width * scale / 2) * 2), max(2, round(height * scale / 2) * 2)
