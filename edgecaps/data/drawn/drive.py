"""A drive along a straight road past a row of signs, drawn frame by frame."""

import cv2
import numpy as np

from edgecaps.core.arrays import Box, Pixels
from edgecaps.core.catalogue import BY_LABEL
from edgecaps.data.drawn.canvas import Canvas, paste
from edgecaps.data.drawn.signs import draw_sign

WIDTH, HEIGHT, FPS = 960, 540, 30
_HORIZON = 290
_FOCAL_PX = 900.0
_EYE_M = 1.4
_STEP_M = 0.4
_SIGN_M = 0.85
_FARTHEST_M, _NEAREST_M = 60.0, 4.0
_SPACING_M = 15.0

ROUTE = (
    (BY_LABEL["speed limit 50"], 3.0),
    (BY_LABEL["priority road"], 3.3),
    (BY_LABEL["road works"], -4.6),
    (BY_LABEL["speed limit 130"], 3.0),
    (BY_LABEL["keep right"], -4.4),
    (BY_LABEL["give way"], 3.2),
    (BY_LABEL["stop"], 3.0),
)
"""Each sign, and how many metres to the right of the camera it stands."""


class Drive:
    frames = round((_SPACING_M * len(ROUTE) + 8) / _STEP_M)

    def __init__(self) -> None:
        rng = np.random.default_rng(3)
        self._art = []
        for sign, _ in ROUTE:
            canvas = Canvas(256)
            draw_sign(canvas, sign, rng)
            self._art.append(canvas.image)
        count = 44
        self._trees = np.stack(
            [
                rng.choice([-1, 1], count) * rng.uniform(8, 22, count),
                np.linspace(5, 220, count),
                rng.uniform(1.6, 3, count),
            ],
            1,
        )
        self._still = _landscape(rng)

    def boxes(self, number: int) -> dict[int, Box]:
        """Where each sign of `ROUTE` that is in range lies in a frame, the farthest first."""
        boxes = {}
        for at in reversed(range(len(ROUTE))):
            distance = _SPACING_M * (at + 1) + 12 - number * _STEP_M
            if _NEAREST_M < distance < _FARTHEST_M:
                (x, y), side = (
                    _project(ROUTE[at][1], 2.2 + 0.5 * (at % 2), distance),
                    round(_FOCAL_PX * _SIGN_M / distance),
                )
                boxes[at] = (x - side // 2, y - side // 2, x - side // 2 + side, y - side // 2 + side)
        return boxes

    def frame(self, number: int) -> Pixels:
        picture, travelled = self._still.copy(), number * _STEP_M
        for start in np.arange(9 - travelled % 6 - 6, 90, 6):
            near, far = max(start, 1.0), max(start + 2.5, 1.0)
            dash = [_project(-1.4 + dx, 0, z) for dx, z in ((-0.07, near), (0.07, near), (0.07, far), (-0.07, far))]
            cv2.fillConvexPoly(picture, np.array(dash), (225, 225, 225), cv2.LINE_AA)
        for right, ahead, radius in self._trees[::-1].tolist():
            if 3 < (distance := ahead - travelled) < 130:
                scale, crown = _FOCAL_PX / distance, _project(right, 2 + radius, distance)
                cv2.line(picture, _project(right, 0, distance), crown, (45, 62, 82), max(1, round(0.35 * scale)))
                cv2.circle(picture, crown, round(radius * scale), (48, 70 + 18 * radius, 52), -1, cv2.LINE_AA)
        for at, (x1, y1, x2, y2) in self.boxes(number).items():
            side, middle = x2 - x1, (x1 + x2) // 2
            ground = _HORIZON + round(side * _EYE_M / _SIGN_M)
            cv2.line(picture, (middle, (y1 + y2) // 2), (middle, ground), (150, 150, 150), max(1, side // 14))
            paste(picture, cv2.resize(self._art[at], (side, side), interpolation=cv2.INTER_AREA), x1, y1)
        return picture


def _project(right_m: float, up_m: float, ahead_m: float) -> tuple[int, int]:
    return round(WIDTH / 2 + _FOCAL_PX * right_m / ahead_m), round(_HORIZON + _FOCAL_PX * (_EYE_M - up_m) / ahead_m)


def _landscape(rng: np.random.Generator) -> Pixels:
    stops = (0, _HORIZON, _HORIZON + 1, HEIGHT)
    colours = np.array([(205, 155, 105), (235, 218, 200), (95, 140, 112), (55, 112, 72)])
    column = np.stack([np.interp(np.arange(HEIGHT), stops, colours[:, channel]) for channel in range(3)], 1)
    picture = np.repeat(column.astype(np.uint8)[:, None], WIDTH, 1)
    x = np.linspace(0, WIDTH, 60)
    hills = np.stack([x, _HORIZON - 26 - 16 * np.sin(x / 130) - 8 * np.sin(x / 47)], 1)
    cv2.fillPoly(
        picture, [np.vstack([hills, [(WIDTH, _HORIZON), (0, _HORIZON)]]).astype(np.int32)], (150, 150, 125), cv2.LINE_AA
    )
    for left, right, colour in (
        (-4.0, 2.2, (84, 82, 82)),
        (-3.9, -3.78, (225, 225, 225)),
        (1.95, 2.07, (225, 225, 225)),
    ):
        strip = [_project(side, 0, ahead) for side, ahead in ((left, 3), (right, 3), (right, 900), (left, 900))]
        cv2.fillConvexPoly(picture, np.array(strip), colour, cv2.LINE_AA)
    grain = rng.integers(0, 7, (HEIGHT, WIDTH, 1), np.uint8).repeat(3, 2)
    return cv2.subtract(picture, grain)
