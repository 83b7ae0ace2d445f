"""What the detector trains on, and how it is measured along the way."""

from collections.abc import Sequence

import torch
from rich.progress import Progress
from torch import Tensor, nn

from edgecaps.core.architecture import Architecture, BoxHead
from edgecaps.core.cells import CELL_VALUES, LOGIT
from edgecaps.data.crop_sets import CropSet
from edgecaps.data.scenes import Scene
from edgecaps.models.weights import network_from_folder
from edgecaps.runtime.detector import Detector
from edgecaps.training.cutouts import Cutouts
from edgecaps.training.job import Job
from edgecaps.training.losses import box_loss
from edgecaps.training.patches import Patches

_VALIDATION_PATCHES = 256
_SCENES_A_GENTLE_STEP = 4
_KEEPING_WEIGHT = 2.0
"""The weight, beside the labels' loss, of a change in the original's scores."""


class DetectorTask:
    """Without crops, it fine-tunes gently on the scenes alone, and stays close to the original."""

    def __init__(
        self,
        crops: CropSet | None,
        scenes: tuple[Sequence[Scene], Sequence[Scene]],
        architecture: Architecture,
        job: Job,
        device: torch.device,
        progress: Progress,
    ) -> None:
        assert isinstance(architecture.head, BoxHead)
        self._head, self._device = architecture.head, device
        training, validation = scenes
        cutouts = Cutouts(crops, training, job.materials, progress)
        self._patches = Patches(training, cutouts, self._head, progress)
        if job.start_from is not None:
            with Detector.load(job.start_from.path, backend="onnxruntime", threads=1) as detector:
                self._patches.revisit_false_alarms(detector, training, progress)
        self._validation = Patches(validation, cutouts, self._head, progress).batch(_VALIDATION_PATCHES, seed=0)
        self.uses_muon, self.steps_per_epoch = crops is not None, len(training)
        self._original = None
        if crops is None and job.start_from is not None:
            self._original = network_from_folder(job.start_from).to(device).eval()
            self.steps_per_epoch = -(-len(training) // _SCENES_A_GENTLE_STEP)
        self.fingerprint = self._patches.fingerprint + cutouts.fingerprint
        self.memory: dict[str, Tensor] = {}
        self.record = {
            "data": crops and crops.description,
            "scenes": len(training),
            "validation_scenes": len(validation),
        }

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
        return {"validation_loss": self._loss(network, *self._validation).item()}
