"""What the network for zones and plates trains on, and how it is measured along the way."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
import torch
from rich.progress import Progress
from torch import Tensor, nn

from edgecaps.core.arrays import Box, Ints, Pixels
from edgecaps.core.image.crops import resize_crop
from edgecaps.core.image.reading import read_image
from edgecaps.core.model.architecture import Architecture
from edgecaps.core.model.mountings import PLATE_CODES, Mounting, cut_surroundings
from edgecaps.core.parallel import shared_pixels
from edgecaps.data.mounting_labels import MountedSign, mounted_signs
from edgecaps.data.scenes import Scene, hold_out
from edgecaps.synthetic.camera import through_another_camera
from edgecaps.synthetic.drawing.design import Rng
from edgecaps.synthetic.subjects.poles import PICTURE_HW, SIGN_PX, compose
from edgecaps.training.augmentation.batches import vary_light
from edgecaps.training.classifier.losses import cross_entropy
from edgecaps.training.loop.fit import fingerprint_of
from edgecaps.training.loop.run import scores_of, workers_for
from edgecaps.training.mounting.job import MountingJob

Example = tuple[Pixels, Box, Mounting]

_COMPOSED_PER_SCENE = 300
_VIEWS_PER_EXAMPLE = 2
_ZONE_SHARE = 0.2
_PLATE_SHARES = (0.36, 0.27, 0.09, 0.12, 0.07, 0.09)
"""Of the composed pictures, in the order of `PLATE_CODES`."""
_REAL_SHARE = 0.13
"""Of the examples. There are few real limits, and more of them would be learnt by heart."""
_BOX_JITTER = 0.05
"""A detector's box is off by about this share of its size at each edge."""
_SIGN_SIZES_PX = (15, SIGN_PX)
_MEASURED = 512


class MountingTask:
    def __init__(self, job: MountingJob, architecture: Architecture, device: torch.device, progress: Progress) -> None:
        self._job = job
        self._size = architecture.input_hw[0]
        self._designer = job.materials.designer()
        self._workers = workers_for(job, progress)
        training, held_out = hold_out(list(job.scenes))
        views, targets = self._views_of(training, _COMPOSED_PER_SCENE)
        self.validation, self.validation_targets = self._views_of(held_out, -(-_MEASURED // len(held_out)))
        self.sample = views[:: -(-len(views) // _MEASURED)].copy()
        self._views = torch.from_numpy(views).to(device)
        self._targets = torch.from_numpy(targets).to(device)
        self._generator = torch.Generator(device)
        examples = len(training) * _COMPOSED_PER_SCENE
        self.steps_per_epoch = -(-examples // job.recipe.batch_size)
        self.fingerprint = fingerprint_of(views, targets)
        self.memory: dict[str, Tensor] = {}
        self.record: dict[str, Any] = {"scenes": len(training), "examples": examples}

    def loss(self, network: nn.Module, count: int, seed: int) -> Tensor:
        generator = self._generator.manual_seed(seed)
        chosen = torch.randint(len(self._views), (count,), generator=generator, device=generator.device)
        with torch.autocast(generator.device.type, enabled=False):
            views = vary_light(self._views[chosen], generator)
        return cross_entropy(network(views), self._targets[chosen]).mean()

    def measure(self, network: nn.Module) -> dict[str, float]:
        right = scores_of(network, self.validation).argmax(1) == self.validation_targets
        return {"validation_top1": float(right.mean())}

    def _views_of(self, scenes: Sequence[Scene], examples_a_scene: int) -> tuple[Pixels, Ints]:
        """Return views of the scenes' real limits, and of poles that are composed in front of them, with classes."""
        real = [_real(sign) for sign in mounted_signs(scenes, self._job.table)]
        views = shared_pixels(len(scenes), examples_a_scene, _VIEWS_PER_EXAMPLE, self._size, self._size, 3)

        def fill(number: int, rng: Rng) -> list[int]:
            frame = read_image(scenes[number].path)
            class_ids = []
            for places in views[number]:
                is_real = real and rng.random() < _REAL_SHARE
                example = real[rng.integers(len(real))] if is_real else self._composed(frame, rng)
                for place in places:
                    resize_crop(_view(example, rng), self._size, place)
                    class_ids.append(example[2].class_id)
            return class_ids

        targets = np.array(self._workers.make("Composing", len(scenes), fill))
        return views.reshape(-1, self._size, self._size, 3), targets.ravel()

    def _composed(self, frame_bgr: Pixels, rng: Rng) -> Example:
        plate_kind = PLATE_CODES[rng.choice(len(PLATE_CODES), p=_PLATE_SHARES)]
        mounting = Mounting(bool(rng.random() < _ZONE_SHARE), plate_kind)
        picture, box = compose(self._designer, mounting, _background(frame_bgr, rng), rng)
        return picture, box, mounting


def _view(example: Example, rng: Rng) -> Pixels:
    """Return the sign's surroundings from afar, through a box that is a little off and another camera."""
    picture, box, mounting = example
    x1, y1, x2, y2 = np.round(box + rng.normal(0, _BOX_JITTER * (box[2] - box[0]), 4)).astype(int).tolist()
    shrink = min(1, rng.uniform(*_SIGN_SIZES_PX) / (x2 - x1))
    view = cut_surroundings(picture, (x1, y1, x2, y2))
    view = cv2.resize(view, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
    if mounting.plate_kind != "hours" and rng.random() < 0.3:
        view = cv2.flip(view, 1)
    return through_another_camera(view, rng)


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
