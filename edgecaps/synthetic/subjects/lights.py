"""What shines and is no sign: street lamps, cars' lights, lit windows, strings of lights and cars' badges."""

import cv2
import numpy as np

from edgecaps.synthetic.drawing.canvas import Canvas, Colour, any_colour, arc, grey, regular
from edgecaps.synthetic.drawing.design import Rng
from edgecaps.synthetic.drawing.lettering import CHARACTERS, write
from edgecaps.synthetic.subjects.foreign import draw_one

_BURNT_OUT: Colour = (255, 255, 255)
_GLOWS_BGR = ((40, 150, 255), (170, 220, 255), (255, 240, 220), (40, 30, 255), (200, 120, 255))
"""Of sodium, filament and LED lamps, and of a brake light with and without an infrared filter."""


def draw_light(canvas: Canvas, rng: Rng) -> None:
    draw_one(
        (_street_lamp, _street_lamp, _brake_light, _window, _window, _string_of_lights, _badge, _badge), canvas, rng
    )


def draw_tail_light(canvas: Canvas, rng: Rng) -> None:
    """By day, a round, clear lamp in a red housing has a limit's colours. Its reflections can pass for digits."""
    red = (rng.uniform(10, 50), rng.uniform(10, 50), rng.uniform(120, 240))
    canvas.box(-1, -1, 1, 1, grey(rng.uniform(10, 120)) if rng.random() < 0.7 else any_colour(rng))
    housing = np.array(regular(int(rng.choice([4, 5, 6, 24])), rng.uniform(1.1, 1.6), rng.uniform(0, 90)))
    canvas.fill(housing * (rng.uniform(1, 1.6), rng.uniform(0.75, 1)) + rng.normal(0, 0.1, 2), red)
    radius, level = rng.uniform(0.55, 0.85), rng.uniform(120, 225)
    canvas.disc(0, 0, radius, grey(rng.uniform(110, 255)))
    canvas.disc(0, 0, radius * rng.uniform(0.75, 0.92), grey(level * rng.uniform(0.5, 0.9)))
    canvas.disc(0, 0, radius * rng.uniform(0.55, 0.75), grey(level))
    for _ in range(rng.integers(2, 8)):
        reach, start = radius * rng.uniform(0.15, 0.8), rng.uniform(0, 360)
        reflection = arc(0, 0, reach, reach, start, start + rng.uniform(40, 200))
        canvas.stroke(reflection, rng.uniform(0.05, 0.2), grey(min(level * rng.uniform(0.6, 1.5), 255)))
    if rng.random() < 0.5:
        canvas.disc(0, 0, radius * rng.uniform(0.12, 0.35), grey(rng.uniform(50, 255)))
    canvas.image = cv2.GaussianBlur(canvas.image, (0, 0), rng.uniform(0.8, 2.5))


def _bloom(canvas: Canvas, rng: Rng, glow: Colour) -> None:
    """Spread what is drawn as a lens does, over a dark ground."""
    lit = canvas.image[..., :3].astype(np.float32)
    core = cv2.GaussianBlur(lit, (0, 0), rng.uniform(0.5, 3))
    halo = cv2.resize(cv2.GaussianBlur(lit[::4, ::4], (0, 0), rng.uniform(1, 5)), lit.shape[:2])
    picture = rng.uniform(5, 70) + core + halo * np.array(glow) / 255 * rng.uniform(0.3, 2)
    canvas.image = np.dstack([picture.clip(0, 255), np.full(lit.shape[:2], 255)]).astype(np.uint8)


def _street_lamp(canvas: Canvas, rng: Rng) -> None:
    radius = rng.uniform(0.25, 0.85)
    canvas.fill(arc(0, 0, radius, radius * rng.uniform(0.6, 1.1), 0, 360), _BURNT_OUT)
    for x, y in regular(int(rng.choice([2, 6, 8, 14])), rng.uniform(0.5, 1.3), rng.uniform(0, 90)):
        canvas.stroke([(0, 0), (x, y)], 0.02, grey(rng.uniform(80, 255)))
    _bloom(canvas, rng, _GLOWS_BGR[rng.integers(len(_GLOWS_BGR))])


def _brake_light(canvas: Canvas, rng: Rng) -> None:
    """A burnt-out bar in a red halo has the colours of "no entry"."""
    half, tilt = rng.uniform(0.4, 0.85), rng.normal(0, 0.08)
    canvas.stroke([(-half, tilt), (half, -tilt)], rng.uniform(0.1, 0.35), _BURNT_OUT)
    _bloom(canvas, rng, (40, 30, 600))


def _window(canvas: Canvas, rng: Rng) -> None:
    """Yellow in a dark frame, with dark things in it, as a town's board has."""
    warm = (rng.uniform(20, 170), rng.uniform(170, 235), rng.uniform(225, 255))
    frame = grey(rng.uniform(10, 70))
    canvas.box(-1, -1, 1, 1, frame)
    canvas.box(-0.9, -0.88, 0.9, 0.88, warm)
    for x in np.linspace(-0.9, 0.9, rng.integers(2, 6))[1:-1]:
        canvas.stroke([(x, -1), (x, 1)], rng.uniform(0.03, 0.12), frame)
    for y in rng.uniform(-0.7, 0.7, rng.integers(3)):
        canvas.stroke([(-1, y), (1, y)], rng.uniform(0.03, 0.1), frame)
    for _ in range(rng.integers(5)):
        x, y = rng.uniform(-0.9, 0.7, 2)
        shade = tuple(np.array(warm) * rng.uniform(0.2, 0.9))
        canvas.box(x, y, x + rng.uniform(0.1, 0.6), y + rng.uniform(0.2, 1.2), shade)


def _string_of_lights(canvas: Canvas, rng: Rng) -> None:
    """A wreath, a star or a bauble, with loops inside it that can pass for digits."""
    colours = [any_colour(rng) if rng.random() < 0.5 else _GLOWS_BGR[rng.integers(len(_GLOWS_BGR))] for _ in range(2)]
    bulb = rng.uniform(0.03, 0.09)
    if rng.random() < 0.7:
        for x, y in regular(int(rng.integers(10, 40)), 0.85) + rng.normal(0, 0.04, 2):
            canvas.disc(x + rng.normal(0, 0.03), y + rng.normal(0, 0.03), bulb, colours[0])
    for x, y in rng.normal(0, rng.uniform(0.2, 0.5), (rng.integers(5, 50), 2)):
        canvas.disc(x, y, bulb, colours[1])
    _bloom(canvas, rng, _BURNT_OUT)


def _badge(canvas: Canvas, rng: Rng) -> None:
    """A chrome ring on a car's paint, with a bar, spokes or a letter in it."""
    paint = grey(rng.uniform(15, 200)) if rng.random() < 0.6 else any_colour(rng)
    chrome, width = grey(rng.uniform(150, 255)), rng.uniform(0.06, 0.2)
    canvas.box(-1, -1, 1, 1, paint)
    height = rng.uniform(0.6, 0.9)
    canvas.stroke([*arc(0, 0, 0.88, height, 0, 180), *arc(0, 0, 0.88, height, 180, 360)], width, chrome)
    kind = rng.integers(4)
    if kind == 0:
        half = rng.uniform(0.85, 1)
        canvas.stroke([(-half, 0), (half, 0)], rng.uniform(0.15, 0.4), chrome)
    elif kind == 1:
        canvas.stroke([(-1, -0.12), (0.25, -0.12), (-0.25, 0.12), (1, 0.12)], width, chrome)
    elif kind == 2:
        for x, y in regular(int(rng.integers(3, 5)), height, -90):
            canvas.stroke([(0, 0), (x, y)], width, chrome)
    else:
        letters = [character for character in CHARACTERS if character.isalpha()]
        write(canvas, str(rng.choice(letters)), 0.9, height * 1.2, chrome, rng)
