"""Boards that carry a limit's disc: those of zones, where it holds, and those at a border, where it sets nothing."""

from typing import NamedTuple

import numpy as np

from edgecaps.core.arrays import Pixels
from edgecaps.core.model.catalogue import GTSRB
from edgecaps.synthetic.drawing.canvas import BLACK, BLUE, RED, WHITE, YELLOW, Canvas, Colour, grey
from edgecaps.synthetic.drawing.design import SURROUND, Design, Rng
from edgecaps.synthetic.photograph import CANVAS_PX
from edgecaps.synthetic.subjects import places
from edgecaps.synthetic.subjects.designs import BOARD_COLOURS, Designer, ring

ZONE_KMH = (10, 20, 20, 30, 30, 30, 30, 40, 50, 70)
"""Each comes about as often as it does on real boards."""
_ZONE_WORDS = ("ZONE", "ZONE", "Zone", "ZONA", "zona", "STREFA")
_SURROUND_PX = 256
_ZOOM = 1 / SURROUND


class _Edges(NamedTuple):
    """Of a zone's board, in radii of its disc, from the disc's centre."""

    top: float
    side: float
    bottom: float


def zone(designer: Designer, kmh: int, ends: bool, rng: Rng) -> Design:
    """Draw a zone's board around its disc. The word is below the disc as in Germany, or above it as in France."""
    canvas = Canvas(_SURROUND_PX)
    is_french = rng.random() < 0.4
    word_is_above = is_french or rng.random() < 0.3
    rim = rng.uniform(1.5, 2.1) if is_french else rng.uniform(1.15, 1.45)
    line = rng.uniform(0.9, 1.5)
    side = rng.uniform(1.6, 2.1) if is_french else rng.uniform(1.15, 1.5) if word_is_above else rng.uniform(1.3, 2)
    edges = _Edges(-rim - line, side, rim) if word_is_above else _Edges(-rim, side, rim + line)
    face = YELLOW if not is_french and rng.random() < 0.1 else WHITE
    frame = RED if is_french and not ends else BLACK if rng.random() < 0.8 else face
    canvas.place(zoom=_ZOOM)
    for inset, colour in ((0, face), (0.04, frame), (0.17 if is_french else 0.11, face)):
        canvas.box(inset - edges.side, edges.top + inset, edges.side - inset, edges.bottom - inset, colour)
    word = "FINDEZONE" if is_french and ends else str(rng.choice(_ZONE_WORDS))
    canvas.place(0, _ZOOM * (edges.top + 0.65 * line if word_is_above else edges.bottom - 0.65 * line), _ZOOM)
    designer.typefaces.write(canvas, word, side * rng.uniform(1.1, 1.7), rng.uniform(0.4, 0.62), BLACK, rng)

    canvas.place(zoom=_ZOOM)
    if ends and is_french:  # one bar, which passes behind the disc
        corner = (side - 0.2) * np.array([1, -rng.uniform(0.85, 1.1)])
        canvas.stroke(np.array([-corner, corner]), rng.uniform(0.5, 0.8), BLACK)
    canvas.show(_zone_disc(designer, kmh, ends, is_french, face, rng), -1, -1, 1, 1)
    if ends and not is_french:
        _hatch(canvas, edges, rng)
    return Design.in_the_middle_of(canvas.image)


def _zone_disc(designer: Designer, kmh: int, ends: bool, is_french: bool, face: Colour, rng: Rng) -> Pixels:
    disc = Canvas(CANVAS_PX)
    ink = BLACK
    if ends and (is_french or rng.random() < 0.8):
        level = rng.uniform(70, 170)
        ink = BLACK if is_french else grey(level * rng.uniform(0.4, 1))
        for radius, colour in ((0.99, face), (rng.uniform(0.9, 0.98), grey(level)), (rng.uniform(0.66, 0.82), face)):
            disc.disc(0, 0, radius, colour)
    else:  # a few countries leave the ring red where the zone ends
        ring(disc, rng, face, may_be_bleached=not ends)
    designer.number(disc, str(kmh), ink, rng, zoom=rng.uniform(0.88, 1.05))
    return disc.image


def _hatch(canvas: Canvas, edges: _Edges, rng: Rng) -> None:
    """Draw thin lines from the board's lower left to its upper right, through the disc."""
    lines = int(rng.integers(3, 6))
    spacing = rng.uniform(0.3, 0.6) / lines
    width = spacing * rng.uniform(0.4, 0.7)
    reach = edges.side - 0.2
    slope = rng.uniform(0.85, 1.4)
    for offset in (np.arange(lines) - (lines - 1) / 2) * spacing * np.hypot(1, slope):
        left, right = max(-reach, (0.2 - edges.bottom) / slope), min(reach, (-0.2 - edges.top) / slope)
        canvas.stroke([(left, offset - slope * left), (right, offset - slope * right)], width, BLACK)


def whole_zone_board(designer: Designer, rng: Rng) -> Design:
    """The disc is the sign, so a box around all of its board is a wrong one."""
    surround = zone(designer, int(rng.choice(ZONE_KMH)), bool(rng.random() < 0.3), rng).surround_bgra
    assert surround is not None
    return Design.cut_tight(surround)


def limit_on_a_board(designer: Designer, kmh: int, rng: Rng) -> Design:
    """Draw a limit that is printed on a larger board, with a warning above it, words below it, or both."""
    canvas = Canvas(_SURROUND_PX)
    canvas.place(zoom=_ZOOM)
    face = BOARD_COLOURS[rng.integers(len(BOARD_COLOURS))]
    ink = WHITE if face == BLUE else BLACK
    has_warning = rng.random() < 0.45
    lines = int(rng.integers(0 if has_warning else 1, 3))
    side = rng.uniform(1.1, 1.7)
    top = -rng.uniform(1.1, 1.5) - 2.1 * has_warning
    bottom = rng.uniform(1.1, 1.3) + 0.7 * lines
    canvas.box(-side, top, side, bottom, (face, ink, WHITE)[rng.integers(3)])
    canvas.box(0.08 - side, top + 0.08, side - 0.08, bottom - 0.08, face)
    if has_warning:
        warnings = [sign for sign in GTSRB if sign.shape == "triangle"]
        canvas.show(designer.sign(warnings[rng.integers(len(warnings))], rng).image_bgra, -1.05, -3.05, 1.05, -1.1)
    canvas.show(designer.limit(kmh, rng).image_bgra, -1, -1, 1, 1)
    for line in range(lines):
        canvas.place(0, _ZOOM * (1.42 + 0.7 * line), _ZOOM)
        designer.typefaces.write_name(canvas, side * rng.uniform(1, 1.7), rng.uniform(0.3, 0.55), ink, rng)
    return Design.in_the_middle_of(canvas.image)


def border_board(designer: Designer, rng: Rng) -> Design:
    """Draw a country's general limits: a row each for towns, open roads and motorways, with a symbol and a number."""
    canvas = Canvas(_SURROUND_PX)
    rows = int(rng.integers(3, 5))
    aspect = rng.uniform(0.55, 0.68) * 4 / (rows + 1)
    canvas.box(-1, -1, 1, 1, WHITE)
    canvas.box(-0.96, -0.98, 0.96, 0.98, BLUE)
    pitch = 1.9 / (rows + 0.9)
    canvas.place(0, -0.97 + pitch / 2)
    designer.typefaces.write_name(canvas, rng.uniform(0.4, 1.2), pitch / 2, WHITE, rng)
    for row in range(rows):
        top = -0.95 + pitch * (row + 0.9)
        canvas.place()
        canvas.show(
            _border_row(designer, row, 1.64 * aspect / (0.88 * pitch), rng), -0.82, top, 0.82, top + 0.88 * pitch
        )
    return Design(canvas.image, aspect)


def border_row(designer: Designer, rng: Rng) -> Design:
    """Draw one row of a border board. Its symbol is a town's or a motorway's sign only when it stands alone."""
    aspect = rng.uniform(1.9, 2.5)
    return Design(_border_row(designer, int(rng.integers(3)), aspect, rng), aspect, backing=BLUE)


def _border_row(designer: Designer, row: int, aspect: float, rng: Rng) -> Pixels:
    canvas, symbol, disc = Canvas(CANVAS_PX), Canvas(CANVAS_PX), Canvas(CANVAS_PX)
    canvas.box(-1, -1, 1, 1, WHITE)
    if row < 2:
        places.skyline(symbol, -0.7, 0.7, WHITE, rng)
        if row == 1:
            symbol.stroke([(-0.7, 0.85), (0.7, -0.85)], 0.14, RED)
    canvas.show(symbol.image if row < 2 else places.motorway(False, rng).image_bgra, -0.9, -0.8, -0.05, 0.8)
    ring(disc, rng, WHITE)
    designer.number(disc, str(rng.choice(((50,), (80, 90, 100), (110, 120, 130))[min(row, 2)])), BLACK, rng)
    radius = rng.uniform(0.7, 0.88)
    canvas.show(disc.image, 0.52 - radius / aspect, -radius, 0.52 + radius / aspect, radius)
    return canvas.image
