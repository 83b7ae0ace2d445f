"""Sources that give every frame: image files, a video file, and frames from a program."""

import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import cv2

from edgecaps.core.arrays import Pixels
from edgecaps.core.errors import InputError
from edgecaps.core.images import read_image
from edgecaps.runtime.events import Frame, Problem
from edgecaps.runtime.loaded import as_bgr
from edgecaps.runtime.sources.base import Reading, Source

_SLACK_FRAMES = 2.5


class Stills(Source):
    is_stills = True
    fps = 2.0

    def __init__(self, paths: Sequence[Path]) -> None:
        self._paths = paths

    def __iter__(self) -> Iterator[Reading]:
        for number, path in enumerate(self._paths):
            try:
                image = read_image(path)
            except InputError as error:
                yield Problem(str(error), (number, path))
            else:
                yield Frame(number, image, time.monotonic_ns(), number / self.fps, path)


class Video(Source):
    def __init__(self, path: Path) -> None:
        self._path = path
        self._capture = cv2.VideoCapture(str(path.absolute()))
        # FFmpeg would play a text file as a film of its characters.
        is_text = self._capture.get(cv2.CAP_PROP_FOURCC) == cv2.VideoWriter.fourcc(*"ansi")
        if not self._capture.isOpened() or is_text:
            cause = "is empty" if path.stat().st_size == 0 else "is cut short, or is not a video that OpenCV can decode"
            raise InputError(f"{path} {cause}. Copy or record it again, or convert it with ffmpeg.")
        if 0 < (fps := self._capture.get(cv2.CAP_PROP_FPS)) <= 1000:
            self.fps = fps

    def __iter__(self) -> Iterator[Reading]:
        promised, number, position_s = self._capture.get(cv2.CAP_PROP_FRAME_COUNT), 0, 0.0
        while (image := self._capture.read()[1]) is not None:
            position_s = self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
            yield Frame(number, image, time.monotonic_ns(), number / self.fps)
            number += 1
        if number == 0:
            raise InputError(f"{self._path} has no frame that can be decoded. Copy or record it again.")
        # With a varying frame rate the count is only an estimate from the duration, so the clock must fall short too.
        if max(number, position_s * self.fps + 1) < promised - _SLACK_FRAMES:
            yield Problem(
                f"{self._path} is truncated or damaged: it ends after {number} of its {promised:.0f} frames. "
                "The results cover those only. Copy the file again."
            )

    def close(self) -> None:
        self._capture.release()


class Frames(Source):
    """Consecutive BGR frames from any iterable. `paced` holds them to `fps`, for watching."""

    def __init__(self, images_bgr: Iterable[Pixels], fps: float = 30.0, paced: bool = False) -> None:
        self._images, self.fps, self.is_paced = images_bgr, fps, paced

    def __iter__(self) -> Iterator[Reading]:
        started = time.monotonic()
        for number, image in enumerate(self._images):
            if self.is_paced:
                time.sleep(max(0, started + number / self.fps - time.monotonic()))
            yield Frame(number, as_bgr(image), time.monotonic_ns(), number / self.fps)
