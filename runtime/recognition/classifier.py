"""Crops in, predictions out."""

from collections.abc import Sequence

import numpy as np

from edgecaps.core.arrays import Pixels
from edgecaps.core.errors import InputError
from edgecaps.core.image.checking import as_bgr
from edgecaps.core.image.crops import resize_crop
from edgecaps.core.model.cards import ClassifierCard
from edgecaps.core.model.folder import open_classifier
from edgecaps.runtime.predictions import Prediction, predictions_from_scores
from edgecaps.runtime.recognition.model import Model


class Classifier(Model[ClassifierCard]):
    """Reads crops that show one sign each. Threads may share it. Open it with `load`, and close it after use.

    Examples:
        >>> with edgecaps.Classifier.load(precision="int8", threads=1) as classifier:
        ...     [prediction] = classifier.classify([cv2.imread("sign.png")])
        >>> prediction.label, prediction.kmh
        ('speed limit 50', 50)
    """

    open_folder = staticmethod(open_classifier)

    def use_threshold(self, threshold: float | None) -> None:
        """Make crops unknown below this score, in place of the model's own threshold. None changes nothing."""
        if threshold is not None:
            if not 0 <= threshold <= 1:
                raise InputError(f"The threshold is {threshold}. Give a score from 0 to 1.")
            self.card = self.card.with_threshold(threshold)

    def classify(self, crops_bgr: Sequence[Pixels]) -> list[Prediction]:
        """Return a prediction for each crop.

        Args:
            crops_bgr: uint8 arrays of any size. They do best with a border of about a tenth around the sign.

        Raises:
            InputError: For an array that is no image.
        """
        return self.predict(self.resize(crops_bgr))

    def resize(self, crops_bgr: Sequence[Pixels]) -> Pixels:
        """Return the crops as one batch of the network's size. This is the first half of `classify`."""
        if isinstance(crops_bgr, np.ndarray) and crops_bgr.ndim < 4:
            raise InputError("classify takes a list of crops, and got one array. Write classify([crop]).")
        shape = self.backend.input_shape
        if len(crops_bgr) == 1:
            return resize_crop(as_bgr(crops_bgr[0]), shape[:2])[None]
        batch = np.empty((len(crops_bgr), *shape), np.uint8)
        for at, crop in enumerate(crops_bgr):
            resize_crop(as_bgr(crop), shape[:2], batch[at])
        return batch

    def predict(self, batch_bgr: Pixels) -> list[Prediction]:
        """Return a prediction for each crop of a batch. This is the second half of `classify`."""
        return predictions_from_scores(self.backend.run(batch_bgr), self.card)
