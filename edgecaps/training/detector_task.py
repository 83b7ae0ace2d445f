"""What the detector trains on: patches of road scenes, with more signs pasted into them."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
import torch
from rich.progress import Progress
from torch import Tensor, nn

from edgecaps.core.architecture import Architecture, BoxHead
from edgecaps.core.arrays import Floats, Pixels
from edgecaps.core.boxes import intersections
from edgecaps.core.files import sha256
from edgecaps.core.images import read_image
from edgecaps.data.crop_sets import CropSet
from edgecaps.data.drawn.canvas import paste
from edgecaps.data.scenes import Scene
from edgecaps.training.camera import through_another_camera
from edgecaps.training.cutouts import Cutouts
from edgecaps.training.losses import box_loss

PATCH_PX = 96
_FOUND_PX = (6.5, 31.0)
"""Signs of this size are to be found. The runtime's pyramid brings every sign into it at one level or two."""
_IGNORED_PX = (4.5, 48.0)
"""Around that, a sign may be found or not."""
_SCENE_SCALES = (1 / 2, 1 / 4, 1 / 8)
_VALIDATION_PATCHES = 256


class _Patches:
    def __init__(self, scenes: Sequence[Scene], cutouts: Cutouts, head: BoxHead, progress: Progress) -> None:
        self._cutouts, self._cell_px = cutouts, head.cell_px
        self._boxes = [np.array(list(scene.signs), float).reshape(-1, 4) for scene in scenes]
        self._pyramids = []
        for scene in progress.track(scenes, description="Loading scenes"):
            levels = [read_image(scene.path)]
            for _ in _SCENE_SCALES:
                levels.append(cv2.resize(levels[-1], None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
            self._pyramids.append(levels[1:])
        self.fingerprint = sha256(
            b"".join(levels[-1].tobytes() for levels in self._pyramids) + np.vstack(self._boxes).tobytes()
        )
        centres = (np.arange(PATCH_PX // head.cell_px) + 0.5) * head.cell_px
        self._x, self._y = np.meshgrid(centres, centres)

    def batch(self, count: int, seed: int) -> tuple[Tensor, Tensor]:
        rng = np.random.default_rng(seed)
        patches, targets = zip(*(self._patch(rng) for _ in range(count)), strict=True)
        return torch.from_numpy(np.stack(patches)), torch.from_numpy(np.stack(targets))

    def _patch(self, rng: np.random.Generator) -> tuple[Pixels, Floats]:
        patch, boxes = self._cut(rng)
        for _ in range(rng.choice([0, 1, 2, 3], p=[0.25, 0.3, 0.3, 0.15])):
            art, is_sign = self._cutouts.pick(rng, light=float(patch[::8, ::8].mean()))
            height, width = art.shape[:2]
            x, y = (int(rng.integers(-side // 6, max(PATCH_PX - side + side // 6, 1))) for side in (width, height))
            if len(boxes) and rng.random() < 0.25:  # signs often share a pole
                x, y = round((boxes[-1, 0] + boxes[-1, 2] - width) / 2), math.ceil(boxes[-1, 3])
            box = np.array([[x, y, x + width, y + height]], float)
            if not intersections(box, boxes).any():
                paste(patch, art, x, y)
                boxes = np.vstack([boxes, box]) if is_sign else boxes
        patch = through_another_camera(patch, rng)
        if rng.random() < 0.12:
            boxes = _frame_in_black(patch, boxes, rng)
        return patch, self._targets(boxes)

    def _cut(self, rng: np.random.Generator) -> tuple[Pixels, Floats]:
        """A patch at one of the runtime's scales, often around a real sign, and the boxes in its pixels."""
        scene = rng.integers(len(self._pyramids))
        boxes, levels = self._boxes[scene], self._pyramids[scene]
        scale = math.exp(rng.uniform(*np.log((0.33, 0.75) if rng.random() < 0.72 else (0.09, 0.33))))
        centre = rng.random(2) * np.array(levels[0].shape[1::-1]) / _SCENE_SCALES[0]
        if len(boxes) and rng.random() < 0.35:
            box = boxes[rng.integers(len(boxes))]
            scale = min(0.8, math.exp(rng.uniform(*np.log(_FOUND_PX))) / (box[2:] - box[:2]).max())
            centre = (box[:2] + box[2:]) / 2 + rng.uniform(-0.42, 0.42, 2) * PATCH_PX / scale
        level = max((at for at, stored in enumerate(_SCENE_SCALES) if stored >= scale), default=0)
        zoom = scale * rng.uniform(0.9, 1.1, 2) * np.array([rng.choice([-1, 1]), 1])  # a mirrored sign is still one
        shift = PATCH_PX / 2 - centre * zoom
        step = zoom / _SCENE_SCALES[level]
        matrix = np.hstack([np.diag(step), (shift + step / 2 - 0.5)[:, None]])  # OpenCV counts from pixel centres
        patch = cv2.warpAffine(levels[level], matrix, (PATCH_PX, PATCH_PX), borderMode=cv2.BORDER_REPLICATE)
        corners = boxes.reshape(-1, 2, 2) * zoom + shift
        return patch, np.hstack([corners.min(1), corners.max(1)])

    def _targets(self, boxes: Floats) -> Floats:
        targets = np.zeros((*self._x.shape, 6), np.float32)
        targets[..., 5] = 1
        for x1, y1, x2, y2 in boxes.tolist():
            x, y, width, height = (x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1
            size = max(width, height)
            if not _IGNORED_PX[0] < size < _IGNORED_PX[1] or x2 < 0 or y2 < 0 or x1 > PATCH_PX or y1 > PATCH_PX:
                continue
            dx, dy = x - self._x, y - self._y
            in_view = min(x, y, PATCH_PX - x, PATCH_PX - y) > 0.25 * size
            if not (in_view and _FOUND_PX[0] <= size <= _FOUND_PX[1]):
                targets[(np.abs(dx) < width / 2 + 2) & (np.abs(dy) < height / 2 + 2), 5] = 0
                continue
            heat = np.exp(-(dx**2 + dy**2) / (2 * max(2.6, 0.18 * size) ** 2))
            heat /= heat.max()
            mine = heat > targets[..., 0]
            cell = self._cell_px
            values = (
                heat[mine],
                dx[mine] / cell,
                dy[mine] / cell,
                math.log(width / cell / 4),
                math.log(height / cell / 4),
            )
            for channel, value in enumerate(values):
                targets[mine, channel] = value
        return targets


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


class DetectorTask:
    def __init__(
        self,
        crops: CropSet,
        scenes: tuple[Sequence[Scene], Sequence[Scene]],
        architecture: Architecture,
        device: torch.device,
        progress: Progress,
    ) -> None:
        assert isinstance(architecture.head, BoxHead)
        self._head, self._device = architecture.head, device
        training, validation = scenes
        cutouts = Cutouts(crops, len(training), progress)
        self._patches = _Patches(training, cutouts, self._head, progress)
        self._validation = _Patches(validation, cutouts, self._head, progress).batch(_VALIDATION_PATCHES, seed=0)
        self.steps_per_epoch = len(training)
        self.fingerprint = self._patches.fingerprint
        self.record = {"data": crops.description, "scenes": len(training), "validation_scenes": len(validation)}

    def _loss(self, network: nn.Module, patches: Tensor, targets: Tensor) -> Tensor:
        output = network(patches.to(self._device))  # (batch, row, column, split * split * value)
        cells = output.unflatten(3, (self._head.split, self._head.split, -1)).transpose(2, 3)
        return box_loss(cells.reshape(*targets.shape[:3], -1), targets.to(self._device))

    def loss(self, network: nn.Module, count: int, seed: int) -> Tensor:
        return self._loss(network, *self._patches.batch(count, seed))

    @torch.no_grad()
    def measure(self, network: nn.Module) -> dict[str, float]:
        return {"validation_loss": self._loss(network, *self._validation).item()}
