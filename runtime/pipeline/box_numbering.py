"""Whether an upstream detector's frames count from 1, which would put every box on the frame after its own."""

from collections.abc import Sequence

from edgecaps.core.arrays import Box
from edgecaps.core.image.yuv import Image
from edgecaps.runtime.events import Frame
from edgecaps.runtime.recognition.recogniser import Recogniser

_CLEAR_DIFFERENCE = 0.2
"""Boxes fit one of two frames better if they score this much more there."""
_VERDICT, _AGAINST = 12, 3
"""Each frame that speaks for a shift counts 1, and each against it 3. Chance reaches 12 once in a thousand runs."""
_MOST_FRAMES = 2000
"""A shift that has not shown by then changes no reading."""


class NumberingCheck:
    """It reads each frame's boxes in the frame before too, until it is clear which of the two they belong to."""

    def __init__(self, recogniser: Recogniser) -> None:
        self._recogniser = recogniser
        self._earlier: Image | None = None
        self._evidence = 0
        self._frames_left = _MOST_FRAMES

    def problems(self, frame: Frame, boxes_xyxy: Sequence[Box]) -> list[str]:
        if frame.number == 0 and boxes_xyxy:
            self._frames_left = 0
        if self._frames_left == 0:
            return []
        earlier = self._earlier
        self._earlier = frame.image
        if not boxes_xyxy or earlier is None or earlier.shape != frame.image.shape:
            return []
        self._frames_left -= 1
        gain = self._score(earlier, boxes_xyxy) - self._score(frame.image, boxes_xyxy)
        if abs(gain) >= _CLEAR_DIFFERENCE:
            self._evidence += 1 if gain > 0 else -_AGAINST
        if self._evidence <= -_AGAINST * _VERDICT:
            self._frames_left = 0
        if self._evidence < _VERDICT:
            return []
        self._frames_left = 0
        return ["The boxes fit the frame before their own, so their frames seem to count from 1. Count them from 0."]

    def _score(self, image: Image, boxes_xyxy: Sequence[Box]) -> float:
        return sum(sign.prediction.score for sign in self._recogniser.read(image, boxes_xyxy))
