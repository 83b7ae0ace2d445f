"""The symbols on signs, each filling the canvas from about -1 to 1."""

import numpy as np

from edgecaps.synthetic.drawing.canvas import BLACK, GREEN, RED, WHITE, YELLOW, Canvas, Colour, arc, regular


def car(canvas: Canvas, x: float, colour: Colour) -> None:
    """Draw a car from behind."""
    outline = [(-0.42, 0.2), (-0.42, -0.05), (-0.3, -0.33), (0.3, -0.33), (0.42, -0.05), (0.42, 0.2)]
    canvas.fill([(x + dx, y) for dx, y in outline], colour)
    canvas.box(x - 0.25, -0.26, x + 0.25, -0.1, (225, 225, 225))
    for wheel in (-0.3, 0.3):
        canvas.box(x + wheel - 0.08, 0.2, x + wheel + 0.08, 0.34, colour)


def overtaking(canvas: Canvas, left: Colour, right: Colour, lorry: bool) -> None:
    if lorry:
        canvas.box(-0.92, -0.6, -0.02, 0.16, left)
        for x in (-0.78, -0.16):
            canvas.box(x - 0.11, 0.16, x + 0.11, 0.46, left)
        canvas.fill([(0.2, 0.46), (0.2, 0.1), (0.3, -0.12), (0.8, -0.12), (0.9, 0.1), (0.9, 0.46)], right)
        canvas.box(0.35, -0.05, 0.75, 0.08, (225, 225, 225))
    else:
        car(canvas, -0.53, left)
        car(canvas, 0.53, right)


def lorry(canvas: Canvas) -> None:
    canvas.box(-0.35, -0.5, 0.92, 0.16, BLACK)
    canvas.fill(
        [(-0.92, 0.35), (-0.92, 0), (-0.75, -0.3), (-0.44, -0.3), (-0.44, 0.22), (0.9, 0.22), (0.9, 0.35)], BLACK
    )
    for x in (-0.6, 0.5):
        canvas.disc(x, 0.4, 0.17, BLACK)


def person(canvas: Canvas, x: float = 0, top: float = -1, colour: Colour = BLACK) -> None:
    """Draw someone who walks to the left, with the feet at y = 0.9."""
    scale = (0.9 - top) / 1.9

    def limb(width: float, *points: tuple[float, float]) -> None:
        canvas.stroke(np.array(points) * scale + np.array([x, 0.9 - 0.9 * scale]), width * scale, colour)

    canvas.disc(x - 0.05 * scale, top + 0.15 * scale, 0.16 * scale, colour)
    limb(0.34, (0, -0.5), (0.03, 0.05))
    limb(0.17, (-0.42, 0.85), (-0.2, 0.4), (0, 0.05), (0.2, 0.5), (0.45, 0.85))
    limb(0.12, (-0.45, 0), (-0.25, -0.25), (0, -0.55), (0.3, -0.3), (0.36, 0.02))


def bicycle(canvas: Canvas, colour: Colour = BLACK) -> None:
    for x in (-0.65, 0.65):
        canvas.stroke(arc(x, 0.45, 0.4, 0.4, 0, 360), 0.1, colour)
    frame = [(-0.65, 0.45), (-0.35, -0.15), (0.3, -0.15), (0.65, 0.45), (0.08, 0.45), (-0.35, -0.15), (-0.25, -0.4)]
    canvas.stroke(frame, 0.1, colour)
    canvas.stroke([(0.08, 0.45), (0.35, -0.3), (0.5, -0.3)], 0.1, colour)


def crossing_with_priority(canvas: Canvas) -> None:
    shaft = [(0, -1), (0.3, -0.5), (0.3, 0.9), (0, 0.7), (-0.3, 0.9), (-0.3, -0.5)]
    canvas.fill(shaft, BLACK)
    canvas.box(-0.72, -0.02, 0.72, 0.22, BLACK)


def exclamation_mark(canvas: Canvas) -> None:
    canvas.fill([(-0.1, 0.35), (-0.18, -0.95), (0, -1.08), (0.18, -0.95), (0.1, 0.35)], BLACK)
    canvas.disc(0, 0.72, 0.17, BLACK)


def bend(canvas: Canvas) -> None:
    """Draw a bend to the left."""
    canvas.stroke([(0.35, 0.8), *arc(-0.2, 0.3, 0.55, 0.5, 360, 270), (-0.42, -0.2)], 0.3, BLACK)


def double_bend(canvas: Canvas) -> None:
    canvas.stroke([(0.32, 0.82), (0.32, 0.15), (-0.3, 0.3), (-0.3, -0.3), (0.12, -0.65)], 0.26, BLACK)


def bumps(canvas: Canvas) -> None:
    humps = [*arc(-0.45, 0.62, 0.33, 0.3, 180, 360), *arc(0.45, 0.62, 0.33, 0.3, 180, 360)]
    canvas.fill([(-1.05, 0.88), (-1.05, 0.62), *humps, (1.05, 0.62), (1.05, 0.88)], BLACK)


def skid(canvas: Canvas) -> None:
    canvas.fill([(-0.5, 0.0), (-0.42, -0.28), (-0.22, -0.58), (0.32, -0.46), (0.48, -0.1), (0.45, 0.2)], BLACK)
    canvas.fill([(-0.26, -0.3), (-0.17, -0.48), (0.25, -0.39), (0.3, -0.18)], (225, 225, 225))
    for x in (-0.45, 0.4):
        canvas.stroke([(x, 0.25), (x - 0.25, 0.42), (x + 0.15, 0.62), (x - 0.35, 0.88)], 0.11, BLACK)


def narrowing(canvas: Canvas) -> None:
    canvas.stroke([(-0.28, -0.55), (-0.28, 0.85)], 0.2, BLACK)
    canvas.stroke([(0.14, -0.55), (0.14, -0.05), (0.42, 0.3), (0.42, 0.85)], 0.2, BLACK)


def road_worker(canvas: Canvas) -> None:
    canvas.disc(0.05, -0.65, 0.15, BLACK)
    canvas.stroke([(-0.1, -0.4), (-0.4, 0.05)], 0.3, BLACK)
    canvas.stroke([(-0.8, 0.85), (-0.4, 0.05), (-0.15, 0.4), (-0.2, 0.85)], 0.16, BLACK)
    canvas.stroke([(-0.6, -0.25), (0.4, 0.5)], 0.09, BLACK)
    canvas.stroke([(-0.05, -0.4), (0.05, 0.2)], 0.12, BLACK)
    canvas.fill([(0.1, 0.9), (0.55, 0.3), (1.05, 0.9)], BLACK)


def signals(canvas: Canvas) -> None:
    for y, colour in ((-0.62, RED), (0.0, YELLOW), (0.62, GREEN)):
        canvas.disc(0, y, 0.26, colour)


def children(canvas: Canvas) -> None:
    person(canvas, 0.3, -0.7)
    person(canvas, -0.5, -0.2)


def snowflake(canvas: Canvas) -> None:
    centre = np.array([0, 0.18])
    for tip in np.array(regular(6, 0.72, 90)):
        side = np.array([-tip[1], tip[0]]) * 0.27
        canvas.stroke(np.array([centre, centre + tip]), 0.12, BLACK)
        canvas.stroke(centre + np.array([0.85 * tip + side, 0.55 * tip, 0.85 * tip - side]), 0.1, BLACK)


def deer(canvas: Canvas) -> None:
    canvas.stroke([(-0.25, 0.05), (0.35, 0.42)], 0.36, BLACK)
    canvas.stroke([(-0.25, 0.05), (-0.22, -0.35), (-0.42, -0.33)], 0.17, BLACK)
    canvas.stroke([(-0.3, -0.75), (-0.18, -0.4), (0.1, -0.7)], 0.07, BLACK)
    canvas.stroke([(-0.25, 0.1), (-0.65, 0.1), (-0.55, 0.4)], 0.1, BLACK)
    canvas.stroke([(0.35, 0.45), (0.55, 0.7), (0.95, 0.88)], 0.13, BLACK)


def nothing(canvas: Canvas) -> None:
    """Leave the face empty, as some signs have it."""


def turn_right(canvas: Canvas) -> None:
    canvas.arrow([(-0.38, 0.55), *arc(0.02, 0.18, 0.4, 0.4, 180, 270), (0.22, -0.22)], 0.22, WHITE)


def ahead(canvas: Canvas) -> None:
    canvas.arrow([(0, 0.7), (0, -0.26)], 0.24, WHITE)


def ahead_or_right(canvas: Canvas) -> None:
    canvas.arrow([(-0.25, 0.68), (-0.25, -0.35)], 0.19, WHITE)
    canvas.arrow([*arc(0.15, 0.58, 0.4, 0.4, 180, 270), (0.35, 0.18)], 0.19, WHITE)


def keep_right(canvas: Canvas) -> None:
    canvas.arrow([(-0.46, -0.46), (0.14, 0.14)], 0.26, WHITE)


def roundabout(canvas: Canvas) -> None:
    for start in (80, 200, 320):
        canvas.arrow(arc(0, 0, 0.56, 0.56, start, start - 65), 0.14, WHITE)


def motorway(canvas: Canvas) -> None:
    for side in (1, -1):
        canvas.fill([(0.07 * side, -0.95), (0.2 * side, -0.95), (0.36 * side, -0.3), (0.07 * side, -0.3)], WHITE)
        canvas.fill([(0.09 * side, 0.05), (0.44 * side, 0.05), (0.68 * side, 0.95), (0.11 * side, 0.95)], WHITE)
        canvas.box(0.62 * side, -0.1, 0.74 * side, 0.08, WHITE)
    canvas.box(-0.88, -0.2, 0.88, -0.06, WHITE)


def play_street(canvas: Canvas) -> None:
    person(canvas, -0.68, -0.45, WHITE)
    person(canvas, 0.3, 0.15, WHITE)
    canvas.disc(-0.15, 0.82, 0.07, WHITE)
    canvas.fill([(-0.35, -0.4), (-0.35, -0.65), (-0.27, -0.85), (0.07, -0.85), (0.15, -0.65), (0.15, -0.4)], WHITE)
    canvas.stroke([(0.55, -0.1), (0.55, -0.65), (0.76, -0.95), (0.97, -0.65), (0.97, -0.1), (0.55, -0.1)], 0.07, WHITE)
    canvas.stroke([(0.35, -0.45), (0.35, 0), (0.95, 0.5)], 0.06, WHITE)
