"""The things that the drawn drive passes: signs with their boards, plates and panels, and a lorry."""

from typing import Literal, NamedTuple

import cv2
import numpy as np

from edgecaps.core.arrays import Pixels
from edgecaps.core.model.catalogue import BY_LABEL, SignType
from edgecaps.synthetic.drawing.canvas import BLACK, GREY, RED, WHITE, Canvas, paste
from edgecaps.synthetic.drawing.lettering import write, write_limit
from edgecaps.synthetic.subjects import signs

Fitting = Literal["plain", "zone", "plate", "gantry"]

_SIGN_PX = 256
_EXTENTS: dict[Fitting, tuple[float, float, float, float]] = {
    "zone": (-0.35, -0.12, 1.35, 1.58),
    "plate": (0, 0, 1, 1.62),
    "gantry": (-0.2, -0.2, 1.2, 1.2),
}
_STICKERS = ("speed limit 60", "speed limit 100")


class Art(NamedTuple):
    image_bgra: Pixels
    extent_xyxy: tuple[float, float, float, float]
    """How far it reaches, where the sign's own box runs from 0 to 1."""


def sign_art(sign: SignType, fitting: Fitting, rng: np.random.Generator) -> Art:
    face = _face(sign, fitting, rng)
    if fitting == "plain":
        return Art(face, (-0.25, 0, 1.25, 1) if sign.shape == "wide_board" else (0, 0, 1, 1))
    left, top, right, bottom = extent = _EXTENTS[fitting]
    width, height = round((right - left) * _SIGN_PX), round((bottom - top) * _SIGN_PX)
    backing, image = Canvas(_SIGN_PX), np.zeros((height, width, 4), np.uint8)
    if fitting == "gantry":
        backing.box(-1, -1, 1, 1, BLACK)
    else:
        signs.board(backing, WHITE, BLACK)
        backing.place(0, 0.62 if fitting == "zone" else 0)
        text, size = ("ZONE", (1.15, 0.3)) if fitting == "zone" else ("7,5t", (1.5, 0.9))
        write(backing, text, *size, BLACK, rng)
    below_px = round(1.06 * _SIGN_PX) if fitting == "plate" else 0
    paste(image, cv2.resize(backing.image, (width, height - below_px)), 0, below_px)
    paste(image, face, round(-left * _SIGN_PX), round(-top * _SIGN_PX))
    return Art(image, extent)


def _face(sign: SignType, fitting: Fitting, rng: np.random.Generator) -> Pixels:
    canvas = Canvas(_SIGN_PX)
    if sign.kmh is not None and fitting == "gantry":
        canvas.disc(0, 0, 0.97, (50, 60, 255))
        canvas.disc(0, 0, 0.82, BLACK)
        write_limit(canvas, sign.kmh, WHITE, rng)
    elif sign.kmh is not None and fitting == "zone" and sign.kind == "end":
        canvas.disc(0, 0, 0.98, GREY)
        canvas.disc(0, 0, 0.77, WHITE)
        write_limit(canvas, sign.kmh, GREY, rng)
        signs.cancel(canvas, rng)
    else:
        signs.draw_sign(canvas, sign, rng)
    return canvas.image


def lorry_art(rng: np.random.Generator) -> Pixels:
    """Return a lorry from behind, with the stickers that say how fast it may go."""
    canvas = Canvas(2 * _SIGN_PX)
    canvas.box(-1, -1, 1, 0.6, (170, 172, 172))
    canvas.box(-0.01, -1, 0.01, 0.6, GREY)
    canvas.box(-1, 0.6, 1, 0.76, BLACK)
    for side in (-1, 1):
        canvas.box(0.52 * side, 0.76, 0.94 * side, 1, BLACK)
        canvas.box(0.64 * side, 0.64, 0.94 * side, 0.72, RED)
    image = cv2.resize(canvas.image, (500, 680))
    for at, label in enumerate(_STICKERS):
        sticker = cv2.resize(_face(BY_LABEL[label], "plain", rng), (60, 60), interpolation=cv2.INTER_AREA)
        paste(image, sticker, 30 + 75 * at, 460)
    return image
