"""A classifier's batches and loss, and how it is measured along the way."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from rich.progress import Progress
from torch import Tensor, nn

from edgecaps.core.arrays import Ints
from edgecaps.core.errors import TrainingError
from edgecaps.core.model.architecture import Architecture, CapsuleHead
from edgecaps.core.model.catalogue import ALL_CLASSES, BY_LABEL, SignType
from edgecaps.data.crop_sets import CropSet
from edgecaps.data.sampling import balanced, load_crops, validation_mask
from edgecaps.training.augmentation.batches import Allowances, augment, augment_gently
from edgecaps.training.classifier.job import ClassifierJob
from edgecaps.training.classifier.losses import NO_CLASS, cross_entropy, margin_loss
from edgecaps.training.classifier.pool import CropPool, Part, make_pool
from edgecaps.training.loop.fit import fingerprint_of
from edgecaps.training.loop.process_group import ProcessGroup
from edgecaps.training.loop.run import scores_of, workers_for
from edgecaps.training.loop.sampler import Sampler

_TRAINING_SAMPLE = 1000


def class_table(job: ClassifierJob) -> tuple[tuple[int, ...], tuple[str, ...]]:
    """Return the class ids and the labels of the model that the job trains."""
    if job.recipe.mixture != "catalogue":
        return job.crops.class_table()
    return tuple(sign.class_id for sign in ALL_CLASSES), tuple(sign.label for sign in ALL_CLASSES)


class ClassifierTask:
    def __init__(self, job: ClassifierJob, architecture: Architecture, group: ProcessGroup, progress: Progress) -> None:
        crops, recipe, device = job.crops, job.recipe, group.device
        if recipe.mixture == "none" and crops.non_signs:
            raise TrainingError("The paper's networks learn no non-signs. Move `unknown` away, or use --arch edge.")
        self._job = job
        self._group = group
        self._size = architecture.input_hw[0]
        self._loss = margin_loss if isinstance(architecture.head, CapsuleHead) else cross_entropy
        class_ids, self._labels = class_table(job)
        paths, targets = self._hold_out(crops, np.array(crops.indices(class_ids, self._labels)))
        pool = make_pool(job, paths, targets, self._labels, self._size, workers_for(job, progress))

        self.steps_per_epoch = -(-len(paths) // recipe.batch_size)
        self.fingerprint = fingerprint_of(pool.crops, pool.targets, np.array([part.share for part in pool.parts]))
        self.record: dict[str, Any] = {
            "data": crops.description,
            "training_images": len(paths),
            "validation_images": len(self.validation),
            "scenes": len(job.scenes),
            "mixture": [dataclasses.asdict(part) for part in pool.parts],
        }
        self._crops = torch.from_numpy(pool.crops).to(device)
        self._targets = torch.from_numpy(pool.targets).to(device)
        self._needs_rim = self._of_parts(pool, lambda part: part.needs_rim)
        # In grey, a town's sign is just a board with a name on it.
        self._needs_colour = self._of_signs(lambda sign: sign.kind == "town")
        self._needs_colour |= self._of_parts(pool, lambda part: part.needs_colour)
        self._may_skew = self._of_signs(lambda sign: sign.shape in ("ring", "white_disc"))
        if recipe.draws_signs:  # otherwise being skewed would tell a limit from its look-alikes
            self._may_skew |= self._targets == NO_CLASS
        self._sampler = Sampler(pool.chances(recipe.balances_classes), device)
        self.memory = {"losses": self._sampler.losses}
        self._generator = torch.Generator(device)

    def _of_parts(self, pool: CropPool, fits: Callable[[Part], bool]) -> Tensor:
        """Mark the crops of the pool that belong to such a part."""
        marks = np.repeat([fits(part) for part in pool.parts], [part.count for part in pool.parts])
        return torch.from_numpy(marks).to(self._targets.device)

    def _of_signs(self, fits: Callable[[SignType], bool]) -> Tensor:
        """Mark the crops of the pool that show such a sign of the catalogue."""
        positions = [at for at, label in enumerate(self._labels) if label in BY_LABEL and fits(BY_LABEL[label])]
        return torch.isin(self._targets, torch.tensor(positions, device=self._targets.device))

    def _hold_out(self, crops: CropSet, targets: Ints) -> tuple[list[Path], Ints]:
        """Load the validation crops and a sample of the others. Return the training images and their targets."""
        held_out = validation_mask(crops)
        if len(set(crops.classes)) < 2 or not held_out.any():
            raise TrainingError(
                f"{crops.folder} has {crops.description}. Training needs two classes or more, and a class with two "
                "different signs (tracks), so that one can be held out for validation. Add images."
            )
        self.validation = load_crops([crops.paths[at] for at in np.flatnonzero(held_out)], self._size)
        self.validation_targets = targets[held_out]
        paths = [crops.paths[at] for at in np.flatnonzero(~held_out)]
        targets = targets[~held_out]
        chosen = balanced(targets, _TRAINING_SAMPLE)
        self.sample = load_crops([paths[at] for at in chosen], self._size)
        self._sample_targets = targets[chosen]
        return paths, targets

    def loss(self, network: nn.Module, count: int, seed: int) -> Tensor:
        generator = self._generator.manual_seed(seed)
        chosen = self._sampler.draw(count, generator)
        crops = self._crops[chosen]
        with torch.autocast(generator.device.type, enabled=False):
            if self._job.recipe.augmentation == "gentle":
                crops = augment_gently(crops, self._size, generator)
            else:
                allowances = Allowances(self._needs_colour[chosen], self._needs_rim[chosen], self._may_skew[chosen])
                crops = augment(crops, self._size, generator, allowances)
        losses = self._loss(network(crops), self._targets[chosen])
        if self._job.recipe.repeats_hard_crops:
            self._sampler.note(self._group.gather(chosen), self._group.gather(losses.detach()))
        return losses.mean()

    def measure(self, network: nn.Module) -> dict[str, float]:
        step = self._job.reports_per_epoch  # an epoch's reports together cost one pass over the validation crops
        validation, targets = self.validation[::step], self.validation_targets[::step]
        return {
            "training_top1": float((scores_of(network, self.sample).argmax(1) == self._sample_targets).mean()),
            "validation_top1": float((scores_of(network, validation).argmax(1) == targets).mean()),
        }
