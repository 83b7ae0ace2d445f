"""Signs and boards that are most easily taken for a limit or a town's sign, and are neither."""

import string

import numpy as np

from edgecaps.core.model.catalogue import CATALOGUE, LIMITS
from edgecaps.synthetic.drawing import pictograms
from edgecaps.synthetic.drawing.canvas import (
    BLACK,
    BLUE,
    GREEN,
    RED,
    WHITE,
    YELLOW,
    Canvas,
    Colour,
    any_colour,
    arc,
    regular,
)
from edgecaps.synthetic.drawing.design import SURROUND, Design, Rng
from edgecaps.synthetic.photograph import CANVAS_PX
from edgecaps.synthetic.subjects import signs
from edgecaps.synthetic.subjects.designs import BOARD_COLOURS, Designer, cross_out, ring

OTHER_NUMBERS = (0, 2, 3, 4, 6, 7, 8, 9, 12, 35, 35, 45, 45, 55, 55, 65, 75, 85, 95, 105, 115, 125, 150, 160, 180, 200)
"""Numbers that are no limit of the catalogue. Those that real signs show come twice."""
_TONNES = ("2", "3", "5", "6", "8", "3,5", "5,5", "7,5", "12", "13", "16", "18", "24", "35", "49", "55")
_ROUND_TONNES = ("5", "10", "15", "20", "25", "30", "40", "50", "60")
"""Only their unit tells these from a speed limit, so they come as often as all the others."""
_METRES = ("2", "3", "3", "4", "4", "4", "5", "5", "2,2", "2.5", "3,5", "3,8", "4.0", "4.2", "4.5", "5.0", "10")
_SHIELD = ((-0.7, -0.9), (-0.35, -0.78), (0, -0.92), (0.35, -0.78), (0.7, -0.9), (0.92, -0.6), (0.78, -0.25))
_SHIELD_FOOT = ((0.92, 0.35), (0.65, 0.72), (0, 0.95), (-0.65, 0.72), (-0.92, 0.35), (-0.78, -0.25), (-0.92, -0.6))


def measure(designer: Designer, canvas: Canvas, colour: Colour, rng: Rng) -> None:
    """Write what a limit on weight, axle load, height or width shows inside its ring."""
    kind = rng.choice(["weight", "axle", "height", "width"], p=[0.58, 0.08, 0.26, 0.08])
    is_mass = kind in ("weight", "axle")
    text = str(rng.choice((_TONNES, _ROUND_TONNES)[rng.integers(2)] if is_mass else _METRES))
    zoom, y = (1, 0) if kind == "weight" else (0.72, -0.3) if kind == "axle" else (rng.uniform(0.72, 1.05), 0)
    width = {1: 0.48, 2: 0.88, 3: 0.92}[len(text)] * rng.uniform(0.85, 1.15) * zoom
    height, gap = rng.uniform(0.55, 0.82) * zoom, rng.uniform(0.02, 0.12)
    unit_height = height * (rng.uniform(0.3, 0.75) if is_mass else rng.uniform(0.35, 0.7))
    unit_width = unit_height * rng.uniform(0.38, 0.6) if is_mass else rng.uniform(0.25, 0.52)
    left = -(width + gap + unit_width) / 2 + rng.uniform(-0.02, 0.1)
    canvas.place(left + width / 2, y)
    designer.typefaces.write(canvas, text, width, height, colour, rng)
    canvas.place(left + width + gap + unit_width / 2, y + (height - unit_height) / 2)
    designer.typefaces.write(
        canvas, str(rng.choice(list("tttT"))) if is_mass else "m", unit_width, unit_height, colour, rng
    )
    canvas.place()
    for side in (1, -1):
        tip = np.array([(-0.24, 0.72), (0.24, 0.72), (0, rng.uniform(0.38, 0.55))]) * side
        if kind == "axle":
            canvas.box(0.32 * side, 0.12, 0.47 * side, 0.55, colour)
            canvas.box(0, 0.29, 0.4 * side, 0.38, colour)
        elif not is_mass:
            canvas.fill(tip if kind == "height" else tip[:, ::-1] * (1.1, 0.8), colour)


def measure_sign(designer: Designer, rng: Rng) -> Design:
    canvas = Canvas(CANVAS_PX)
    ring(canvas, rng, YELLOW if rng.random() < 0.08 else WHITE, may_be_bleached=True)
    measure(designer, canvas, BLACK, rng)
    return Design(canvas.image)


def other_number(designer: Designer, rng: Rng) -> Design:
    """Draw a number that is no limit: a minimum or advised speed, or a road's number."""
    canvas = Canvas(CANVAS_PX)
    number = str(LIMITS[rng.integers(len(LIMITS))].kmh)
    kind = rng.random()
    board = (None, None, GREEN, GREEN, BLUE, WHITE)[rng.integers(6)]
    if kind < 0.65:
        signs.blue_disc(canvas, rng)
        is_underlined = rng.random() < 0.45
        designer.number(canvas, number, WHITE, rng, y=-0.1 * is_underlined, zoom=rng.uniform(0.95, 1.25))
        canvas.place()
        if is_underlined and rng.random() < 0.5:
            canvas.fill(arc(0, 0, 0.93, 0.93, 35, 145), WHITE)
        elif is_underlined:
            canvas.box(-0.65, 0.5, 0.65, rng.uniform(0.58, 0.78), WHITE)
        elif rng.random() < 0.3:
            canvas.stroke([(-0.62, 0.62), (0.62, -0.62)], 0.16, RED)
        return Design(canvas.image, backing=board)
    if kind < 0.78:  # a junction's number, in a thin white ring on a motorway's board
        ground = BLUE if rng.random() < 0.7 else GREEN
        canvas.disc(0, 0, 0.99, WHITE)
        canvas.disc(0, 0, rng.uniform(0.86, 0.93), ground)
        designer.number(canvas, str(rng.integers(1, 100)), WHITE, rng, zoom=rng.uniform(1, 1.25))
        return Design(canvas.image, backing=ground)
    face, ink = ((BLUE, WHITE), (YELLOW, BLACK), (WHITE, BLACK), (RED, WHITE))[rng.integers(4)]
    signs.board(canvas, face, ink)
    designer.number(canvas, number, ink, rng, zoom=rng.uniform(1, 1.4))
    return Design(canvas.image, rng.uniform(1, 1.6))


def logo(designer: Designer, rng: Rng) -> Design:
    """Draw a word in a ring or on a disc, as shops, filling stations and customs posts show."""
    canvas, ring = Canvas(CANVAS_PX), (RED, BLUE, BLACK, any_colour(rng))[rng.integers(4)]
    canvas.disc(0, 0, 0.99, ring)
    canvas.disc(0, 0, rng.uniform(0.72, 0.92), WHITE if rng.random() < 0.75 else any_colour(rng))
    ink = (RED, BLUE, BLACK, any_colour(rng))[rng.integers(4)]
    designer.typefaces.write_name(canvas, rng.uniform(1.1, 1.45), rng.uniform(0.35, 0.65), ink, rng)
    return Design(canvas.image, backing=WHITE if rng.random() < 0.3 else None)


def notice(designer: Designer, rng: Rng) -> Design:
    """Draw lines of small text, all of one size, or a part of a larger board. A town's sign has one large name."""
    canvas = Canvas(CANVAS_PX)
    face, ink = ((YELLOW, BLACK), (WHITE, BLACK), ((20, 140, 245), BLACK), (BLUE, WHITE))[
        rng.choice([0, 0, 1, 1, 2, 3])
    ]
    signs.board(canvas, face, ink if face == WHITE or rng.random() < 0.3 else face)
    is_part = rng.random() < 0.5
    rows, x = int(rng.integers(2, 5) if is_part else rng.integers(3, 7)), rng.choice([-0.5, 0.5]) * is_part
    for y in (np.arange(rows) + 0.5) / rows * 1.8 - 0.9 + rng.uniform(-0.3, 0.3) * is_part:
        canvas.place(x * rng.uniform(0.7, 1.3), y)
        designer.typefaces.write_name(canvas, rng.uniform(0.9, 1.6) + 0.6 * is_part, 0.85 / rows, ink, rng)
    return Design(canvas.image, rng.uniform(0.7, 1.6))


def direction_board(designer: Designer, rng: Rng) -> Design:
    """Draw place names with arrows, distances or road numbers, which a town's sign never has."""
    canvas = Canvas(CANVAS_PX)
    face, ink = ((YELLOW, BLACK), (BLUE, WHITE), (WHITE, BLACK), (GREEN, WHITE))[rng.choice([0, 0, 0, 1, 2, 3])]
    signs.board(canvas, face, ink)
    rows = int(rng.integers(1, 6))
    for y in (np.arange(rows) + 0.5) / rows * 1.7 - 0.85:
        side, height, row_ink = float(rng.choice([-1, 1])), min(0.42, 1.0 / rows), ink
        canvas.place(0, y)
        if rows > 1 and rng.random() < 0.25:
            inset, row_ink = ((WHITE, BLACK), (BLUE, WHITE))[rng.integers(2)]
            canvas.box(-0.85, -0.75 * height, 0.85, 0.75 * height, inset)
        canvas.place(0.66 * side, y, min(height, 0.28), mirror=side < 0)
        canvas.arrow([(0, 0.9), (0, -0.3)] if rng.random() < 0.5 else [(-0.9, 0), (0.2, 0)], 0.36, row_ink)
        canvas.place(-0.2 * side, y)
        designer.typefaces.write_name(canvas, rng.uniform(0.7, 1.2), height, row_ink, rng)
    return Design(canvas.image, rng.uniform(0.9, 2.2))


def _number_or_letters(rng: Rng) -> str:
    if rng.random() < 0.75:
        return str(LIMITS[rng.integers(len(LIMITS))].kmh)
    return "".join(rng.choice(list(string.ascii_uppercase + "SSODB25"), rng.integers(1, 3)))


def number_without_a_disc(designer: Designer, rng: Rng) -> Design:
    """Draw digits or letters as walls, shop fronts, shields and lit displays show them.

    Dark digits on a pale disc are left out, since that is a bleached limit.
    """
    canvas = Canvas(CANVAS_PX)
    light = WHITE if rng.random() < 0.6 else any_colour(rng)
    dark = BLACK if rng.random() < 0.6 else any_colour(rng)
    kind = rng.random()
    if kind < 0.2:
        canvas.disc(0, 0, 0.99, dark)
        designer.number(canvas, _number_or_letters(rng), WHITE, rng, zoom=rng.uniform(1, 1.4))
        return Design(canvas.image)
    if kind < 0.3:
        canvas.fill([*_SHIELD, *_SHIELD_FOOT], WHITE)
        designer.number(canvas, _number_or_letters(rng), BLACK, rng, zoom=rng.uniform(0.95, 1.35))
        return Design(canvas.image, backing=BLACK)
    if kind < 0.6:  # only its straight edges tell a pale board from a bleached disc
        board = Canvas(SURROUND * CANVAS_PX // 2)
        board.place(zoom=1 / SURROUND)
        half_width, half_height = rng.uniform(0.85, 1.8), rng.uniform(0.7, 1.25)
        board.box(-half_width, -half_height, half_width, half_height, WHITE)
        designer.number(board, _number_or_letters(rng), BLACK, rng, zoom=rng.uniform(0.55, 1.4) / SURROUND)
        return Design.in_the_middle_of(board.image)
    face, ink = (light, dark) if rng.random() < 0.65 else (dark, light)
    canvas.box(-1, -1, 1, 1, face)
    designer.number(canvas, _number_or_letters(rng), ink, rng, zoom=rng.uniform(1, 2))
    return Design(canvas.image, backing=None if rng.random() < 0.3 else face)


def pedestrian_crossing(designer: Designer, rng: Rng) -> Design:
    """Draw a pale triangle on a blue square. A detector often boxes the triangle alone, which looks like a warning."""
    canvas = Canvas(SURROUND * CANVAS_PX // 2)
    canvas.place(zoom=1 / SURROUND)
    half = rng.uniform(1.15, 1.35)
    if rng.random() < 0.35:
        canvas.fill(regular(4, half * rng.uniform(1.65, 1.95), 45), BOARD_COLOURS[rng.integers(len(BOARD_COLOURS))])
    canvas.fill(regular(4, half * 1.47, 45), WHITE)
    canvas.fill(regular(4, half * 1.41, 45), tuple(np.array(BLUE) * rng.uniform(0.3, 1.3)))
    canvas.fill([(0, -0.98), (1, 0.9), (-1, 0.9)], WHITE if rng.random() < 0.85 else YELLOW)
    if rng.random() < 0.75:  # the stripes of the crossing, seen along the road or across it
        for x in np.linspace(-0.6, 0.6, rng.integers(3, 6)):
            canvas.stroke([(0.7 * x, rng.uniform(0.35, 0.55)), (x, 0.78)], rng.uniform(0.07, 0.15), BLACK)
    else:
        for y in (0.45, 0.75):
            canvas.stroke([(-0.6, y), (0.6, y)], 0.05, BLACK)
    canvas.place(0, 0.22 / SURROUND, rng.uniform(0.45, 0.62) / SURROUND, bool(rng.integers(2)), rng.uniform(0.9, 1.4))
    pictograms.person(canvas)
    return Design.in_the_middle_of(canvas.image) if rng.random() < 0.6 else Design.cut_tight(canvas.image)


def taped_board(designer: Designer, rng: Rng) -> Design:
    """Draw a town's, a motorway's or a play street's board that is out of force."""
    boards = [sign for sign in CATALOGUE if sign.is_board]
    design = designer.sign(boards[rng.integers(len(boards))], rng)
    canvas = Canvas(CANVAS_PX)
    canvas.image = design.image_bgra
    cross_out(canvas, rng, is_board=True)
    return design


def word_on_red(designer: Designer, rng: Rng) -> Design:
    """Draw a maker's or a shop's logo, which has a stop sign's colours."""
    canvas = Canvas(CANVAS_PX)
    shapes = (regular(40, 0.99), regular(4, 1.35, 45), regular(4, 1), regular(6, 1), regular(5, 1, -90))
    canvas.fill(shapes[rng.choice([0, 0, 1, 1, 2, 3, 4])], RED)
    if rng.random() < 0.6:
        designer.typefaces.write_name(canvas, rng.uniform(1, 1.6), rng.uniform(0.35, 0.8), WHITE, rng)
    else:
        for _ in range(rng.integers(1, 4)):
            canvas.stroke(rng.uniform(-0.65, 0.65, (rng.integers(3, 6), 2)), rng.uniform(0.08, 0.22), WHITE)
    return Design(canvas.image)


def name_board(designer: Designer, rng: Rng) -> Design:
    """Draw one name in the colours of streets, rivers, sights and plates."""
    canvas = Canvas(CANVAS_PX)
    brown = (40, 70, 120)
    styles = [(WHITE, BLACK, BLACK)] * 4 + [(BLUE, WHITE, WHITE)] * 2 + [(GREEN, WHITE, WHITE), (brown, WHITE, WHITE)]
    styles += [(WHITE, WHITE, BLACK), (WHITE, WHITE, RED), (YELLOW, RED, BLACK), (RED, WHITE, WHITE)]
    face, edge, ink = styles[rng.integers(len(styles))]
    signs.board(canvas, face, edge)
    aspect = rng.uniform(1.4, 3)
    for y, height in ((0, rng.uniform(0.4, 0.9)),) if rng.random() < 0.6 else ((-0.38, 0.5), (0.38, 0.5)):
        canvas.place(0, y)
        designer.typefaces.write_name(canvas, rng.uniform(1.1, 1.7), height, ink, rng, 0.7 * aspect)
    return Design(canvas.image, aspect)
