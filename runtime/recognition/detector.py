"""A frame in, the boxes of its signs out."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from edgecaps.core.arrays import Box, Floats
from edgecaps.core.image.checking import as_image
from edgecaps.core.image.yuv import Image, whole_bgr
from edgecaps.core.model.cards import DetectorCard
from edgecaps.core.model.cells import decode_boxes, find_peaks, scores_of_cells
from edgecaps.core.model.folder import open_detector
from edgecaps.runtime.recognition.model import Model
from edgecaps.runtime.recognition.pyramid import Region, level_sizes, level_step, whole_levels, windows

MAX_DETECTIONS = 128
"""It bounds the time that a picture full of clutter can take. A sign has a box from one level, or from two."""
_SCORE_BOUNDS = (1e-3, 1 - 1e-6)
"""A threshold is kept within these, where its logit is finite and the peaks are few enough."""
_RIM_PX = 12
"""A peak this near to where a level was cut has seen only a part of its sign."""
_SQUARE_ENOUGH = 1.1
"""The detector was trained on signs that are this much wider or taller than round."""


class Detection(NamedTuple):
    box_xyxy: Box
    score: float


class Detector(Model[DetectorCard]):
    """It is safe to share between threads."""

    open_folder = staticmethod(open_detector)

    def detect(
        self,
        frame_bgr: Image,
        threshold: float | None = None,
        pixel_aspect: float = 1.0,
        around: Sequence[Box] | None = None,
    ) -> list[Detection]:
        """Return tight boxes in the frame's own pixels, the surest first. The classifier has the last word on them.

        `pixel_aspect` is a pixel's width over its height. With `around`, only windows at those boxes are searched.
        """
        frame = as_image(frame_bgr)
        height, width = frame.shape[:2]
        stretch = (1.0, 1.0)
        if not has_square_pixels(pixel_aspect):
            stretch = (max(pixel_aspect, 1), max(1 / pixel_aspect, 1))
            frame = cv2.resize(whole_bgr(frame), None, fx=stretch[0], fy=stretch[1])
            around = around and (np.array(around) * (stretch * 2)).tolist()
        if around is None:
            regions = list(whole_levels(frame, self.backend.largest_hw))
        else:
            regions = [region for box in around for region in windows(frame, box)]
        if not regions:
            return []
        boxes, scores = self._peaks(regions, frame.shape, self.card.threshold if threshold is None else threshold)
        boxes = in_whole_pixels(boxes / (stretch * 2), width, height).astype(int)
        found = zip(boxes.tolist(), scores.tolist(), strict=True)
        return [Detection((x1, y1, x2, y2), score) for (x1, y1, x2, y2), score in found if x2 > x1 and y2 > y1]

    def _peaks(self, regions: Sequence[Region], frame_hw: tuple[int, ...], lowest: float) -> tuple[Floats, Floats]:
        """Return the boxes in the frame and the scores of the cells that are local maxima, the surest first."""
        head = self.card.head
        sizes = level_sizes(frame_hw)
        lowest = min(max(lowest, _SCORE_BOUNDS[0]), _SCORE_BOUNDS[1])
        outputs = self.backend.run_pictures([region.pixels_bgr for region in regions], head.stride_px)
        cells, places = [], []
        for region, output in zip(regions, outputs, strict=True):
            left, top, right, bottom = _answers_for(region, sizes[region.level])
            step = level_step(region.level)
            peaks, centres = find_peaks(output, head, lowest)
            for peak, (x, y) in zip(peaks.tolist(), (centres + region.corner_xy).tolist(), strict=True):
                if left <= x < right and top <= y < bottom:
                    cells.append(peak)
                    places.append((x * step, y * step, head.cell_px * step))
        if not cells:
            return np.zeros((0, 4)), np.zeros(0)
        all_cells, all_places = np.array(cells), np.array(places)
        scores = scores_of_cells(all_cells)
        best = np.argsort(-scores, kind="stable")[:MAX_DETECTIONS]
        return decode_boxes(all_cells, all_places[:, :2], all_places[:, 2:])[best], scores[best]


def has_square_pixels(pixel_aspect: float) -> bool:
    return 1 / _SQUARE_ENOUGH < pixel_aspect < _SQUARE_ENOUGH


def in_whole_pixels(boxes: Floats, width: int, height: int) -> Floats:
    rounded: Floats = np.minimum(np.maximum(np.rint(boxes), 0), (width, height, width, height))
    return rounded


def _answers_for(region: Region, level_size: tuple[int, int]) -> Box:
    """Return the part of its level in which a region's peaks count."""
    left, top = region.corner_xy
    right = left + region.pixels_bgr.shape[1]
    bottom = top + region.pixels_bgr.shape[0]
    return (
        left + _RIM_PX if left else 0,
        top + _RIM_PX if top else 0,
        right - _RIM_PX if right < level_size[0] else right + _RIM_PX,
        bottom - _RIM_PX if bottom < level_size[1] else bottom + _RIM_PX,
    )
