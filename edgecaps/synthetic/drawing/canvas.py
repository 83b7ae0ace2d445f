"""Shapes on a transparent square whose coordinates run from -1 to 1, with y downwards."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from edgecaps.core.arrays import Floats, Pixels

Colour = tuple[float, float, float]
Points = Sequence[tuple[float, float]] | Floats

WHITE: Colour = (238, 238, 238)
BLACK: Colour = (28, 28, 28)
GREY: Colour = (105, 105, 105)
RED: Colour = (40, 38, 205)
BLUE: Colour = (175, 85, 15)
YELLOW: Colour = (30, 195, 245)
GREEN: Colour = (110, 165, 20)

_SUBPIXEL_BITS = 4


def any_colour(rng: np.random.Generator) -> Colour:
    blue, green, red = rng.uniform(10, 245, 3)
    return blue, green, red


def grey(level: float) -> Colour:
    return level, level, level


def arc(x: float, y: float, rx: float, ry: float, start: float, stop: float) -> list[tuple[float, float]]:
    """Points on an ellipse. Angles are degrees, clockwise on the screen from three o'clock."""
    angles = [math.radians(start + (stop - start) * step / 12) for step in range(13)]
    return [(x + rx * math.cos(angle), y + ry * math.sin(angle)) for angle in angles]


def regular(sides: int, radius: float, turn: float = 0.0) -> list[tuple[float, float]]:
    angles = [math.radians(turn + 360 * side / sides) for side in range(sides)]
    return [(radius * math.cos(angle), radius * math.sin(angle)) for angle in angles]


class Canvas:
    """`image` is BGRA with the colours already multiplied by alpha, so it can be resized without dark fringes."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.image: Pixels = np.zeros((size, size, 4), np.uint8)
        self._shift, self._zoom, self._weight = np.zeros(2), np.ones(2), 1.0

    def place(self, x: float = 0, y: float = 0, zoom: float = 1, mirror: bool = False, weight: float = 1) -> None:
        """Move, scale or mirror all that is drawn from now on; `weight` thickens its strokes."""
        self._shift, self._zoom, self._weight = np.array([x, y]), np.array([-zoom if mirror else zoom, zoom]), weight

    def _pixels(self, points: Points) -> Pixels:
        placed = np.asarray(points) * self._zoom + self._shift
        return np.asarray(np.round(((placed + 1) * self.size / 2 - 0.5) * 2**_SUBPIXEL_BITS), np.int32)

    def fill(self, points: Points, colour: Colour) -> None:
        cv2.fillPoly(self.image, [self._pixels(points)], (*colour, 255), cv2.LINE_AA, _SUBPIXEL_BITS)

    def stroke(self, points: Points, width: float, colour: Colour) -> None:
        # Anti-aliasing widens a line by about a pixel.
        thickness = max(1, round(width * self._weight * self._zoom[1] * self.size / 2 - 1))
        cv2.polylines(self.image, [self._pixels(points)], False, (*colour, 255), thickness, cv2.LINE_AA, _SUBPIXEL_BITS)

    def disc(self, x: float, y: float, radius: float, colour: Colour) -> None:
        self.fill(np.array(regular(40, radius)) + np.array([x, y]), colour)

    def box(self, x1: float, y1: float, x2: float, y2: float, colour: Colour) -> None:
        self.fill([(x1, y1), (x2, y1), (x2, y2), (x1, y2)], colour)

    def stamp(self, mask: Pixels, width: float, height: float, colour: Colour) -> None:
        """Paint through a mask of 0 to 255 that is stretched to this size and centred on the origin."""
        corners = self._pixels([(-width / 2, -height / 2), (width / 2, height / 2)]) / 2**_SUBPIXEL_BITS + 0.5
        x, y = corners.min(0).round().astype(int).tolist()
        size = np.abs(corners[1] - corners[0]).round().clip(1).astype(int).tolist()
        cover = cv2.resize(mask, size, interpolation=cv2.INTER_AREA)[..., None] / np.float32(255)
        paste(self.image, cover * np.array([*colour, 255], np.float32), x, y)

    def show(self, art_bgra: Pixels, x1: float, y1: float, x2: float, y2: float) -> None:
        """Lay another canvas's image into that box."""
        (left, top), (right, bottom) = (
            (self._pixels([(x1, y1), (x2, y2)]) / 2**_SUBPIXEL_BITS + 0.5).round().astype(int).tolist()
        )
        paste(self.image, cv2.resize(art_bgra, (right - left, bottom - top), interpolation=cv2.INTER_AREA), left, top)

    def arrow(self, points: Points, width: float, colour: Colour) -> None:
        """Draw a stroke with a head beyond its last point."""
        path = np.asarray(points)
        ahead = (path[-1] - path[-2]) / np.linalg.norm(path[-1] - path[-2])
        side = np.array([-ahead[1], ahead[0]]) * width * 1.35
        base = path[-1] - ahead * width * 0.3
        self.stroke(path, width, colour)
        self.fill(np.array([base + side, base + ahead * width * 2.6, base - side]), colour)


def paste(picture_bgr: Pixels, art_bgra: Pixels, x: int, y: int) -> None:
    """Lay a canvas's image over a picture with its top left corner at x, y, clipping at the edges."""
    height, width = picture_bgr.shape[:2]
    x1, y1 = max(x, 0), max(y, 0)
    x2, y2 = min(x + art_bgra.shape[1], width), min(y + art_bgra.shape[0], height)
    if x2 > x1 and y2 > y1:
        art = art_bgra[y1 - y : y2 - y, x1 - x : x2 - x].astype(np.float32)
        under = picture_bgr[y1:y2, x1:x2]
        under[:] = np.clip(art[..., : under.shape[2]] + under * (1 - art[..., 3:] / 255), 0, 255)
