"""Drawn inputs for the network that reads zones and plates, which need no data."""

import numpy as np

from edgecaps.core.arrays import Ints, Pixels
from edgecaps.core.image.crops import resize_crop
from edgecaps.core.model.mountings import Mounting, cut_surroundings
from edgecaps.synthetic.materials import Materials
from edgecaps.synthetic.photograph import backdrop
from edgecaps.synthetic.subjects.poles import PICTURE_HW, compose

_SHIFTS_PX = ((0, 0), (2, 1), (-2, 1), (0, -2))
"""Composing a pole is slow, so each is seen through several boxes, as a detector's vary."""


def drawn_surroundings(poles_a_class: int, classes: int, size_hw: tuple[int, int]) -> tuple[Pixels, Ints]:
    """Return views of limits that are mounted in each of the first so many ways in turn, and their classes."""
    rng = np.random.default_rng(0)
    designer = Materials().designer()
    class_ids = np.tile(np.arange(classes), poles_a_class)
    views = []
    for class_id in class_ids.tolist():
        background = resize_crop(backdrop(32, rng), PICTURE_HW)
        picture, (x1, y1, x2, y2) = compose(designer, Mounting.of_class(class_id), background, rng)
        for right, down in _SHIFTS_PX:
            box = (x1 + right, y1 + down, x2 + right, y2 + down)
            views.append(resize_crop(cut_surroundings(picture, box), size_hw))
    return np.array(views), np.repeat(class_ids, len(_SHIFTS_PX))
