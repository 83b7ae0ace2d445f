"""Pictures that follow each other and are nearly the same, as a video's frames and a camera's bursts are."""

import itertools
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from edgecaps.core.arrays import Floats
from edgecaps.core.errors import InputError
from edgecaps.core.image.reading import read_image

_THUMBNAIL_PX = 6
NEARLY_THE_SAME = 0.16
"""Thumbnails that differ by less than this share of their brightness show the same thing.

Five in six of the neighbours within GTSRB's tracks do, and one in a hundred of those from different tracks.
"""


def differences(paths: Sequence[Path]) -> Floats:
    """Return how far each picture but the first differs from the one before it."""
    pairs = itertools.pairwise(map(_thumbnail, paths))
    return np.array([2 * np.abs(one - other).sum() / (one.sum() + other.sum() + 1) for one, other in pairs])


def _thumbnail(path: Path) -> Floats:
    try:
        image = read_image(path)
    except InputError:  # whoever uses the picture reports it
        return np.zeros((_THUMBNAIL_PX, _THUMBNAIL_PX, 3))
    return cv2.resize(image, (_THUMBNAIL_PX, _THUMBNAIL_PX), interpolation=cv2.INTER_AREA).astype(float)
