"""The signs of one picture, as a list that also has arrays and draws itself."""

from collections.abc import Iterable

import numpy as np

from edgecaps.core.arrays import Floats, Ints, Pixels
from edgecaps.runtime.events import Sign
from edgecaps.runtime.recognition.annotate import draw_signs


class Signs(list[Sign]):
    """What `Recogniser.recognise` returns: a list of `Sign`, with the arrays that supervision's `Detections` takes.

    Examples:
        >>> with edgecaps.Recogniser.load(threads=1) as recogniser:
        ...     signs = recogniser.recognise("road.png")
        >>> signs.class_id.tolist(), bool(signs.confidence[0] > 0.5)
        ([2], True)
        >>> cv2.imwrite("marked.png", signs.plot())
        True
    """

    def __init__(self, signs: Iterable[Sign], image_bgr: Pixels) -> None:
        super().__init__(signs)
        self._image_bgr = image_bgr

    @property
    def xyxy(self) -> Floats:
        """The boxes in pixels, as (sign, 4)."""
        return np.array([sign.box_xyxy for sign in self], np.float32).reshape(-1, 4)

    @property
    def class_id(self) -> Ints:
        """The class ids, with -1 for a box of yours that came out unknown."""
        return np.array([-1 if sign.prediction.class_id is None else sign.prediction.class_id for sign in self], int)

    @property
    def confidence(self) -> Floats:
        """The classifier's scores."""
        return np.array([sign.prediction.score for sign in self], np.float32)

    def plot(self) -> Pixels:
        """Return a BGR copy of the picture, with each sign boxed and named."""
        height, width = self._image_bgr.shape[:2]
        return draw_signs(self._image_bgr, self, (width, height))
