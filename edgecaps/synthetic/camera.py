"""What a camera's optics and its codec do to a picture. Light is varied later, on whole batches."""

import cv2
import numpy as np

from edgecaps.core.arrays import Pixels

_SOFT_SHARE, _SHAKEN_SHARE, _SHARPENED_SHARE, _COMPRESSED_SHARE = 0.22, 0.15, 0.1, 0.3


def through_another_camera(picture_bgr: Pixels, rng: np.random.Generator) -> Pixels:
    """Return the picture out of focus, shaken or sharpened, and perhaps compressed."""
    lens = rng.random()
    if lens < _SOFT_SHARE:
        picture_bgr = cv2.GaussianBlur(picture_bgr, (5, 5), sigmaX=rng.uniform(0.3, 1), sigmaY=rng.uniform(0.3, 0.8))
    elif lens < _SOFT_SHARE + _SHAKEN_SHARE:
        picture_bgr = smeared(picture_bgr, rng.uniform(1.5, 4.5), rng.uniform(0, np.pi))
    elif lens < _SOFT_SHARE + _SHAKEN_SHARE + _SHARPENED_SHARE:
        picture_bgr = cv2.addWeighted(picture_bgr, 1.7, cv2.blur(picture_bgr, (3, 3)), -0.7, 0)
    if rng.random() < _COMPRESSED_SHARE:
        return through_codec(picture_bgr, ".jpg", int(rng.integers(60, 95)))
    return picture_bgr


def smeared(picture_bgr: Pixels, length_px: float, angle_rad: float) -> Pixels:
    """Return the picture as it comes out when it moves that far during the exposure."""
    reach = int(length_px / 2) + 1
    y, x = np.mgrid[-reach : reach + 1, -reach : reach + 1]
    along = x * np.cos(angle_rad) + y * np.sin(angle_rad)
    across = y * np.cos(angle_rad) - x * np.sin(angle_rad)
    kernel = (length_px / 2 + 0.5 - abs(along)).clip(0, 1) * (1 - abs(across)).clip(0)
    return cv2.filter2D(picture_bgr, -1, kernel / kernel.sum())


def through_codec(image_bgr: Pixels, suffix: str, quality: int) -> Pixels:
    """Save the image as .jpg or .webp, and read it back."""
    option = cv2.IMWRITE_JPEG_QUALITY if suffix == ".jpg" else cv2.IMWRITE_WEBP_QUALITY
    return np.asarray(cv2.imdecode(cv2.imencode(suffix, image_bgr, [option, quality])[1], cv2.IMREAD_COLOR))
