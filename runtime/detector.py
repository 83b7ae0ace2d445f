"""A frame in, the boxes of its signs out."""

import math
from typing import NamedTuple

import numpy as np

from edgecaps.core.architecture import BoxHead
from edgecaps.core.arrays import Box, Floats, Pixels
from edgecaps.core.boxes import areas, intersections
from edgecaps.runtime.loaded import Loaded, as_bgr
from edgecaps.runtime.tiling import Layout, cut_tiles, level_step

MAX_DETECTIONS = 128
_VOTING_SCORE = 0.15
"""Cells down to this score have a say in the edges of a stronger neighbour's box."""
_MAX_CELLS = 4096
_SAME_BOX_IOU = 0.45


class Detection(NamedTuple):
    box_xyxy: Box
    score: float


class Detector(Loaded):
    is_detector = True

    def detect(self, frame_bgr: Pixels, threshold: float | None = None) -> list[Detection]:
        """Tight boxes, surest first. They are candidates: the classifier has the last word."""
        frame_bgr, head = as_bgr(frame_bgr), self.card.architecture.head
        assert isinstance(head, BoxHead)
        tiles, plan = cut_tiles(frame_bgr, self.card.architecture.input_hw)
        threshold = self.card.threshold if threshold is None else threshold
        boxes, scores = _decode(self.backend.run(tiles), head, plan, min(max(threshold, 1e-3), _VOTING_SCORE))
        height, width = frame_bgr.shape[:2]
        return _merge(boxes.clip(0, [width, height, width, height]), scores, threshold)


def _decode(output: Floats, head: BoxHead, plan: Layout, lowest: float) -> tuple[Floats, Floats]:
    """The boxes, in the frame's pixels, and scores of all cells above `lowest`."""
    cells = output.reshape(*output.shape[:3], head.split, head.split, -1)
    values = cells.reshape(-1, cells.shape[-1])
    found = np.flatnonzero(values[:, 0] > math.log(lowest / (1 - lowest)))
    values = values[found]
    best = np.argsort(-values[:, 0], kind="stable")[:_MAX_CELLS]
    tile, row, column, sub_row, sub_column = np.unravel_index(found[best], cells.shape[:-1])
    values = values[best]
    positions = np.stack([column * head.split + sub_column, row * head.split + sub_row], 1)
    centres = (positions + 0.5 + values[:, 1:3]) * head.cell_px
    halves = np.exp(values[:, 3:5].clip(-3, 3)) * 2 * head.cell_px
    # (tile, owned box, shift from tile to level, level's step) for each piece
    table = np.array(
        [
            (
                p.tile,
                *p.owns_xyxy,
                p.source_xywh[0] - p.tile_xy[0],
                p.source_xywh[1] - p.tile_xy[1],
                level_step(p.level),
            )
            for p in plan.pieces
        ]
    )
    owned = (tile[:, None] == table[:, 0]) & (
        (centres[:, None] >= table[:, 1:3]) & (centres[:, None] < table[:, 3:5])
    ).all(2)
    cell, piece = np.nonzero(owned)
    centres, halves = centres[cell] + table[piece, 5:7], halves[cell]
    return np.hstack([centres - halves, centres + halves]) * table[piece, 7:], 1 / (1 + np.exp(-values[cell, 0]))


def _merge(boxes: Floats, scores: Floats, threshold: float) -> list[Detection]:
    """One box for each sign: the mean of those that agree with the best one. Scores come in falling order."""
    detections: list[Detection] = []
    while len(scores) and scores[0] >= threshold and len(detections) < MAX_DETECTIONS:
        shared, sizes = intersections(boxes[:1], boxes)[0], areas(boxes)
        same = shared >= _SAME_BOX_IOU * (sizes[0] + sizes - shared)
        weights = scores[same] ** 2
        x1, y1, x2, y2 = (round(edge) for edge in (weights @ boxes[same] / weights.sum()).tolist())
        if x2 > x1 and y2 > y1:
            detections.append(Detection((x1, y1, x2, y2), float(scores[0])))
        boxes, scores = boxes[~same], scores[~same]
    return detections
