"""Frames as decoders and cameras give them: in YUV planes. Only the pixels that are needed become BGR."""

import functools
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple, get_args

import cv2
import numpy as np

from edgecaps.core.arrays import Box, Floats, Pixels

Standard = Literal["bt601", "bt709", "bt2020"]
_RED_AND_BLUE_WEIGHTS = {"bt601": (0.299, 0.114), "bt709": (0.2126, 0.0722), "bt2020": (0.2627, 0.0593)}
_VIDEO_BLACK, _VIDEO_LUMA_LEVELS, _VIDEO_CHROMA_LEVELS = 16, 219, 224
_NO_CHROMA = 128


class Colours(NamedTuple):
    """What a stream's Y, U and V mean. The default is what cameras give."""

    standard: Standard = "bt601"
    is_full_range: bool = False


ALL_COLOURS = tuple(Colours(standard, is_full) for standard in get_args(Standard) for is_full in (False, True))


@functools.cache
def matrix_to_bgr(colours: Colours) -> Floats:
    """Return the (3, 4) matrix that takes Y, U, V and 1 to B, G and R."""
    red, blue = _RED_AND_BLUE_WEIGHTS[colours.standard]
    green = 1 - red - blue
    to_blue = 2 * (1 - blue)
    to_red = 2 * (1 - red)
    matrix = np.array([[1, to_blue, 0], [1, -to_blue * blue / green, -to_red * red / green], [1, 0, to_red]])
    if not colours.is_full_range:
        matrix *= 255 / np.array([_VIDEO_LUMA_LEVELS, _VIDEO_CHROMA_LEVELS, _VIDEO_CHROMA_LEVELS])
    black = [0 if colours.is_full_range else _VIDEO_BLACK, _NO_CHROMA, _NO_CHROMA]
    return np.column_stack([matrix, -matrix @ black]).astype(np.float32)


class YuvImage:
    """It has the `shape` of the BGR array that it stands for, and slicing its rows and columns gives BGR."""

    def __init__(
        self, luma: Pixels, chroma: Sequence[Pixels], colours: Colours, convert: Callable[[], Pixels] | None = None
    ) -> None:
        """`chroma` has half the rows and columns of `luma`. It is U and V, or one array with both as its channels.

        `convert` gives all of it in BGR, where its source has a quicker way to that.
        """
        self._convert = convert
        self.luma = luma
        self.chroma = chroma
        self.colours = colours
        self.shape = (*luma.shape, 3)

    @classmethod
    def from_bgr(cls, image_bgr: Pixels, colours: Colours) -> "YuvImage":
        """The image's sides must be even."""
        to_yuv = np.linalg.inv(np.vstack([matrix_to_bgr(colours), [0, 0, 0, 1]]))[:3]
        luma, *chroma = cv2.split(cv2.transform(image_bgr, to_yuv))
        return cls(luma, [_halved(plane) for plane in chroma], colours)

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        """A decoder's frame cannot be pickled or copied, and its planes can."""
        return YuvImage, (self.luma, self.chroma, self.colours)

    def __getitem__(self, rows_and_columns: tuple[slice, slice]) -> Pixels:
        top, bottom, _ = rows_and_columns[0].indices(self.shape[0])
        left, right, _ = rows_and_columns[1].indices(self.shape[1])
        part = self._part((left // 2, top // 2, (right + 1) // 2, (bottom + 1) // 2))
        size = part.luma.shape[::-1]
        chroma = [cv2.resize(plane, size, interpolation=cv2.INTER_NEAREST) for plane in part.chroma]
        return self._as_bgr(part.luma, chroma)[top % 2 :, left % 2 :][: bottom - top, : right - left]

    @functools.cached_property
    def bgr(self) -> Pixels:
        return self._convert() if self._convert else self[:, :]

    def halved(self, box_xyxy: Box) -> Pixels:
        """The chroma is at half size already."""
        part = self._part(box_xyxy)
        return self._as_bgr(_halved(part.luma), part.chroma)

    def _part(self, halved_xyxy: Box) -> "YuvImage":
        x1, y1, x2, y2 = halved_xyxy
        chroma = [plane[y1:y2, x1:x2] for plane in self.chroma]
        return YuvImage(self.luma[2 * y1 : 2 * y2, 2 * x1 : 2 * x2], chroma, self.colours)

    def _as_bgr(self, luma: Pixels, chroma: Sequence[Pixels]) -> Pixels:
        return cv2.transform(cv2.merge([luma, *chroma]), matrix_to_bgr(self.colours))


Image = Pixels | YuvImage
"""A frame: a BGR array, or planes that stand for one."""


def whole_bgr(image: Image) -> Pixels:
    return image.bgr if isinstance(image, YuvImage) else image


def luma_or_bgr(image: Image) -> Pixels:
    """Return the picture as an array that costs nothing, for work that needs no colour."""
    return image.luma if isinstance(image, YuvImage) else image


def halved_bgr(image: Image, box_xyxy: Box) -> Pixels:
    """Return a part of the image at half its size. The box is in those halved pixels, and lies within the image."""
    if isinstance(image, YuvImage):
        return image.halved(box_xyxy)
    x1, y1, x2, y2 = box_xyxy
    return _halved(image[2 * y1 : 2 * y2, 2 * x1 : 2 * x2])


def _halved(pixels: Pixels) -> Pixels:
    return cv2.resize(pixels, (pixels.shape[1] // 2, pixels.shape[0] // 2), interpolation=cv2.INTER_AREA)


def split_planes(packed: Pixels, pixels: Literal["nv12", "yuyv"]) -> tuple[Pixels, Pixels]:
    """Return a frame's luma, and its chroma (height / 2, width / 2, 2). Of YUYV's, every other row is enough."""
    if pixels == "nv12":
        height = len(packed) * 2 // 3
        luma, chroma = packed[:height], packed[height:]
    else:
        luma, chroma = packed[:, :, 0], packed[::2, :, 1]
    return luma, chroma.reshape(len(chroma), -1, 2)


def from_camera(packed: Pixels, pixels: Literal["nv12", "yuyv"]) -> YuvImage:
    luma, chroma = map(np.ascontiguousarray, split_planes(packed, pixels))
    conversion = cv2.COLOR_YUV2BGR_NV12 if pixels == "nv12" else cv2.COLOR_YUV2BGR_YUYV
    return YuvImage(luma, [chroma], Colours(), lambda: cv2.cvtColor(packed, conversion))
