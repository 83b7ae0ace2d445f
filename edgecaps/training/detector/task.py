"""What the detector trains on, and how it is measured along the way."""

import dataclasses
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from rich.progress import Progress
from torch import Tensor, nn

from edgecaps.core.arrays import Floats, Pixels
from edgecaps.core.image.reading import read_image
from edgecaps.core.model.architecture import Architecture, BoxHead
from edgecaps.core.model.cells import CELL_VALUES, LOGIT
from edgecaps.core.parallel import Workers, shared_pixels
from edgecaps.data.backgrounds import clear_of_signs
from edgecaps.data.scenes import Scene
from edgecaps.export.samples import Samples
from edgecaps.models.weights import network_from_folder
from edgecaps.runtime import Recogniser
from edgecaps.synthetic.cutouts import Cutouts
from edgecaps.synthetic.patches import PATCH_PX, Patches
from edgecaps.training.augmentation.batches import vary_light
from edgecaps.training.detector.job import DetectorJob
from edgecaps.training.detector.targets import Targets, box_loss, targets_for, worst_false_alarms
from edgecaps.training.loop.fit import fingerprint_of
from edgecaps.training.loop.process_group import ProcessGroup
from edgecaps.training.loop.run import workers_for
from edgecaps.training.loop.sampler import Sampler

_SHOWN_PX = 96
"""The network sees a part of each patch, which starts anywhere within its stride."""
_MOST_SIGNS = 8
"""In a patch. Four at most are pasted in, and a scene seldom has more than three side by side."""
_FEWEST_SHOWINGS, _MOST_PATCHES = 4, 280_000
"""Making a patch costs about as much as training on it. That many take 9 GB."""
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


def _make_patches(scenes: Sequence[Scene], cutouts: Cutouts, count: int, workers: Workers) -> tuple[Pixels, Floats]:
    """Return the patches and their boxes (patch, sign, 4)."""
    patches = Patches(scenes, cutouts, workers)
    pixels = shared_pixels(count, PATCH_PX, PATCH_PX, 3)

    def make(at: int, rng: np.random.Generator) -> Floats:
        pixels[at], boxes = patches.make(rng)
        places = np.zeros((_MOST_SIGNS, 4), np.float32)
        places[: len(boxes)] = boxes[:_MOST_SIGNS]
        return places

    return pixels, np.stack(workers.make("Composing patches", count, make))


class DetectorTask:
    """Its patches cover every part of the scenes many times. Those with a false alarm are shown more often."""

    def __init__(
        self,
        job: DetectorJob,
        scenes: tuple[Sequence[Scene], Sequence[Scene]],
        architecture: Architecture,
        group: ProcessGroup,
        progress: Progress,
    ) -> None:
        assert isinstance(architecture.head, BoxHead)
        recipe, device = job.recipe, group.device
        self._head = architecture.head
        self._group = group
        training, validation = scenes
        self.steps_per_epoch = len(training)
        self._original = None
        if recipe.is_gentle:
            assert job.start_from is not None
            training = _sparing_other_classes(training, job, progress)
            self._original = network_from_folder(job.start_from).to(device).eval()
            self.steps_per_epoch = -(-len(training) // _SCENES_A_GENTLE_STEP)

        workers = workers_for(job, progress)
        cutouts = Cutouts(job.crops, training, job.materials, workers)
        samples = recipe.epochs * self.steps_per_epoch * recipe.batch_size
        count = min(max(samples // _FEWEST_SHOWINGS, _CALIBRATION_PATCHES), _MOST_PATCHES)
        patches, boxes = _make_patches(training, cutouts, count, workers)
        self.fingerprint = fingerprint_of(patches, boxes)
        self._patches = torch.from_numpy(patches).to(device)
        self._boxes = torch.from_numpy(boxes).to(device)
        self._sampler = Sampler([np.full(count, 1 / count)], device)
        self.memory = {"losses": self._sampler.losses}
        self._generator = torch.Generator(device)
        patches, boxes = _make_patches(validation, cutouts, _VALIDATION_PATCHES, workers)
        self._validation = self._shown(torch.from_numpy(patches).to(device), torch.from_numpy(boxes).to(device), seed=0)
        self.record: dict[str, Any] = {
            "data": job.crops and job.crops.description,
            "scenes": len(training),
            "validation_scenes": len(validation),
            "patches": count,
        }

    def calibration(self) -> Samples:
        """Return training patches. Scenes alone lack vivid signs, whose values INT8 would then cut off."""
        patches, _ = self._shown(self._patches[:_CALIBRATION_PATCHES], self._boxes[:_CALIBRATION_PATCHES], seed=0)
        return Samples(f"{len(patches)} training patches", patches.byte().cpu().numpy())

    def _shown(self, patches: Tensor, boxes: Tensor, seed: int) -> tuple[Tensor, Targets]:
        """Return a part of each patch in another light, with its targets. A mirrored sign is still one to find."""
        rng = np.random.default_rng(seed)
        left, top = rng.integers(PATCH_PX - _SHOWN_PX + 1, size=2).tolist()
        patches = patches[:, top : top + _SHOWN_PX, left : left + _SHOWN_PX]
        x1, y1, x2, y2 = boxes.unbind(-1)
        x1, x2 = x1 - left, x2 - left
        if rng.random() < 0.5:
            patches = patches.flip(2)
            x1, x2 = _SHOWN_PX - x2, _SHOWN_PX - x1
        with torch.autocast(patches.device.type, enabled=False):
            patches = vary_light(patches, self._generator.manual_seed(int(rng.integers(2**32))))
            return patches, targets_for(patches, torch.stack([x1, y1 - top, x2, y2 - top], -1), self._head.cell_px)

    def _cells(self, network: nn.Module, patches: Tensor) -> Tensor:
        """Return the network's output as (batch, row, column, value), with a row for each row of cells."""
        output: Tensor = network(patches)
        batch, rows, columns, _ = output.shape
        split = self._head.split
        cells = output.reshape(batch, rows, columns, split, split, CELL_VALUES).transpose(2, 3)
        return cells.reshape(batch, rows * split, columns * split, CELL_VALUES)

    def loss(self, network: nn.Module, count: int, seed: int) -> Tensor:
        network.train(self._original is None)  # a few scenes must not replace BatchNorm's statistics
        chosen = self._sampler.draw(count, self._generator.manual_seed(seed))
        patches, targets = self._shown(self._patches[chosen], self._boxes[chosen], seed)
        cells = self._cells(network, patches)
        loss = box_loss(cells, targets)
        if self._original is None:
            false_alarms = worst_false_alarms(cells.detach(), targets)
            self._sampler.note(self._group.gather(chosen), self._group.gather(false_alarms.square()))
            return loss
        before = self._cells(self._original, patches).detach()
        drift = cells[..., LOGIT].sigmoid() - before[..., LOGIT].sigmoid()
        return loss + _KEEPING_WEIGHT * drift.square().sum() / count

    @torch.no_grad()
    def measure(self, network: nn.Module) -> dict[str, float]:
        patches, targets = self._validation
        return {"validation_loss": box_loss(self._cells(network, patches), targets).item()}
