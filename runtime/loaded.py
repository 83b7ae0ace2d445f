"""A model folder together with the backend that runs it."""

from pathlib import Path
from typing import ClassVar, TypeVar

import cv2
import numpy as np

from edgecaps.core.arrays import UINT8, Pixels
from edgecaps.core.closing import Closing
from edgecaps.core.errors import InputError, ModelError
from edgecaps.core.folder import ModelFolder
from edgecaps.runtime.backends.base import Backend
from edgecaps.runtime.backends.choice import BackendChoice, PrecisionChoice, open_backend

_Self = TypeVar("_Self", bound="Loaded")


class Loaded(Closing):
    is_detector: ClassVar[bool]

    def __init__(self, folder: ModelFolder, backend: Backend) -> None:
        self.folder, self.card, self.backend = folder, folder.card, backend

    @classmethod
    def load(
        cls: type[_Self],
        model: Path | str | None = None,
        *,
        backend: BackendChoice = "auto",
        precision: PrecisionChoice = "auto",
        threads: int | None = None,
    ) -> _Self:
        """`model` is a model folder; the default is the one inside the package."""
        folder = ModelFolder.open(model)
        if cls.is_detector and not folder.card.is_detector:
            folder = folder.detector()
        if folder.card.is_detector != cls.is_detector:
            found, wanted = ("classifier", "detector") if cls.is_detector else ("detector", "classifier")
            raise ModelError(f"{folder.path} holds a {found}, where a {wanted} is needed. Give a {wanted}'s folder.")
        return cls(folder, open_backend(folder, backend, precision, threads))

    def close(self) -> None:
        self.backend.close()


def as_bgr(image: Pixels) -> Pixels:
    """A caller's array as 8-bit BGR. Grey and BGRA are converted; anything that would need a guess is refused."""
    if isinstance(image, np.ndarray) and image.dtype == UINT8 and image.size:
        channels = image.shape[2:]
        if channels == (3,):
            return image
        if image.ndim >= 2 and channels in ((), (1,), (4,)):
            return cv2.cvtColor(image, cv2.COLOR_BGRA2BGR if channels == (4,) else cv2.COLOR_GRAY2BGR)
    found = f"{image.dtype} {image.shape}" if isinstance(image, np.ndarray) else type(image).__name__
    raise InputError(f"The image is {found}. Give a uint8 array of shape (height, width, 3), in BGR order, not empty.")
