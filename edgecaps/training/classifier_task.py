"""What a classifier trains on, and how it is measured along the way."""

from collections.abc import Sequence

import numpy as np
import torch
from rich.progress import Progress
from torch import Tensor, nn

from edgecaps.core.architecture import Architecture, CapsuleHead
from edgecaps.core.arrays import Floats, Pixels
from edgecaps.core.crops import resize_crop
from edgecaps.core.errors import TrainingError
from edgecaps.core.files import sha256
from edgecaps.data.backgrounds import background_crops
from edgecaps.data.crop_sets import CropSet
from edgecaps.data.sampling import balanced, load_crops, validation_mask
from edgecaps.data.scenes import Scene
from edgecaps.models.variants import PAPER
from edgecaps.training.augment import augment, jiggle
from edgecaps.training.extras import extras
from edgecaps.training.false_alarms import false_alarm_crops
from edgecaps.training.losses import cross_entropy, margin_loss
from edgecaps.training.recipe import Recipe
from edgecaps.training.sampler import Sampler
from edgecaps.training.team import Team

_STORED_SCALE = 1.2
"""Crops are stored larger than the input, so that a tight box still has real detail."""
_POOL_BYTES = 2 * 10**9
"""A set that would then take more is stored at the input's size."""
_TRAINING_SAMPLE = 1000
_BACKGROUNDS_PER_SCENE = 64
_EPOCHS_PER_VIEW = 7
"""A longer run can use more false alarms."""
_MOST_VIEWS = 8000
"""Over all scenes, though each is seen once at least."""


@torch.no_grad()
def scores_of(network: nn.Module, crops: Pixels) -> Floats:
    device = next(network.parameters()).device
    return torch.cat([network(batch.to(device)) for batch in torch.split(torch.from_numpy(crops), 128)]).cpu().numpy()


def _scene_crops(
    scenes: Sequence[Scene], epochs: int, size: int, rng: np.random.Generator, progress: Progress
) -> tuple[list[Pixels], list[Pixels]]:
    """Backgrounds and false alarms."""
    if not scenes:
        return [], []
    backgrounds = [
        crop
        for scene in progress.track(scenes, description="Cutting backgrounds")
        for crop in background_crops(scene, _BACKGROUNDS_PER_SCENE, size, rng)
    ]
    views = 1 + min(epochs // _EPOCHS_PER_VIEW, _MOST_VIEWS // len(scenes))
    return backgrounds, false_alarm_crops(scenes, views, size, rng, progress)


class ClassifierTask:
    """The paper's networks see the data set alone, gently moved.

    Ours also see `extras`, fully augmented. On GTSRB they see hard crops more often, which does not help a small set.
    """

    def __init__(
        self,
        crops: CropSet,
        scenes: Sequence[Scene],
        architecture: Architecture,
        recipe: Recipe,
        team: Team,
        progress: Progress,
    ) -> None:
        self._size = architecture.input_hw[0]
        self._plain = architecture.name in PAPER
        self._loss = margin_loss if isinstance(architecture.head, CapsuleHead) else cross_entropy
        class_ids, labels = crops.class_table()
        targets, held_out = np.array(crops.indices(class_ids, labels)), validation_mask(crops)
        if len(class_ids) < 2 or not held_out.any():
            raise TrainingError(
                f"{crops.folder} has {crops.description}. Training needs two classes or more, and a class with two "
                "different signs (tracks), so that one can be held out for validation. Add images."
            )
        paths = [path for path, held in zip(crops.paths, held_out, strict=True) if not held]
        self.validation = load_crops([crops.paths[at] for at in np.flatnonzero(held_out)], self._size)
        self.validation_targets, targets = targets[held_out], targets[~held_out]
        chosen = balanced(targets, _TRAINING_SAMPLE)
        self.sample, self._sample_targets = load_crops([paths[at] for at in chosen], self._size), targets[chosen]
        self.steps_per_epoch = -(-len(paths) // recipe.batch_size)

        stored, rng = round(self._size * _STORED_SCALE), np.random.default_rng(recipe.seed)
        if len(paths) * stored**2 * 3 > _POOL_BYTES:
            stored = self._size
        gtsrb = (paths, targets.tolist()) if crops.is_gtsrb and len(class_ids) == 43 else None
        added = [] if self._plain else extras(gtsrb, *_scene_crops(scenes, recipe.epochs, stored, rng, progress))
        counts = [min(extra.most, 1 + int(extra.share * len(paths) * recipe.epochs / 2)) for extra in added]

        pool = np.empty((len(paths) + sum(counts), stored, stored, 3), np.uint8)
        for start in progress.track(range(0, len(paths), 500), description="Loading images"):
            stop = min(start + 500, len(paths))
            load_crops(paths[start:stop], stored, pool[start:stop])
        weights = np.ones(len(paths)) if self._plain else 1 / np.sqrt(np.bincount(targets)[targets])
        chances = [weights / weights.sum() * (1 - sum(extra.share for extra in added))]
        pool_targets = targets.tolist()
        for extra, count in progress.track(list(zip(added, counts, strict=True)), description="Drawing"):
            for _ in range(count):
                crop, target = extra.make(rng)
                resize_crop(crop, stored, pool[len(pool_targets)])
                pool_targets.append(target)
            chances.append(np.full(count, extra.share / count))

        self.fingerprint = sha256(pool[: len(paths) : 16].tobytes() + targets.tobytes() + bytes(len(scenes)))
        self.record = {
            "data": crops.description,
            "training_images": len(paths),
            "validation_images": len(self.validation),
            "scenes": len(scenes),
            "extra_crops": {extra.name: count for extra, count in zip(added, counts, strict=True)},
        }
        device, self._team = team.device, team
        self._pool, self._targets = torch.from_numpy(pool).to(device), torch.tensor(pool_targets, device=device)
        self._sampler, self._repeats_hard = Sampler(chances, device), gtsrb is not None and not self._plain
        self.memory = {} if self._plain else {"losses": self._sampler.losses}
        self._generator = torch.Generator(device)

    def loss(self, network: nn.Module, count: int, seed: int) -> Tensor:
        generator = self._generator.manual_seed(seed)
        chosen = self._sampler.draw(count, generator)
        with torch.autocast(generator.device.type, enabled=False):
            crops = (jiggle if self._plain else augment)(self._pool[chosen], self._size, generator)
        losses = self._loss(network(crops), self._targets[chosen])
        if self._repeats_hard:
            self._sampler.note(self._team.gather(chosen), self._team.gather(losses.detach()))
        return losses.mean()

    def measure(self, network: nn.Module) -> dict[str, float]:
        return {
            "training_top1": float((scores_of(network, self.sample).argmax(1) == self._sample_targets).mean()),
            "validation_top1": float((scores_of(network, self.validation).argmax(1) == self.validation_targets).mean()),
        }
