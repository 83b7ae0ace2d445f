"""Limits on their poles, composed with what may hang around them."""

import cv2
import numpy as np

from edgecaps.core.arrays import Box, Pixels
from edgecaps.core.model.catalogue import ENDS, GTSRB, LIMITS
from edgecaps.core.model.mountings import Mounting
from edgecaps.synthetic.drawing.artwork import Picture
from edgecaps.synthetic.drawing.canvas import BLACK, WHITE, paste
from edgecaps.synthetic.drawing.design import SURROUND
from edgecaps.synthetic.photograph import weather
from edgecaps.synthetic.subjects import boards
from edgecaps.synthetic.subjects.designs import Design, Designer, Rng
from edgecaps.synthetic.subjects.plates import blank_board, plate_art

SIGN_PX = 40
PICTURE_HW = (4 * SIGN_PX, 3 * SIGN_PX)
"""It holds a sign's surroundings with room for a box that is off."""
_BOX = (SIGN_PX, 32, 2 * SIGN_PX, 32 + SIGN_PX)


class _Pole:
    """A transparent picture on which things are placed in widths of the limit, counted from its centre."""

    def __init__(self) -> None:
        self.image: Pixels = np.zeros((*PICTURE_HW, 4), np.uint8)

    def hang(self, art_bgra: Pixels, top: float, width: float, height: float, shift: float = 0) -> float:
        """Centre the art on the pole, and return where it ends."""
        size = (max(1, round(width * SIGN_PX)), max(1, round(height * SIGN_PX)))
        x, y = (_BOX[0] + _BOX[2] - size[0]) / 2 + shift * SIGN_PX, (_BOX[1] + _BOX[3]) / 2 + top * SIGN_PX
        paste(self.image, cv2.resize(art_bgra, size, interpolation=cv2.INTER_AREA), round(x), round(y))
        return top + height


def _flat(colour: tuple[float, ...]) -> Pixels:
    return np.full((1, 1, 4), (*colour, 255), np.uint8)


def compose(
    designer: Designer, mounting: Mounting, background_bgr: Pixels, rng: Rng, plate: Picture | None = None
) -> tuple[Pixels, Box]:
    """Return a picture of `PICTURE_HW` with a limit or an end mounted that way, and its box.

    `plate` takes the place of a drawn one.
    """
    pole, is_end = _Pole(), rng.random() < 0.15
    pole.hang(_flat((rng.uniform(40, 220),) * 3), rng.choice([0, -2]), rng.uniform(0.06, 0.25), 5)
    top, bottom = (_hang_zone if mounting.zone else _hang_limit)(pole, designer, is_end, rng)
    if rng.random() < 0.25:
        size = rng.uniform(1, 1.5)
        pole.hang(_other_sign(designer, rng).image_bgra, top - 0.9 * size - rng.uniform(0, 0.1), size, 0.9 * size)
    if mounting.plate_kind is not None:
        bottom = _hang_plate(pole, plate or plate_art(designer, mounting.plate_kind, rng), bottom, rng)
        if rng.random() < 0.2:
            bottom = _hang_plate(pole, plate_art(designer, "other", rng), bottom, rng)
    _hang_distraction(pole, designer, bottom, rng)
    turn = cv2.getRotationMatrix2D(((_BOX[0] + _BOX[2]) / 2, (_BOX[1] + _BOX[3]) / 2), rng.normal(0, 3.5), 1)
    art = weather(cv2.warpAffine(pole.image, turn, PICTURE_HW[::-1]), rng)
    art[..., :3] *= np.clip((background_bgr.mean() / 110) ** rng.uniform(0, 1), 0.2, 1.2) * rng.uniform(0.35, 1.3)
    picture = background_bgr.copy()
    paste(picture, art, 0, 0)
    return picture, _BOX


def _other_sign(designer: Designer, rng: Rng) -> Design:
    return designer.sign(GTSRB[rng.integers(len(GTSRB))], rng)


def _hang_limit(pole: _Pole, designer: Designer, is_end: bool, rng: Rng) -> tuple[float, float]:
    """Return where it begins and ends."""
    choices = ENDS if is_end else LIMITS
    limit = designer.sign(choices[rng.integers(len(choices))], rng)
    rim = 0.0
    if limit.backing is not None and limit.backing != WHITE:  # an LED panel, or a bright board that only stands out
        rim = rng.uniform(0.05, 0.3)
        pole.hang(_flat(limit.backing), -0.5 - rim, 1 + 2 * rim, 1 + 2 * rim)
    pole.hang(limit.image_bgra, -0.5, 1, 1)
    return -0.5 - rim, 0.5 + rim


def _hang_zone(pole: _Pole, designer: Designer, is_end: bool, rng: Rng) -> tuple[float, float]:
    board = boards.zone(designer, int(rng.choice(boards.ZONE_KMH)), is_end or rng.random() < 0.15, rng).surround_bgra
    assert board is not None
    pole.hang(board, -SURROUND / 2, SURROUND, SURROUND)
    rows = (np.flatnonzero(board[:, len(board) // 2, 3]) / len(board) - 0.5) * SURROUND
    return rows[0], rows[-1]


def _hang_plate(pole: _Pole, plate: Picture, top: float, rng: Rng) -> float:
    art, aspect = plate
    width = rng.uniform(0.7, 1.3) * min(aspect, 1)
    height = width / aspect * rng.uniform(0.85, 1.2)
    return pole.hang(art, top + rng.uniform(-0.02, 0.18), width, height, rng.normal(0, 0.03))


def _hang_distraction(pole: _Pole, designer: Designer, top: float, rng: Rng) -> None:
    """A second sign, perhaps with a plate of its own, a large board of lanes or a wall restricts no limit."""
    kind = rng.random()
    if kind < 0.3:
        size = rng.uniform(0.9, 1.3) if rng.random() < 0.4 else 1
        bottom = pole.hang(_other_sign(designer, rng).image_bgra, top + rng.uniform(0, 0.15), size, size)
        if rng.random() < 0.25:
            _hang_plate(pole, plate_art(designer, "other", rng), bottom, rng)
    elif kind < 0.38:
        canvas, lanes = blank_board(rng), int(rng.integers(2, 4))
        for x in np.linspace(-0.5, 0.5, lanes):
            canvas.arrow([(x + rng.choice([0, 0, -0.25]), 0.8), (x, 0), (x, -0.55)], 0.09, BLACK)
        pole.hang(canvas.image, top + rng.uniform(0, 0.15), rng.uniform(1.6, 2.3), rng.uniform(2, 2.7))
    elif kind < 0.5:
        shade = rng.uniform(120, 255) * rng.uniform(0.92, 1, 3)
        wall = _flat(tuple(shade.tolist()))
        pole.hang(wall, top + rng.uniform(0, 0.6), rng.uniform(2.4, 4), rng.uniform(0.5, 3), rng.uniform(-0.6, 0.6))
