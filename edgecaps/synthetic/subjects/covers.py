"""What hides a limit's number: snow, mud, stickers, paint and glare. Each is BGRA, to be laid over the sign."""

import cv2
import numpy as np

from edgecaps.core.arrays import Floats
from edgecaps.synthetic.drawing.canvas import Canvas, any_colour, grey, regular
from edgecaps.synthetic.drawing.design import Rng

_NUMBER_HALF_WIDTH, _NUMBER_HALF_HEIGHT = 0.5, 0.36
"""The place of the digits, in radii of the sign."""
_HIDDEN_SHARES = (0.5, 0.8)
"""With half of its digits gone, a 60 can be an 80 or a 30. With all gone, a limit can be any round sign."""


def over_the_number(size: int, rng: Rng) -> Floats:
    """Return a cover for a round sign that fills a square of that size."""
    kinds = (_drift, _drift, _blotches, _sticker, _sticker, _glare)
    return kinds[rng.integers(len(kinds))](size, rng)


def _coordinates(size: int) -> tuple[Floats, Floats]:
    steps = np.linspace(-1, 1, size, dtype=np.float32)
    x, y = np.meshgrid(steps, steps)
    return x, y


def _lumps(size: int, rng: Rng) -> Floats:
    cells = rng.integers(4, 12)
    return np.asarray(cv2.resize(rng.normal(size=(cells, cells)), (size, size), interpolation=cv2.INTER_CUBIC))


def _where_deepest(depth: Floats, colour: Floats, rng: Rng) -> Floats:
    """Return a cover of the places where `depth` is greatest, as many as it takes to hide the number."""
    x, y = _coordinates(len(depth))
    on_number = (abs(x) < _NUMBER_HALF_WIDTH) & (abs(y) < _NUMBER_HALF_HEIGHT)
    level = np.quantile(depth[on_number], 1 - rng.uniform(*_HIDDEN_SHARES))
    alpha = ((depth - level) * rng.uniform(5, 25) + 0.8).clip(0, 1)
    shading = 1 + rng.uniform(0, 0.05) * _lumps(len(depth), rng)
    return np.dstack([colour.clip(0, 255) * (alpha * shading)[..., None], 255 * alpha])


def _snow_or_mud(rng: Rng) -> Floats:
    if rng.random() < 0.75:
        return np.add([rng.uniform(0, 12), 3, 0], rng.uniform(190, 245))
    return np.multiply([0.7, 0.87, 1], rng.uniform(50, 150))


def _drift(size: int, rng: Rng) -> Floats:
    """It lies on one side, which is mostly the top."""
    x, y = _coordinates(size)
    angle = rng.normal(0, 0.4) if rng.random() < 0.6 else rng.uniform(0, 2 * np.pi)
    depth = x * np.sin(angle) - y * np.cos(angle) + rng.uniform(0.04, 0.3) * _lumps(size, rng)
    return _where_deepest(depth, _snow_or_mud(rng), rng)


def _blotches(size: int, rng: Rng) -> Floats:
    """Wet snow or spray paint, thickest in the middle."""
    x, y = _coordinates(size)
    depth = 0.35 * _lumps(size, rng) - rng.uniform(0.5, 2) * np.hypot(x, y)
    colour = _snow_or_mud(rng) if rng.random() < 0.6 else np.array(any_colour(rng))
    return _where_deepest(depth, colour, rng)


def _sticker(size: int, rng: Rng) -> Floats:
    """It covers the whole number or its first part. It is never white, which would leave another sign."""
    canvas = Canvas(size)
    colour = grey(rng.uniform(30, 170)) if rng.random() < 0.5 else any_colour(rng)
    outline = np.array(regular(4, 1.41, 45 + rng.normal(0, 8)) if rng.random() < 0.7 else regular(24, 1.25))
    if rng.random() < 0.6:
        canvas.fill(outline * (rng.uniform(0.45, 0.65), rng.uniform(0.34, 0.55)), colour)
    else:
        canvas.place(rng.uniform(-0.32, -0.2))
        canvas.fill(outline * (rng.uniform(0.3, 0.38), rng.uniform(0.38, 0.55)), colour)
    for _ in range(rng.choice([0, 0, 1, 3])):
        canvas.stroke(rng.uniform(-0.25, 0.25, (3, 2)), rng.uniform(0.03, 0.1), any_colour(rng))
    return canvas.image.astype(np.float32)


def _glare(size: int, rng: Rng) -> Floats:
    """A lamp's reflection, which burns out a part of the face and leaves the ends of the digits."""
    x, y = _coordinates(size)
    centre_x, centre_y = rng.uniform(0.18, 0.32, 2) * rng.choice([-1, 1], 2)
    depth = -0.4 * np.hypot(x - centre_x, y - centre_y)
    return _where_deepest(depth, np.full(3, 255.0), rng)
