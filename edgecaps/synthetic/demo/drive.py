"""A drive along a straight road past a row of signs, drawn frame by frame."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from edgecaps.core.arrays import Box, Pixels
from edgecaps.core.model.catalogue import BY_LABEL
from edgecaps.synthetic.demo.roadside import Fitting, lorry_art, sign_art
from edgecaps.synthetic.drawing.canvas import paste

WIDTH, HEIGHT, FPS = 960, 540, 30
_HORIZON = 290
_FOCAL_PX = 900.0
_EYE_M = 1.4
_STEP_M = 0.4
_SIGN_M = 0.85
_FARTHEST_M, _NEAREST_M = 60.0, 4.0
_TREES, _TREES_UNTIL_M = 44, 220
_LORRY_M, _LORRY_AHEAD_M, _LORRY_CLOSING = (2.5, 3.4), 9.0, 0.4
"""Its width and height, its distance while we follow it, and the metres that we gain on it in each metre before."""


class Post(NamedTuple):
    label: str
    along_m: float
    right_m: float
    up_m: float = 2.2
    fitting: Fitting = "plain"


ROUTE = (
    Post("speed limit 50", 27, 3.0),
    Post("priority road", 42, 3.3, 2.7),
    Post("road works", 57, -4.6),
    Post("speed limit 130", 72, 3.0, 2.7),
    Post("keep right", 87, -4.4),
    Post("give way", 102, 3.2, 2.7),
    Post("stop", 117, 3.0),
)
DEMO_ROUTE = (
    *ROUTE,
    Post("town", 150, 3.3),
    Post("speed limit 30", 180, 3.2, 2.5, "zone"),
    Post("end of speed limit 30", 210, 3.2, 2.5, "zone"),
    Post("end of town", 240, 3.3),
    Post("speed limit 70", 270, 3.0, 2.7, "plate"),
    Post("speed limit 80", 305, -2.6, 4.6, "gantry"),
    Post("speed limit 80", 305, 0.6, 4.6, "gantry"),
    Post("end of all restrictions", 340, 3.0),
)
_DEMO_LORRY_M = (355.0, 415.0)


class DrawnDrive:
    def __init__(self, route: Sequence[Post] = ROUTE, lorry_m: tuple[float, float] | None = None) -> None:
        """`lorry_m` is the stretch at the end over which we follow a lorry that has speed stickers."""
        rng, self._route, self._lorry_m = np.random.default_rng(3), route, lorry_m
        length_m = lorry_m[1] if lorry_m else route[-1].along_m - _NEAREST_M
        self.frames = round(length_m / _STEP_M)
        self._art = [sign_art(BY_LABEL[post.label], post.fitting, rng) for post in route]
        sides, ahead = rng.choice([-1, 1], _TREES) * rng.uniform(8, 22, _TREES), np.linspace(5, _TREES_UNTIL_M, _TREES)
        trees = np.stack([sides, ahead, rng.uniform(1.6, 3, _TREES)], 1)
        repeats = range(int(2 * length_m // _TREES_UNTIL_M) if length_m > _TREES_UNTIL_M else 1)
        self._trees = np.concatenate([trees + np.array([0, turn * _TREES_UNTIL_M, 0]) for turn in repeats])
        self._still = _landscape(rng)
        self._lorry = lorry_art(rng) if lorry_m else None

    @classmethod
    def demo(cls) -> "DrawnDrive":
        """Return the drive that also shows a town, a zone, a plate, a gantry, an end and a lorry."""
        return cls(DEMO_ROUTE, _DEMO_LORRY_M)

    def boxes(self, number: int) -> dict[int, Box]:
        """Where each sign of the route that is in range lies in a frame, the farthest first."""
        boxes = {}
        for at, post in reversed(list(enumerate(self._route))):
            if _NEAREST_M < (distance := post.along_m - number * _STEP_M) < _FARTHEST_M:
                (x, y), side = _project(post.right_m, post.up_m, distance), round(_FOCAL_PX * _SIGN_M / distance)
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
        if self._lorry is not None and self._lorry_m is not None:
            self._draw_lorry(picture, self._lorry, _LORRY_CLOSING * max(self._lorry_m[0] - travelled, 0))
        for at, box in self.boxes(number).items():
            self._draw_post(picture, at, box, self._route[at].along_m - travelled)
        return picture

    def _draw_post(self, picture: Pixels, at: int, box: Box, distance: float) -> None:
        (x1, y1, x2, y2), post, (art, (left, top, right, bottom)) = box, self._route[at], self._art[at]
        side, middle = x2 - x1, (x1 + x2) // 2
        if post.fitting == "gantry":
            beam_m = post.up_m + 0.75
            corners = [_project(x, up, distance) for x, up in ((-5, 0), (-5, beam_m), (3.2, beam_m), (3.2, 0))]
            cv2.polylines(picture, [np.array(corners)], False, (120, 120, 120), max(1, side // 4))
        else:
            ground = _HORIZON + round(side * _EYE_M / _SIGN_M)
            cv2.line(picture, (middle, (y1 + y2) // 2), (middle, ground), (150, 150, 150), max(1, side // 14))
        size = round(side * (right - left)), round(side * (bottom - top))
        art = cv2.resize(art, size, interpolation=cv2.INTER_AREA)
        paste(picture, art, x1 + round(side * left), y1 + round(side * top))

    def _draw_lorry(self, picture: Pixels, art: Pixels, gap_m: float) -> None:
        if (distance := _LORRY_AHEAD_M + gap_m) < _FARTHEST_M:
            width, height = (round(_FOCAL_PX * metres / distance) for metres in _LORRY_M)
            x, y = _project(0.3, 0, distance)
            paste(picture, cv2.resize(art, (width, height), interpolation=cv2.INTER_AREA), x - width // 2, y - height)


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
