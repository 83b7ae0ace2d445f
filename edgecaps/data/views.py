"""A scene turned, scaled and recoloured.

A few hundred scenes hold few things that look like a sign. Each further view makes other things look like one.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from edgecaps.core.arrays import Box, Floats, Pixels
from edgecaps.core.image.boxes import areas
from edgecaps.core.image.reading import read_image
from edgecaps.data.backgrounds import clear_of_signs
from edgecaps.data.scenes import Scene

_SMALLEST_LABELLED_PX = 16
"""Anything smaller in a scene may be a real sign that nobody labelled."""
_TINTED_SHARE = 0.3
"""Of the views, those under coloured light."""


@dataclass(frozen=True)
class View:
    scene: Scene
    image_bgr: Pixels
    to_scene: Floats
    """The affine matrix that takes its points back to the scene."""

    def is_no_sign(self, box_xyxy: Box) -> bool:
        x1, y1, x2, y2 = box_xyxy
        corners = np.array([(x1, y1, 1), (x2, y1, 1), (x1, y2, 1), (x2, y2, 1)]) @ self.to_scene.T
        around = np.hstack([corners.min(0), corners.max(0)])[None]
        return bool(clear_of_signs(around, self.scene)[0] and areas(around)[0] >= _SMALLEST_LABELLED_PX**2)


def saturation_matrix(saturation: float) -> Floats:
    """Return the colour matrix that scales saturation. At 0 it gives grey."""
    return saturation * np.eye(3) + (1 - saturation) / 3


def views_of(scene: Scene, count: int, rng: np.random.Generator) -> Iterator[View]:
    """Yield that many views. The first is the scene as it is, and no view has more pixels than the scene."""
    frame = read_image(scene.path)
    yield View(scene, frame, np.eye(2, 3))
    height, width = frame.shape[:2]
    for _ in range(count - 1):
        quarters, step = int(rng.choice([0, 0, 1, 2, 2, 3])), math.exp(rng.uniform(-0.4, 0.4))
        sides = np.ceil(np.array((height, width) if quarters % 2 else (width, height)) / max(step, 1))
        turn = cv2.getRotationMatrix2D((0, 0), 90 * quarters + rng.normal(0, 8), step)[:, :2] * [rng.choice([-1, 1]), 1]
        centre = np.array([width, height]) * (0.5 + rng.uniform(-0.5, 0.5, 2) * max(1 - step, 0))
        to_scene = np.column_stack([turn, centre - turn @ sides / 2])
        image = cv2.warpAffine(
            frame, to_scene, sides.astype(int).tolist(), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        )
        mixing = saturation_matrix(rng.uniform(0.8, 2) if rng.random() < 0.85 else 0)
        if rng.random() < 0.3:
            mixing = mixing[rng.permutation(3)]
        if rng.random() < _TINTED_SHARE:
            mixing = mixing * rng.uniform(0.3, 1.3, (3, 1))
        yield View(scene, cv2.transform(image, mixing), to_scene)
