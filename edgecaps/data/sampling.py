"""Choosing images from a set, and loading them."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from edgecaps.core.arrays import Ints, Pixels
from edgecaps.core.crops import resize_crop
from edgecaps.core.images import read_image
from edgecaps.data.crop_sets import CropSet

VALIDATION_SHARE = 0.08


def load_crops(paths: Sequence[Path], size: int, out: Pixels | None = None) -> Pixels:
    crops = np.empty((len(paths), size, size, 3), np.uint8) if out is None else out
    for path, crop in zip(paths, crops, strict=True):
        resize_crop(read_image(path), size, crop)
    return crops


def validation_mask(crops: CropSet, share: float = VALIDATION_SHARE) -> NDArray[np.bool_]:
    """Mark the images of held-out tracks: `share` of each class's, and at least one where it has two.

    The choice does not follow the training seed, so that runs compare, and export finds the same tracks again.
    """
    members: dict[int | str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for index, (name, track) in enumerate(zip(crops.classes, crops.tracks(), strict=True)):
        members[name][track].append(index)
    rng = np.random.default_rng(0)
    held_out = np.zeros(len(crops.paths), bool)
    for tracks in members.values():
        images = list(tracks.values())
        count = min(max(1, round(len(images) * share)), len(images) - 1)
        for track in rng.permutation(len(images))[:count]:
            held_out[images[track]] = True
    return held_out


def balanced(classes: Ints, count: int, seed: int = 0) -> Ints:
    """Return up to `count` positions in `classes`, taken from each class in turn."""
    order = np.random.default_rng(seed).permutation(len(classes))
    turn = np.empty(len(classes), int)
    for value in np.unique(classes):
        members = order[classes[order] == value]
        turn[members] = np.arange(len(members))
    return order[np.argsort(turn[order], kind="stable")][:count]
