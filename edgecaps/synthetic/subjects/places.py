"""The boards that begin and end a town, a motorway or a play street, as the countries of the EU draw them."""

import itertools

import numpy as np

from edgecaps.synthetic.drawing import pictograms
from edgecaps.synthetic.drawing.canvas import BLACK, BLUE, GREEN, RED, WHITE, YELLOW, Canvas, Colour
from edgecaps.synthetic.drawing.design import Design, Rng
from edgecaps.synthetic.drawing.typefaces import Typefaces
from edgecaps.synthetic.photograph import CANVAS_PX
from edgecaps.synthetic.subjects import signs

TOWN_BOARDS = ("AT", "BE", "DE", "DK", "EE", "ES", "FI", "FR", "HR", "LU", "PL", "SE", "SI")
"""The countries whose towns begin with a board that `town` draws.

The others have a bare name on white or blue, which cannot be told from a street's, a river's or a plate.
"""
_GERMAN_LINES = (
    ((0.0, 0.5),),
    ((-0.28, 0.45), (0.42, 0.24)),
    ((-0.4, 0.42), (0.2, 0.22), (0.55, 0.22)),
    ((-0.58, 0.22), (-0.08, 0.42), (0.52, 0.22)),
    ((-0.5, 0.36), (0.02, 0.3), (0.55, 0.3)),
)
"""The ways in which a German board is laid out: each line's place and height."""


def town(typefaces: Typefaces, ends: bool, rng: Rng) -> Design:
    canvas = Canvas(CANVAS_PX)
    style = rng.random()
    if style < 0.35:
        _german_town(canvas, typefaces, ends, rng)
        return Design(canvas.image, 1.5)
    if style < 0.68:  # Belgium, Denmark, Estonia, Poland and Sweden on white, and Finland on yellow
        face = YELLOW if rng.random() < 0.3 else WHITE
        signs.board(canvas, face, BLACK if rng.random() < 0.7 else face)
        has_name = rng.random() < 0.3
        if has_name:
            canvas.place(0, -0.52)
            typefaces.write_name(canvas, rng.uniform(0.9, 1.6), rng.uniform(0.35, 0.5), BLACK, rng)
        skyline(canvas, -0.1 if has_name else rng.uniform(-0.85, -0.55), rng.uniform(0.55, 0.92), face, rng)
        aspect = rng.uniform(1.3, 1.9) if has_name else rng.uniform(1.5, 2.5)
    else:
        # Red frames are French and Spanish, blue ones Austrian, and yellow is Croatia's, Slovenia's and Luxembourg's.
        styles = [(WHITE, RED, BLACK)] * 3 + [(WHITE, BLUE, BLACK), (YELLOW, BLACK, BLACK)]
        if ends:  # a red bar makes any name the end of a town
            styles += [(WHITE, BLACK, BLACK)] * 4 + [(BLUE, WHITE, WHITE)]
        aspect = _named_town(canvas, typefaces, *styles[rng.integers(len(styles))], rng)
    if ends:
        _red_bar(canvas, rng.uniform(0.09, 0.28), rng)
    return Design(canvas.image, aspect)


def skyline(canvas: Canvas, top: float, ground: float, face: Colour, rng: Rng) -> None:
    """Draw a row of black houses, among which one spire reaches `top`."""
    canvas.place()
    half = rng.uniform(0.8, 0.94)
    height = ground - top
    edges = np.linspace(-half, half, rng.integers(6, 12))
    edges[1:-1] += rng.normal(0, 0.03, len(edges) - 2)
    spire = rng.integers(1, len(edges) - 2)
    for at, (left, right) in enumerate(itertools.pairwise(edges)):
        eaves = ground - height * (rng.uniform(0.35, 0.65) if at == spire else rng.uniform(0.15, 0.55))
        ridge = top if at == spire else eaves - height * rng.choice([0, rng.uniform(0.05, 0.2)])
        canvas.fill(
            [(left, ground), (left, eaves), ((left + right) / 2, ridge), (right, eaves), (right, ground)], BLACK
        )
        if rng.random() < 0.08:
            canvas.box(left + 0.06, eaves + 0.08, right - 0.06, eaves + 0.16, face)


def _named_town(canvas: Canvas, typefaces: Typefaces, face: Colour, edge: Colour, ink: Colour, rng: Rng) -> float:
    aspect = rng.uniform(1.5, 3.4)
    frame = rng.uniform(0.14, 0.26) if edge in (RED, BLUE) else rng.uniform(0.04, 0.09)
    canvas.box(-0.99, -0.99, 0.99, 0.99, face)
    canvas.box(-0.97, -0.95, 0.97, 0.95, edge)
    canvas.box(frame / aspect - 0.97, frame - 0.95, 0.97 - frame / aspect, 0.95 - frame, face)
    for y, height in ((0, 0.65),) if rng.random() < 0.6 else ((-0.33, 0.45), (0.35, rng.uniform(0.25, 0.45))):
        canvas.place(0, y)
        typefaces.write_name(canvas, rng.uniform(1, 1.6), height * rng.uniform(0.8, 1.2), ink, rng, 0.7 * aspect)
    return aspect


def _german_town(canvas: Canvas, typefaces: Typefaces, ends: bool, rng: Rng) -> None:
    signs.board(canvas, YELLOW, BLACK)
    lines = [(0.45, 0.42)] if ends else list(_GERMAN_LINES[rng.integers(len(_GERMAN_LINES))])
    if ends:
        canvas.stroke([(-0.93, 0), (0.93, 0)], 0.05, BLACK)
        if rng.random() < 0.85:  # the next town, and how far it is
            if rng.random() < 0.25:
                canvas.box(-0.9, -0.9, 0.9, -0.04, WHITE)
            canvas.arrow([(0.72, -0.2), (0.72, -0.62)], 0.06, BLACK)
            lines += [(-0.58, 0.32), (-0.2, 0.15)]
    for y, height in lines:
        narrow = ends and y < 0
        canvas.place(-0.12 * narrow, y + rng.uniform(-0.03, 0.03))
        width = rng.uniform(0.8, 1.25 if narrow else 1.7) * (0.4 if height < 0.2 else 1)
        typefaces.write_name(canvas, width, height * rng.uniform(0.85, 1.15), BLACK, rng)
    if ends:
        signs.strike_through(canvas, top=0.06)


def _red_bar(canvas: Canvas, width: float, rng: Rng) -> None:
    """It rises to the right, but in Spain and a few others it may fall."""
    canvas.place(mirror=bool(rng.random() < 0.08))
    reach = rng.uniform(0.8, 0.92)
    canvas.stroke([(-reach, 0.87), (reach, -0.87)], width, (rng.uniform(20, 90), rng.uniform(20, 80), 220))


def _coloured_board(face: Colour, rng: Rng) -> Canvas:
    canvas = Canvas(CANVAS_PX)
    blue, green, red = np.array(face) * rng.uniform(0.7, 1.3, 3)
    signs.board(canvas, (blue, green, red), WHITE if rng.random() < 0.6 else (blue, green, red))
    return canvas


def motorway(ends: bool, rng: Rng) -> Design:
    """Draw two carriageways under a bridge, on blue or green, in any country's proportions."""
    canvas = _coloured_board(BLUE if rng.random() < 0.6 else GREEN, rng)
    canvas.place(zoom=rng.uniform(0.7, 0.95))
    deck, foot, gap = rng.uniform(-0.3, 0), rng.uniform(0.5, 0.8), rng.uniform(0.04, 0.1)
    for side in (1, -1):
        lane = [(gap, -0.95), (rng.uniform(0.18, 0.26), -0.95), (foot, 0.95), (gap + 0.04, 0.95)]
        canvas.fill(np.array(lane) * (side, 1), WHITE)
        canvas.box(0.6 * side, deck, 0.76 * side, deck + rng.uniform(0.15, 0.32), WHITE)
    blue, green, red = canvas.image[CANVAS_PX // 2, CANVAS_PX // 16, :3].tolist()
    canvas.box(-0.55, deck - 0.15, 0.55, deck + 0.2, (blue, green, red))
    canvas.box(-0.92, deck - 0.08, 0.92, deck + 0.08, WHITE)
    if ends:
        _red_bar(canvas, rng.uniform(0.13, 0.3), rng)
    return Design(canvas.image, rng.uniform(0.62, 1))


def play_street(ends: bool, rng: Rng) -> Design:
    """Draw people, a ball, a house and a car, which each country arranges in its own way."""
    canvas = _coloured_board(BLUE, rng)
    is_mirrored = bool(rng.random() < 0.5)
    side = -1 if is_mirrored else 1
    canvas.place(0.5 * side, rng.uniform(-0.55, -0.3), rng.uniform(0.3, 0.45))
    canvas.fill([(-1.1, -0.2), (0, -1), (1.1, -0.2)], WHITE)
    canvas.stroke([(-0.8, -0.2), (-0.8, 0.9), (0.8, 0.9), (0.8, -0.2)], rng.uniform(0.15, 0.4), WHITE)
    canvas.place(rng.uniform(-0.55, -0.1) * side, rng.uniform(-0.65, -0.5), rng.uniform(0.5, 0.75))
    if rng.random() < 0.8:
        pictograms.car(canvas, 0, WHITE)
    else:
        canvas.disc(0, 0, 0.42, WHITE)
        canvas.stroke([(0, 0), (0, 1)], 0.1, WHITE)
    for x, size in ((-0.55, rng.uniform(0.4, 0.62)), (0.15, rng.uniform(0.28, 0.42)), (0.6, 0.3))[: rng.integers(2, 4)]:
        canvas.place(x * side + rng.normal(0, 0.06), 0.8 - size, size, mirror=bool(rng.random() < 0.5))
        pictograms.person(canvas, colour=WHITE)
    canvas.place()
    canvas.disc(rng.uniform(-0.25, 0.4) * side, 0.75, 0.06, WHITE)
    if ends:
        _red_bar(canvas, rng.uniform(0.12, 0.36), rng)
    return Design(canvas.image, rng.uniform(0.9, 1.6))
