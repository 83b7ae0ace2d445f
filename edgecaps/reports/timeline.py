"""The limit over time, as the shapes of a chart. Across and up both run from 0 to 100."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

from edgecaps.core.units import Unit, from_kmh
from edgecaps.evaluation.drives.truth import LimitValue
from edgecaps.runtime.outputs.history.itinerary import Clip, Itinerary, Route, Stretch

_LEAST_TOP_KMH = 60
_HEADROOM = 1.15
"""An unlimited road is drawn at the top, which lies this far above the highest number."""
_GAP_SHARE = 0.03
"""Unrecorded time takes this share of the recorded time, however long it was."""
_TICK_STEPS_S = (1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 86400)
_MOST_TICKS = 6


class Bar(NamedTuple):
    left: float
    right: float
    height: float | None = None
    """None where the limit is unknown."""


class Timeline:
    """The clips of all drives, one after the other. Each keeps its own clock."""

    def __init__(self, drives: Sequence[Itinerary], true_limits: Sequence[tuple[float, LimitValue]]) -> None:
        self._drives = drives
        self._true_limits = true_limits
        self.clips = [clip for drive in drives for clip in drive.clips]
        self.seconds = sum(drive.seconds for drive in drives)
        follows_a_gap = {
            id(later) for drive in drives for one, later in itertools.pairwise(drive.clips) if later.start_s > one.end_s
        }
        gap_s = self.seconds * _GAP_SHARE / math.sqrt(max(len(follows_a_gap), 1))
        self._offsets_s: dict[int, float] = {}
        reached_s = 0.0
        for clip in self.clips:
            reached_s += gap_s if id(clip) in follows_a_gap else 0
            self._offsets_s[id(clip)] = reached_s - clip.start_s
            reached_s += clip.end_s - clip.start_s
        self._length_s = max(reached_s, 1e-9)
        starts = (self.across(clip, clip.start_s) for clip in self.clips if id(clip) in follows_a_gap)
        self.gaps = [Bar(start - 100 * gap_s / self._length_s, start) for start in starts]

        limits = [change.line["kmh"] or 0 for drive in drives for change in drive.changes]
        true_numbers = [value for _, value in true_limits if isinstance(value, int)]
        speeds = [abs(sample.speed_kmh or 0) for drive in drives for sample in drive.samples]
        self._top_kmh = _HEADROOM * max([_LEAST_TOP_KMH, *limits, *true_numbers, *speeds])

    def across(self, clip: Clip, time_s: float) -> float:
        within_s = min(max(time_s, clip.start_s), clip.end_s)
        return round(100 * (self._offsets_s[id(clip)] + within_s) / self._length_s, 3)

    def bar(self, stretch: Stretch) -> Bar:
        line = stretch.change.line
        left, right = (self.across(stretch.clip, time_s) for time_s in (stretch.start_s, stretch.end_s))
        return Bar(left, right, self._height(line["kmh"] or line["state"]))

    def truth(self) -> list[Bar]:
        ends_s = [*(time_s for time_s, _ in self._true_limits[1:]), math.inf]
        return [
            Bar(self.across(clip, start_s), self.across(clip, end_s), self._height(value))
            for clip in self.clips
            for (start_s, value), end_s in zip(self._true_limits, ends_s, strict=False)
            if value != "unknown" and start_s < clip.end_s and end_s > clip.start_s
        ]

    def speed_path(self) -> str:
        """Return an SVG path, with a break wherever no speed came."""
        lines = []
        for drive in self._drives:
            route = Route(drive)
            for clip in drive.clips:
                samples = route.between(clip, clip.start_s, clip.end_s)
                for has_speed, run in itertools.groupby(samples, lambda sample: sample.speed_kmh is not None):
                    points = (f"{self.across(clip, one.time_s)},{self._height(abs(one.speed_kmh or 0))}" for one in run)
                    lines += ["M" + " ".join(points)] if has_speed else []
        return " ".join(lines)

    def speed_ticks(self, unit: Unit) -> list[tuple[float, int]]:
        """Return heights with their numbers."""
        top = from_kmh(self._top_kmh, unit)
        step = 10 if top <= 80 else 20
        return [(100 * number / top, number) for number in range(0, math.floor(top / _HEADROOM) + 1, step)]

    def time_ticks(self) -> list[tuple[float, float]]:
        """Return places across with the seconds of their own clips. A clip that is too narrow for any gets none."""
        step_s = next((step for step in _TICK_STEPS_S if self.seconds / step < _MOST_TICKS), self.seconds / _MOST_TICKS)
        ticks = []
        for clip in self.clips:
            room_s = 0 if clip is self.clips[-1] else step_s * 0.7
            first = math.ceil((clip.start_s - clip.zero_s) / step_s)
            last = math.floor((clip.end_s - clip.zero_s - room_s) / step_s)
            ticks += [(self.across(clip, clip.zero_s + n * step_s), n * step_s) for n in range(first, last + 1)]
        return ticks

    def _height(self, value: LimitValue | float) -> float | None:
        if isinstance(value, str):
            return 100.0 if value == "unlimited" else None
        return round(100 * value / self._top_kmh, 2)
