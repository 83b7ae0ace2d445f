"""A clear day's picture as it would be in worse light or weather. Training shares no code with this."""

from collections.abc import Callable

import cv2
import numpy as np

from edgecaps.core.arrays import Pixels

_GAMMA = 2.2


def _lit(picture: Pixels, light_bgr: tuple[float, float, float], noise: float) -> Pixels:
    """Scale the light that reaches the sensor, and add the same noise on every run."""
    levels = 255 * ((np.arange(256)[:, None, None] / 255) ** _GAMMA * light_bgr) ** (1 / _GAMMA)
    grain = np.empty(picture.shape, np.int16)
    cv2.setRNGSeed(0)
    cv2.randn(grain, (0, 0, 0), (noise, noise, noise))
    return cv2.add(cv2.LUT(picture, levels.round().astype(np.uint8)), grain, dtype=cv2.CV_8U)


def _magenta(picture: Pixels) -> Pixels:
    """Without an infrared filter, some of what the red channel sees reaches the other two."""
    leak = np.array([[0.65, 0, 0.35], [0, 0.7, 0.3], [0, 0, 1]])
    return _lit(cv2.transform(picture, leak), (0.25, 0.09, 0.45), noise=1.5)


def _shaken(picture: Pixels) -> Pixels:
    return cv2.filter2D(picture, -1, np.eye(4) / 4)


WEATHERS: dict[str, Callable[[Pixels], Pixels]] = {
    "dark": lambda picture: _lit(picture, (0.08, 0.08, 0.08), noise=1.5),
    "sodium-lit": lambda picture: _lit(picture, (0.03, 0.22, 0.55), noise=1.5),
    "magenta": _magenta,
    "foggy": lambda picture: cv2.convertScaleAbs(picture, alpha=0.4, beta=110),
    "grey": lambda picture: cv2.cvtColor(cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR),
    "shaken": _shaken,
}
