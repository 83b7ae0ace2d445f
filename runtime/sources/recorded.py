"""Sources that give every frame: image files, and frames from a program."""

import itertools
import math
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from edgecaps.core.arrays import Pixels
from edgecaps.core.errors import InputError
from edgecaps.core.images import read_image
from edgecaps.runtime.events import Frame
from edgecaps.runtime.model import as_bgr
from edgecaps.runtime.sources.base import Fault, Reading, Source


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
    """Consecutive BGR frames from any iterable.

    `timestamps_s` gives each frame's time in seconds, and must rise. Without it, frames are 1 / `fps` apart.
    """

    def __init__(
        self,
        images_bgr: Iterable[Pixels],
        fps: float = 30.0,
        *,
        timestamps_s: Iterable[float] | None = None,
        name: str = "frames",
    ) -> None:
        if not 0 < fps < math.inf:
            raise InputError(f"fps is {fps}. Give the number of frames a second.")
        self._images, self.fps, self.name = images_bgr, fps, name
        self._timestamps_s = (number / fps for number in itertools.count()) if timestamps_s is None else timestamps_s

    def __iter__(self) -> Iterator[Reading]:
        timestamps_s, previous_s = iter(self._timestamps_s), -math.inf
        for number, image in enumerate(self._images):
            if (given := next(timestamps_s, None)) is None:
                raise InputError(f"timestamps_s ends before frame {number}. Give one timestamp for each frame.")
            if not previous_s < (time_s := float(given)) < math.inf:
                raise InputError(f"Frame {number} has the timestamp {time_s}. Give seconds that rise with each frame.")
            previous_s = time_s
            yield Frame(number, as_bgr(image), time.monotonic_ns(), time_s)
