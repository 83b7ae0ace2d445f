"""Things beside a road that are no sign but have a sign's shape or colours: backs, lamps, wheels, posts and faces."""

import numpy as np

from edgecaps.core.arrays import Floats
from edgecaps.synthetic.drawing.canvas import (
    BLACK,
    BLUE,
    GREEN,
    RED,
    WHITE,
    YELLOW,
    Canvas,
    any_colour,
    arc,
    grey,
    regular,
)
from edgecaps.synthetic.subjects.foreign import draw_one

_LAMPS_BGR = (
    ((20, 20, 255), (40, 120, 255), (30, 250, 255), (255, 255, 255)),
    ((10, 90, 255), (10, 180, 255), (60, 255, 255), (255, 255, 255)),
    ((120, 30, 220), (230, 120, 255), (255, 200, 255), (255, 255, 255)),
    ((130, 200, 20), (200, 255, 60), (255, 255, 170), (255, 255, 255)),
    ((90, 120, 160), (170, 200, 230), (240, 250, 255), (255, 255, 255)),
)
"""How a camera sees a red, an amber, a pinkish, a green and a white lamp, from dim to burnt out."""


def draw_non_sign(canvas: Canvas, rng: np.random.Generator) -> None:
    common = (_back, _frame, _lattice, _lattice, _signal_lamp, _signal_lamp, _wheel)
    draw_one((*common * 2, _lights, _glow, _tail_light, _gable, _gable, _face, _striped_post, _road_arrow), canvas, rng)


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
        canvas.stroke(np.array([start - beyond, stop + beyond]), width * rng.uniform(0.6, 1.2), grey(level))
    for _ in range(rng.integers(4)):
        canvas.stroke(rng.uniform(-1.3, 1.3, (2, 2)), rng.uniform(0.02, 0.08), grey(level))


def _gable(canvas: Canvas, rng: np.random.Generator) -> None:
    """Red tiles along the two upper edges of a pale wall, with a window where a warning has its symbol."""
    wall, peak = grey(rng.uniform(150, 245)), (rng.normal(0, 0.1), -0.9)
    canvas.fill([(-1, 1), (-1, 0.85), peak, (1, 0.85), (1, 1)], wall)
    tiles = (rng.uniform(30, 80), rng.uniform(40, 100), rng.uniform(90, 200))
    canvas.stroke([(-1.1, 1), peak, (1.1, 1)], rng.uniform(0.1, 0.3), tiles)
    for x in ((), (0,), (0,), (-0.25, 0.25))[rng.integers(4)]:
        half, top = rng.uniform(0.08, 0.2), rng.uniform(-0.1, 0.4)
        canvas.box(x - half, top, x + half, top + rng.uniform(0.2, 0.55), grey(rng.uniform(20, 110)))


def _lattice(canvas: Canvas, rng: np.random.Generator) -> None:
    """Struts and wires against the sky, as on pylons, cranes and bridges. They make triangles with nothing inside."""
    sky, steel = rng.uniform(150, 250), grey(rng.uniform(30, 130))
    canvas.box(-1, -1, 1, 1, (sky + rng.uniform(0, 20), sky + rng.uniform(0, 8), sky))
    flip, slope, depth = rng.choice([1, 1, -1]), rng.normal(0, 0.15), rng.uniform(0.05, 0.4)
    xs = np.linspace(-1.2, 1.2, rng.integers(4, 12))
    lower = np.column_stack([xs, -0.8 + slope * xs])
    upper = lower - np.array([0, depth])
    bracing = np.where(np.arange(len(xs))[:, None] % 2, lower, upper)
    vee = np.array([(-0.9, -0.8 - 0.9 * slope), (rng.normal(0, 0.12), 0.85), (0.9, -0.8 + 0.9 * slope)])
    for line, width in ((lower, 0.1), (upper, 0.06), (bracing, 0.05), (vee, 0.14)):
        canvas.stroke(line * (1, flip), width * rng.uniform(0.4, 1), steel)
    for _ in range(rng.integers(5)):
        canvas.stroke(rng.uniform(-1.5, 1.5, (2, 2)), 0.02, grey(sky * rng.uniform(0.6, 0.9)))


def _back(canvas: Canvas, rng: np.random.Generator) -> None:
    level, outline = rng.uniform(50, 190), _outline(rng)
    canvas.fill(outline, grey(level * 1.15))
    canvas.fill(outline * 0.93, grey(level))
    metal = level * rng.uniform(0.75, 1.3)  # a darker post would be the bar with which Italy ends a limit
    if rng.random() < 0.7:
        canvas.box(-0.08, -1, 0.08, 1, grey(metal))
        for y in (-0.4, 0.4):
            canvas.box(-0.35, y - 0.05, 0.35, y + 0.05, grey(metal))
    elif rng.random() < 0.6:  # it hangs from an arm
        canvas.box(rng.uniform(-1, -0.3), -0.07, 1, 0.07, grey(level * rng.uniform(0.6, 1.4)))


def _lights(canvas: Canvas, rng: np.random.Generator) -> None:
    lamp = (RED, RED, YELLOW, GREEN, WHITE)[rng.integers(5)]
    if rng.random() < 0.5:
        canvas.box(-0.5, -1, 0.5, 1, WHITE if rng.random() < 0.4 else BLACK)
        canvas.box(-0.42, -0.94, 0.42, 0.94, BLACK)
        lit = rng.integers(3)
        for index in range(3):
            canvas.disc(0, 0.62 * (index - 1), 0.27, lamp if index == lit else (55, 55, 55))
    else:
        canvas.disc(0, 0, 0.98, BLACK if rng.random() < 0.6 else any_colour(rng))
        canvas.disc(0, 0, rng.uniform(0.55, 0.9), lamp)
        canvas.disc(0, 0, rng.uniform(0.05, 0.3), (190, 220, 255))


def _glow(canvas: Canvas, rng: np.random.Generator) -> None:
    """A lamp too bright for the camera: a white core in a halo that has no edge."""
    halo, core = np.array((RED, RED, BLUE, any_colour(rng))[rng.integers(4)]), rng.uniform(0.2, 0.65)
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
    canvas.box(-1, -1, 1, 1, grey(level))
    lens = np.array(regular(4, 1.1, 45)) * rng.uniform(0.6, 1, 2) + rng.normal(0, 0.15, (4, 2))
    canvas.fill(lens, RED)
    canvas.stroke([*lens, lens[0]], rng.uniform(0.05, 0.3), RED)
    clear = lens * rng.uniform((0.4, 0.15), (1, 0.5)) + rng.normal(0, 0.15, 2)
    canvas.fill(clear, (WHITE, WHITE, (150, 150, 210), YELLOW)[rng.integers(4)])


def _face(canvas: Canvas, rng: np.random.Generator) -> None:
    tone, hair = rng.uniform(0.35, 1.05), rng.uniform(0.2, 2.5)
    canvas.box(-1, 0.85, 1, 1, any_colour(rng))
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
    """A tyre around a pale hub cap is a ring around a blank face, above all in grey."""
    rim, hub = any_colour(rng) if rng.random() < 0.15 else grey(rng.uniform(120, 250)), rng.uniform(0.55, 0.78)
    if rng.random() < 0.6:
        canvas.box(-1, -1, 1, 0.3, any_colour(rng) if rng.random() < 0.5 else grey(rng.uniform(40, 250)))
        canvas.box(-1, 0.3, 1, 1, grey(rng.uniform(10, 90)))
    canvas.disc(0, 0, 0.99, BLACK if rng.random() < 0.85 else any_colour(rng))
    canvas.disc(0, 0, hub, rim)
    hole, shade = rng.uniform(0.05, 0.14), grey(rng.uniform(20, 110))
    for x, y in regular(int(rng.integers(4, 11)), hub * rng.uniform(0.55, 0.78), rng.uniform(0, 90)):
        canvas.disc(x, y, hole, shade)
    canvas.disc(0, 0, rng.uniform(0, 0.14), shade)


def _signal_lamp(canvas: Canvas, rng: np.random.Generator) -> None:
    """One lamp of a traffic light, close up. Its hood glows around the lens as a red ring lies around a face."""
    shades, heat = np.array(_LAMPS_BGR[rng.choice([0, 0, 0, 1, 2, 3, 4])], float), rng.uniform(0.3, 3)
    half, housing = rng.uniform(0.85, 1.2), grey(rng.uniform(5, 60))
    if rng.random() < 0.5:
        canvas.box(-1, -1, 1, 1, grey(rng.uniform(120, 255)) if rng.random() < 0.6 else housing)
    canvas.box(-half, -1, half, 1, housing)
    lens, (x, y) = rng.uniform(0.5, 0.85), rng.normal(0, 0.07, 2)
    canvas.disc(x, y - rng.uniform(0, 0.15), lens + rng.uniform(0.08, 0.3), tuple(shades[0] * rng.uniform(0.15, 0.9)))
    if rng.random() < 0.5:
        canvas.disc(0, 0, lens + 0.07, housing)
    softness = rng.uniform(0.1, 1)
    for inward in np.linspace(0, 1, 8):
        blue, green, red = (np.interp(heat * inward, range(len(shades)), levels) for levels in shades.T)
        canvas.disc(0, 0, lens * (1 - 0.7 * softness * inward), (blue, green, red))


def _striped_post(canvas: Canvas, rng: np.random.Generator) -> None:
    """The slanted stripes of a post at road works, or the chevrons of a bend."""
    half, ink = rng.uniform(0.35, 0.98), (RED, RED, BLACK, BLUE)[rng.integers(4)]
    period, slope = rng.uniform(0.6, 1.3), rng.uniform(0.6, 1.3) * rng.choice([-1, 1])
    canvas.box(-half, -1, half, 1, WHITE if rng.random() < 0.85 else YELLOW)
    is_chevron = rng.random() < 0.3
    for y in np.arange(-3, 3, period) + rng.uniform(0, period):
        edge = np.array([(-half, y + slope * half), (0, y), (half, y + slope * half * (1 if is_chevron else -1))])
        canvas.fill(np.vstack([edge, edge[::-1] + np.array([0, period / 2])]), ink)
    if is_chevron:
        canvas.image = np.ascontiguousarray(np.rot90(canvas.image))


def _road_arrow(canvas: Canvas, rng: np.random.Generator) -> None:
    level, shaft, neck = rng.uniform(50, 150), rng.uniform(0.1, 0.3), rng.uniform(-0.6, 0.1)
    canvas.box(-1, -1, 1, 1, grey(level))
    right = np.array([(0, -0.9), (rng.uniform(0.5, 0.95), neck), (shaft, neck), (shaft * rng.uniform(1, 2.5), 0.95)])
    outline = np.vstack([right, right[:0:-1] * (-1, 1)])
    canvas.fill(outline + outline[:, 1:] * (rng.normal(0, 0.25), 0), grey(level + rng.uniform(40, 100)))
