"""Things that are no sign of the catalogue but come close: other signs, backs, lights and faces."""

from collections.abc import Sequence

import numpy as np

from edgecaps.core.arrays import Floats
from edgecaps.core.catalogue import BY_LABEL
from edgecaps.data.drawn import pictograms, signs
from edgecaps.data.drawn.canvas import BLACK, BLUE, GREEN, RED, WHITE, YELLOW, Canvas, Colour, arc, regular
from edgecaps.data.drawn.lettering import CHARACTERS, write
from edgecaps.data.drawn.signs import Drawing


def draw_other_sign(canvas: Canvas, rng: np.random.Generator) -> None:
    """Draw a sign that differs from one of the catalogue only in its symbol or a detail."""
    _draw_one((_prohibition, _prohibition, _order, _order, _warning, _end_of_priority, _lane), canvas, rng)


def draw_other_shape(canvas: Canvas, rng: np.random.Generator) -> None:
    """Draw a sign that can be told from those of the catalogue without reading it."""
    _draw_one((_no_parking, _board, _board), canvas, rng)


def draw_non_sign(canvas: Canvas, rng: np.random.Generator) -> None:
    _draw_one((_back, _back, _frame, _frame, _lights, _glow, _tail_light, _face, _wheel), canvas, rng)


def _draw_one(kinds: Sequence[Drawing], canvas: Canvas, rng: np.random.Generator) -> None:
    kinds[int(rng.integers(len(kinds)))](canvas, rng)


def _any_colour(rng: np.random.Generator) -> Colour:
    blue, green, red = rng.uniform(10, 245, 3)
    return blue, green, red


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
        (_any_colour(rng), WHITE),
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


def _outline(rng: np.random.Generator) -> Floats:
    """Return the corners of a disc, a diamond, an octagon or a triangle."""
    shapes = (regular(40, 0.99), regular(4, 1), regular(8, 1.05, 22.5), [(0, -0.95), (1, 0.92), (-1, 0.92)])
    return np.asarray(np.array(shapes[rng.choice([0, 0, 1, 2, 3, 3])]) * np.array([1, rng.choice([-1, 1])]))


def _frame(canvas: Canvas, rng: np.random.Generator) -> None:
    """A sign's outline with no face and no paint, as gables, branches and girders happen to make."""
    level = rng.uniform(15, 120)
    outline = _outline(rng) * 0.9
    outline += rng.normal(0, 0.25 / len(outline), outline.shape)
    width, overshoot = rng.uniform(0.04, 0.2), rng.choice([0, rng.uniform(0, 0.5)])
    for start, stop in zip(outline, np.roll(outline, 1, 0), strict=True):
        beyond = (stop - start) * overshoot
        canvas.stroke(np.array([start - beyond, stop + beyond]), width * rng.uniform(0.6, 1.2), (level, level, level))
    for _ in range(rng.integers(4)):
        canvas.stroke(rng.uniform(-1.3, 1.3, (2, 2)), rng.uniform(0.02, 0.08), (level, level, level))


def _back(canvas: Canvas, rng: np.random.Generator) -> None:
    level, outline = rng.uniform(50, 190), _outline(rng)
    canvas.fill(outline, (level * 1.15, level * 1.15, level * 1.15))
    canvas.fill(outline * 0.93, (level, level, level))
    metal = level * rng.uniform(0.5, 1.3)
    if rng.random() < 0.8:
        canvas.box(-0.08, -1, 0.08, 1, (metal, metal, metal))
        for y in (-0.4, 0.4):
            canvas.box(-0.35, y - 0.05, 0.35, y + 0.05, (metal, metal, metal))


def _lights(canvas: Canvas, rng: np.random.Generator) -> None:
    lamp = (RED, RED, YELLOW, GREEN, WHITE)[rng.integers(5)]
    if rng.random() < 0.5:
        canvas.box(-0.5, -1, 0.5, 1, WHITE if rng.random() < 0.4 else BLACK)
        canvas.box(-0.42, -0.94, 0.42, 0.94, BLACK)
        lit = rng.integers(3)
        for index in range(3):
            canvas.disc(0, 0.62 * (index - 1), 0.27, lamp if index == lit else (55, 55, 55))
    else:
        canvas.disc(0, 0, 0.98, BLACK if rng.random() < 0.6 else _any_colour(rng))
        canvas.disc(0, 0, rng.uniform(0.55, 0.9), lamp)
        canvas.disc(0, 0, rng.uniform(0.05, 0.3), (190, 220, 255))


def _glow(canvas: Canvas, rng: np.random.Generator) -> None:
    """A lamp too bright for the camera: a white core in a halo that has no edge."""
    halo, core = np.array((RED, RED, BLUE, _any_colour(rng))[rng.integers(4)]), rng.uniform(0.2, 0.65)
    dark = np.full(3, rng.uniform(5, 60))
    canvas.box(-1, -1, 1, 1, tuple(dark))
    for radius in np.linspace(1.2, core, 16):
        stops = (core, core + 0.08, core + 0.25, 1.2)
        blue, green, red = (
            np.interp(radius, stops, [255, *levels]) for levels in zip(halo * 1.2, halo * 0.6, dark, strict=True)
        )
        canvas.disc(0, 0, radius, (blue, green, red))


def _tail_light(canvas: Canvas, rng: np.random.Generator) -> None:
    """An uneven red lens with a clear part, in a car's bodywork."""
    level = rng.uniform(20, 230)
    canvas.box(-1, -1, 1, 1, (level, level, level))
    lens = np.array(regular(4, 1.1, 45)) * rng.uniform(0.6, 1, 2) + rng.normal(0, 0.15, (4, 2))
    canvas.fill(lens, RED)
    canvas.stroke([*lens, lens[0]], rng.uniform(0.05, 0.3), RED)
    clear = lens * rng.uniform((0.4, 0.15), (1, 0.5)) + rng.normal(0, 0.15, 2)
    canvas.fill(clear, (WHITE, WHITE, (150, 150, 210), YELLOW)[rng.integers(4)])


def _face(canvas: Canvas, rng: np.random.Generator) -> None:
    tone, hair = rng.uniform(0.35, 1.05), rng.uniform(0.2, 2.5)
    canvas.box(-1, 0.85, 1, 1, _any_colour(rng))
    canvas.fill(arc(0, -0.12, 0.86, 0.88, 0, 360), (25 * hair, 45 * hair, 65 * hair))
    canvas.fill(arc(0, 0.12, 0.72, 0.86, 0, 360), (155 * tone, 180 * tone, 232 * tone))
    turn = rng.uniform(-0.18, 0.18)
    for x in (-0.3 + turn, 0.3 + turn):
        canvas.fill(arc(x, -0.06, 0.14, 0.07, 0, 360), (200 * tone, 200 * tone, 210 * tone))
        canvas.disc(x, -0.06, 0.07, BLACK)
        canvas.stroke([(x - 0.16, -0.22), (x + 0.16, -0.22)], 0.05, (30, 40, 55))
    canvas.stroke([(turn, 0), (turn * 1.4 - 0.08, 0.3), (turn + 0.08, 0.3)], 0.05, (110 * tone, 135 * tone, 185 * tone))
    canvas.fill(arc(turn, 0.56, 0.26, rng.uniform(0.04, 0.12), 0, 360), (95 * tone, 95 * tone, 180 * tone))


def _wheel(canvas: Canvas, rng: np.random.Generator) -> None:
    rim = _any_colour(rng) if rng.random() < 0.4 else (170, 170, 170)
    canvas.disc(0, 0, 0.99, BLACK if rng.random() < 0.7 else _any_colour(rng))
    canvas.disc(0, 0, 0.7, rim)
    for x, y in regular(int(rng.integers(4, 9)), 0.45, rng.uniform(0, 90)):
        canvas.disc(x, y, 0.13, BLACK)
