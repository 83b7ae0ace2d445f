"""A drive's way as the shapes of a map, with north up and in metres. It has no tiles, so it needs no network."""

import math
from collections.abc import Sequence

from edgecaps.runtime.drive.motion.earth import way_between
from edgecaps.runtime.events import LatLon

_LEAST_SIDE_M = 200.0
_MARGIN = 0.06
_STEPS_ACROSS = 1000
"""Points that are closer than the map's side over this are left out."""


class RouteMap:
    def __init__(self, positions: Sequence[LatLon]) -> None:
        self._origin = positions[0]
        xs, ys = zip(*map(self.point, positions), strict=True)
        self.side_m = max(max(xs) - min(xs), max(ys) - min(ys), _LEAST_SIDE_M)
        width_m, height_m = (max(max(values) - min(values), self.side_m / 3) for values in (xs, ys))
        self.width_m = width_m + 2 * _MARGIN * self.side_m
        self.height_m = height_m + 2 * _MARGIN * self.side_m
        self.left_m = (max(xs) + min(xs) - self.width_m) / 2
        self.top_m = (max(ys) + min(ys) - self.height_m) / 2
        self.scale_m = 10 ** math.floor(math.log10(self.side_m / 3))
        """The length of its scale bar."""

    def point(self, position: LatLon) -> tuple[float, float]:
        way = way_between(self._origin, position)
        return round(way.real, 1), round(-way.imag, 1)

    def path(self, lines: Sequence[Sequence[LatLon]]) -> str:
        parts = []
        for line in lines:
            points = [self.point(line[0])]
            for point in map(self.point, line[1:-1]):
                if math.dist(point, points[-1]) > self.side_m / _STEPS_ACROSS:
                    points.append(point)
            parts.append("M" + " ".join(f"{x},{y}" for x, y in (*points, self.point(line[-1]))))
        return " ".join(parts)
