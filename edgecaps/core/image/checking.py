"""Arrays from a caller, checked and turned into 8-bit BGR."""

import cv2
import numpy as np

from edgecaps.core.arrays import UINT8, Pixels
from edgecaps.core.errors import InputError
from edgecaps.core.image.yuv import Image, YuvImage


def as_bgr(image: Pixels) -> Pixels:
    """Return a caller's array as 8-bit BGR. Grey and BGRA are converted; what needs a guess is refused."""
    if isinstance(image, np.ndarray) and image.dtype == UINT8 and image.size:
        channels = image.shape[2:]
        if channels == (3,):
            return image
        if image.ndim >= 2 and channels in ((), (1,), (4,)):
            return cv2.cvtColor(image, cv2.COLOR_BGRA2BGR if channels == (4,) else cv2.COLOR_GRAY2BGR)
    found = f"{image.dtype} {image.shape}" if isinstance(image, np.ndarray) else type(image).__name__
    raise InputError(f"The image is {found}. Give a uint8 array of shape (height, width, 3), in BGR order, not empty.")


def as_image(image: Image) -> Image:
    """Like `as_bgr`, but YUV planes stay as they are."""
    return image if isinstance(image, YuvImage) else as_bgr(image)
