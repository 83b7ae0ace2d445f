"""Patches of road scenes with more signs pasted into them, on which the detector trains."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from edgecaps.core.arrays import Floats, Pixels
from edgecaps.core.image.boxes import intersections
from edgecaps.core.image.reading import read_image
from edgecaps.core.model.cells import FOUND_PX
from edgecaps.core.parallel import Workers
from edgecaps.data.scenes import Scene
from edgecaps.synthetic.camera import through_another_camera
from edgecaps.synthetic.cutouts import Cutouts
from edgecaps.synthetic.drawing.canvas import Canvas, paste
from edgecaps.synthetic.studio import pick

PATCH_PX = 104
_SCENE_SCALES = (1 / 2, 1 / 4, 1 / 8, 1 / 16, 1 / 32)
_TURNS_WITH_SIGNS = 2
"""A scene with real signs comes this many times as often as one without."""
_REAL_SIGN_SHARE = 0.3
"""Of a scene's patches, those around one of its signs. The others find out what else in it looks like one."""
_FIRST_LEVEL_SHARE, _FIRST_LEVEL_SCALES, _OTHER_SCALES = 0.72, (0.3, 0.75), (0.045, 0.3)
"""The pyramid's first level, which halves the frame, has most of the pixels and so of the false alarms."""
_PASTED_CHANCES = (0.15, 0.2, 0.25, 0.22, 0.18)
"""Of pasting no cutout into a patch, one, two, and so on."""
_CLUTTERED_SHARE = 0.3
"""Of the first signs to be pasted into a patch, those that get a board behind them."""


class Patches:
    def __init__(self, scenes: Sequence[Scene], cutouts: Cutouts, workers: Workers) -> None:
        self._cutouts = cutouts
        self._boxes = [np.array(list(scene.signs), float).reshape(-1, 4) for scene in scenes]
        self._turns = [at for at, scene in enumerate(scenes) for _ in range(_TURNS_WITH_SIGNS if scene.signs else 1)]
        self._pyramids = workers.make("Loading scenes", len(scenes), lambda at, _: _pyramid(scenes[at]))

    def make(self, rng: np.random.Generator) -> tuple[Pixels, Floats]:
        """Return a patch, and the boxes (sign, 4) of the signs that show in it."""
        patch, boxes = self._cut(rng)
        if rng.random() < 0.06:
            patch, boxes = _clutter(patch, rng), boxes[:0]
        elif not len(boxes):
            patch = _as_another_place(patch, rng)
        for _ in range(rng.choice(len(_PASTED_CHANCES), p=_PASTED_CHANCES)):
            boxes = self._paste_one(patch, boxes, rng)
        patch = through_another_camera(patch, rng)
        if rng.random() < 0.08:
            boxes = _frame_in_black(patch, boxes, rng)
        return patch, boxes

    def _paste_one(self, patch: Pixels, boxes: Floats, rng: np.random.Generator) -> Floats:
        """Paste a cutout, unless it would hide a sign. Return the boxes with its own."""
        cutout = self._cutouts.pick(rng, patch)
        width, height = cutout.size
        x, y = (int(rng.integers(-side // 6, max(PATCH_PX - side + side // 6, 1))) for side in (width, height))
        if len(boxes) and rng.random() < 0.25:  # signs often share a pole
            x, y = round((boxes[-1, 0] + boxes[-1, 2] - width) / 2), math.ceil(boxes[-1, 3])
        box = np.array([[x, y, x + width, y + height]], float)
        reach = height * (cutout.span // 4 if cutout.backing_bgr is None else 0.4)
        if intersections(box + np.array([-1, -1.6, 1, 1.5]) * reach, boxes).any():
            return boxes
        if not len(boxes) and cutout.is_sign and rng.random() < _CLUTTERED_SHARE:
            self._cutouts.paste_behind(patch, box[0], rng)
        cutout.paste_into(patch, x, y, rng)
        return np.vstack([boxes, box]) if cutout.is_sign else boxes

    def _cut(self, rng: np.random.Generator) -> tuple[Pixels, Floats]:
        """Return a part of a scene at one of the runtime's scales, and the boxes of its signs."""
        scene = pick(self._turns, rng)
        boxes, levels = self._boxes[scene], self._pyramids[scene]
        if len(boxes) and rng.random() < _REAL_SIGN_SHARE:
            sign = boxes[rng.integers(len(boxes))]
            scale = min(0.65, math.exp(rng.uniform(*np.log(FOUND_PX))) / (sign[2:] - sign[:2]).max())
            centre = (sign[:2] + sign[2:]) / 2 + rng.uniform(-0.42, 0.42, 2) * PATCH_PX / scale
        else:
            scales = _FIRST_LEVEL_SCALES if rng.random() < _FIRST_LEVEL_SHARE else _OTHER_SCALES
            scale = math.exp(rng.uniform(*np.log(scales)))
            scene_size = np.array(levels[0].shape[1::-1]) / _SCENE_SCALES[0]
            margin = np.minimum(0.3 * PATCH_PX / scale, scene_size / 2)
            centre = rng.uniform(margin, scene_size - margin)
        level = max((at for at, stored in enumerate(_SCENE_SCALES) if stored >= scale), default=0)
        zoom = scale * rng.uniform(0.88, 1.12, 2)
        shift = PATCH_PX / 2 - centre * zoom
        step = zoom / _SCENE_SCALES[level]
        matrix = np.hstack([np.diag(step), (shift + step / 2 - 0.5)[:, None]])  # OpenCV counts from pixel centres
        patch = cv2.warpAffine(levels[level], matrix, (PATCH_PX, PATCH_PX))  # black outside, as around a level
        boxes = boxes * np.tile(zoom, 2) + np.tile(shift, 2)
        shows = ((boxes[:, 2:] > 0) & (boxes[:, :2] < PATCH_PX)).all(1)
        return patch, boxes[shows]


def _pyramid(scene: Scene) -> list[Pixels]:
    """Return the scene at each of `_SCENE_SCALES`. What may or may not be a sign is painted over."""
    picture = read_image(scene.path)
    for x1, y1, x2, y2 in scene.ignored:
        region = picture[max(y1, 0) : y2, max(x1, 0) : x2]
        if region.size:
            region[:] = region.mean((0, 1))
    levels = []
    for _ in _SCENE_SCALES:
        picture = cv2.resize(picture, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        levels.append(picture)
    return levels


def _as_another_place(patch: Pixels, rng: np.random.Generator) -> Pixels:
    """With no sign in it, a patch is as good a background on its side, or with its colours swapped."""
    if rng.random() < 0.35:
        patch = np.rot90(patch, int(rng.integers(1, 4)))
    if rng.random() < 0.15:
        patch = patch[..., rng.permutation(3)]
    return np.ascontiguousarray(patch)


def _clutter(patch: Pixels, rng: np.random.Generator) -> Pixels:
    """Return flat shapes on a soft ground, as rooms, screens and drawings have and roads do not."""
    canvas = Canvas(PATCH_PX)
    for _ in range(rng.integers(2, 14)):
        blue, green, red = rng.uniform(0, 255) + rng.normal(0, rng.choice([10, 60]), 3)
        x, y, size = *rng.uniform(-1, 1, 2), rng.uniform(0.08, 0.6)
        kind = rng.integers(3)
        if kind == 0:
            canvas.disc(x, y, size, (blue, green, red))
        elif kind == 1:
            canvas.box(x, y, x + size, y + rng.uniform(0.1, 1), (blue, green, red))
        else:
            canvas.stroke(np.array([x, y]) + rng.normal(0, size, (3, 2)), rng.uniform(0.02, 0.1), (blue, green, red))
    ground = cv2.resize(cv2.resize(patch, (3, 3), interpolation=cv2.INTER_AREA), (PATCH_PX, PATCH_PX))
    paste(ground, canvas.image, 0, 0)
    return ground


def _frame_in_black(patch: Pixels, boxes: Floats, rng: np.random.Generator) -> Floats:
    """Black out all but a window, as around the smallest pyramid levels, where a sign may fill the picture."""
    inside = boxes[((boxes > 0) & (boxes < PATCH_PX)).all(1)]
    window = np.array([0, 0, *rng.integers(PATCH_PX // 2, PATCH_PX, 2)], float)
    if len(inside) and rng.random() < 0.6:
        window = inside[-1] + np.array([-1, -1, 1, 1]) * rng.uniform(0, 3.5, 4) ** 2
    x1, y1, x2, y2 = window.clip(0).round().astype(int)
    patch[:y1] = patch[y2:] = patch[:, :x1] = patch[:, x2:] = 0
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2
    return boxes[((centres > window[:2]) & (centres < window[2:])).all(1)]
