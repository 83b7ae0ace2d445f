"""Crops of road scenes that show none of the labelled signs."""

import cv2
import numpy as np
from numpy.typing import NDArray

from edgecaps.core.arrays import Floats, Pixels
from edgecaps.core.image.boxes import areas, intersections
from edgecaps.core.image.crops import cut_box, resize_crop
from edgecaps.core.image.reading import read_image
from edgecaps.data.scenes import Scene

_SEARCH_STEP = 4


def background_crops(scene: Scene, count: int, size: int, rng: np.random.Generator) -> list[Pixels]:
    """Return crops without a labelled sign. Two thirds are blobs of strong colour or contrast, such as lights."""
    frame = read_image(scene.path)
    height, width = frame.shape[:2]
    sides = np.exp(rng.uniform(np.log(16), np.log(max(17, min(height, width) / 2)), (count, 1)))
    corners = rng.random((count, 2)) * (np.array([width, height]) - sides)
    anywhere, blobs = (
        boxes[clear_of_signs(boxes, scene)] for boxes in (np.hstack([corners, corners + sides]), _blobs(frame, rng))
    )
    boxes = np.vstack([blobs[: count * 2 // 3], anywhere])[:count]
    return [resize_crop(cut_box(frame, tuple(box), margin=0.1), size) for box in boxes.round().astype(int).tolist()]


def _blobs(frame_bgr: Pixels, rng: np.random.Generator) -> Floats:
    """Return roughly square regions that stand out, the colourful ones first."""
    small = cv2.resize(frame_bgr, None, fx=1 / _SEARCH_STEP, fy=1 / _SEARCH_STEP, interpolation=cv2.INTER_AREA)
    blue, green, red = np.log(small.astype(np.float32) + 12).transpose(2, 0, 1)
    grey = cv2.GaussianBlur(green, (0, 0), 1) - cv2.GaussianBlur(green, (0, 0), 6)
    cues = (red - np.maximum(green, blue), blue - np.maximum(red, green), np.minimum(red, green) - blue)
    masks = [cue > level for level in (0.45, 0.25, 0.13) for cue in cues] + [grey > 0.25, grey < -0.25]
    found = []
    for mask in masks:
        x, y, wide, tall, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8))[2][1:].T
        square = (np.minimum(wide, tall) >= 4) & (np.maximum(wide, tall) < 1.8 * np.minimum(wide, tall))
        found.append(rng.permutation(np.stack([x, y, x + wide, y + tall], 1)[square])[:10])
    return np.asarray(np.vstack(found) * _SEARCH_STEP, float)


def clear_of_signs(boxes: Floats, scene: Scene) -> NDArray[np.bool_]:
    """Mark the boxes that show no labelled sign. One may catch a sign's edge, or hold one too small to count."""
    signs = np.array([*scene.signs, *scene.ignored], float).reshape(-1, 4)
    shared = intersections(boxes, signs)
    return np.asarray((shared < 0.08 * areas(boxes)[:, None]).all(1))
