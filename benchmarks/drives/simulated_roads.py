"""German signs placed along a real route, with the true limit that they give a car. Nothing here is of edgecaps."""

import functools
from pathlib import Path
from typing import NamedTuple

import numpy as np

STEP_M = 0.25
JUNCTION_DEG, JUNCTION_WITHIN_M = 55, 20
"""Where a route turns by this much within this distance, it takes another road."""
AFTER_A_JUNCTION_M = (18, 35)
CLEAR_OF_JUNCTIONS_M = (-15, 50)
POST_SPACING_M = (60, 240)
REVERSAL_EVERY_M, REVERSAL_S = 4000, 16
MOUNTS = {
    # The share of the signs, and the bounds of their width, their height above the road and their distance aside.
    "pole": (0.66, (0.42, 0.9), (1.8, 3.2), (2.2, 6)),
    "large": (0.14, (0.9, 1.5), (2, 4), (3, 12)),
    "gantry": (0.08, (0.9, 1.5), (5.2, 7), (-3.5, 3.5)),
    "road works": (0.12, (0.6, 0.9), (0.6, 1.3), (2, 4.5)),
}
REFLECTED_SHARE = 0.06
OTHER_SIGNS = ("priority road", "give way", "road works", "keep right", "children", "no overtaking")
TOWN_KMH, OPEN_ROAD_KMH, ZONE_KMH = 50, 100, 30
OUT_OF_TOWN_FROM_KMH = 62
"""The route's own speed says where the town ends."""


class Route:
    """A table of speed and yaw rate as a path. Left is positive."""

    def __init__(self, path: Path) -> None:
        self.times_s, self.speeds_kmh, self.yaw_rates_dps = np.loadtxt(path, delimiter=",", skiprows=1).T
        intervals_s = np.diff(self.times_s, prepend=self.times_s[0])
        steps_m = np.abs(self.speeds_kmh) / 3.6 * intervals_s
        # These are the path, at the table's rows.
        self.along_m = np.cumsum(steps_m)
        self.headings_rad = np.cumsum(np.radians(self.yaw_rates_dps) * intervals_s)
        self.east_m = np.cumsum(steps_m * np.cos(self.headings_rad))
        self.north_m = np.cumsum(steps_m * np.sin(self.headings_rad))
        self.path_speeds_kmh = self.speeds_kmh
        self.driven_m = self.along_m
        """Where on the path the vehicle is at each of `times_s`. It falls while the vehicle reverses."""
        self.reversals_m: list[float] = []

    def add_reversals(self, rng: np.random.Generator) -> None:
        """Where the vehicle is slow, it now and then backs up for a few metres, and comes forward again."""
        count = rng.poisson(self.along_m[-1] / REVERSAL_EVERY_M)
        slow = np.flatnonzero((self.speeds_kmh < 8) & (self.along_m > 100) & (self.along_m < self.along_m[-1] - 60))
        for row in sorted(rng.choice(slow, min(count, len(slow)), replace=False), reverse=True):
            times_s = np.arange(0.1, REVERSAL_S, 0.1)
            speeds_kmh = -rng.uniform(4, 10) * np.sin(2 * np.pi * times_s / REVERSAL_S)
            driven_m = self.driven_m[row] + np.cumsum(speeds_kmh / 36)
            headings_rad = np.interp([self.driven_m[row], *driven_m], self.along_m, self.headings_rad)
            later_s = self.times_s + REVERSAL_S * (np.arange(len(self.times_s)) > row)
            self.times_s = np.insert(later_s, row + 1, self.times_s[row] + times_s)
            self.speeds_kmh = np.insert(self.speeds_kmh, row + 1, speeds_kmh)
            self.yaw_rates_dps = np.insert(self.yaw_rates_dps, row + 1, np.degrees(np.diff(headings_rad)) * 10)
            self.reversals_m.append(self.driven_m[row])
            self.driven_m = np.insert(self.driven_m, row + 1, driven_m)

    def metres_at(self, time_s: float) -> float:
        return float(np.interp(time_s, self.times_s, self._reached_m))

    def time_at(self, along_m: float) -> float:
        return float(np.interp(along_m, self._reached_m, self.times_s))

    @functools.cached_property
    def _reached_m(self) -> np.ndarray:
        return np.maximum.accumulate(self.driven_m)

    def junctions_m(self) -> list[float]:
        places_m = np.arange(0, self.along_m[-1], STEP_M)
        after, before = (
            np.interp(places_m + side * JUNCTION_WITHIN_M / 2, self.along_m, self.headings_rad) for side in (1, -1)
        )
        turns_deg = np.degrees(np.abs(after - before))
        found = []
        while turns_deg.max() >= JUNCTION_DEG:
            found.append(float(places_m[turns_deg.argmax()]))
            turns_deg[np.abs(places_m - found[-1]) < JUNCTION_WITHIN_M] = 0
        return sorted(found)


class Post(NamedTuple):
    label: str
    along_m: float
    right_m: float
    height_m: float
    """Above the road."""
    width_m: float
    zone: bool = False
    plate_kind: str | None = None
    turned_rad: float = 0.0
    """How far it faces away from our road."""
    is_ours: bool = True
    is_reflected: bool = False
    """Whether the bonnet or a wet road shows it again."""


class Road:
    """Half of the posts bear on the limit. A third of those stand on both sides, and a tenth of limits have plates."""

    def __init__(self, route: Route, rng: np.random.Generator, signs_junctions: bool = True) -> None:
        """With `signs_junctions`, a sign soon gives the limit wherever a turn has changed it."""
        self.posts: list[Post] = []
        self.limits: list[tuple[float, int]] = []
        """When each true limit comes into force."""
        self.limits_at_signs: list[tuple[float, int]] = []
        """Those of them that a sign brings, and not a turn."""
        self._route = route
        self._rng = rng
        self._area_kmh: int | None = None
        self._zone_kmh: int | None = None
        self._posted_kmh: int | None = None
        junctions_m = route.junctions_m()
        places_m = 60 + np.cumsum([0, *rng.uniform(*POST_SPACING_M, int(route.along_m[-1] / POST_SPACING_M[0]))])
        for reversal_m in route.reversals_m:  # the vehicle stops before a sign, and backs away from it
            ahead_m = reversal_m + rng.uniform(8, 20)
            places_m = np.append(places_m[np.abs(places_m - ahead_m) > POST_SPACING_M[0]], ahead_m)
        places_m = [
            place
            for place in places_m[places_m < route.along_m[-1] - 40]
            if not any(CLEAR_OF_JUNCTIONS_M[0] < place - at < CLEAR_OF_JUNCTIONS_M[1] for at in junctions_m)
        ]
        for along_m in sorted([*places_m, *junctions_m]):
            if along_m not in junctions_m:
                self._put_up_sign(along_m)
            elif self._posted_kmh is not None:
                self._posted_kmh = None
                if signs_junctions:
                    self._add(f"speed limit {self._area_kmh}", along_m + rng.uniform(*AFTER_A_JUNCTION_M))
            kmh = self._posted_kmh or self._zone_kmh or self._area_kmh
            if kmh is not None and (not self.limits or self.limits[-1][1] != kmh):
                self.limits.append((route.time_at(along_m), kmh))
                if along_m not in junctions_m:
                    self.limits_at_signs.append(self.limits[-1])
        for along_m in rng.uniform(0, route.along_m[-1], rng.poisson(route.along_m[-1] / 1000)):
            if all(abs(along_m - junction) > 2 * JUNCTION_WITHIN_M for junction in junctions_m):
                self._put_up_side_road(along_m)

    def _put_up_sign(self, along_m: float) -> None:
        rng, route = self._rng, self._route
        speed_kmh = np.interp(along_m + np.arange(0, 200, 10), route.along_m, route.path_speeds_kmh).max()
        area_kmh = OPEN_ROAD_KMH if speed_kmh > OUT_OF_TOWN_FROM_KMH else TOWN_KMH
        if self._area_kmh is not None and rng.random() < 0.5:
            self._add(str(rng.choice(OTHER_SIGNS)), along_m)
        elif self._zone_kmh is not None:
            self._zone_kmh = None
            self._add(f"end of speed limit {ZONE_KMH}", along_m, zone=True)
        elif area_kmh != self._area_kmh:
            self._area_kmh = area_kmh
            self._posted_kmh = None
            self._add("town" if area_kmh == TOWN_KMH else "end of town", along_m)
        elif self._posted_kmh is not None and rng.random() < 0.4:
            self._add(f"end of speed limit {self._posted_kmh}", along_m)
            self._posted_kmh = None
        elif speed_kmh < 45 and rng.random() < 0.4:
            self._zone_kmh = ZONE_KMH
            self._posted_kmh = None
            self._add(f"speed limit {ZONE_KMH}", along_m, zone=True)
        else:
            self._put_up_limit(along_m, speed_kmh)

    def _put_up_limit(self, along_m: float, speed_kmh: float) -> None:
        fitting = [kmh for kmh in (30, 40, 50, 60, 70, 80, 100, 120) if -12 <= kmh - speed_kmh <= 25]
        kmh = int(self._rng.choice(fitting or [30]))
        is_lower = kmh < (self._posted_kmh or self._area_kmh)
        has_plate = is_lower and self._rng.random() < 0.2
        plate_kind = str(self._rng.choice(["other", "lorries", "wet", "hours"])) if has_plate else None
        if plate_kind in (None, "other"):
            self._posted_kmh = kmh
        self._add(f"speed limit {kmh}", along_m, plate_kind=plate_kind)

    def _add(self, label: str, along_m: float, zone: bool = False, plate_kind: str | None = None) -> None:
        rng = self._rng
        mount = str(rng.choice(list(MOUNTS), p=[share for share, *_ in MOUNTS.values()]))
        width_m, height_m, right_m = (rng.uniform(*bounds) for bounds in MOUNTS[mount][1:])
        width_m = max(width_m, 0.9) if "town" in label else width_m
        is_reflected = rng.random() < REFLECTED_SHARE
        post = Post(label, along_m, right_m, height_m, width_m, zone, plate_kind, is_reflected=is_reflected)
        posts = [post]
        if rng.random() < 1 / 3:
            posts.append(post._replace(right_m=right_m - 3.5 if mount == "gantry" else rng.uniform(-7, -4)))
        if mount == "road works" and rng.random() < 0.6:
            above_m = height_m + rng.uniform(0.8, 1.5)
            posts += [Post("road works", along_m, one.right_m, above_m, 0.9) for one in posts]
        self.posts += [one._replace(turned_rad=rng.normal(0, 0.1)) for one in posts]

    def _put_up_side_road(self, along_m: float) -> None:
        rng = self._rng
        label = f"speed limit {rng.choice([30, 50, 70])}"
        turned_rad = np.radians(rng.uniform(50, 75))
        self.posts.append(Post(label, along_m, rng.uniform(7, 12), 2.4, 0.6, turned_rad=turned_rad, is_ours=False))
