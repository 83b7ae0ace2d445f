"""Parts of a frame to classify in place of those that the detector finds."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from edgecaps.core.arrays import Box
from edgecaps.core.closing import Closing
from edgecaps.core.errors import InputError
from edgecaps.runtime.events import Frame


class Given(NamedTuple):
    boxes_xyxy: Sequence[Box]
    problems: Sequence[str] = ()
    """What was wrong with other boxes, which were left out."""
    has_answered: bool = True
    """Whether the upstream detector has said anything new. Without that, no boxes do not mean no signs."""


class Regions(Closing):
    are_tight = True
    """Tight boxes get the model's crop margin. The others are taken as they are."""
    are_fixed = False
    """Whether they stay in the same pixels, whatever size the frames have."""
    serves_any_source = True
    """Whether it holds nothing about one particular source, and so can serve several at once."""

    @abstractmethod
    def for_frame(self, frame: Frame) -> Given | None:
        """Return the frame's boxes, or None if they have not come yet. The loop then asks again."""

    def skip(self, number: int) -> None:
        """Note that this frame could not be read, so that nobody will ask for its boxes."""

    def leftovers(self) -> Iterator[str]:
        """Yield what was wrong with the boxes, once the source has ended."""
        return iter(())

    def close(self) -> None:
        return


class WholeFrame(Regions):
    are_tight = False

    def for_frame(self, frame: Frame) -> Given:
        height, width = frame.image.shape[:2]
        return Given([(0, 0, width, height)])


class FixedRegions(Regions):
    """Raises InputError for a frame that does not hold them all."""

    are_tight, are_fixed = False, True

    def __init__(self, boxes_xyxy: Sequence[Box]) -> None:
        self._boxes = boxes_xyxy

    def for_frame(self, frame: Frame) -> Given:
        height, width = frame.image.shape[:2]
        for x1, y1, x2, y2 in self._boxes:
            if not (0 <= x1 < x2 <= width and 0 <= y1 < y2 <= height):
                raise InputError(
                    f"The region X,Y,W,H = {x1},{y1},{x2 - x1},{y2 - y1} reaches outside the {width}x{height} frame"
                    f"{f' of {frame.path}' if frame.path else ''}. Give it in the source's own pixels."
                )
        return Given(self._boxes)
