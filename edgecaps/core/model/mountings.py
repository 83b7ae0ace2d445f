"""How a limit is mounted: on a zone's board, or above a plate that restricts it. Both lie outside its own crop."""

from typing import Literal, NamedTuple, get_args

import cv2
import numpy as np

from edgecaps.core.arrays import Box, Floats, Pixels
from edgecaps.core.image.boxes import sides
from edgecaps.core.image.yuv import Image

PlateKind = Literal["other", "lorries", "arrow", "wet", "hours"]
PLATE_CODES: tuple[PlateKind | None, ...] = (None, *get_args(PlateKind))
"""A kind's position here is its number in a frame graph and on CAN."""
SURE_PLATE = 0.98
"""Each kind but "other" can leave a higher limit standing, so it needs this probability. Doubt is "other"."""
MOUNTING_LABELS = (
    *("plain", "zone", "plate", "zone and plate"),
    *(label for kind in PLATE_CODES[2:] for label in (str(kind), f"zone and {kind}")),
)
"""The classes of the network that reads it, in its order. One that tells no kinds of plate has the first four."""
_REACH = np.array([-0.6, -0.5, 0.6, 1.5])
"""How far beyond a sign's left, top, right and bottom that network looks, in widths and heights of the sign."""


class Mounting(NamedTuple):
    zone: bool = False
    plate_kind: PlateKind | None = None

    @property
    def plate(self) -> bool:
        return self.plate_kind is not None

    @property
    def class_id(self) -> int:
        return self.zone + 2 * PLATE_CODES.index(self.plate_kind)

    @classmethod
    def of_class(cls, class_id: int) -> "Mounting":
        plate_code, zone = divmod(class_id, 2)
        return cls(bool(zone), PLATE_CODES[plate_code])


PLAIN = Mounting()


class MountingRule(NamedTuple):
    """From class probabilities to a mounting in two products.

    `probabilities @ questions >= bars` answers: a zone? a plate? and, for each sure kind, that kind?
    `answers @ codes` then gives the zone as 0 or 1, and the plate's code.
    """

    questions: Floats
    bars: Floats
    codes: Floats

    @classmethod
    def for_classes(cls, count: int) -> "MountingRule":
        sure_kinds = PLATE_CODES[2:]
        mountings = map(Mounting.of_class, range(count))
        questions = [[m.zone, m.plate, *(m.plate_kind == kind for kind in sure_kinds)] for m in mountings]
        bars = [[0.5, 0.5, *(SURE_PLATE for _ in sure_kinds)]]
        # Any plate counts 1, and a sure kind adds the rest of its code.
        codes = [[1, 0], [0, 1], *([0, PLATE_CODES.index(kind) - 1] for kind in sure_kinds)]
        return cls(np.array(questions, np.float32), np.array(bars, np.float32), np.array(codes, np.float32))

    def apply(self, probabilities: Floats) -> Floats:
        codes: Floats = (probabilities @ self.questions >= self.bars) @ self.codes
        return codes


def mounting_of_codes(zone: float, plate: float) -> Mounting:
    return Mounting(bool(zone), PLATE_CODES[round(plate)])


def surroundings(boxes: Floats) -> Floats:
    around: Floats = boxes + np.rint(sides(boxes) * _REACH)
    return around


def cut_surroundings(frame: Image, box_xyxy: Box) -> Pixels:
    """Return a tight box's surroundings. What lies outside the frame is black, so that the sign keeps its place."""
    height, width = frame.shape[:2]
    left, top, right, bottom = map(int, surroundings(np.array([box_xyxy], float))[0].tolist())
    inside = frame[max(top, 0) : bottom, max(left, 0) : right]
    missing = (max(-top, 0), max(bottom - height, 0), max(-left, 0), max(right - width, 0))
    return cv2.copyMakeBorder(inside, *missing, cv2.BORDER_CONSTANT) if any(missing) else inside
