"""All crops that a classifier trains on, made once and kept in memory: the data set's, and those of its mixture."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edgecaps.core.arrays import Floats, Ints, Pixels
from edgecaps.core.image.crops import resize_crop
from edgecaps.core.image.reading import read_image
from edgecaps.core.parallel import Workers, shared_pixels
from edgecaps.data.backgrounds import background_crops
from edgecaps.data.sampling import load_crops
from edgecaps.data.scenes import hold_out
from edgecaps.synthetic.crop_makers import Maker, SignMakers, non_sign_makers
from edgecaps.synthetic.mixture import read_mixture
from edgecaps.synthetic.studio import Studio
from edgecaps.training.classifier.false_alarms import false_alarm_crops
from edgecaps.training.classifier.job import ClassifierJob
from edgecaps.training.classifier.losses import NO_CLASS

DATA_SET = "the data set"
STORED_SCALE = 1.4
"""Crops are stored larger than the input, so that a tight box still has real detail."""
_LARGE_SET_BYTES = 2 * 10**9
"""A data set that would then take more is stored at the input's size."""
_FEWEST_SHOWINGS, _USUAL_CROPS, _MOST_SHOWINGS, _MOST_CROPS = 2, 300_000, 22, 1_000_000
"""Drawing a crop costs as much as training on it. So each is shown twice at least, and more often in a long run."""
_BACKGROUNDS_PER_SCENE = 64


@dataclass(frozen=True)
class Part:
    """A row of the mixture as this run has it. The model's card stores these."""

    crops: str
    share: float
    count: int
    needs_colour: bool = False
    needs_rim: bool = False


@dataclass(frozen=True)
class CropPool:
    crops: Pixels
    targets: Ints
    """Each crop's position among the classes, or NO_CLASS."""
    parts: list[Part]
    """In the order of the crops. The data set comes first."""

    def chances(self, balances_classes: bool) -> list[Floats]:
        """Return for each part how likely each of its crops is to be drawn."""
        weights = [np.ones(part.count) for part in self.parts]
        if balances_classes:
            own = self.targets[: self.parts[0].count]
            weights[0] = 1 / np.sqrt(np.bincount(own)[own])
        return [some * part.share / some.sum() for some, part in zip(weights, self.parts, strict=True)]


def make_pool(
    job: ClassifierJob, paths: Sequence[Path], targets: Ints, labels: Sequence[str], input_px: int, workers: Workers
) -> CropPool:
    """`paths` and `targets` are the data set's training part."""
    size = round(input_px * STORED_SCALE)
    if len(paths) * size**2 * 3 > _LARGE_SET_BYTES:
        size = input_px
    ingredients = read_mixture(job.recipe.mixture)
    makers = _makers(job, paths, targets, size, workers) if ingredients else {}
    samples = len(paths) * job.recipe.epochs
    most = min(samples // _FEWEST_SHOWINGS, max(_USUAL_CROPS, samples // _MOST_SHOWINGS), _MOST_CROPS)
    parts = []
    for name, share, needs_colour, needs_rim in ingredients:
        maker = makers[name]
        count = 1 + int(share * most) if callable(maker) else len(maker)
        if count:
            parts.append(Part(name, share, count, needs_colour, needs_rim))
    own_share = round(1 - sum(part.share for part in parts), 6)

    crops = shared_pixels(len(paths) + sum(part.count for part in parts), size, size, 3)
    positions = {label: at for at, label in enumerate(labels)}
    plan = [(makers[part.crops], number) for part in parts for number in range(part.count)]

    def load(at: int, _: np.random.Generator) -> None:
        resize_crop(read_image(paths[at]), size, crops[at])

    def draw(at: int, rng: np.random.Generator) -> int:
        maker, number = plan[at]
        crop, sign = maker(rng) if callable(maker) else maker[number]
        resize_crop(crop, size, crops[len(paths) + at])
        return NO_CLASS if sign is None else positions.get(sign.label, NO_CLASS)

    workers.make("Loading images", len(paths), load)
    all_targets = np.array([*targets, *workers.make("Drawing", len(plan), draw)])
    return CropPool(crops, all_targets, [Part(DATA_SET, own_share, len(paths)), *parts])


def _makers(job: ClassifierJob, paths: Sequence[Path], targets: Ints, size: int, workers: Workers) -> dict[str, Maker]:
    scenes = hold_out(list(job.scenes))[0] if job.scenes else []
    false_alarms = list(load_crops(job.crops.non_signs, size))
    if scenes:
        false_alarms += false_alarm_crops(job, scenes, size, workers)
    by_scene = workers.make(
        "Cutting backgrounds",
        len(scenes),
        lambda at, rng: background_crops(scenes[at], _BACKGROUNDS_PER_SCENE, size, rng),
    )
    studio = Studio([crop for crops in by_scene for crop in crops])
    makers = non_sign_makers(studio, false_alarms)
    if job.recipe.draws_signs:  # the data is GTSRB, whose targets are class ids
        makers |= SignMakers(studio, paths, targets.tolist(), job.materials).by_name(scenes)
    return makers
