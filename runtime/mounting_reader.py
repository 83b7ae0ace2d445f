"""Whether a limit is a zone, and whether a plate restricts it."""

from collections.abc import Sequence

import numpy as np

from edgecaps.core.arrays import Box, Pixels
from edgecaps.core.cards import ClassifierCard
from edgecaps.core.crops import resize_crop
from edgecaps.core.folder import open_mounting_reader
from edgecaps.core.mountings import MOUNTING_LABELS, Mounting, cut_surroundings
from edgecaps.runtime.model import Model

MOUNTING_FLAGS = np.array([Mounting.of_class(class_id) for class_id in range(len(MOUNTING_LABELS))], np.float32)
"""For each class (zone, plate), so that a product with the class probabilities gives the probability of each."""


class MountingReader(Model[ClassifierCard]):
    """It is safe to share between threads."""

    open_folder = staticmethod(open_mounting_reader)

    def read(self, frame_bgr: Pixels, boxes_xyxy: Sequence[Box]) -> list[Mounting]:
        """Return the mounting of the sign in each tight box of a uint8 BGR frame."""
        size = self.backend.input_shape[0]
        crops = np.stack([resize_crop(cut_surroundings(frame_bgr, box), size) for box in boxes_xyxy])
        return [Mounting(*flags) for flags in (self.backend.run(crops) @ MOUNTING_FLAGS > 0.5).tolist()]
