"""Photographs drawings in front of real backgrounds."""

from collections.abc import Sequence
from typing import TypeVar

from edgecaps.core.arrays import Pixels
from edgecaps.synthetic import retouching
from edgecaps.synthetic.drawing.canvas import Canvas
from edgecaps.synthetic.drawing.design import Design, Rng
from edgecaps.synthetic.photograph import CANVAS_PX, backdrop, photograph
from edgecaps.synthetic.subjects.signs import Drawing

T = TypeVar("T")

FAR_PX, READABLE_PX, _NEAR_PX = 26, 32, 90
"""Sides of crops. One that differs from a sign only in a detail must be large enough to show that detail."""


def pick(items: Sequence[T], rng: Rng) -> T:
    return items[int(rng.integers(len(items)))]


class Studio:
    def __init__(self, backgrounds: Sequence[Pixels]) -> None:
        self.backgrounds = backgrounds

    def background(self, rng: Rng) -> Pixels:
        if self.backgrounds and rng.random() < 0.9:
            return pick(self.backgrounds, rng)
        return backdrop(32, rng)

    def shoot(self, design: Design, rng: Rng, smallest_px: int = FAR_PX) -> Pixels:
        corner_is_empty = not design.image_bgra[CANVAS_PX // 16, CANVAS_PX // 16, 3]
        crop = photograph(
            design.image_bgra,
            self.background(rng),
            rng,
            sides_px=(smallest_px, _NEAR_PX),
            backing=design.backing,
            surround_bgra=design.surround_bgra,
            may_be_backlit=corner_is_empty,  # a board is known by its colours, which backlight takes away
            takes_light=rng.random() < 0.6,
        )
        if smallest_px == FAR_PX and rng.random() < 0.15:
            return retouching.compressed(crop, rng)
        return crop

    def shoot_drawing(self, draw: Drawing, rng: Rng, smallest_px: int = FAR_PX) -> Pixels:
        canvas = Canvas(CANVAS_PX)
        draw(canvas, rng)
        return self.shoot(Design(canvas.image), rng, smallest_px)
