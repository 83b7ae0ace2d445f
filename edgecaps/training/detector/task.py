"""What the detector trains on, and how it is measured along the way."""

import dataclasses
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from rich.progress import Progress
from torch import Tensor, nn

from edgecaps.core.image.reading import read_image
from edgecaps.core.model.architecture import Architecture, BoxHead
from edgecaps.core.model.cells import CELL_VALUES, LOGIT
from edgecaps.data.backgrounds import clear_of_signs
from edgecaps.data.scenes import Scene
from edgecaps.export.samples import Samples
from edgecaps.models.weights import network_from_folder
from edgecaps.runtime import Recogniser
from edgecaps.synthetic.cutouts import Cutouts
from edgecaps.synthetic.patches import Patches
from edgecaps.training.loop.job import DetectorJob
from edgecaps.training.losses import box_loss

_VALIDATION_PATCHES = _CALIBRATION_PATCHES = 256
_SCENES_A_GENTLE_STEP = 4
_KEEPING_WEIGHT = 2.0
"""The weight, beside the labels' loss, of a change in the original's scores."""


def _sparing_other_classes(scenes: Sequence[Scene], job: DetectorJob, progress: Progress) -> list[Scene]:
    """Mark as ignored the signs of classes that these scenes never label. They are no false alarms to unlearn."""
    labelled, spared = {class_id for scene in scenes for class_id in scene.signs.values()}, []
    detector = job.start_from.path if job.start_from else None
    with Recogniser.load(job.classifier, detector=detector, backend="onnxruntime", threads=1) as recogniser:
        for scene in progress.track(scenes, description="Finding unlabelled signs"):
            signs = [s for s in recogniser.recognise(read_image(scene.path)) if s.prediction.class_id not in labelled]
            boxes = np.array([sign.box_xyxy for sign in signs], float).reshape(-1, 4)
            others = [sign.box_xyxy for sign in itertools.compress(signs, clear_of_signs(boxes, scene))]
            spared.append(dataclasses.replace(scene, ignored=[*scene.ignored, *others]))
    return spared


class DetectorTask:
    """Without crops, it fine-tunes gently on the scenes alone, and stays close to the original."""

    def __init__(
        self,
        job: DetectorJob,
        scenes: tuple[Sequence[Scene], Sequence[Scene]],
        architecture: Architecture,
        device: torch.device,
        progress: Progress,
    ) -> None:
        assert isinstance(architecture.head, BoxHead)
        self._head, self._device = architecture.head, device
        training, validation = scenes
        crops = job.crops
        if crops is None:
            training = _sparing_other_classes(training, job, progress)
        cutouts = Cutouts(crops, training, job.materials, progress)
        self._patches = Patches(training, cutouts, self._head, progress)
        self._validation = Patches(validation, cutouts, self._head, progress).batch(_VALIDATION_PATCHES, seed=0)
        self.uses_muon, self.steps_per_epoch = crops is not None, len(training)
        self._original = None
        if crops is None and job.start_from is not None:
            self._original = network_from_folder(job.start_from).to(device).eval()
            self.steps_per_epoch = -(-len(training) // _SCENES_A_GENTLE_STEP)
        self.fingerprint = self._patches.fingerprint + cutouts.fingerprint
        # On a few scenes, dwelling on the false alarms lowers every score, and so the recall.
        self._mines = crops is not None
        negatives = self._patches.hard_negatives
        self.memory = {"false_alarms": negatives.found, "searches": negatives.searches}
        self.record: dict[str, Any] = {
            "data": crops and crops.description,
            "scenes": len(training),
            "validation_scenes": len(validation),
        }

    def calibration(self) -> Samples:
        """Return training patches. Scenes alone lack vivid signs, whose values INT8 would then cut off."""
        patches = self._patches.batch(_CALIBRATION_PATCHES, seed=0)[0].numpy()
        return Samples(f"{len(patches)} training patches", patches)

    def _loss(self, network: nn.Module, patches: Tensor, targets: Tensor) -> Tensor:
        output = network(patches.to(self._device))  # (batch, row, column, split * split * value)
        cells = output.unflatten(3, (self._head.split, self._head.split, -1)).transpose(2, 3)
        loss = box_loss(cells.reshape(*targets.shape[:3], -1), targets.to(self._device))
        if self._original is None:
            return loss
        before, after = (
            o[..., LOGIT::CELL_VALUES].sigmoid() for o in (self._original(patches.to(self._device)).detach(), output)
        )
        return loss + _KEEPING_WEIGHT * torch.sum((after - before).square()) / len(patches)

    def loss(self, network: nn.Module, count: int, seed: int) -> Tensor:
        network.train(self._original is None)  # a few scenes must not replace BatchNorm's statistics
        return self._loss(network, *self._patches.batch(count, seed))

    @torch.no_grad()
    def measure(self, network: nn.Module) -> dict[str, float]:
        """It also renews the hard negatives, since it is called after each epoch."""
        if self._mines:
            self._patches.hard_negatives.search(network)
        return {"validation_loss": self._loss(network, *self._validation).item()}
