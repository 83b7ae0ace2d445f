"""The contract that every backend keeps."""

import math
from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence

import cv2
import numpy as np

from edgecaps.core.arrays import UINT8, Floats, Pixels
from edgecaps.core.closing import Closing
from edgecaps.core.errors import BackendError, InputError
from edgecaps.core.model.architecture import Outline
from edgecaps.core.model.folder import Precision

CPU = "the CPU"
"""The `device` of a backend that uses no GPU."""


class Backend(Closing):
    """Runs one graph, and gives its last output. Any thread may call it, and each result belongs to the caller."""

    name: str
    device: str
    threads: int | None = None
    """The CPU threads that it was asked to use."""
    device_ms: Mapping[str, float] = {}
    """Where a GPU spent the last call, from CUDA events."""

    def __init__(self, outline: Outline, precision: Precision) -> None:
        self.precision = precision
        self.input_shape = outline.input_shape()
        self.largest_hw = self.input_shape[:2]
        self.output_shape = outline.output_shape()
        self.batch_sizes = outline.batch_sizes(on_gpu=True)
        self._closed = False

    @property
    def max_batch(self) -> int:
        return self.batch_sizes[-1]

    def __str__(self) -> str:
        return f"{self.name} {self.precision} on {self.device}"

    def run(self, batch_bgr: Pixels) -> Floats:
        """Take uint8 (count, height, width, 3), for any count, and return float32 (count, *output_shape)."""
        if self._closed:
            raise self._closed_error()
        if batch_bgr.shape[1:] != self.input_shape or batch_bgr.dtype != UINT8:
            raise InputError(
                f"The batch is {batch_bgr.dtype} {batch_bgr.shape}, but the network takes uint8 "
                f"(count, {', '.join(map(str, self.input_shape))}). Resize and convert it first."
            )
        count, step = len(batch_bgr), self.max_batch
        if 0 < count <= step:
            return self._run(batch_bgr)
        result = np.empty((count, *self.output_shape), np.float32)
        for start in range(0, count, step):
            result[start : start + step] = self._run(batch_bgr[start : start + step])
        return result

    def run_pictures(self, pictures_bgr: Sequence[Pixels], stride_px: int) -> Iterable[Floats]:
        """Run a detector on pictures of any size up to `largest_hw`, with black beyond their right and lower edges."""
        height, width = self.largest_hw
        outputs = self.run(np.array([on_black(picture, height, width) for picture in pictures_bgr]))
        for picture, output in zip(pictures_bgr, outputs, strict=True):
            yield output[: math.ceil(picture.shape[0] / stride_px), : math.ceil(picture.shape[1] / stride_px)]

    def prepare_to_build(self) -> None:
        """Do now whatever part of opening a further graph would hold up other threads."""

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            self._release()

    def _closed_error(self) -> BackendError:
        return BackendError(f"The {self.name} backend is closed. Use it inside its `with` block, or load it again.")

    @abstractmethod
    def _run(self, batch_bgr: Pixels) -> Floats:
        """Run a batch of 1 to `max_batch` inputs."""

    @abstractmethod
    def _release(self) -> None: ...


def on_black(picture_bgr: Pixels, height: int, width: int) -> Pixels:
    """Return the picture, filled up to that size on its right and below."""
    below, beside = height - picture_bgr.shape[0], width - picture_bgr.shape[1]
    return cv2.copyMakeBorder(picture_bgr, 0, below, 0, beside, cv2.BORDER_CONSTANT) if below or beside else picture_bgr
