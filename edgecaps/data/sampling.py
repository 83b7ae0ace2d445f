"""Choosing images from a set, and loading them."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from edgecaps.core.arrays import Ints, Pixels
from edgecaps.core.image.crops import Size, height_and_width, resize_crop
from edgecaps.core.image.reading import read_image
from edgecaps.data.crop_sets import CropSet
from edgecaps.data.neighbours import NEARLY_THE_SAME, differences

VALIDATION_SHARE = 0.08


def load_crops(paths: Sequence[Path], size: Size, out: Pixels | None = None) -> Pixels:
    crops = np.empty((len(paths), *height_and_width(size), 3), np.uint8) if out is None else out
    for path, crop in zip(paths, crops, strict=True):
        resize_crop(read_image(path), size, crop)
    return crops


def validation_mask(crops: CropSet, share: float = VALIDATION_SHARE) -> NDArray[np.bool_]:
    """Mark the images of held-out tracks: `share` of each class's, and at least one where it has two.

    The choice does not follow the training seed, so that runs compare, and export finds the same tracks again.
    """
    members: dict[int | str, list[int]] = defaultdict(list)
    for index, name in enumerate(crops.classes):
        members[name].append(index)
    tracks = crops.tracks()
    rng = np.random.default_rng(0)
    held_out = np.zeros(len(crops.paths), bool)
    for indices in members.values():
        images = _by_physical_sign(crops, indices, tracks)
        count = min(max(1, round(len(images) * share)), len(images) - 1)
        for track in rng.permutation(len(images))[:count]:
            held_out[images[track]] = True
    return held_out


def _by_physical_sign(crops: CropSet, indices: Sequence[int], tracks: Sequence[str]) -> list[list[int]]:
    """Group a class's images by track, and join neighbouring tracks that look the same. GTSRB's names are enough."""
    by_track: dict[str, list[int]] = defaultdict(list)
    for index in indices:
        by_track[tracks[index]].append(index)
    groups = list(by_track.values())
    if crops.is_gtsrb or len(groups) < 2:
        return groups
    steps = differences([crops.paths[group[0]] for group in groups])
    # If all look the same, they are parted where they differ most, so that there is something to validate on.
    starts_anew = (steps >= NEARLY_THE_SAME) | (np.arange(len(steps)) == steps.argmax())
    joined = [groups[0]]
    for group, is_new in zip(groups[1:], starts_anew, strict=True):
        if is_new:
            joined.append([])
        joined[-1] += group
    return joined


def balanced(classes: Ints, count: int, seed: int = 0) -> Ints:
    """Return up to `count` positions in `classes`, taken from each class in turn."""
    order = np.random.default_rng(seed).permutation(len(classes))
    turn = np.empty(len(classes), int)
    for value in np.unique(classes):
        members = order[classes[order] == value]
        turn[members] = np.arange(len(members))
    return order[np.argsort(turn[order], kind="stable")][:count]
