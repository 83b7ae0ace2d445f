"""A patch of a scene as another camera would give it."""

import math

import cv2
import numpy as np

from edgecaps.core.arrays import Pixels
from edgecaps.data.views import saturation_matrix

_LEVELS = np.arange(256, dtype=np.float32)[:, None, None] / 255
_GREY_SHARE = 0.2
"""Many cameras give grey pictures, at least at night."""
_OVEREXPOSED_SHARE, _UNDEREXPOSED_SHARE = 0.05, 0.1


def through_another_camera(patch_bgr: Pixels, rng: np.random.Generator) -> Pixels:
    """Vary saturation, white balance, exposure, tone curve, haze, blur, noise and compression."""
    saturation = rng.uniform(0.3, 0.8) if rng.random() < 0.2 else rng.uniform(0.75, 1.9)
    patch = cv2.transform(patch_bgr, saturation_matrix(saturation) + rng.normal(0, 0.03, (3, 3)))
    curve = _LEVELS ** math.exp(rng.uniform(-0.6, 0.35)) * np.exp(rng.uniform(-0.6, 0.5) + rng.uniform(-0.15, 0.15, 3))
    curve *= rng.uniform(1.3, 2) if rng.random() < _OVEREXPOSED_SHARE else 1
    curve *= rng.uniform(0.22, 0.7) if rng.random() < _UNDEREXPOSED_SHARE else 1
    haze = rng.uniform(0, 0.7) if rng.random() < 0.22 else 0
    veil = rng.uniform(0.2, 0.85) * np.exp(rng.uniform(-0.18, 0.18, 3))
    patch = cv2.LUT(patch, ((curve * (1 - haze) + veil * haze) * 255).clip(0, 255).astype(np.uint8))
    softness = rng.random()
    if softness < 0.25:
        patch = cv2.GaussianBlur(patch, (5, 5), sigmaX=rng.uniform(0.3, 0.9), sigmaY=rng.uniform(0.3, 0.6))
    elif softness < 0.35:
        patch = cv2.addWeighted(patch, 1.7, cv2.blur(patch, (3, 3)), -0.7, 0)
    if rng.random() < 0.2:
        strength = int(rng.integers(3, 14))
        patch = cv2.addWeighted(patch, 1, rng.integers(0, strength, patch.shape, np.uint8), 1, -strength / 2)
    if rng.random() < _GREY_SHARE:
        patch = cv2.cvtColor(cv2.cvtColor(patch, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
    return through_codec(patch, ".jpg", int(rng.integers(65, 95))) if rng.random() < 0.25 else patch


def through_codec(image_bgr: Pixels, suffix: str, quality: int) -> Pixels:
    """Save the image as .jpg or .webp, and read it back."""
    option = cv2.IMWRITE_JPEG_QUALITY if suffix == ".jpg" else cv2.IMWRITE_WEBP_QUALITY
    return np.asarray(cv2.imdecode(cv2.imencode(suffix, image_bgr, [option, quality])[1], cv2.IMREAD_COLOR))
