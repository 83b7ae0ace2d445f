"""The limit over time, as the shapes of a chart. Across and up both run from 0 to 100."""

import itertools
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from edgecaps.core.units import Unit, from_kmh
from edgecaps.evaluation.drives import LimitValue
from edgecaps.runtime.outputs.history import History, Span

_LEAST_TOP_KMH = 60
_HEADROOM = 1.15
"""An unlimited road is drawn at the top, which lies this far above the highest number."""
_TICK_STEPS_S = (1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 86400)
_MOST_TICKS = 6


class Stretch(NamedTuple):
    left: float
    right: float
    height: float | None
    """None where the limit is unknown."""


class Timeline:
    """A run's drives one after the other, in the order of their clips."""

    def __init__(self, history: History, order: Sequence[str], true_limits: Sequence[tuple[float, LimitValue]]) -> None:
        place = {name: at for at, name in enumerate(order)}
        self._spans = dict(sorted(history.spans.items(), key=lambda item: place.get(item[1].source, 0)))
        lengths_s = [span.end_s - span.start_s for span in self._spans.values()]
        self._offsets_s = dict(zip(self._spans, itertools.accumulate(lengths_s, initial=0.0), strict=False))
        self.seconds = sum(lengths_s)

        limits: dict[int, list[tuple[float, LimitValue]]] = {drive: [] for drive in self._spans}
        for event, _ in history.changes:
            limits.get(event.header.drive, []).append((event.time_s, event.kmh or event.state))
        warnings: dict[int, list[tuple[float, LimitValue]]] = {drive: [] for drive in self._spans}
        for warning in history.warnings:
            warnings.get(warning.header.drive, []).append((warning.time_s, "unlimited" if warning.over_limit else ""))
        values = [value for _, value in itertools.chain(true_limits, *limits.values()) if isinstance(value, int)]
        speeds = [kmh for span in self._spans.values() for _, kmh in span.speeds if kmh is not None]
        self._top_kmh = _HEADROOM * max([_LEAST_TOP_KMH, *values, *speeds])

        self.limits = [part for drive in limits for part in self._stretches(drive, limits[drive])]
        self.over_limit = [
            part for drive in warnings for part in self._stretches(drive, warnings[drive]) if part.height
        ]
        self.truth = [part for drive in self._spans for part in self._stretches(drive, true_limits) if part.height]
        self.speed_path = " ".join(self._speed_path(drive, span) for drive, span in self._spans.items()).strip()
        self.clip_starts = [self.across(drive, span.start_s) for drive, span in self._spans.items()][1:]

    def across(self, drive: int, time_s: float) -> float:
        span = self._spans[drive]
        within_s = min(max(time_s, span.start_s), span.end_s) - span.start_s
        return round(100 * (self._offsets_s[drive] + within_s) / max(self.seconds, 1e-9), 3)

    def speed_ticks(self, unit: Unit) -> list[tuple[float, int]]:
        """Return heights with their numbers."""
        top = from_kmh(self._top_kmh, unit)
        step = 10 if top <= 80 else 20
        return [(100 * number / top, number) for number in range(0, math.floor(top / _HEADROOM) + 1, step)]

    def time_ticks(self) -> list[tuple[float, float]]:
        """Return places across with their seconds. One drive keeps its own clock, and several count from zero."""
        start_s = next(iter(self._spans.values())).start_s if len(self._spans) == 1 else 0
        step_s = next((step for step in _TICK_STEPS_S if self.seconds / step < _MOST_TICKS), self.seconds / _MOST_TICKS)
        ticks_s = (step_s * n for n in range(math.ceil(start_s / step_s), int((start_s + self.seconds) / step_s) + 1))
        return [(100 * (time_s - start_s) / max(self.seconds, 1e-9), time_s) for time_s in ticks_s]

    def _height(self, value: LimitValue | float) -> float | None:
        if isinstance(value, str):
            return 100.0 if value == "unlimited" else None
        return round(100 * value / self._top_kmh, 2)

    def _stretches(self, drive: int, changes: Sequence[tuple[float, LimitValue]]) -> Iterable[Stretch]:
        ends_s = [*(time_s for time_s, _ in changes[1:]), math.inf]
        for (start_s, value), end_s in zip(changes, ends_s, strict=False):
            yield Stretch(self.across(drive, start_s), self.across(drive, end_s), self._height(value))

    def _speed_path(self, drive: int, span: Span) -> str:
        """Return an SVG path, with a break wherever no speed came."""
        lines = []
        for has_speed, samples in itertools.groupby(span.speeds, key=lambda sample: sample[1] is not None):
            if has_speed:
                points = (f"{self.across(drive, time_s)},{self._height(kmh or 0.0)}" for time_s, kmh in samples)
                lines.append("M" + " ".join(points))
        return " ".join(lines)
