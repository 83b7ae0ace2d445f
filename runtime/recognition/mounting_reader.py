"""Whether a limit is a zone, and what kind of plate hangs under it."""

import functools
from collections.abc import Sequence

import numpy as np

from edgecaps.core.arrays import Box
from edgecaps.core.image.crops import resize_crop
from edgecaps.core.image.yuv import Image
from edgecaps.core.model.cards import ClassifierCard
from edgecaps.core.model.folder import open_mounting_reader
from edgecaps.core.model.mountings import Mounting, MountingRule, cut_surroundings, mounting_of_codes
from edgecaps.runtime.recognition.model import Model


class MountingReader(Model[ClassifierCard]):
    """It is safe to share between threads."""

    open_folder = staticmethod(open_mounting_reader)

    @functools.cached_property
    def _rule(self) -> MountingRule:
        return MountingRule.for_classes(len(self.card.labels))

    def read(self, frame: Image, boxes_xyxy: Sequence[Box]) -> list[Mounting]:
        """Return the mounting of the sign in each tight box."""
        size = self.backend.input_shape[0]
        crops = np.array([resize_crop(cut_surroundings(frame, box), size) for box in boxes_xyxy])
        return [mounting_of_codes(*codes) for codes in self._rule.apply(self.backend.run(crops)).tolist()]
