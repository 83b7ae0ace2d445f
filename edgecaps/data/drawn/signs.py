"""The 43 GTSRB signs, drawn with small random differences."""

from collections.abc import Callable

import numpy as np

from edgecaps.data.drawn import pictograms
from edgecaps.data.drawn.canvas import BLACK, BLUE, GREY, RED, WHITE, YELLOW, Canvas, Colour, arc, regular
from edgecaps.data.drawn.lettering import write, write_limit

LIMITS = {0: 20, 1: 30, 2: 50, 3: 60, 4: 70, 5: 80, 7: 100, 8: 120}
"""The speed limit of each class that is one."""

_WARNINGS: dict[int, Callable[[Canvas], None]] = {
    11: pictograms.crossing_with_priority,
    18: pictograms.exclamation_mark,
    19: pictograms.bend,
    20: pictograms.bend,
    21: pictograms.double_bend,
    22: pictograms.bumps,
    23: pictograms.skid,
    24: pictograms.narrowing,
    25: pictograms.road_worker,
    26: pictograms.signals,
    27: pictograms.person,
    28: pictograms.children,
    29: pictograms.bicycle,
    30: pictograms.snowflake,
    31: pictograms.deer,
}
_MIRRORED = {20, 34, 37, 39}


def red_ring(canvas: Canvas, rng: np.random.Generator, face: Colour = WHITE) -> None:
    canvas.disc(0, 0, 0.99, WHITE)
    canvas.disc(0, 0, rng.uniform(0.94, 0.99), RED)
    canvas.disc(0, 0, rng.uniform(0.7, 0.8), face)


def blue_disc(canvas: Canvas, rng: np.random.Generator) -> None:
    canvas.disc(0, 0, 0.99, WHITE)
    canvas.disc(0, 0, rng.uniform(0.92, 0.98), BLUE)


def white_disc(canvas: Canvas) -> None:
    canvas.disc(0, 0, 0.99, GREY)
    canvas.disc(0, 0, 0.95, WHITE)


def triangle(canvas: Canvas, rng: np.random.Generator, point_up: bool = True) -> None:
    """A red triangle, leaving the canvas placed for its pictogram."""
    sign = 1 if point_up else -1
    corners = np.array([(0, -1.24 * sign), (0.97, 0.62 * sign), (-0.97, 0.62 * sign)])
    for scale, colour in ((1.03, WHITE), (0.99, RED), (rng.uniform(0.62, 0.72), WHITE)):
        canvas.fill(corners * scale + np.array([0, 0.3 * sign]), colour)


def cancel(canvas: Canvas, rng: np.random.Generator) -> None:
    """The five diagonal lines that end a restriction."""
    canvas.place()
    width = rng.uniform(0.03, 0.06)
    for offset in np.linspace(-0.1, 0.1, 5):
        canvas.stroke([(0.66 + offset, -0.66 + offset), (-0.66 + offset, 0.66 + offset)], width, BLACK)


def place_symbol(canvas: Canvas, rng: np.random.Generator, y: float, zoom: float, mirror: bool = False) -> None:
    x, dy = rng.uniform(-0.02, 0.02, 2)
    canvas.place(x, y + dy, zoom * rng.uniform(0.93, 1.07), mirror, rng.uniform(0.85, 1.25))


def draw_sign(canvas: Canvas, class_id: int, rng: np.random.Generator) -> None:
    if class_id in _WARNINGS:
        triangle(canvas, rng)
        place_symbol(canvas, rng, 0.27, 0.41, class_id in _MIRRORED)
        _WARNINGS[class_id](canvas)
    elif 33 <= class_id <= 40:
        blue_disc(canvas, rng)
        place_symbol(canvas, rng, 0, 1, class_id in _MIRRORED)
        draw_arrows(canvas, class_id)
    elif class_id in (6, 32, 41, 42):
        white_disc(canvas)
        if class_id == 6:
            place_symbol(canvas, rng, 0, 1.12)
            write_limit(canvas, 80, GREY, rng)
        elif class_id != 32:
            place_symbol(canvas, rng, 0, 0.72)
            pictograms.overtaking(canvas, GREY, GREY, lorry=class_id == 42)
        cancel(canvas, rng)
    elif class_id == 12:
        for radius, colour in ((1.0, GREY), (0.96, WHITE), (0.62, GREY), (rng.uniform(0.55, 0.62), YELLOW)):
            canvas.fill(regular(4, radius), colour)
    elif class_id == 13:
        triangle(canvas, rng, point_up=False)
    elif class_id == 14:
        canvas.fill(regular(8, 1.07, 22.5), WHITE)
        canvas.fill(regular(8, 1.0, 22.5), RED)
        write(canvas, "STOP", 1.6, rng.uniform(0.6, 0.7), WHITE, rng)
    elif class_id == 17:
        red_ring(canvas, rng, RED)
        half = rng.uniform(0.13, 0.2)
        canvas.box(-0.8, -half, 0.8, half, WHITE)
    else:
        red_ring(canvas, rng)
        place_symbol(canvas, rng, 0, 1 if class_id in LIMITS else 0.64)
        if class_id in LIMITS:
            write_limit(canvas, LIMITS[class_id], BLACK, rng)
        elif class_id in (9, 10):
            pictograms.overtaking(canvas, RED, BLACK, lorry=class_id == 10)
        elif class_id == 16:
            pictograms.lorry(canvas)


def draw_arrows(canvas: Canvas, class_id: int) -> None:
    if class_id in (33, 34):
        canvas.arrow([(-0.38, 0.55), *arc(0.02, 0.18, 0.4, 0.4, 180, 270), (0.22, -0.22)], 0.22, WHITE)
    elif class_id == 35:
        canvas.arrow([(0, 0.7), (0, -0.26)], 0.24, WHITE)
    elif class_id in (36, 37):
        canvas.arrow([(-0.25, 0.68), (-0.25, -0.35)], 0.19, WHITE)
        canvas.arrow([*arc(0.15, 0.58, 0.4, 0.4, 180, 270), (0.35, 0.18)], 0.19, WHITE)
    elif class_id in (38, 39):
        canvas.arrow([(-0.46, -0.46), (0.14, 0.14)], 0.26, WHITE)
    else:
        for start in (80, 200, 320):
            canvas.arrow(arc(0, 0, 0.56, 0.56, start, start - 65), 0.14, WHITE)
