"""Frames and times that come from a user's own code, checked and turned into what the runtime takes."""

import logging
import math
from typing import Literal, get_args

import cv2
import numpy as np

from edgecaps.core.arrays import Pixels
from edgecaps.core.errors import InputError
from edgecaps.core.image.checking import as_bgr
from edgecaps.core.image.yuv import Image, from_camera

PixelFormat = Literal["bgr", "rgb", "grey", "nv12", "yuyv"]

_SHAPES = {
    "bgr": "(height, width, 3)",
    "rgb": "(height, width, 3)",
    "grey": "(height, width)",
    "nv12": "(height * 3 / 2, width), with an even height and width",
    "yuyv": "(height, width, 2), with an even width",
}
_MOST_SECONDS = 1e11
"""Seconds since 1970 stay below this, and milliseconds are above it."""
_SUSPECT_INTERVAL_S, _SUSPECT_INTERVALS = 4.0, 3
"""So many intervals in a row of this length may be milliseconds, in which 240 frames a second are 4.2 apart."""
LONGEST_GAP_S = 1e6
"""A longer step forwards is one to another clock, or to a finer unit."""
_MOST_REPEATS = 100
"""A clock that counts whole seconds repeats its time less often than this."""
_CHROMA_SPREAD = 0.5
"""NV12's last third stays this much nearer to mid-grey than the rest, and alternates between two values."""

log = logging.getLogger(__name__)


def own_image(image: Pixels, pixel_format: str | None) -> Image:
    """Return the frame as BGR, or as YUV planes. Raises InputError if it does not fit its format.

    Without a format, it is BGR, BGRA or grey by its shape. YUV is taken as BT.601 in video range, as cameras give it.
    """
    if pixel_format is None:
        if isinstance(image, np.ndarray) and image.dtype == np.uint8 and _looks_like_nv12(image):
            raise InputError("The frame looks like NV12. Give pixel_format='nv12', or 'grey' if it is grey.")
        return as_bgr(image)
    name = str(pixel_format).casefold().replace("gray", "grey")
    if name not in _SHAPES:
        raise InputError(f"pixel_format is {pixel_format!r}. Give one of: {', '.join(get_args(PixelFormat))}.")
    if not (isinstance(image, np.ndarray) and image.dtype == np.uint8 and image.size and _fits(image.shape, name)):
        found = f"{image.dtype} {image.shape}" if isinstance(image, np.ndarray) else type(image).__name__
        raise InputError(
            f"The frame is {found}, but {name} is a uint8 array of shape {_SHAPES[name]}. "
            "Give the pixel_format that it has."
        )
    if name == "nv12":
        return from_camera(image.reshape(image.shape[:2]), "nv12")
    if name == "yuyv":
        return cv2.cvtColor(image, cv2.COLOR_YUV2BGR_YUYV) if len(image) % 2 else from_camera(image, "yuyv")
    return cv2.cvtColor(image, cv2.COLOR_RGB2BGR) if name == "rgb" else as_bgr(image)


def _fits(shape: tuple[int, ...], name: str) -> bool:
    if len(shape) < 2:
        return False
    rows, columns, channels = shape[0], shape[1], shape[2:]
    if name in ("bgr", "rgb"):
        return channels in ((3,), (4,))
    if name == "yuyv":
        return channels == (2,) and columns % 2 == 0
    return channels in ((), (1,)) and (name == "grey" or (rows % 3 == 0 and columns % 2 == 0))


def _looks_like_nv12(image: Pixels) -> bool:
    """In its last third, U and V alternate. So a pixel differs more from its neighbour than from the one after."""
    if not _fits(image.shape, "nv12") or image.shape[1] < 4 or not image.size:
        return False
    chroma = image[len(image) * 2 // 3 :: 8].astype(np.int16)
    from_neighbour = np.abs(chroma[:, 1:] - chroma[:, :-1]).mean()
    from_second = np.abs(chroma[:, 2:] - chroma[:, :-2]).mean()
    return bool(from_second < _CHROMA_SPREAD * from_neighbour)


def check_seconds(time_s: float) -> float:
    """Return the time as a float. Raises InputError if it cannot be seconds."""
    try:
        seconds = float(time_s)
    except (TypeError, ValueError):
        seconds = math.nan
    if not abs(seconds) < _MOST_SECONDS:
        raise InputError(f"The timestamp {time_s!r} cannot be seconds. Give seconds, not milliseconds or nanoseconds.")
    return seconds


class FrameTimes:
    """Checks one camera's timestamps, which may repeat but not go back."""

    def __init__(self) -> None:
        self._previous_s: float | None = None
        self._long_intervals = 0
        self._repeats = 0

    def check(self, time_s: float) -> float:
        time_s = check_seconds(time_s)
        interval_s = 0.0 if self._previous_s is None else time_s - self._previous_s
        if interval_s < 0:
            raise InputError(f"The timestamp {time_s} comes after {self._previous_s}. Give seconds that rise.")
        if interval_s > LONGEST_GAP_S:
            raise InputError(f"The timestamps are {interval_s:g} apart. Give seconds, not a finer unit.")
        self._long_intervals = self._long_intervals + 1 if interval_s > _SUSPECT_INTERVAL_S else 0
        if self._long_intervals == _SUSPECT_INTERVALS:
            log.warning("The frames are %g seconds apart, too far to give a limit. Are those milliseconds?", interval_s)
        self._repeats = 0 if interval_s else self._repeats + 1
        if self._repeats > _MOST_REPEATS:
            raise InputError(f"Over {_MOST_REPEATS} frames have the timestamp {time_s}. Give each its own seconds.")
        self._previous_s = time_s
        return time_s
