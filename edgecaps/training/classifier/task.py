"""What a classifier trains on, and how it is measured along the way."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from rich.progress import Progress
from torch import Tensor, nn

from edgecaps.core.arrays import Floats, Ints, Pixels
from edgecaps.core.errors import TrainingError
from edgecaps.core.files.whole import sha256
from edgecaps.core.image.crops import resize_crop
from edgecaps.core.model.architecture import Architecture, CapsuleHead
from edgecaps.core.model.catalogue import BY_LABEL, CATALOGUE, SignType
from edgecaps.data.backgrounds import background_crops
from edgecaps.data.crop_sets import CropSet
from edgecaps.data.sampling import balanced, load_crops, validation_mask
from edgecaps.data.scenes import Scene, hold_out
from edgecaps.models.variants import PAPER
from edgecaps.synthetic.crop_makers import Example, SignMaker, Studio, SyntheticCrops, non_signs
from edgecaps.training.augment import augment, augment_gently
from edgecaps.training.false_alarms import false_alarm_crops
from edgecaps.training.loop.job import ClassifierJob
from edgecaps.training.loop.process_group import ProcessGroup
from edgecaps.training.loop.sampler import Sampler
from edgecaps.training.losses import NO_CLASS, cross_entropy, leaning_loss, margin_loss

_STORED_SCALE = 1.4
"""Crops are stored larger than the input, so that a tight box still has real detail."""
_POOL_BYTES = 2 * 10**9
"""A set that would then take more is stored at the input's size."""
_TRAINING_SAMPLE = 1000
_LOADING_STEP = 500
_FEWEST_REPEATS = 2
"""Drawing a crop costs as much as training on it, so a short run draws fewer."""
_BACKGROUNDS_PER_SCENE = 64
_VIEWS_PER_EPOCH = 1.3
"""A longer run can use more false alarms."""
_MOST_VIEWS = 9000
"""Over all scenes, though each is seen once at least."""


@torch.no_grad()
def scores_of(network: nn.Module, crops: Pixels) -> Floats:
    device = next(network.parameters()).device
    return torch.cat([network(batch.to(device)) for batch in torch.split(torch.from_numpy(crops), 128)]).cpu().numpy()


def class_table(job: ClassifierJob) -> tuple[tuple[int, ...], tuple[str, ...]]:
    """Return the class ids and the labels of the model that the job trains."""
    if not job.all_signs:
        return job.crops.class_table()
    if not job.crops.is_whole_gtsrb or job.recipe.arch in PAPER:
        raise TrainingError(
            "--all-signs adds drawn signs to GTSRB's 43, for the architectures edge and linear. Give GTSRB as --data "
            "with one of those, or leave it out."
        )
    return tuple(sign.class_id for sign in CATALOGUE), tuple(sign.label for sign in CATALOGUE)


class ClassifierTask:
    """The paper's networks see the data set alone, gently augmented. Ours also see synthetic crops, fully augmented.

    On GTSRB, all see hard crops more often, which does not help a small set.
    """

    def __init__(self, job: ClassifierJob, architecture: Architecture, group: ProcessGroup, progress: Progress) -> None:
        crops = job.crops
        scenes = hold_out(list(job.scenes))[0] if job.scenes else []
        self._size, self._plain, self._job = architecture.input_hw[0], architecture.name in PAPER, job
        self._loss = margin_loss if isinstance(architecture.head, CapsuleHead) else cross_entropy
        if self._plain and crops.non_signs:
            raise TrainingError("The paper's networks learn no non-signs. Move `unknown` away, or use --arch edge.")
        class_ids, labels = class_table(job)
        self._positions = {label: at for at, label in enumerate(labels)}
        paths, targets = self._hold_out(crops, np.array(crops.indices(class_ids, labels)))
        self.steps_per_epoch = -(-len(paths) // job.recipe.batch_size)
        self._repeats_hard = crops.is_whole_gtsrb
        self.uses_muon = crops.is_whole_gtsrb and not self._plain

        stored, rng = round(self._size * _STORED_SCALE), np.random.default_rng(job.recipe.seed)
        if len(paths) * stored**2 * 3 > _POOL_BYTES:
            stored = self._size
        synthetic = [] if self._plain else self._synthetic(crops, paths, targets, scenes, stored, rng, progress)
        samples = len(paths) * job.recipe.epochs
        counts = [min(kind.most, 1 + int(kind.share * samples / _FEWEST_REPEATS)) for kind in synthetic]
        pool = np.empty((len(paths) + sum(counts), stored, stored, 3), np.uint8)
        for start in progress.track(range(0, len(paths), _LOADING_STEP), description="Loading images"):
            stop = min(start + _LOADING_STEP, len(paths))
            load_crops(paths[start:stop], stored, pool[start:stop])
        makers = [kind.make for kind, count in zip(synthetic, counts, strict=True) for _ in range(count)]
        pool_targets = [*targets, *self._draw(makers, pool[len(paths) :], rng, progress)]

        self.fingerprint = sha256(pool[: len(paths) : 16].tobytes() + targets.tobytes() + bytes(len(scenes)))
        self.record: dict[str, Any] = {
            "data": crops.description,
            "training_images": len(paths),
            "validation_images": len(self.validation),
            "scenes": len(scenes),
            "extra_crops": {kind.name: count for kind, count in zip(synthetic, counts, strict=True)},
        }
        device, self._group = group.device, group
        self._pool, self._targets = torch.from_numpy(pool).to(device), torch.tensor(pool_targets, device=device)

        def of_kinds(marks: Sequence[bool]) -> Tensor:
            return torch.from_numpy(np.repeat([False, *marks], [len(paths), *counts])).to(device)

        # In grey, a town's sign is just a board with a name on it.
        self._needs_colour = self._of_signs(lambda sign: sign.kind == "town")
        self._needs_colour |= of_kinds([kind.needs_colour for kind in synthetic])
        self._may_skew = self._of_signs(lambda sign: sign.shape in ("ring", "white_disc"))
        self._may_skew |= (self._targets == NO_CLASS) & crops.is_whole_gtsrb
        self._is_other_prohibition = of_kinds([kind.are_other_prohibitions for kind in synthetic])
        self._no_vehicles = self._positions.get("no vehicles") if self._loss is margin_loss else None
        self._sampler = Sampler(self._chances(targets, synthetic, counts), device)
        self.memory = {"losses": self._sampler.losses}
        self._generator = torch.Generator(device)

    def _of_signs(self, fits: Callable[[SignType], bool]) -> Tensor:
        """Mark the crops of the pool that show such a sign of the catalogue."""
        positions = [at for label, at in self._positions.items() if label in BY_LABEL and fits(BY_LABEL[label])]
        return torch.isin(self._targets, torch.tensor(positions, device=self._targets.device))

    def _hold_out(self, crops: CropSet, targets: Ints) -> tuple[list[Path], Ints]:
        """Load the validation crops and a sample of the others. Return the training images and their targets."""
        held_out = validation_mask(crops)
        if len(set(crops.classes)) < 2 or not held_out.any():
            raise TrainingError(
                f"{crops.folder} has {crops.description}. Training needs two classes or more, and a class with two "
                "different signs (tracks), so that one can be held out for validation. Add images."
            )
        paths = [path for path, held in zip(crops.paths, held_out, strict=True) if not held]
        self.validation = load_crops([crops.paths[at] for at in np.flatnonzero(held_out)], self._size)
        self.validation_targets, targets = targets[held_out], targets[~held_out]
        chosen = balanced(targets, _TRAINING_SAMPLE)
        self.sample, self._sample_targets = load_crops([paths[at] for at in chosen], self._size), targets[chosen]
        return paths, targets

    def _synthetic(
        self,
        crops: CropSet,
        paths: Sequence[Path],
        targets: Ints,
        scenes: Sequence[Scene],
        size: int,
        rng: np.random.Generator,
        progress: Progress,
    ) -> list[SyntheticCrops]:
        job = self._job
        false_alarms = list(load_crops(crops.non_signs, size))
        backgrounds = [
            crop
            for scene in progress.track(scenes, description="Cutting backgrounds")
            for crop in background_crops(scene, _BACKGROUNDS_PER_SCENE, size, rng)
        ]
        if scenes:
            views = 1 + min(int(job.recipe.epochs * _VIEWS_PER_EPOCH), _MOST_VIEWS // len(scenes))
            false_alarms += false_alarm_crops(job.detector, scenes, views, size, rng, progress)
        studio = Studio(backgrounds)
        groups = non_signs(studio, false_alarms)
        if crops.is_whole_gtsrb:  # then a target is a class id
            groups += SignMaker(studio, paths, targets.tolist(), job.materials).groups(job.all_signs)
        return groups

    def _draw(
        self,
        makers: Sequence[Callable[[np.random.Generator], Example]],
        out: Pixels,
        rng: np.random.Generator,
        progress: Progress,
    ) -> list[int]:
        """Fill `out` with one crop from each maker, and return their targets. A sign that the model lacks has none."""
        targets = []
        for make, stored in zip(progress.track(makers, description="Drawing"), out, strict=True):
            crop, sign = make(rng)
            resize_crop(crop, len(stored), stored)
            targets.append(NO_CLASS if sign is None else self._positions.get(sign.label, NO_CLASS))
        return targets

    def _chances(self, targets: Ints, synthetic: Sequence[SyntheticCrops], counts: Sequence[int]) -> list[Floats]:
        weights = np.ones(len(targets)) if self._plain else 1 / np.sqrt(np.bincount(targets)[targets])
        real = weights / weights.sum() * (1 - sum(kind.share for kind in synthetic))
        return [real, *(np.full(count, kind.share / count) for kind, count in zip(synthetic, counts, strict=True))]

    def loss(self, network: nn.Module, count: int, seed: int) -> Tensor:
        generator = self._generator.manual_seed(seed)
        chosen = self._sampler.draw(count, generator)
        with torch.autocast(generator.device.type, enabled=False):
            if self._plain:
                crops = augment_gently(self._pool[chosen], self._size, generator)
            else:
                crops = augment(
                    self._pool[chosen], self._size, generator, self._needs_colour[chosen], self._may_skew[chosen]
                )
        scores = network(crops)
        losses = self._loss(scores, self._targets[chosen])
        if self._no_vehicles is not None:
            losses = losses + leaning_loss(scores[:, self._no_vehicles]) * self._is_other_prohibition[chosen]
        if self._repeats_hard:
            self._sampler.note(self._group.gather(chosen), self._group.gather(losses.detach()))
        return losses.mean()

    def measure(self, network: nn.Module) -> dict[str, float]:
        step = self._job.reports_per_epoch  # an epoch's reports together cost one pass over the validation crops
        validation, targets = self.validation[::step], self.validation_targets[::step]
        return {
            "training_top1": float((scores_of(network, self.sample).argmax(1) == self._sample_targets).mean()),
            "validation_top1": float((scores_of(network, validation).argmax(1) == targets).mean()),
        }
