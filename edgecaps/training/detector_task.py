"""What the detector trains on, and how it is measured along the way."""

from collections.abc import Sequence

import torch
from rich.progress import Progress
from torch import Tensor, nn

from edgecaps.core.architecture import Architecture, BoxHead
from edgecaps.data.crop_sets import CropSet
from edgecaps.data.scenes import Scene
from edgecaps.runtime.detector import Detector
from edgecaps.training.cutouts import Cutouts
from edgecaps.training.job import Job
from edgecaps.training.losses import box_loss
from edgecaps.training.patches import Patches

_VALIDATION_PATCHES = 256


class DetectorTask:
    uses_muon = True

    def __init__(
        self,
        crops: CropSet,
        scenes: tuple[Sequence[Scene], Sequence[Scene]],
        architecture: Architecture,
        job: Job,
        device: torch.device,
        progress: Progress,
    ) -> None:
        assert isinstance(architecture.head, BoxHead)
        self._head, self._device = architecture.head, device
        training, validation = scenes
        cutouts = Cutouts(crops, len(training), job.materials, progress)
        self._patches = Patches(training, cutouts, self._head, progress)
        if job.start_from is not None:
            with Detector.load(job.start_from.path, backend="onnxruntime", threads=1) as detector:
                self._patches.revisit_false_alarms(detector, training, progress)
        self._validation = Patches(validation, cutouts, self._head, progress).batch(_VALIDATION_PATCHES, seed=0)
        self.steps_per_epoch = len(training)
        self.fingerprint = self._patches.fingerprint + cutouts.fingerprint
        self.memory: dict[str, Tensor] = {}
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
