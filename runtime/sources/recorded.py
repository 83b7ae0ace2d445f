"""Sources that give every frame: image files, and frames from a program."""

import math
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from edgecaps.core.arrays import Pixels
from edgecaps.core.errors import InputError
from edgecaps.core.image.reading import read_image
from edgecaps.runtime.events import Frame
from edgecaps.runtime.sources.base import Fault, Reading, Source
from edgecaps.runtime.sources.own_frames import FrameTimes, PixelFormat, own_image


class Stills(Source):
    fps = 2.0
    """Images have no times of their own. A saved video shows them at this rate."""

    def __init__(self, paths: Sequence[Path], name: str) -> None:
        self.stills, self.name = paths, name

    def __iter__(self) -> Iterator[Reading]:
        for number, path in enumerate(self.stills):
            try:
                image = read_image(path)
            except InputError as error:
                yield Fault(str(error), number, number / self.fps)
            else:
                yield Frame(number, image, time.monotonic_ns(), number / self.fps, path)


class Frames(Source):
    """Consecutive frames from your own code, as a source for `Pipeline`.

    Args:
        images_bgr: Any iterable of uint8 arrays.
        fps: The rate, which gives the frames their times unless there are timestamps.
        timestamps_s: Each frame's time in seconds.
        name: The `source` of its events.
        pixel_format: As `Drive.push` takes it.

    Raises:
        InputError: For a rate that cannot be one. While it is read, for a frame or a time that does not fit.

    Examples:
        >>> frames = edgecaps.Frames([cv2.imread("road.png")] * 3, fps=10)
        >>> with edgecaps.Pipeline.open(frames, threads=1) as pipeline:
        ...     [event.time_s for event in pipeline if isinstance(event, edgecaps.FrameResult)]
        [0.0, 0.1, 0.2]
    """

    def __init__(
        self,
        images_bgr: Iterable[Pixels],
        fps: float = 30.0,
        *,
        timestamps_s: Iterable[float] | None = None,
        name: str = "frames",
        pixel_format: PixelFormat | None = None,
    ) -> None:
        if not 0 < fps < math.inf:
            raise InputError(f"fps is {fps}. Give the number of frames a second.")
        self.fps = fps
        self.name = name
        self._images = images_bgr
        self._pixel_format = pixel_format
        self._timestamps_s = timestamps_s

    def __iter__(self) -> Iterator[Reading]:
        timestamps_s = None if self._timestamps_s is None else iter(self._timestamps_s)
        times = FrameTimes()
        for number, image in enumerate(self._images):
            if timestamps_s is None:
                time_s = number / self.fps
            elif (given := next(timestamps_s, None)) is None:
                raise InputError(f"timestamps_s ends before frame {number}. Give one timestamp for each frame.")
            else:
                time_s = times.check(given)
            yield Frame(number, own_image(image, self._pixel_format), time.monotonic_ns(), time_s)
