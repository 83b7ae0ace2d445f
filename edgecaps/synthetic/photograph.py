"""Turns flat drawings into crops that look taken by a camera."""

from collections.abc import Sequence

import cv2
import numpy as np

from edgecaps.core.arrays import Ints, Pixels
from edgecaps.core.image.crops import Size, height_and_width, resize_crop
from edgecaps.core.model.catalogue import GTSRB, SignType
from edgecaps.synthetic.drawing.canvas import Canvas, Colour, paste
from edgecaps.synthetic.drawing.design import SURROUND
from edgecaps.synthetic.subjects.signs import draw_sign

CANVAS_PX = 112
_BACKLIT_SHARE = 0.1
"""Against a bright sky, a sign is dark and has little colour."""


def backdrop(size: int, rng: np.random.Generator) -> Pixels:
    """Blotches of muted colour, for when no real scene is at hand."""
    cells = rng.integers(2, 9)
    blotches = rng.uniform(30, 200) + rng.normal(0, 35, (cells, cells, 1)) + rng.normal(0, 12, (cells, cells, 3))
    return cv2.resize(blotches.clip(0, 255).astype(np.uint8), (size, size), interpolation=cv2.INTER_CUBIC)


def weather(art_bgra: Pixels, rng: np.random.Generator, may_be_backlit: bool = False) -> Pixels:
    """Fade, tint and light a drawing unevenly."""
    art: Pixels = art_bgra.astype(np.float32)
    colours, alpha = art[..., :3], art[..., 3:] / 255
    grey = cv2.cvtColor(colours, cv2.COLOR_BGR2GRAY)[..., None]
    is_backlit = may_be_backlit and rng.random() < _BACKLIT_SHARE
    colours = grey + (colours - grey) * (rng.uniform(0.15, 0.6) if is_backlit else rng.uniform(0.5, 1.1))
    colours += (190 * alpha - colours) * rng.uniform(0, 0.55) ** 2
    light = cv2.resize(rng.normal(1, 0.07, (3, 3)).astype(np.float32), art.shape[1::-1])[..., None]
    brightness = rng.uniform(0.2, 0.55) if is_backlit else rng.uniform(0.4, 1.15)
    art[..., :3] = colours * light * (brightness * rng.uniform(0.9, 1.1, 3)).astype(np.float32)
    return art


def in_the_light_of(art_bgra: Pixels, place_bgr: Pixels, rng: np.random.Generator) -> Pixels:
    """Return the art as it looks at that place: with the colour and level of its light, and under its haze.

    How far it follows is random, since a sign throws back a car's own lamps, and a wall's colour is not the light's.
    """
    sample = place_bgr[::4, ::4].reshape(-1, 3).astype(np.float32) + 2
    light, haze = sample.mean(0), np.sort(sample, 0)[len(sample) // 20]
    alpha = art_bgra[..., 3:] / 255
    own_level = art_bgra[..., :3].sum() / (3 * alpha.sum() + 1e-6) + 1
    tint = (light / light.mean()) ** rng.uniform(0.3, 1.1)
    gain = min((light.mean() / own_level) ** rng.uniform(0, 0.85), 3) * rng.uniform(0.8, 1.5)
    veil = np.minimum(haze, 90) * rng.uniform(0, 1)
    colours = art_bgra[..., :3] * (tint * gain * (1 - veil / 160)) + veil * alpha
    return np.dstack([np.minimum(colours, 255 * alpha), art_bgra[..., 3]])


def photograph(
    art_bgra: Pixels,
    background_bgr: Pixels,
    rng: np.random.Generator,
    sides_px: tuple[int, int] = (26, 80),
    backing: Colour | None = None,
    surround_bgra: Pixels | None = None,
    may_be_backlit: bool = False,
    takes_light: bool = False,
) -> Pixels:
    """Put the drawing on a pole, or on its board as a `Design` has it, with GTSRB's border, within `sides_px`.

    With `takes_light`, it is lit as the background is.
    """
    side = round(np.exp(rng.uniform(*np.log(sides_px))))
    picture = resize_crop(background_bgr, side)
    border = max(round(side * 0.085), min(5, side // 6))
    if backing is not None:
        picture[:] = np.array(backing) * rng.uniform(0.5, 1.05)
    elif rng.random() < 0.7:
        pole = max(1, side // 28)
        picture[side // 2 :, side // 2 - pole : side // 2 + pole] = rng.integers(50, 170)
    inner = side - 2 * border
    art, span = (art_bgra, inner) if surround_bgra is None else (surround_bgra, SURROUND * inner)
    start = (side - span) // 2
    art = cv2.resize(art, (span, span), interpolation=cv2.INTER_AREA)[max(-start, 0) :, max(-start, 0) :][:side, :side]
    art = weather(art, rng, may_be_backlit)
    if takes_light and backing is None:
        art = in_the_light_of(art, background_bgr, rng)
    paste(picture, art, max(start, 0), max(start, 0))
    blurred = cv2.GaussianBlur(picture, (0, 0), rng.uniform(0.35, 0.75)) * rng.uniform(
        0.8 if takes_light else 0.3, 1.15
    )
    noisy: Pixels = (blurred + rng.normal(0, rng.uniform(0.3, 2), blurred.shape)).clip(0, 255).astype(np.uint8)
    return noisy


def drawn_crops(per_class: int, size: Size, seed: int = 0, signs: Sequence[SignType] = GTSRB) -> tuple[Pixels, Ints]:
    """Return crops (count, height, width, 3) of each of the signs in turn, and each crop's position in `signs`."""
    rng = np.random.default_rng(seed)
    positions = np.tile(np.arange(len(signs)), per_class)
    crops = np.empty((len(positions), *height_and_width(size), 3), np.uint8)
    for crop, at in zip(crops, positions.tolist(), strict=True):
        canvas = Canvas(CANVAS_PX)
        draw_sign(canvas, signs[at], rng)
        resize_crop(photograph(canvas.image, backdrop(32, rng), rng, (36, 72)), size, crop)
    return crops, positions
