"""What the two networks might report of a simulated road: boxes with noise, misreadings, occlusion and clutter."""

import collections
import itertools
from typing import NamedTuple

import numpy as np
from simulated_roads import OTHER_SIGNS, OUT_OF_TOWN_FROM_KMH, Post, Road, Route

WIDTH, HEIGHT = 1280, 720
BOX_NOISE = 0.04
SIZES_PX = (11, 16, 22, 32)
FOUND, READ, MISREAD = (0.0, 0.8, 0.95, 0.98), (0.1, 0.6, 0.9, 0.97), (0.05, 0.04, 0.015, 0.005)
"""At each of those sizes: the chance of a box, and the chances that a box is read rightly or wrongly."""
STEEPEST_VIEW_RAD = np.radians(65)
HIDDEN_SHARE, HIDDEN_S = 0.25, (0.3, 1.5)
DROPPED_SHARE = 0.02
OUTAGE_EVERY_M, OUTAGE_S = 20_000, (0.3, 3.0)
VEHICLE_EVERY_M, LORRY_M = 3000, 350
CLUTTER_PER_S, CLUTTER_READ_SHARE = 2.0, 0.02
OVERLAY_EVERY_M = 15_000
WRONG_PACE_SHARE = 0.05
PAN_NOISE_DPS, PAN_GAINS, PAN_LOST_SHARE, PAN_LOST_S = 1.5, (0.8, 1.1), 0.2, 4.0
"""The real clips with a yaw rate show less noise. For whole spells, a lorry or the dark leaves nothing to follow."""
NUMBERS = (30, 40, 50, 60, 70, 80, 100, 120)


class Box(NamedTuple):
    xyxy: tuple[int, int, int, int]
    label: str
    score: float
    """Under 0.5, the box is refused."""
    detector_score: float
    zone: bool = False
    plate_kind: str | None = None
    post: Post | None = None
    """What it truly shows. Only the score looks at this."""


class Shot(NamedTuple):
    time_s: float
    boxes: list[Box]
    pace: str
    """What the picture's flow would say."""
    pan_widths: float
    """How far the picture would have been seen to move sideways so far."""
    speed_kmh: float
    yaw_rate_dps: float
    """Both as the vehicle's sensors report them."""
    is_lost: bool


class Camera:
    """It sits in a car or a lorry's cab, is aimed up to four degrees off, and nods with the vehicle."""

    def __init__(self, route: Route, road: Road, fps: float, rng: np.random.Generator) -> None:
        self.fov_deg = float(rng.choice([52, 62, 80]))
        self.stated_fov_deg = self.fov_deg * rng.uniform(0.9, 1.2)
        """What its user gives, who may have read the diagonal off a data sheet."""
        self._height_m = rng.uniform(1.2, 1.6) if rng.random() < 0.65 else rng.uniform(2, 2.8)
        self._route = route
        self._rng = rng
        self._focal_px = WIDTH / 2 / np.tan(np.radians(self.fov_deg) / 2)
        self._times_s = np.arange(0, route.times_s[-1], 1 / fps)
        self._along_m = self._sample(route.driven_m)
        self._speeds_kmh = self._sample(route.speeds_kmh)
        self._east_m, self._north_m, headings_rad = self._on_the_path(self._along_m)
        self._headings_rad = headings_rad + np.radians(rng.uniform(-4, 4))
        nodding = np.sin(8 * self._times_s) * np.sin(1.3 * self._times_s) * np.clip(self._speeds_kmh / 30, 0, 1)
        self._pitches_rad = np.radians(rng.uniform(-4, 4) + 0.3 * nodding)
        self._boxes: dict[int, list[Box]] = collections.defaultdict(list)
        for post in road.posts:
            self._watch_post(post)
        for _ in range(rng.poisson(route.along_m[-1] / VEHICLE_EVERY_M)):
            self._watch_vehicle(rng.uniform(0, route.along_m[-1]))
        for _ in range(rng.poisson(route.along_m[-1] / OVERLAY_EVERY_M)):
            self._draw_on_the_picture()
        self._add_clutter()

    def shots(self) -> list[Shot]:
        rng, count = self._rng, len(self._times_s)
        is_lost = rng.random(count) < DROPPED_SHARE
        for _ in range(rng.poisson(self._along_m[-1] / OUTAGE_EVERY_M)):
            start_s = rng.uniform(0, self._times_s[-1])
            is_lost |= (self._times_s > start_s) & (self._times_s < start_s + rng.uniform(*OUTAGE_S))
        paces = np.digitize(self._speeds_kmh, (1.5, 11))
        paces[self._speeds_kmh < -1.5] = 1  # a picture that shrinks is not told from one that creeps
        paces = np.where(rng.random(count) < WRONG_PACE_SHARE, paces + rng.choice([-1, 1], count), paces).clip(0, 2)
        speeds_kmh = self._speeds_kmh * rng.uniform(0.97, 1.03)
        yaw_rates_dps = self._sample(self._route.yaw_rates_dps) + rng.uniform(-0.4, 0.4) + rng.normal(0, 0.3, count)
        names = [("standing", "creeping", "driving")[pace] for pace in paces]
        boxes = [self._boxes.get(at, []) for at in range(count)]
        numbers = (self._pans_widths(), speeds_kmh, yaw_rates_dps, is_lost)
        columns = (self._times_s.tolist(), boxes, names, *(column.tolist() for column in numbers))
        return [Shot(*row) for row in zip(*columns, strict=True)]

    def _pans_widths(self) -> np.ndarray:
        rng = self._rng
        spells = (self._times_s // PAN_LOST_S).astype(int)
        gains = rng.uniform(*PAN_GAINS, spells[-1] + 1) * (rng.random(spells[-1] + 1) > PAN_LOST_SHARE)
        rates_dps = self._sample(self._route.yaw_rates_dps) + rng.normal(0, PAN_NOISE_DPS, len(spells))
        headings_rad = np.cumsum(np.radians(rates_dps * gains[spells]) * np.diff(self._times_s, prepend=0))
        return headings_rad * self._focal_px / WIDTH

    def _sample(self, values: np.ndarray) -> np.ndarray:
        return np.interp(self._times_s, self._route.times_s, values)

    def _on_the_path(self, along_m: np.ndarray | float) -> list[np.ndarray]:
        route = self._route
        return [
            np.interp(along_m, route.along_m, values) for values in (route.east_m, route.north_m, route.headings_rad)
        ]

    def _view(self, frames: np.ndarray, along_m: np.ndarray | float, post: Post) -> tuple[np.ndarray, ...]:
        """Return how far to the right and ahead a sign at that place is, its aspect, and whether it can be seen."""
        east, north, heading = self._on_the_path(along_m)
        to_east = east + post.right_m * np.sin(heading) - self._east_m[frames]
        to_north = north - post.right_m * np.cos(heading) - self._north_m[frames]
        looking = self._headings_rad[frames]
        ahead_m = to_east * np.cos(looking) + to_north * np.sin(looking)
        right_m = to_east * np.sin(looking) - to_north * np.cos(looking)
        # The angle between the sign's face and the line of sight says how wide it is in the picture.
        off_face = np.arctan2(to_north, to_east) - heading - post.turned_rad
        aspects = np.cos(off_face) * np.hypot(ahead_m, right_m) / np.maximum(ahead_m, 1)
        return right_m, ahead_m, aspects, (ahead_m > 2) & (np.cos(off_face) > np.cos(STEEPEST_VIEW_RAD))

    def _watch_post(self, post: Post) -> None:
        rng = self._rng
        frames = np.flatnonzero((self._along_m > post.along_m - 150) & (self._along_m < post.along_m + 5))
        right_m, ahead_m, aspects, is_seen = self._view(frames, post.along_m, post)
        if is_seen.any() and rng.random() < HIDDEN_SHARE:
            hidden_s = self._times_s[frames] - rng.choice(self._times_s[frames[is_seen]])
            is_seen &= np.abs(hidden_s) > rng.uniform(*HIDDEN_S) / 2
        shown = [post]
        if post.is_reflected and post.height_m > self._height_m + post.width_m:
            # A mirror at the bonnet's height shows it upside down, so it is read as something else of its kind.
            below_m = 2 * (self._height_m - rng.uniform(0.3, 0.6)) - post.height_m
            shown.append(post._replace(label=self._confusion(post.label), height_m=below_m, is_ours=False))
        for one, at in itertools.product(shown, np.flatnonzero(is_seen)):
            self._report(frames[at], one, right_m[at], ahead_m[at], aspects[at])

    def _watch_vehicle(self, start_m: float) -> None:
        """A lorry with a sticker. We close up to it and follow until it draws away, or overtake it out of town."""
        frames = np.flatnonzero((self._along_m > start_m) & (self._along_m < start_m + LORRY_M))
        if start_m + LORRY_M + 30 > self._along_m[-1]:
            return
        overtakes = self._speeds_kmh[frames].min() > OUT_OF_TOWN_FROM_KMH and self._rng.random() < 0.5
        label = f"speed limit {self._rng.choice([60, 80, 100])}"
        sticker = Post(label, 0, 2.3 if overtakes else -0.7, self._rng.uniform(0.9, 2.2), 0.22, is_ours=False)
        driven_m = self._along_m[frames] - start_m
        gaps_m = 30 - 0.12 * driven_m if overtakes else np.interp(driven_m, (0, 120, 230, LORRY_M), (30, 8, 8, 30))
        right_m, ahead_m, aspects, is_seen = self._view(frames, self._along_m[frames] + gaps_m, sticker)
        for at in np.flatnonzero(is_seen):
            self._report(frames[at], sticker, right_m[at], ahead_m[at], aspects[at])

    def _report(self, frame: int, post: Post, right_m: float, ahead_m: float, aspect: float) -> None:
        rng = self._rng
        size = self._focal_px * post.width_m / ahead_m
        x = WIDTH / 2 + self._focal_px * right_m / ahead_m
        y = HEIGHT / 2 + self._focal_px * (self._pitches_rad[frame] - (post.height_m - self._height_m) / ahead_m)
        found, read, misread = (np.interp(size * min(aspect, 1), SIZES_PX, odds) for odds in (FOUND, READ, MISREAD))
        if not (0 < x < WIDTH and 0 < y < HEIGHT and rng.random() < found):
            return
        edges = np.array([x, y, x, y]) + size * (np.array([-aspect, -1, aspect, 1]) / 2 + rng.normal(0, BOX_NOISE, 4))
        xyxy = tuple(edges.clip(0, [WIDTH, HEIGHT] * 2).round().astype(int).tolist())
        luck = rng.random()
        label = self._confusion(post.label) if luck < misread else post.label
        score = rng.uniform(0.6, 0.95) if luck < read + misread else rng.uniform(0.2, 0.5)
        sees_mounting = rng.random() < np.interp(size, SIZES_PX, READ)
        mounting = (post.zone, post.plate_kind) if sees_mounting else (False, None)
        if xyxy[2] > xyxy[0] and xyxy[3] > xyxy[1]:
            self._boxes[frame].append(Box(xyxy, label, score, rng.uniform(0.5, 0.95), *mounting, post))

    def _draw_on_the_picture(self) -> None:
        """A recorder shows a limit of its own in a corner for a while."""
        rng = self._rng
        size = int(rng.integers(30, 70))
        x, y = int(rng.choice([40, WIDTH - size - 40])), int(rng.choice([40, HEIGHT - size - 90]))
        label = f"speed limit {rng.choice(NUMBERS)}"
        start_s = rng.uniform(0, self._times_s[-1])
        for frame in np.flatnonzero((self._times_s > start_s) & (self._times_s < start_s + rng.uniform(2, 20))):
            x1, y1, x2, y2 = (np.array([x, y, x + size, y + size]) + rng.normal(0, 0.7, 4)).round().astype(int).tolist()
            self._boxes[frame].append(Box((x1, y1, x2, y2), label, 0.9, 0.9))

    def _confusion(self, label: str) -> str:
        if label[-1].isdigit():
            return f"{label.rsplit(' ', 1)[0]} {self._rng.choice(NUMBERS)}"
        return str(self._rng.choice(OTHER_SIGNS))

    def _add_clutter(self) -> None:
        """Things that look a little like a sign for up to three frames. A few are read as a limit in one of them."""
        rng = self._rng
        for first in rng.integers(len(self._times_s), size=rng.poisson(CLUTTER_PER_S * self._times_s[-1])):
            size = round(rng.uniform(14, 50))
            x = int(rng.integers(WIDTH - size))
            y = int(rng.integers(100, HEIGHT - 200))
            label = str(rng.choice([*OTHER_SIGNS, f"speed limit {rng.choice(NUMBERS)}"]))
            for frame in range(first, first + rng.integers(1, 4)):
                score = rng.uniform(0.5, 0.8) if rng.random() < CLUTTER_READ_SHARE else rng.uniform(0.05, 0.35)
                self._boxes[frame].append(Box((x, y, x + size, y + size), label, score, rng.uniform(0.15, 0.55)))
