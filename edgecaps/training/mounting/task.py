"""What the network for zones and plates trains on, and how it is measured along the way."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
import torch
from rich.progress import Progress
from torch import Tensor, nn

from edgecaps.core.arrays import Box, Ints, Pixels
from edgecaps.core.files.whole import sha256
from edgecaps.core.image.crops import resize_crop
from edgecaps.core.image.reading import read_image
from edgecaps.core.model.architecture import Architecture
from edgecaps.core.model.mountings import PLATE_CODES, Mounting, cut_surroundings
from edgecaps.data.mounting_labels import MountedSign, mounted_signs
from edgecaps.data.scenes import hold_out
from edgecaps.synthetic.camera import through_another_camera
from edgecaps.synthetic.subjects.designs import Rng
from edgecaps.synthetic.subjects.poles import PICTURE_HW, SIGN_PX, compose
from edgecaps.training.classifier.task import scores_of
from edgecaps.training.loop.job import MountingJob
from edgecaps.training.losses import cross_entropy

Example = tuple[Pixels, Box, Mounting]

_COMPOSED_PER_SCENE = 300
_ZONE_SHARE = 0.2
_PLATE_SHARES = (0.33, 0.3, 0.1, 0.11, 0.07, 0.09)
"""Of the composed pictures, in the order of `PLATE_CODES`."""
_REAL_SHARE = 0.15
"""Of each batch. There are few real limits, and more of them would be learnt by heart."""
_BOX_JITTER = 0.05
"""A detector's box is off by about this share of its size at each edge."""
_SIGN_SIZES_PX = (15, SIGN_PX)
_SMEARED_SHARE = 0.25
"""From a moving car, what stands beside the road smears sideways."""
_MEASURED = 512


class MountingTask:
    uses_muon = True

    def __init__(
        self,
        job: MountingJob,
        architecture: Architecture,
        device: torch.device,
        progress: Progress,
    ) -> None:
        scenes = hold_out(list(job.scenes))
        self._size, self._device, rng = architecture.input_hw[0], device, np.random.default_rng(job.recipe.seed)
        self._real, real_held_out = ([*map(_real, mounted_signs(part, job.table))] for part in scenes)
        designer, composed = job.materials.designer(), []
        for scene in progress.track([*scenes[0], *scenes[1]], description="Composing"):
            frame = read_image(scene.path)
            for plate_code in rng.choice(len(PLATE_CODES), _COMPOSED_PER_SCENE, p=_PLATE_SHARES).tolist():
                mounting = Mounting(bool(rng.random() < _ZONE_SHARE), PLATE_CODES[plate_code])
                composed.append((*compose(designer, mounting, _background(frame, rng), rng), mounting))
        split = len(scenes[0]) * _COMPOSED_PER_SCENE
        self._composed = composed[:split]
        self.validation, self.validation_targets = self._views([*real_held_out, *composed[split:][:_MEASURED]], rng)
        self.sample = self._views(self._choose(_MEASURED, rng), rng)[0]
        self.steps_per_epoch = -(-split // job.recipe.batch_size)
        self.fingerprint = sha256(self.sample.tobytes())
        self.memory: dict[str, Tensor] = {}
        self.record: dict[str, Any] = {"scenes": len(scenes[0]), "real_signs": len(self._real), "composed_signs": split}

    def loss(self, network: nn.Module, count: int, seed: int) -> Tensor:
        rng = np.random.default_rng(seed)
        crops, targets = (
            torch.from_numpy(part).to(self._device) for part in self._views(self._choose(count, rng), rng)
        )
        return cross_entropy(network(crops), targets).mean()

    def measure(self, network: nn.Module) -> dict[str, float]:
        right = scores_of(network, self.validation).argmax(1) == self.validation_targets
        return {"validation_top1": float(right.mean())}

    def _choose(self, count: int, rng: Rng) -> list[Example]:
        pools = (self._real if self._real and rng.random() < _REAL_SHARE else self._composed for _ in range(count))
        return [pool[rng.integers(len(pool))] for pool in pools]

    def _views(self, examples: Sequence[Example], rng: Rng) -> tuple[Pixels, Ints]:
        """Return each example from afar, through a box that is a little off and another camera, with its class."""
        crops = []
        for picture, box, mounting in examples:
            x1, y1, x2, y2 = np.round(box + rng.normal(0, _BOX_JITTER * (box[2] - box[0]), 4)).astype(int).tolist()
            crop = cut_surroundings(picture, (x1, y1, x2, y2))
            shrink = min(1, rng.uniform(*_SIGN_SIZES_PX) / (x2 - x1))
            crop = cv2.resize(crop, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
            if mounting.plate_kind != "hours" and rng.random() < 0.3:
                crop = cv2.flip(crop, 1)
            if rng.random() < _SMEARED_SHARE:
                crop = cv2.blur(crop, (int(rng.integers(2, 4)), 1))
            crop = through_another_camera(crop, rng)
            crops.append(resize_crop(crop, self._size))
        return np.stack(crops), np.array([mounting.class_id for *_, mounting in examples])


def _real(sign: MountedSign) -> Example:
    """Keep only the part of the scene that a jittered box can reach."""
    x1, y1, x2, y2 = sign.box_xyxy
    reach = 3 * max(x2 - x1, y2 - y1)
    left, top = max(x1 - reach, 0), max(y1 - reach, 0)
    picture = read_image(sign.scene.path)[top : y2 + reach, left : x2 + reach].copy()
    return picture, (x1 - left, y1 - top, x2 - left, y2 - top), sign.mounting


def _background(frame_bgr: Pixels, rng: Rng) -> Pixels:
    """Return a part of the scene's upper three quarters, where signs stand."""
    height, width = (round(side * rng.uniform(0.4, 1.5)) for side in PICTURE_HW)
    y, x = (int(rng.integers(max(1, room))) for room in (len(frame_bgr) * 3 // 4 - height, frame_bgr.shape[1] - width))
    return cv2.resize(frame_bgr[y : y + height, x : x + width], PICTURE_HW[::-1])
