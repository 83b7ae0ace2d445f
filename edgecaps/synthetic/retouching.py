"""Real photographs of signs, changed into other signs.

Signs of known classes are retouched too, so the traces of retouching say nothing about the answer.
"""

from collections.abc import Callable

import cv2
import numpy as np

from edgecaps.core.arrays import Floats, Pixels
from edgecaps.core.image.crops import LEAST_BORDER_PX, resize_crop
from edgecaps.synthetic.camera import through_codec
from edgecaps.synthetic.drawing.canvas import BLACK, WHITE, Canvas, paste
from edgecaps.synthetic.subjects.covers import over_the_number
from edgecaps.synthetic.subjects.designs import cross_out, strike

_CANVAS_PX = 96
_FACE_RADIUS = 0.7
"""The white of a ringed sign, as a share of the sign's radius."""


def gtsrb_border(side_px: int) -> int:
    """Return the width of a crop's border. GTSRB's is a tenth of the sign, and at least 5 px."""
    return min(max(LEAST_BORDER_PX, round(side_px / 12)), side_px // 4)


def inside_border(crop_bgr: Pixels) -> Pixels:
    """Return a view of the sign without the crop's border."""
    dy, dx = (gtsrb_border(side) for side in crop_bgr.shape[:2])
    return crop_bgr[dy : -dy or None, dx : -dx or None]


def repaint(crop_bgr: Pixels, draw: Callable[[Canvas], None], rng: np.random.Generator, erase: bool = True) -> Pixels:
    """Return a round sign with what `draw` paints inked onto its face, which is wiped first if `erase` is set."""
    result = crop_bgr.copy()
    inside = inside_border(result)
    size = (inside.shape[1], inside.shape[0])
    face, ink = Canvas(_CANVAS_PX), Canvas(_CANVAS_PX)
    face.disc(0, 0, _FACE_RADIUS, WHITE)
    draw(ink)
    paper = _paper_colour(inside)

    def coverage(canvas: Canvas, blur_px: float) -> Pixels:
        alpha = cv2.resize(canvas.image[..., 3], size, interpolation=cv2.INTER_AREA).astype(np.float32) / 255
        return cv2.GaussianBlur(alpha, (0, 0), blur_px)[..., None]

    blank = inside + (paper - inside) * coverage(face, 0.6) * erase
    darkness = rng.uniform(0.4, 0.85) if erase else rng.uniform(0.25, 0.6)
    inked = blank * (1 - coverage(ink, rng.uniform(0.5, 0.95)) * darkness)
    inside[:] = (inked + rng.normal(0, 0.012 * paper.mean(), inked.shape)).clip(0, 255)
    return result


def ended(crop_bgr: Pixels, rng: np.random.Generator) -> Pixels:
    """Return a limit as its own end: with a black ring, and struck through with hairlines."""
    result, disc, lines = crop_bgr.copy(), Canvas(_CANVAS_PX), Canvas(_CANVAS_PX)
    inside = inside_border(result)
    disc.disc(0, 0, 1.05, WHITE)
    strike(lines, BLACK, rng, has_hairlines=rng.random() < 0.7)
    on_disc, on_lines = (
        cv2.resize(canvas.image[..., 3], inside.shape[1::-1], interpolation=cv2.INTER_AREA)[..., None] / 255
        for canvas in (disc, lines)
    )
    # The green channel sees red paint as dark. Take away the ring's remaining redness too, and keep the light's tint.
    green, red = inside[..., 1:2].astype(float), inside[..., 2:].astype(float)
    tint = np.percentile(inside.reshape(-1, 3), 90, 0) + 1
    black = (green - 0.4 * (red * tint[1] / tint[2] - green).clip(0)).clip(0.6 * green) * tint / tint[1]
    inside[:] = ((inside + (black - inside) * on_disc) * (1 - 0.8 * on_lines)).clip(0, 255)
    return result


def bleached(crop_bgr: Pixels, rng: np.random.Generator) -> Pixels:
    """Return a ringed sign whose red has faded to the colour of its face."""
    result = crop_bgr.copy()
    inside = inside_border(result)
    disc = Canvas(_CANVAS_PX)
    disc.disc(0, 0, 1.02, WHITE)
    disc.disc(0, 0, _FACE_RADIUS - 0.04, BLACK)
    on_ring = (cv2.resize(disc.image[..., :1], inside.shape[1::-1], interpolation=cv2.INTER_AREA) - 28.0).clip(0) / 210
    faded = _paper_colour(inside) * rng.uniform(0.85, 1.05)
    strength = min(rng.uniform(0.7, 1.3), 1)
    inside[:] = (inside + (faded - inside) * on_ring[..., None] * strength).clip(0, 255)
    return result


def _paper_colour(sign_bgr: Pixels) -> Floats:
    """Return the colour of a round sign's face, between its digits."""
    rows, columns = (slice(side // 4, side - side // 4) for side in sign_bgr.shape[:2])
    pixels = sign_bgr[rows, columns].reshape(-1, 3)
    by_brightness = pixels[np.argsort(pixels.sum(1))]
    return np.asarray(by_brightness[int(0.72 * len(pixels)) : int(0.95 * len(pixels)) + 1].mean(0))


def crossed_out(crop_bgr: Pixels, rng: np.random.Generator) -> Pixels:
    """Return the sign under tape."""
    tape = Canvas(_CANVAS_PX)
    cross_out(tape, rng)
    return _under(crop_bgr, tape.image)


def covered(crop_bgr: Pixels, rng: np.random.Generator) -> Pixels:
    """Return a limit with its number hidden."""
    disc = Canvas(_CANVAS_PX)
    disc.disc(0, 0, 1.02, WHITE)
    return _under(crop_bgr, over_the_number(_CANVAS_PX, rng) * (disc.image[..., 3:] / 255))


def _under(crop_bgr: Pixels, art_bgra: Pixels | Floats) -> Pixels:
    """Return the sign under art that is lit as the sign is."""
    result = crop_bgr.copy()
    inside = inside_border(result)
    art: Pixels = cv2.resize(art_bgra.astype(np.float32), inside.shape[1::-1], interpolation=cv2.INTER_AREA)
    art[..., :3] *= _paper_colour(inside) / WHITE[0]
    paste(inside, cv2.GaussianBlur(art, (0, 0), 0.5), 0, 0)
    return result


def without_a_digit(crop_bgr: Pixels, digits: int, rng: np.random.Generator) -> Pixels:
    """Return what a box sees that cuts off the first or the last digit, so that a 130 looks like a 30."""
    lost = rng.uniform(0.36, 0.44) if digits == 3 else rng.uniform(0.44, 0.54)
    height, width = crop_bgr.shape[:2]
    left, right, rim = round(lost * width), round(rng.uniform(0, 0.14) * width), round(rng.uniform(0, 0.2) * height)
    left, right = (left, right) if rng.random() < 0.7 else (right, left)
    return crop_bgr[rim : height - rim, left : width - right]


def compressed(crop_bgr: Pixels, rng: np.random.Generator) -> Pixels:
    """Return the crop from far away and through a lossy codec, as a stream gives it. WebP is a video's key frame."""
    side = min(len(crop_bgr), int(rng.integers(25, 50)))
    return through_codec(resize_crop(crop_bgr, side), (".jpg", ".webp")[rng.integers(2)], int(rng.integers(60, 92)))
