"""A recording's motion, as a table of time_s, speed_kmh and perhaps yaw_rate_dps."""

import functools
import logging
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from edgecaps.core.arrays import Floats
from edgecaps.core.errors import InputError
from edgecaps.core.files.tables import other_columns, parse_rows, read_lines
from edgecaps.runtime.drive.motion.odometer import LOST_AFTER_S, check_motion
from edgecaps.runtime.drive.motion.watch import Signals
from edgecaps.runtime.events import Motion

_COLUMNS = {"time_s": ("time_s", "time", "seconds"), "speed_kmh": ("speed_kmh", "kmh", "speed_kph")}
_OPTIONAL_COLUMNS = {"yaw_rate_dps": ("yaw_rate_dps", "yaw_dps", "yaw_rate_deg_s", "yaw rate (°/s)")}
_LOOKS_LIKE_MOTION = re.compile(r"speed|veloc|km/?h|mph|yaw|gyro|turn|geschw|gier", re.IGNORECASE)
_LATEST_START_S = 1e6
"""A table that starts later than this holds times of day, or another unit."""

log = logging.getLogger(__name__)


class MotionTable:
    """It is read whole, so its rows may be in any order. A row without a speed is no report."""

    def __init__(self, path: Path) -> None:
        lines = read_lines(path)
        for name in other_columns(lines, _COLUMNS["time_s"], _COLUMNS | _OPTIONAL_COLUMNS):
            if _LOOKS_LIKE_MOTION.search(name):
                message = "%s: the column %r is not read. Name a speed speed_kmh, and a yaw rate in °/s yaw_rate_dps."
                log.warning(message, path, name)
        reports = []
        for row in parse_rows(lines, str(path), _COLUMNS, optional=_OPTIONAL_COLUMNS):
            if row.cells.get("speed_kmh"):
                yaw_rate = row.fraction("yaw_rate_dps") if row.cells.get("yaw_rate_dps") else None
                time_s, motion = row.seconds("time_s"), Motion(row.fraction("speed_kmh"), yaw_rate)
                try:
                    reports.append((time_s, check_motion(motion)))
                except InputError as error:
                    raise InputError(f"{row.place}: {error}") from error
        if not reports:
            raise InputError(f"{path} holds no motion. Add rows of time_s and speed_kmh.")
        self._reports = sorted(reports, key=lambda report: report[0])
        self.times_s = np.array([time_s for time_s, _ in self._reports])
        if self.times_s[0] > _LATEST_START_S:
            raise InputError(f"{path} starts at {self.times_s[0]:g}. Give the recording's own seconds, from 0.")
        if len(reports) > 1 and (interval_s := np.median(np.diff(self.times_s))) > LOST_AFTER_S:
            raise InputError(
                f"The rows of {path} are {interval_s:g} apart. Give time_s in seconds, with at least a row a second."
            )
        has_yaw_rate = any(motion.yaw_rate_dps is not None for _, motion in reports)
        self.signals: Signals = "speed and yaw rate" if has_yaw_rate else "speed"
        self._taken = 0

    def take_until(self, time_s: float) -> Iterator[tuple[float, Motion]]:
        """Yield the reports up to that time which have not been taken yet."""
        while self._taken < len(self._reports) and self._reports[self._taken][0] <= time_s:
            self._taken += 1
            yield self._reports[self._taken - 1]

    def metres_at(self, time_s: float) -> float:
        """Return how far the vehicle has come by that time."""
        return float(np.interp(time_s, self.times_s, self._distances_m))

    @functools.cached_property
    def _distances_m(self) -> Floats:
        speeds_m_s = np.array([abs(motion.speed_kmh) / 3.6 for _, motion in self._reports])
        return np.concatenate([[0], np.cumsum(speeds_m_s[:-1] * np.diff(self.times_s).clip(max=LOST_AFTER_S))])
