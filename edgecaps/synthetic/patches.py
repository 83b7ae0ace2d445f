"""Patches of road scenes with more signs pasted into them, and the cells that the detector should give for each."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
import torch
from rich.progress import Progress
from torch import Tensor

from edgecaps.core.arrays import Floats, Pixels
from edgecaps.core.files.whole import sha256
from edgecaps.core.image.boxes import intersections
from edgecaps.core.image.reading import read_image
from edgecaps.core.model.architecture import BoxHead
from edgecaps.core.model.cells import cell_centres, encode_box, sign_size
from edgecaps.data.scenes import Scene
from edgecaps.synthetic.camera import through_another_camera
from edgecaps.synthetic.cutouts import Cutouts
from edgecaps.synthetic.drawing.canvas import Canvas, paste
from edgecaps.training.detector.hard_negatives import HardNegatives
from edgecaps.training.losses import BOX, COUNTED, HEAT

PATCH_PX = 96
_FOUND_PX = (7.5, 31.0)
"""Signs of this size are to be found. The runtime's pyramid brings every sign into it at one level or two."""
_IGNORED_PX = (5.5, 48.0)
"""Around that, a sign may be found or not. If it is, its box must fit it, so that two levels agree on a sign."""
_SCENE_SCALES = (1 / 2, 1 / 4, 1 / 8, 1 / 16, 1 / 32)
_FALSE_ALARM_SHARE = 0.35
"""Of the patches, those that are centred on something that the network took for a sign."""
_TURNS_WITH_SIGNS = 3
"""A scene with real signs comes this many times as often as one without."""
_CLUTTERED_SHARE = 0.3
"""Of the first signs to be pasted into a patch, those that get a board behind them."""
_CENTRE_HEAT = 0.7
"""All cells this near a sign's centre are to fire, so that its score does not dip between two cells."""


class Patches:
    def __init__(self, scenes: Sequence[Scene], cutouts: Cutouts, head: BoxHead, progress: Progress) -> None:
        self._cutouts, self._cell_px = cutouts, head.cell_px
        self._boxes = [np.array(list(scene.signs), float).reshape(-1, 4) for scene in scenes]
        self._turns = [at for at, scene in enumerate(scenes) for _ in range(_TURNS_WITH_SIGNS if scene.signs else 1)]
        self._pyramids = []
        for scene in progress.track(scenes, description="Loading scenes"):
            levels = [read_image(scene.path)]
            for x1, y1, x2, y2 in scene.ignored:  # they may or may not be signs, so they are painted over
                if (region := levels[0][max(y1, 0) : y2, max(x1, 0) : x2]).size:
                    region[:] = region.mean((0, 1))
            for _ in _SCENE_SCALES:
                levels.append(cv2.resize(levels[-1], None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
            self._pyramids.append(levels[1:])
        self.hard_negatives = HardNegatives(scenes, [levels[0] for levels in self._pyramids], _SCENE_SCALES[0], head)
        self.fingerprint = sha256(
            b"".join(levels[-1].tobytes() for levels in self._pyramids) + np.vstack(self._boxes).tobytes()
        )
        centres = cell_centres(np.arange(PATCH_PX // head.cell_px, dtype=float), head.cell_px)
        self._x, self._y = np.meshgrid(centres, centres)

    def batch(self, count: int, seed: int) -> tuple[Tensor, Tensor]:
        rng = np.random.default_rng(seed)
        patches, targets = zip(*(self._patch(rng) for _ in range(count)), strict=True)
        return torch.from_numpy(np.stack(patches)), torch.from_numpy(np.stack(targets))

    def _patch(self, rng: np.random.Generator) -> tuple[Pixels, Floats]:
        patch, boxes = self._cut(rng)
        if rng.random() < 0.08:
            patch, boxes = _clutter(patch, rng), boxes[:0]
        elif not ((boxes[:, 2:] > 0) & (boxes[:, :2] < PATCH_PX)).all(1).any() and rng.random() < 0.35:
            # With no sign in it, a patch is as good a background on its side or its head.
            patch, boxes = np.rot90(patch, int(rng.integers(1, 4))).copy(), boxes[:0]
        for _ in range(rng.choice([0, 1, 2, 3, 4], p=[0.2, 0.2, 0.25, 0.2, 0.15])):
            cutout = self._cutouts.pick(rng, light=float(patch[::8, ::8].mean()))
            width, height = cutout.size
            x, y = (int(rng.integers(-side // 6, max(PATCH_PX - side + side // 6, 1))) for side in (width, height))
            if len(boxes) and rng.random() < 0.25:  # signs often share a pole
                x, y = round((boxes[-1, 0] + boxes[-1, 2] - width) / 2), math.ceil(boxes[-1, 3])
            box = np.array([[x, y, x + width, y + height]], float)
            reach = height * (cutout.span // 4 if cutout.backing_bgr is None else 0.4)
            if not intersections(box + np.array([-1, -1, 1, 1.5]) * reach, boxes).any():
                if not len(boxes) and cutout.is_sign and rng.random() < _CLUTTERED_SHARE:
                    self._cutouts.paste_behind(patch, box[0], rng)
                cutout.paste_into(patch, x, y, rng)
                boxes = np.vstack([boxes, box]) if cutout.is_sign else boxes
        patch = through_another_camera(patch, rng)
        if rng.random() < 0.08:
            boxes = _frame_in_black(patch, boxes, rng)
        return patch, self._targets(boxes)

    def _cut(self, rng: np.random.Generator) -> tuple[Pixels, Floats]:
        """Return a patch at one of the runtime's scales, often around a real sign, and the boxes in its pixels."""
        scene = self._turns[rng.integers(len(self._turns))]
        subject = None
        if rng.random() < _FALSE_ALARM_SHARE and (false_alarm := self.hard_negatives.pick(rng)):
            scene, subject = false_alarm
        boxes, levels = self._boxes[scene], self._pyramids[scene]
        if subject is None and len(boxes) and rng.random() < 0.7:
            subject = boxes[rng.integers(len(boxes))]
        scale = math.exp(rng.uniform(*np.log((0.33, 0.75) if rng.random() < 0.7 else (0.02, 0.33))))
        centre = rng.random(2) * np.array(levels[0].shape[1::-1]) / _SCENE_SCALES[0]
        if subject is not None:
            scale = min(0.65, math.exp(rng.uniform(*np.log(_FOUND_PX))) / (subject[2:] - subject[:2]).max())
            centre = (subject[:2] + subject[2:]) / 2 + rng.uniform(-0.42, 0.42, 2) * PATCH_PX / scale
        level = max((at for at, stored in enumerate(_SCENE_SCALES) if stored >= scale), default=0)
        zoom = scale * rng.uniform(0.9, 1.1, 2) * np.array([rng.choice([-1, 1]), 1])  # a mirrored sign is still one
        shift = PATCH_PX / 2 - centre * zoom
        step = zoom / _SCENE_SCALES[level]
        matrix = np.hstack([np.diag(step), (shift + step / 2 - 0.5)[:, None]])  # OpenCV counts from pixel centres
        patch = cv2.warpAffine(levels[level], matrix, (PATCH_PX, PATCH_PX))  # black outside, as around a level
        corners = boxes.reshape(-1, 2, 2) * zoom + shift
        return patch, np.hstack([corners.min(1), corners.max(1)])

    def _targets(self, boxes: Floats) -> Floats:
        targets = np.zeros((*self._x.shape, COUNTED + 1), np.float32)
        targets[..., COUNTED] = 1
        for x1, y1, x2, y2 in boxes.tolist():
            x, y, width, height = (x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1
            size = sign_size(width, height)
            if not _IGNORED_PX[0] < size < _IGNORED_PX[1] or x2 < 0 or y2 < 0 or x1 > PATCH_PX or y1 > PATCH_PX:
                continue
            dx, dy = x - self._x, y - self._y
            in_view = min(x, PATCH_PX - x) > 0.25 * width and min(y, PATCH_PX - y) > 0.25 * height
            if not (in_view and _FOUND_PX[0] <= size <= _FOUND_PX[1]):
                targets[(np.abs(dx) < width / 2 + 2) & (np.abs(dy) < height / 2 + 2), COUNTED] = 0
            if not in_view:
                continue
            heat = np.exp(-(dx**2 + dy**2) / (2 * max(2.6, 0.18 * size) ** 2))
            heat /= heat.max()
            mine = heat > targets[..., HEAT]
            centres = np.stack([self._x[mine], self._y[mine]], 1)
            targets[mine, HEAT] = np.where(heat[mine] > _CENTRE_HEAT, 1, heat[mine])
            targets[mine, BOX] = encode_box(np.array([x1, y1, x2, y2]), centres, self._cell_px)
        return targets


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
