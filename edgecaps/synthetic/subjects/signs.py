"""The catalogue's signs in their German design, drawn with small random differences."""

from collections.abc import Callable
from functools import partial

import numpy as np

from edgecaps.core.model.catalogue import CATALOGUE, LIMITS, UNREADABLE_LIMIT, Shape, SignType
from edgecaps.synthetic.drawing import pictograms
from edgecaps.synthetic.drawing.canvas import BLACK, BLUE, GREY, RED, WHITE, YELLOW, Canvas, Colour, paste, regular
from edgecaps.synthetic.drawing.lettering import write, write_limit
from edgecaps.synthetic.subjects.covers import over_the_number

Drawing = Callable[[Canvas, np.random.Generator], None]
Pictogram = Callable[[Canvas], None]

_TOWNS = ("HOPSTEN", "OSTEN", "SOEST", "ZEUTHEN")
"""Our own lettering has the letters for these."""


def red_ring(canvas: Canvas, rng: np.random.Generator, face: Colour = WHITE) -> None:
    canvas.disc(0, 0, 0.99, WHITE)
    canvas.disc(0, 0, rng.uniform(0.94, 0.99), RED)
    canvas.disc(0, 0, rng.uniform(0.7, 0.8), face)


def blue_disc(canvas: Canvas, rng: np.random.Generator) -> None:
    canvas.disc(0, 0, 0.99, WHITE)
    canvas.disc(0, 0, rng.uniform(0.92, 0.98), BLUE)


def white_disc(canvas: Canvas, rng: np.random.Generator) -> None:
    canvas.disc(0, 0, 0.99, GREY)
    canvas.disc(0, 0, 0.95, WHITE)


def triangle(canvas: Canvas, rng: np.random.Generator, point_up: bool = True) -> None:
    """Draw a red triangle with a white face."""
    sign = 1 if point_up else -1
    corners = np.array([(0, -1.24 * sign), (0.97, 0.62 * sign), (-0.97, 0.62 * sign)])
    for scale, colour in ((1.03, WHITE), (0.99, RED), (rng.uniform(0.62, 0.72), WHITE)):
        canvas.fill(corners * scale + np.array([0, 0.3 * sign]), colour)


def cancel(canvas: Canvas, rng: np.random.Generator) -> None:
    """Draw the five diagonal lines that end a restriction."""
    canvas.place()
    width = rng.uniform(0.03, 0.06)
    for offset in np.linspace(-0.1, 0.1, 5):
        canvas.stroke([(0.66 + offset, -0.66 + offset), (-0.66 + offset, 0.66 + offset)], width, BLACK)


def place_symbol(canvas: Canvas, rng: np.random.Generator, y: float, zoom: float, mirror: bool = False) -> None:
    x, dy = rng.uniform(-0.02, 0.02, 2)
    canvas.place(x, y + dy, zoom * rng.uniform(0.93, 1.07), mirror, rng.uniform(0.85, 1.25))


def board(canvas: Canvas, face: Colour, edge: Colour) -> None:
    """Fill the canvas with a board. One that is not square gets its width from whoever shows it."""
    canvas.place()
    for half, colour in ((0.99, face), (0.96, edge), (0.91, face)):
        canvas.box(-half, -half, half, half, colour)


def strike_through(canvas: Canvas, top: float = -0.9) -> None:
    """Draw the red diagonal that ends what a board began."""
    canvas.place()
    canvas.stroke([(-0.87, 0.87), (0.87, top)], 0.15, RED)


def _diamond(canvas: Canvas, rng: np.random.Generator) -> None:
    for radius, colour in ((1.0, GREY), (0.96, WHITE), (0.62, GREY), (rng.uniform(0.55, 0.62), YELLOW)):
        canvas.fill(regular(4, radius), colour)


def _stop(canvas: Canvas, rng: np.random.Generator) -> None:
    canvas.fill(regular(8, 1.07, 22.5), WHITE)
    canvas.fill(regular(8, 1.0, 22.5), RED)
    write(canvas, "STOP", 1.6, rng.uniform(0.6, 0.7), WHITE, rng)


def _no_entry(canvas: Canvas, rng: np.random.Generator) -> None:
    red_ring(canvas, rng, RED)
    half = rng.uniform(0.13, 0.2)
    canvas.box(-0.8, -half, 0.8, half, WHITE)


def _town(canvas: Canvas, rng: np.random.Generator, ends: bool = False) -> None:
    board(canvas, YELLOW, BLACK)
    for y, width, height in ((-0.42, 1.3, 0.4), (0.45, 1.4, 0.45)) if ends else ((-0.25, 1.5, 0.5), (0.45, 1.2, 0.24)):
        canvas.place(0, y)
        write(canvas, str(rng.choice(_TOWNS)), width, height, BLACK, rng)
    if ends:
        canvas.place()
        canvas.stroke([(-0.93, 0), (0.93, 0)], 0.05, BLACK)
        strike_through(canvas, top=0.06)


def _blue_board(canvas: Canvas, rng: np.random.Generator, pictogram: Pictogram, ends: bool = False) -> None:
    board(canvas, BLUE, WHITE)
    place_symbol(canvas, rng, 0, 0.8)
    pictogram(canvas)
    if ends:
        strike_through(canvas)


_BLANKS: dict[Shape, tuple[Drawing, float, float]] = {
    "ring": (red_ring, 0, 0.64),
    "white_disc": (white_disc, 0, 0.72),
    "blue_disc": (blue_disc, 0, 1),
    "triangle": (triangle, 0.27, 0.41),
}
"""For each shape that carries a symbol: how to draw it empty, and the symbol's height and size on it."""

_PICTOGRAMS: dict[str, Pictogram] = {
    "no overtaking": partial(pictograms.overtaking, left=RED, right=BLACK, lorry=False),
    "no overtaking by trucks": partial(pictograms.overtaking, left=RED, right=BLACK, lorry=True),
    "end of no overtaking": partial(pictograms.overtaking, left=GREY, right=GREY, lorry=False),
    "end of no overtaking by trucks": partial(pictograms.overtaking, left=GREY, right=GREY, lorry=True),
    "end of all restrictions": pictograms.nothing,
    "no vehicles": pictograms.nothing,
    "no trucks": pictograms.lorry,
    "priority at next junction": pictograms.crossing_with_priority,
    "danger": pictograms.exclamation_mark,
    "bend to the left": pictograms.bend,
    "double bend": pictograms.double_bend,
    "uneven road": pictograms.bumps,
    "slippery road": pictograms.skid,
    "road narrows on the right": pictograms.narrowing,
    "road works": pictograms.road_worker,
    "traffic signals": pictograms.signals,
    "pedestrians": pictograms.person,
    "children": pictograms.children,
    "cyclists": pictograms.bicycle,
    "snow or ice": pictograms.snowflake,
    "wild animals": pictograms.deer,
    "turn right ahead": pictograms.turn_right,
    "ahead only": pictograms.ahead,
    "ahead or right": pictograms.ahead_or_right,
    "keep right": pictograms.keep_right,
    "roundabout": pictograms.roundabout,
}
"""By label. A sign that is the mirror image of one of these, or that shows its km/h, needs no entry."""

_WHOLE_SIGNS: dict[str, Drawing] = {
    "priority road": _diamond,
    "give way": partial(triangle, point_up=False),
    "stop": _stop,
    "no entry": _no_entry,
    "town": _town,
    "end of town": partial(_town, ends=True),
    "motorway": partial(_blue_board, pictogram=pictograms.motorway),
    "end of motorway": partial(_blue_board, pictogram=pictograms.motorway, ends=True),
    "play street": partial(_blue_board, pictogram=pictograms.play_street),
    "end of play street": partial(_blue_board, pictogram=pictograms.play_street, ends=True),
}
"""By label, the signs that are more than a symbol on a common shape."""


def draw_sign(canvas: Canvas, sign: SignType, rng: np.random.Generator) -> None:
    """Draw a sign so that it fills the canvas. Raises KeyError for a row of the catalogue that has no drawing."""
    if sign == UNREADABLE_LIMIT:
        draw_sign(canvas, LIMITS[rng.integers(len(LIMITS))], rng)
        paste(canvas.image, over_the_number(canvas.size, rng) * (canvas.image[..., 3:] / 255), 0, 0)
        return
    if sign.label in _WHOLE_SIGNS:
        _WHOLE_SIGNS[sign.label](canvas, rng)
        return
    draw_blank, y, zoom = _BLANKS[sign.shape]
    draw_blank(canvas, rng)
    is_ending = sign.shape == "white_disc"
    if sign.kmh is not None:
        place_symbol(canvas, rng, 0, 1.12 if is_ending else 1)
        write_limit(canvas, sign.kmh, GREY if is_ending else BLACK, rng)
    else:
        original = sign if sign.label in _PICTOGRAMS or sign.mirror_id is None else CATALOGUE[sign.mirror_id]
        place_symbol(canvas, rng, y, zoom, mirror=original is not sign)
        _PICTOGRAMS[original.label](canvas)
    if is_ending:
        cancel(canvas, rng)
