"""Signs that are not in the catalogue but come close to one that is."""

from collections.abc import Sequence

import numpy as np

from edgecaps.core.model.catalogue import BY_LABEL
from edgecaps.synthetic.drawing import pictograms
from edgecaps.synthetic.drawing.canvas import BLACK, BLUE, RED, WHITE, YELLOW, Canvas, Colour, any_colour, arc
from edgecaps.synthetic.drawing.lettering import CHARACTERS, write
from edgecaps.synthetic.subjects import signs
from edgecaps.synthetic.subjects.signs import Drawing


def draw_other_sign(canvas: Canvas, rng: np.random.Generator) -> None:
    """Draw a sign that differs from one of the catalogue only in its symbol or a detail."""
    draw_one((_prohibition, _prohibition, _order, _order, _warning, _end_of_priority, _lane), canvas, rng)


def draw_other_shape(canvas: Canvas, rng: np.random.Generator) -> None:
    """Draw a sign that can be told from those of the catalogue without reading it."""
    draw_one((_no_parking, _board, _board), canvas, rng)


def draw_one(kinds: Sequence[Drawing], canvas: Canvas, rng: np.random.Generator) -> None:
    kinds[int(rng.integers(len(kinds)))](canvas, rng)


def _symbol(canvas: Canvas, colour: Colour, rng: np.random.Generator) -> None:
    kind = rng.integers(5)
    if kind == 0:
        pictograms.bicycle(canvas, colour)
    elif kind == 1:
        pictograms.person(canvas, colour=colour)
    elif kind == 2:
        write(canvas, str(rng.choice(["7,5t", "3,5t", "2m", "3,8m", "12t", "5,5t", "4m", "6t"])), 1.8, 0.9, colour, rng)
    elif kind == 3:
        canvas.arrow([(0.45, 0.7), *arc(0, -0.25, 0.45, 0.5, 360, 180), (-0.45, 0.25)], 0.22, colour)
    else:
        write(canvas, str(rng.choice(list("PHUT"))), 1.0, 1.5, colour, rng)


def _prohibition(canvas: Canvas, rng: np.random.Generator) -> None:
    signs.red_ring(canvas, rng)
    signs.place_symbol(canvas, rng, 0, 0.58)
    if rng.random() < 0.15:
        canvas.arrow([(0.4, 0.7), (0.4, -0.3)], 0.22, RED)
        canvas.arrow([(-0.4, -0.7), (-0.4, 0.3)], 0.22, BLACK)
        return
    _symbol(canvas, BLACK, rng)
    if rng.random() < 0.25:
        canvas.stroke([(-0.95, -0.95), (0.95, 0.95)], 0.24, RED)


def _end_of_priority(canvas: Canvas, rng: np.random.Generator) -> None:
    signs.draw_sign(canvas, BY_LABEL["priority road"], rng)
    lines = int(rng.choice([1, 3, 5]))
    for offset in np.linspace(-0.08, 0.08, lines) * (lines > 1):
        canvas.stroke(
            [(0.44 + offset, -0.44 + offset), (-0.44 + offset, 0.44 + offset)], rng.uniform(0.17, 0.28) / lines, BLACK
        )


def _lane(canvas: Canvas, rng: np.random.Generator) -> None:
    """An order's arrow on a square board, where it only informs: one-way streets and lane guides."""
    half = rng.choice([0.98, rng.uniform(0.65, 0.98)])
    canvas.box(-half, -0.98, half, 0.98, WHITE)
    canvas.box(0.05 - half, -0.93, half - 0.05, 0.93, BLUE)
    signs.place_symbol(canvas, rng, 0, 1.05, mirror=bool(rng.integers(2)))
    (pictograms.turn_right, pictograms.ahead, pictograms.ahead, pictograms.ahead_or_right)[rng.integers(4)](canvas)


def _no_parking(canvas: Canvas, rng: np.random.Generator) -> None:
    signs.red_ring(canvas, rng, BLUE)
    for side in (1, -1)[: rng.integers(1, 3)]:
        canvas.stroke([(-0.58 * side, -0.58), (0.58 * side, 0.58)], 0.17, RED)


def _order(canvas: Canvas, rng: np.random.Generator) -> None:
    signs.blue_disc(canvas, rng)
    kind = rng.random()
    if kind < 0.2:
        canvas.place(mirror=bool(rng.integers(2)))
        canvas.arrow([(-0.68, 0), (0.25, 0)], 0.24, WHITE)
    elif kind < 0.6:
        canvas.stroke([(-0.9, 0), (0.9, 0)], 0.05, WHITE)
        canvas.place(0, -0.45, 0.36)
        pictograms.person(canvas, colour=WHITE)
        canvas.place(0, 0.35, 0.45)
        pictograms.bicycle(canvas, WHITE)
    else:
        signs.place_symbol(canvas, rng, 0, 0.68)
        _symbol(canvas, WHITE, rng)


def _warning(canvas: Canvas, rng: np.random.Generator) -> None:
    signs.triangle(canvas, rng)
    signs.place_symbol(canvas, rng, 0.33, 0.38)
    kind = rng.integers(4)
    if kind == 0:  # crossroads
        for side in (1, -1):
            canvas.stroke([(-0.6 * side, -0.45), (0.6 * side, 0.75)], 0.24, BLACK)
    elif kind == 1:  # two-way traffic
        canvas.arrow([(0.35, 0.8), (0.35, -0.1)], 0.19, BLACK)
        canvas.arrow([(-0.35, -0.5), (-0.35, 0.4)], 0.19, BLACK)
    elif kind == 2:  # slope
        side = rng.choice([-1, 1])
        canvas.fill([(-1.1 * side, 0.85), (1.1 * side, 0.85), (0.7 * side, -0.1)], BLACK)
    else:  # level crossing
        for x in np.linspace(-0.7, 0.7, 5):
            canvas.stroke([(x, 0), (x, 0.85)], 0.13, BLACK)
        for y in (0.25, 0.65):
            canvas.stroke([(-0.9, y), (0.9, y)], 0.11, BLACK)


def _board(canvas: Canvas, rng: np.random.Generator) -> None:
    face, ink = (
        (BLUE, WHITE),
        (BLUE, WHITE),
        (YELLOW, BLACK),
        (WHITE, BLACK),
        (WHITE, RED),
        (any_colour(rng), WHITE),
    )[rng.integers(6)]
    half = rng.choice([0.98, rng.uniform(0.35, 0.98)])
    canvas.box(-0.98, -half, 0.98, half, ink)
    canvas.box(-0.92, 0.06 - half, 0.92, half - 0.06, face)
    canvas.place(zoom=0.75 * half, mirror=bool(rng.integers(2)))
    kind = rng.integers(5)
    if kind == 0:
        canvas.arrow([(0, 0.9), (0, -0.3)] if rng.random() < 0.5 else [(-0.9, 0), (0.3, 0)], 0.33, ink)
    elif kind == 1:  # pedestrian crossing
        canvas.fill([(0, -1.1), (1.1, 0.95), (-1.1, 0.95)], ink)
        canvas.place(0, 0.2 * half, 0.42 * half)
        pictograms.person(canvas)
    elif kind == 2 and face != YELLOW:  # two lines on yellow would be a town's name
        for y in (-0.4, 0.4):
            canvas.place(0, y * half)
            write(canvas, "".join(rng.choice(list(CHARACTERS), rng.integers(3, 7))), 1.6, 0.5 * half, ink, rng)
    elif kind == 3:
        canvas.stroke([(0.5, -0.9), (-0.5, 0), (0.5, 0.9)], 0.5, ink)
    else:
        _symbol(canvas, ink, rng)
