"""Fine-tuning on a few crops that forgets nothing.

The model's own training data is not at hand. So most of each batch is drawn signs and non-signs, on which the network
is to go on answering as the original does (Li and Hoiem, "Learning without Forgetting", 2016).
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from rich.progress import Progress
from torch import Tensor, nn

from edgecaps.core.arrays import Ints, Pixels
from edgecaps.core.image.crops import resize_crop
from edgecaps.core.model.architecture import CapsuleHead
from edgecaps.core.model.cards import ClassifierCard
from edgecaps.core.model.catalogue import BY_LABEL
from edgecaps.data.backgrounds import background_crops
from edgecaps.data.sampling import balanced, load_crops, validation_mask
from edgecaps.data.scenes import Scene, hold_out
from edgecaps.models.network import Network
from edgecaps.models.weights import network_from_folder
from edgecaps.synthetic.studio import Studio
from edgecaps.synthetic.subjects import foreign, look_alikes
from edgecaps.synthetic.subjects.non_signs import draw_non_sign
from edgecaps.training.augmentation.batches import Allowances, augment
from edgecaps.training.classifier.losses import NO_CLASS, cross_entropy, margin_loss
from edgecaps.training.classifier.pool import STORED_SCALE
from edgecaps.training.fine_tuning.job import FineTuningJob
from edgecaps.training.loop.fit import fingerprint_of
from edgecaps.training.loop.job import Job
from edgecaps.training.loop.process_group import ProcessGroup
from edgecaps.training.loop.run import scores_of
from edgecaps.training.loop.sampler import Sampler

_FEWEST_STEPS_AN_EPOCH = 12
_OWN_SHARE = 0.25
"""Of each batch. Among these, the new classes, the old ones and the user's non-signs come equally often."""
_DRAWN_PER_CLASS, _HELD_OUT_PER_CLASS = 60, 16
_NON_SIGNS, _HELD_OUT_NON_SIGNS = 6000, 1000
_BACKGROUNDS_PER_SCENE = 32
_KEEPING_WEIGHT = 2.0
"""A change in the original's scores costs this much more than an error on a user's crop."""
_HEAD_CROPS, _HEAD_BATCH, _HEAD_STEPS = 4096, 64, 300
_CAPSULE_HEAD_RATE, _LINEAR_HEAD_RATE = 0.1, 0.01
"""A capsule's weights are the larger by far."""
_ABSENT_SCORE = 0.2
"""The margin loss leaves absent classes at scores up to about this."""
_CALIBRATION_CROPS = 512


class Trial(NamedTuple):
    """Held-out crops, and each one's position among the classes, or NO_CLASS."""

    crops: Pixels
    targets: Ints


def widened(source: Network, classes: int) -> Network:
    """Return a copy with more classes. The new ones start silent, and the old ones score about as before."""
    head = source.architecture.head
    network = Network(source.architecture.model_copy(update={"head": head.model_copy(update={"classes": classes})}))
    network.layers.load_state_dict(source.layers.state_dict())
    for new, old in zip(network.head.parameters(), source.head.parameters(), strict=True):
        if isinstance(head, CapsuleHead):  # each vote is shared among all classes
            new.data *= 0.3
            new.data[:, :, : head.classes] = old.data * classes / head.classes
        else:
            new.data[: len(old)] = old.data
    return network


class KeepingTask:
    def __init__(self, job: FineTuningJob, group: ProcessGroup, progress: Progress) -> None:
        crops, classes, source = job.crops, job.classes, job.start_from
        scenes = hold_out(list(job.scenes)) if job.scenes else ([], [])
        card, rng, device = source.card, np.random.default_rng(job.recipe.seed), group.device
        self.original = network_from_folder(source).to(device).eval()
        self._size, self._old = card.architecture.input_hw[0], len(card.labels)
        self._loss = margin_loss if isinstance(card.architecture.head, CapsuleHead) else cross_entropy
        stored, held_out, targets = (
            round(self._size * STORED_SCALE),
            validation_mask(crops),
            np.array(classes.targets, int),
        )
        own = load_crops([crops.paths[at] for at in np.flatnonzero(~held_out)], stored)
        held_crops = load_crops([crops.paths[at] for at in np.flatnonzero(held_out)], self._size)
        drawer, held_drawer = (_Drawer(card, part, job, rng, progress) for part in scenes)
        signs, sign_targets = drawer.signs(_DRAWN_PER_CLASS, stored)
        others = drawer.non_signs(_NON_SIGNS, stored).crops
        sign_weights = np.ones(len(signs))
        self.trials = {
            "own": Trial(held_crops, targets[held_out]),
            "drawn": held_drawer.signs(_HELD_OUT_PER_CLASS, self._size),
            "non-signs": held_drawer.non_signs(_HELD_OUT_NON_SIGNS, self._size),
        }
        self.brought, targets = set(classes.targets), targets[~held_out]
        self.validation, self.validation_targets = map(
            np.concatenate, zip(self.trials["own"], self.trials["drawn"], strict=True)
        )
        sample = (*own[balanced(targets, _CALIBRATION_CROPS)], *rng.permutation(signs)[:_CALIBRATION_CROPS])
        self.sample = np.stack([resize_crop(crop, self._size) for crop in sample])
        chances, is_new = 1 / np.bincount(targets)[targets], targets >= self._old
        for some in (is_new, ~is_new):
            chances[some] /= chances[some].sum() or 1
        if crops.non_signs:
            count = len(crops.non_signs)
            own = np.concatenate([own, load_crops(crops.non_signs, stored)])
            targets = np.concatenate([targets, np.full(count, NO_CLASS)])
            chances = np.concatenate([chances, np.full(count, 1 / count)])
            # The classes that they were taken for would be unlearnt with them, so those get half of the replay.
            taken_for = scores_of(self.original, load_crops(crops.non_signs, self._size)).argmax(1)
            sign_weights += self._old * np.bincount(taken_for, minlength=self._old)[sign_targets] / count
        self._own, self._targets, self._chances, self._replayed = (
            torch.from_numpy(array).to(device) for array in (own, targets, chances, np.concatenate([signs, others]))
        )
        self._generator = torch.Generator(device)
        self.steps_per_epoch = max(_FEWEST_STEPS_AN_EPOCH, -(-len(own) // job.recipe.batch_size))
        self.fingerprint = fingerprint_of(own, targets, signs, others)
        # What has drifted is replayed more often.
        groups = (sign_weights, np.ones(len(others)))
        self._sampler = Sampler([weights / weights.sum() for weights in groups if len(weights)], device)
        self._group, self._first_non_sign, self.memory = group, len(signs), {"losses": self._sampler.losses}
        self.record: dict[str, Any] = {"data": crops.description, "training_images": len(own), "keeps_classes": True}

    def fit_new_classes(self, network: Network) -> None:
        """Teach the new classes' part of the head alone, on the trunk as it is. A gentle rate would never get there."""
        is_new, generator = self._targets >= self._old, self._generator.manual_seed(0)
        if not is_new.any():
            return
        own = torch.multinomial(self._chances, _HEAD_CROPS // 2, replacement=True, generator=generator)
        replayed = self._sampler.draw(_HEAD_CROPS - len(own), generator)
        targets = torch.cat([self._targets[own], torch.full_like(replayed, NO_CLASS)])
        with torch.no_grad():
            batches = torch.split(torch.cat([self._own[own], self._replayed[replayed]]), _HEAD_BATCH)
            features = torch.cat([network.eval().forward_features(self._augmented(batch)) for batch in batches])
        is_capsules = isinstance(network.architecture.head, CapsuleHead)
        optimiser = torch.optim.Adam(
            network.head.parameters(), _CAPSULE_HEAD_RATE if is_capsules else _LINEAR_HEAD_RATE
        )
        for _ in range(_HEAD_STEPS):
            chosen = torch.randint(len(targets), (_HEAD_BATCH,), generator=generator, device=generator.device)
            output = network.forward_head(features[chosen])
            scores = (output if is_capsules else output.softmax(1))[:, self._old :]
            optimiser.zero_grad()
            torch.autograd.backward(margin_loss(scores, targets[chosen] - self._old).mean())
            for parameter in network.head.parameters():
                assert parameter.grad is not None
                parameter.grad.narrow(2 if is_capsules else 0, 0, self._old).zero_()
            optimiser.step()

    def _augmented(self, crops: Tensor, are_non_signs: Tensor | None = None) -> Tensor:
        """A user's non-sign may differ from a sign only at its rim or in its colour, which must not be taken away."""
        nowhere = torch.zeros(len(crops), dtype=torch.bool, device=crops.device)
        spared = nowhere if are_non_signs is None else are_non_signs
        return augment(crops, self._size, self._generator, Allowances(spared, spared, may_skew=nowhere))

    def loss(self, network: nn.Module, count: int, seed: int) -> Tensor:
        network.eval()  # BatchNorm keeps the statistics of the real photographs that it was trained on
        generator, own_count = self._generator.manual_seed(seed), max(1, round(count * _OWN_SHARE))
        own = torch.multinomial(self._chances, own_count, replacement=True, generator=generator)
        replayed = self._sampler.draw(count - own_count, generator)
        with torch.autocast(generator.device.type, enabled=False), torch.no_grad():
            are_non_signs = nn.functional.pad(self._targets[own] == NO_CLASS, (0, len(replayed)))
            crops = self._augmented(torch.cat([self._own[own], self._replayed[replayed]]), are_non_signs)
            before = self.original(crops[own_count:])
        scores = network(crops)
        # A new class may score as an absent one does. On a non-sign, any score may fall, and none may rise above that.
        changes = scores[own_count:] - nn.functional.pad(before, (0, scores.shape[1] - self._old))
        excess = (scores[own_count:] - _ABSENT_SCORE).relu()
        is_new = torch.arange(scores.shape[1], device=scores.device) >= self._old
        changes = torch.where(is_new | (replayed >= self._first_non_sign)[:, None], excess, changes)
        drifts = _KEEPING_WEIGHT * changes.square().sum(1)
        self._sampler.note(self._group.gather(replayed), self._group.gather(drifts.detach()))
        return torch.cat([self._loss(scores[:own_count], self._targets[own]), drifts]).mean()

    @torch.no_grad()
    def measure(self, network: nn.Module) -> dict[str, float]:
        crops, targets = self.trials["own"]
        if not len(crops):
            return {}
        answers = torch.cat(
            [network(batch.to(self._own.device)) for batch in torch.split(torch.from_numpy(crops), 128)]
        )
        return {"validation_top1": float((answers.argmax(1).cpu().numpy() == targets).mean())}


class _Drawer:
    def __init__(
        self, card: ClassifierCard, scenes: Sequence[Scene], job: Job, rng: np.random.Generator, progress: Progress
    ) -> None:
        backgrounds = [crop for scene in scenes for crop in background_crops(scene, _BACKGROUNDS_PER_SCENE, 56, rng)]
        self._studio, self._designer, self._rng, self._progress = (
            Studio(backgrounds),
            job.materials.designer(),
            rng,
            progress,
        )
        self._signs = {at: BY_LABEL[label] for at, label in enumerate(card.labels) if label in BY_LABEL}

    def signs(self, each: int, size: int) -> Trial:
        targets, rng = np.tile(np.array(list(self._signs), int), each), self._rng
        crops = np.empty((len(targets), size, size, 3), np.uint8)
        for crop, at in zip(crops, self._progress.track(targets.tolist(), description="Drawing signs"), strict=True):
            resize_crop(self._studio.shoot(self._designer.sign(self._signs[at], rng), rng), size, crop)
        return Trial(crops, targets)

    def non_signs(self, count: int, size: int) -> Trial:
        """Other signs are left out, since any of them may be one that the user is adding."""
        studio, rng, crops = self._studio, self._rng, np.empty((count, size, size, 3), np.uint8)
        makers = (
            lambda: studio.background(rng),
            lambda: studio.shoot_drawing(draw_non_sign, rng),
            lambda: studio.shoot_drawing(foreign.draw_other_shape, rng),
            lambda: studio.shoot(look_alikes.measure_sign(self._designer, rng), rng),
            lambda: studio.shoot(look_alikes.other_number(self._designer, rng), rng),
            lambda: studio.shoot(look_alikes.number_without_a_disc(self._designer, rng), rng),
        )
        for at in self._progress.track(range(count), description="Drawing non-signs"):
            resize_crop(makers[at % len(makers)](), size, crops[at])
        return Trial(crops, np.full(count, NO_CLASS))
