"""The inputs, outputs and file names of a frame graph, which holds the whole recogniser for one format of frame."""

import re
from dataclasses import dataclass
from typing import Literal, NamedTuple, cast, get_args

import cv2
import numpy as np

from edgecaps.core.arrays import Pixels
from edgecaps.core.errors import InputError
from edgecaps.core.image.yuv import ALL_COLOURS, Colours, Image, YuvImage
from edgecaps.core.model.architecture import Architecture, Conv

PLACES = 32
"""How many of the detector's boxes are read."""
BOX, DETECTOR_SCORE, MOUNTING_FLAGS, OVERFLOW, CLASS_SCORES = slice(0, 4), 4, slice(5, 7), 7, slice(8, None)
"""The columns of the output `places`. An empty place has a detector's score of zero.

The two flags are the zone, as 0 or 1, and the plate's code."""
PARTS = ("classifier/", "detector/", "mounting/")
"""The prefixes of the three networks' nodes."""
SIDES_PX = (240, 4096)
Packing = Literal["bgr", "bgrx", "nv12", "yuyv"]


class FrameFormat(NamedTuple):
    width: int
    height: int
    pixels: Packing = "bgr"
    names_its_colours: bool = False
    """Whether a further row starts with the frame's position in `ALL_COLOURS`, so that one engine serves any stream.

    That is the format in which a run gives a decoder's planes. The graphs that are written for other programs take
    what cameras give.
    """

    @classmethod
    def parse(cls, text: str, pixels: str = "bgr") -> "FrameFormat":
        """Take a size such as 1920x1080, or what `str` gives."""
        found = re.fullmatch(r"(\d{1,5})[xX](\d{1,5})(?:_(\w+))?", text)
        if not found or not cls(int(found[1]), int(found[2])).has_usable_size:
            raise InputError(
                f"--frame is {text!r}. Write WIDTHxHEIGHT, such as 1920x1080, with sides of {SIDES_PX[0]} to "
                f"{SIDES_PX[1]} pixels."
            )
        parsed = cls(int(found[1]), int(found[2]), cast(Packing, (found[3] or pixels).casefold()))
        if parsed.pixels not in get_args(Packing):
            raise InputError(f"--pixels is {parsed.pixels!r}. Give one of: {', '.join(get_args(Packing))}.")
        if parsed.is_yuv and (parsed.width % 2 or parsed.height % 2):
            raise InputError(f"--frame is {text!r}, but the sides of a {parsed.pixels} frame are even. Correct it.")
        return parsed

    @classmethod
    def of(cls, image: Image) -> "FrameFormat":
        height, width = image.shape[:2]
        return cls(width, height).for_streams() if isinstance(image, YuvImage) else cls(width, height)

    def for_streams(self) -> "FrameFormat":
        return self._replace(pixels="nv12", names_its_colours=True)

    def __str__(self) -> str:
        return f"{self.width}x{self.height}" + ("" if self.pixels == "bgr" else f"_{self.pixels}")

    @property
    def prefix(self) -> str:
        """It goes before the usual name of a graph."""
        return f"frame_{self}_" + "any_colours_" * self.names_its_colours

    @property
    def has_usable_size(self) -> bool:
        return all(SIDES_PX[0] <= side <= SIDES_PX[1] for side in (self.width, self.height))

    @property
    def is_yuv(self) -> bool:
        return self.pixels in ("nv12", "yuyv")

    @property
    def shape(self) -> tuple[int, ...]:
        if self.pixels == "nv12":
            return self.height * 3 // 2 + self.names_its_colours, self.width
        return self.height, self.width, {"bgr": 3, "bgrx": 4, "yuyv": 2}[self.pixels]

    def image_of(self, frame_bgr: Pixels, number: int = 0) -> Image:
        """Return the frame as a source of this format would give it. `number` picks among all colours."""
        colours = ALL_COLOURS[number % len(ALL_COLOURS)] if self.names_its_colours else Colours()
        return YuvImage.from_bgr(frame_bgr, colours) if self.is_yuv else frame_bgr

    def pack(self, image: Image) -> Pixels:
        """Return the graph's input for a frame of this format."""
        if not isinstance(image, YuvImage):
            return (image if self.pixels == "bgr" else cv2.cvtColor(image, cv2.COLOR_BGR2BGRA))[None]
        chroma = cv2.merge(list(image.chroma)).reshape(-1, self.width)
        if self.pixels == "yuyv":
            return np.dstack([image.luma, chroma.repeat(2, 0)])[None]
        last_row = np.full((int(self.names_its_colours), self.width), ALL_COLOURS.index(image.colours), np.uint8)
        return np.vstack([image.luma, chroma, last_row])[None]


@dataclass(frozen=True)
class FrameOutline:
    format: FrameFormat
    networks: tuple[Architecture, ...]
    """In the order of `PARTS`."""

    def input_shape(self) -> tuple[int, ...]:
        return self.format.shape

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
