"""The inputs, outputs and file names of a frame graph, which holds the whole recogniser for one size of frame."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from edgecaps.core.architecture import Architecture, Conv
from edgecaps.core.errors import InputError
from edgecaps.core.files import sha256

PLACES = 32
"""How many of the detector's boxes are read. A busy street gives about half as many that are more than a guess."""
GUESS_SCORE = 0.25
"""Few boxes below this score are signs. They take only the places that are left, with or without a frame graph."""
BOX, DETECTOR_SCORE, MOUNTING_FLAGS, OVERFLOW, CLASS_SCORES = slice(0, 4), 4, slice(5, 7), 7, slice(8, None)
"""The columns of the output `places`. An empty place has a detector's score of zero.

The two flags are the zone, as 0 or 1, and the plate's code."""
PARTS = ("classifier/", "detector/", "mounting/")
"""The prefixes of the three networks' nodes."""
_SIDES_PX = (240, 4096)


class FrameSize(NamedTuple):
    width: int
    height: int

    @classmethod
    def parse(cls, text: str) -> "FrameSize":
        found = re.fullmatch(r"(\d{1,5})[xX](\d{1,5})", text)
        if not found or not all(_SIDES_PX[0] <= int(side) <= _SIDES_PX[1] for side in found.groups()):
            raise InputError(
                f"--frame is {text!r}. Write WIDTHxHEIGHT, such as 1920x1080, with sides of {_SIDES_PX[0]} to "
                f"{_SIDES_PX[1]} pixels."
            )
        return cls(int(found[1]), int(found[2]))

    def __str__(self) -> str:
        return f"{self.width}x{self.height}"

    @property
    def prefix(self) -> str:
        """It goes before the usual name of a graph or of the self-check."""
        return f"frame_{self}_"


@dataclass(frozen=True)
class FrameOutline:
    size: FrameSize
    networks: tuple[Architecture, ...]
    """In the order of `PARTS`."""

    @property
    def input_hw(self) -> tuple[int, int]:
        return self.size.height, self.size.width

    def output_shape(self) -> tuple[int, ...]:
        return PLACES, CLASS_SCORES.start + self.networks[0].output_shape()[0]

    def batch_sizes(self, on_gpu: bool) -> tuple[int, ...]:
        return (1,)

    def convolutions(self) -> list[Conv]:
        return [
            conv.model_copy(update={"name": prefix + conv.name})
            for prefix, network in zip(PARTS, self.networks, strict=False)
            for conv in network.convolutions()
        ]


def fingerprint(models: Iterable[tuple[str, float]]) -> str:
    """Take the hash of each network's weights with its threshold, in the order of `PARTS`."""
    return sha256(json.dumps(list(models)).encode())
