"""Which parts of a frame to classify."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path

from edgecaps.core.arrays import Box
from edgecaps.core.closing import Closing
from edgecaps.core.errors import InputError
from edgecaps.runtime.detector import Detection, Detector
from edgecaps.runtime.events import Frame
from edgecaps.runtime.predictions import Prediction
from edgecaps.runtime.review import review


class Regions(Closing):
    are_tight = True
    """Tight boxes get the model's crop margin; the others are taken as they are."""
    are_guesses = False
    """Guesses that the classifier calls unknown are not reported as signs."""

    @abstractmethod
    def boxes(self, frame: Frame) -> Sequence[Box] | None:
        """None if they have not come yet. The loop then asks again."""

    def settle(
        self, boxes: Sequence[Box], predictions: Sequence[Prediction]
    ) -> tuple[Sequence[Box], Sequence[Prediction]]:
        """What to report, now that the last frame's boxes are classified."""
        return boxes, predictions

    def skip(self, number: int, path: Path) -> None:
        """This image could not be read, so nobody will ask for its boxes."""

    def leftovers(self) -> Iterator[str]:
        """What was wrong with the boxes, once the source has ended."""
        return iter(())

    def close(self) -> None:
        return


class WholeFrame(Regions):
    are_tight = False

    def boxes(self, frame: Frame) -> Sequence[Box]:
        height, width = frame.image_bgr.shape[:2]
        return [(0, 0, width, height)]


class FixedRegions(Regions):
    are_tight = False

    def __init__(self, boxes_xyxy: Sequence[Box]) -> None:
        self._boxes = boxes_xyxy

    def boxes(self, frame: Frame) -> Sequence[Box]:
        height, width = frame.image_bgr.shape[:2]
        for x1, y1, x2, y2 in self._boxes:
            if not (0 <= x1 < x2 <= width and 0 <= y1 < y2 <= height):
                raise InputError(
                    f"The region X,Y,W,H = {x1},{y1},{x2 - x1},{y2 - y1} reaches outside the {width}x{height} frame"
                    f"{f' of {frame.path}' if frame.path else ''}. Give it in the source's own pixels."
                )
        return self._boxes


class DetectedRegions(Regions):
    are_guesses = True

    def __init__(self, detector: Detector) -> None:
        self.detector = detector
        self._found: list[Detection] = []

    def boxes(self, frame: Frame) -> Sequence[Box]:
        self._found = self.detector.detect(frame.image_bgr)
        return [detection.box_xyxy for detection in self._found]

    def settle(
        self, boxes: Sequence[Box], predictions: Sequence[Prediction]
    ) -> tuple[Sequence[Box], Sequence[Prediction]]:
        pairs = review(self._found, predictions, self.detector.card.threshold)
        return [detection.box_xyxy for detection, _ in pairs], [prediction for _, prediction in pairs]

    def close(self) -> None:
        self.detector.close()
