"""A frame in, the boxes of its signs out."""

import itertools
import math
from typing import NamedTuple

import cv2
import numpy as np

from edgecaps.core.architecture import BoxHead
from edgecaps.core.arrays import Box, Floats, Pixels
from edgecaps.core.boxes import areas, intersections
from edgecaps.core.cards import DetectorCard
from edgecaps.core.cells import CELL_VALUES, LOGIT, VOTING_SCORE, cell_centres, decode_boxes
from edgecaps.core.folder import open_detector
from edgecaps.core.frame_format import GUESS_SCORE, PLACES
from edgecaps.runtime.model import Model, as_bgr
from edgecaps.runtime.tiling import Focus, Layout, cut_tiles

MAX_DETECTIONS = 128
_MAX_CELLS = 4096
"""It bounds the time that a picture full of clutter can take. A sign lights up about ten cells."""
SAME_BOX_IOU = 0.45
NESTED = 0.6
"""Two boxes are nested if they share this much of the smaller one. Signs on one pole share far less."""
ECHO_AREA = 0.18
"""A sign fills at least this share of its echo's area. A digit fills less of its sign's."""
_LOWEST_SCORE = 1e-3
_SQUARE_ENOUGH = 1.1
"""The detector was trained on signs that are this much wider or taller than round."""


class Detection(NamedTuple):
    box_xyxy: Box
    score: float


class Detector(Model[DetectorCard]):
    """It is safe to share between threads."""

    open_folder = staticmethod(open_detector)

    def detect(
        self, frame_bgr: Pixels, threshold: float | None = None, pixel_aspect: float = 1.0, focus: Focus | None = None
    ) -> list[Detection]:
        """Return tight boxes in the frame's own pixels, the surest first. The classifier has the last word on them.

        `pixel_aspect` is a pixel's width over its height. With a `focus`, only that part of the frame is searched.
        """
        frame_bgr, threshold = as_bgr(frame_bgr), self.card.threshold if threshold is None else threshold
        (height, width), stretch = frame_bgr.shape[:2], (1.0, 1.0)
        if not has_square_pixels(pixel_aspect):
            stretch = (max(pixel_aspect, 1), max(1 / pixel_aspect, 1))
            frame_bgr = cv2.resize(frame_bgr, None, fx=stretch[0], fy=stretch[1])
            if focus is not None:
                focus = focus._replace(boxes_xyxy=(np.reshape(focus.boxes_xyxy, (-1, 4)) * (stretch * 2)).tolist())
        tiles, layout = cut_tiles(frame_bgr, self.card.architecture.input_hw, focus)
        if not len(tiles):
            return []
        voting_score = min(self.card.threshold, VOTING_SCORE)
        lowest = max(min(threshold, voting_score), _LOWEST_SCORE)
        cells = self.backend.run_tops(tiles, layout.heights, filler=-math.inf)
        boxes, scores = _decode(cells, self.card.head, layout, lowest)
        boxes = (boxes / (stretch * 2)).clip(0, [width, height, width, height])
        return _without_echoes(
            _merge(boxes, scores, threshold, voting_score, _guess_places(focus)), self.card.echo_lead
        )


def has_square_pixels(pixel_aspect: float) -> bool:
    return 1 / _SQUARE_ENOUGH < pixel_aspect < _SQUARE_ENOUGH


def _guess_places(focus: Focus | None) -> int:
    """A stream gives a sign many chances, so it reads one guess a frame besides the boxes that it follows."""
    return PLACES if focus is None else len(focus.boxes_xyxy) + 1


def _decode(output: Floats, head: BoxHead, layout: Layout, lowest: float) -> tuple[Floats, Floats]:
    """Return the boxes, in the frame's pixels, and the scores of all cells above `lowest`, the surest first."""
    cells = output.reshape(-1, CELL_VALUES)
    found = np.flatnonzero(cells[:, LOGIT] > math.log(lowest / (1 - lowest)))
    found = found[np.argsort(-cells[found, LOGIT], kind="stable")[:_MAX_CELLS]]
    tile, row, column, sub_row, sub_column = np.unravel_index(found, (*output.shape[:3], head.split, head.split))
    positions = np.stack([column * head.split + sub_column, row * head.split + sub_row], 1).astype(float)
    boxes = decode_boxes(cells[found], cell_centres(positions, head.cell_px), head.cell_px)
    kept, boxes = layout.to_frame(tile, boxes)
    return boxes, 1 / (1 + np.exp(-cells[found[kept], LOGIT]))


def _merge(boxes: Floats, scores: Floats, threshold: float, voting_score: float, guess_places: int) -> list[Detection]:
    """Return one box for each sign: the mean of those that agree with the best one. Scores come in falling order.

    Who has a vote does not depend on `threshold`, so a lower one only adds boxes.
    """
    detections: list[Detection] = []
    while len(scores) and scores[0] >= threshold:
        if len(detections) >= (guess_places if scores[0] < GUESS_SCORE else MAX_DETECTIONS):
            break
        shared, sizes = intersections(boxes[:1], boxes)[0], areas(boxes)
        same = shared >= SAME_BOX_IOU * (sizes[0] + sizes - shared)
        weights = scores[same] ** 2 * (scores[same] >= min(voting_score, scores[0]))
        x1, y1, x2, y2 = (round(edge) for edge in (weights @ boxes[same] / weights.sum()).tolist())
        if x2 > x1 and y2 > y1:
            detections.append(Detection((x1, y1, x2, y2), float(scores[0])))
        boxes, scores = boxes[~same], scores[~same]
    return detections


def _without_echoes(detections: list[Detection], lead: float | None) -> list[Detection]:
    """Drop the loose box with which the next smaller level answers to a sign that is too small for it.

    The classifier may be surer of that blurred view than of the sharp one, and read a weight in it as a limit.
    """
    if lead is None or len(detections) < 2:
        return detections
    boxes, scores = (np.array(column, float) for column in zip(*detections, strict=True))
    inner, outer = areas(boxes), areas(boxes)[:, None]
    holds = (intersections(boxes, boxes) >= NESTED * inner) & (outer > inner) & (inner >= ECHO_AREA * outer)
    return list(itertools.compress(detections, ~(holds & (scores >= lead * scores[:, None])).any(1)))
