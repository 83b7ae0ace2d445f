"""A frame with its results drawn on it."""

import itertools
from collections.abc import Sequence

import cv2
import numpy as np

from edgecaps.core.arrays import Box, Pixels
from edgecaps.runtime.events import FrameResult, Sign

_KNOWN, _UNKNOWN, _INK = (90, 215, 70), (170, 170, 170), (20, 20, 20)
_FONT, _FONT_SCALE = cv2.FONT_HERSHEY_SIMPLEX, 0.5
_ROOM_FOR_LABELS_PX = 320
_PADDING_PX = 3
_MOST_LABELS, _MOST_ROWS_AWAY = 16, 8
"""More labels would be unreadable, and so would one further from its box."""


def annotate(result: FrameResult, size: tuple[int, int], zoom: float = 1.0, rejected: bool = False) -> Pixels:
    """Return a new picture of that width and height, with the frame fitted into its top left corner.

    Lines and labels have the same size in any picture, times `zoom`. A predicted box has a thinner line, and rejected
    ones are drawn only on request.
    """
    frame = result.frame
    return draw_signs(
        frame.image_bgr, result.signs, size, frame.pixel_aspect, zoom, result.rejected if rejected else ()
    )


def draw_signs(
    image: Pixels,
    signs: Sequence[Sign],
    size: tuple[int, int],
    aspect: float = 1.0,
    zoom: float = 1.0,
    rejected: Sequence[Sign] = (),
) -> Pixels:
    scale = min(size[0] / (image.shape[1] * aspect), size[1] / image.shape[0])
    width, height = max(1, round(image.shape[1] * aspect * scale)), max(1, round(image.shape[0] * scale))
    picture = np.zeros((size[1], size[0], 3), np.uint8)
    picture[:height, :width] = cv2.resize(
        image, (width, height), interpolation=cv2.INTER_AREA if scale < 0.5 else cv2.INTER_LINEAR
    )
    line_px, padding_px = max(1, round(zoom)), round(_PADDING_PX * zoom)

    def outline(sign: Sign) -> Box:
        x1, y1, x2, y2 = sign.box_xyxy
        rim = 2 * line_px
        return (
            round(x1 * scale * aspect) - rim,
            round(y1 * scale) - rim,
            round(x2 * scale * aspect) + rim,
            round(y2 * scale) + rim,
        )

    for box in map(outline, rejected):
        cv2.rectangle(picture, box[:2], box[2:], _UNKNOWN, line_px)
    boxes = [outline(sign) for sign in signs]
    texts = [_text(sign) for sign in signs[:_MOST_LABELS]]
    colours = [_UNKNOWN if sign.prediction.class_id is None else _KNOWN for sign in signs]
    (_, text_height), descent = cv2.getTextSize("Ag", _FONT, _FONT_SCALE * zoom, line_px)
    widths = (cv2.getTextSize(text, _FONT, _FONT_SCALE * zoom, line_px)[0][0] for text in texts)
    labels = place_labels(
        boxes, [(width + 2 * padding_px, text_height + descent + padding_px) for width in widths], size
    )
    for sign, box, colour, label in itertools.zip_longest(signs, boxes, colours, labels):
        cv2.rectangle(picture, box[:2], box[2:], colour, line_px if sign.predicted else 2 * line_px)
        if label is not None:
            x = min(max((box[0] + box[2]) // 2, label[0]), label[2])
            cv2.line(picture, (x, box[1] if label[1] < box[1] else box[3]), (x, label[1]), colour, line_px)
    for text, colour, label in zip(texts, colours, labels, strict=False):
        if label is not None:
            cv2.rectangle(picture, label[:2], label[2:], colour, -1)
            origin = (label[0] + padding_px, label[3] - descent)
            cv2.putText(picture, text, origin, _FONT, _FONT_SCALE * zoom, _INK, line_px, cv2.LINE_AA)
    return picture


def _text(sign: Sign) -> str:
    return sign.prediction.label + " zone" * sign.zone + " + plate" * sign.plate


def place_labels(
    boxes: Sequence[Box], sizes: Sequence[tuple[int, int]], picture_wh: tuple[int, int]
) -> list[Box | None]:
    """Return for each size the free place nearest to its box, or None. No label covers a box or another label."""
    taken, places = list(boxes), list[Box | None]()
    for (x1, y1, x2, y2), (width, height) in zip(boxes, sizes, strict=False):
        lefts = [min(max(left, 0), picture_wh[0] - width) for left in (x1, x2 - width)]
        tops = [
            top
            for row in range(_MOST_ROWS_AWAY)
            for top in (y1 - (row + 1) * (height + 1), y2 + 1 + row * (height + 1))
        ]
        candidates = ((left, top, left + width, top + height) for top in tops for left in lefts)
        free = (
            place
            for place in candidates
            if place[1] >= 0 and place[3] <= picture_wh[1] and not any(_overlap(place, other) for other in taken)
        )
        places.append(place := next(free, None))
        taken += [place] if place else []
    return places


def _overlap(first: Box, second: Box) -> bool:
    return first[0] < second[2] and second[0] < first[2] and first[1] < second[3] and second[1] < first[3]


def picture_size(result: FrameResult, longest: int) -> tuple[int, int]:
    """Return the frame's size in square pixels, enlarged if labels would not fit, and even, as video codecs need."""
    height, width = result.frame.image.shape[0], result.frame.image.shape[1] * result.frame.pixel_aspect
    scale = min(max(1, _ROOM_FOR_LABELS_PX / max(width, height)), longest / max(width, height))
    return max(2, round(width * scale / 2) * 2), max(2, round(height * scale / 2) * 2)
