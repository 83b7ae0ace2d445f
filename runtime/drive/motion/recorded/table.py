"""A recording's motion, position and map, as a table."""

import itertools
import logging
import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from edgecaps.core.errors import InputError
from edgecaps.core.files.tables import TIME_COLUMN, Row, has_header, other_columns, parse_rows, read_lines
from edgecaps.runtime.drive.motion.odometer import LOST_AFTER_S
from edgecaps.runtime.drive.motion.receiver import Fix, reports_of
from edgecaps.runtime.drive.motion.reports import Report, check_map_kmh, check_motion, check_position
from edgecaps.runtime.events import Motion

_SPEED = {"speed_kmh": ("speed_kmh", "kmh", "speed_kph")}
_POSITION = {"latitude": ("latitude", "lat"), "longitude": ("longitude", "lon", "lng", "long")}
_MAP = {"map_kmh": ("map_kmh", "map_limit_kmh")}
_ALL_VALUES = (
    _SPEED | _POSITION | _MAP | {"yaw_rate_dps": ("yaw_rate_dps", "yaw_dps", "yaw_rate_deg_s", "yaw rate (°/s)")}
)
_LOOKS_LIKE_A_VALUE = re.compile(r"speed|veloc|km/?h|mph|yaw|gyro|turn|geschw|gier|limit|map", re.IGNORECASE)
_MAP_WORDS = {"unlimited": math.inf, "unknown": 0}
_LONGEST_INTERVAL_S = 2.5
_SHORTEST_INTERVAL_S = 1e-4
"""No vehicle reports this often. A spreadsheet's dates do, which count in days."""

log = logging.getLogger(__name__)


def read_table(path: Path) -> list[Report]:
    """Its rows may be in any order, and an empty cell or NaN is no report. Without speeds, positions give them."""
    lines = read_lines(path)
    for name in other_columns(lines, TIME_COLUMN["time_s"], TIME_COLUMN | _ALL_VALUES):
        if _LOOKS_LIKE_A_VALUE.search(name):
            message = "%s: the column %r is not read. The names are speed_kmh, yaw_rate_dps (in °/s) and map_kmh."
            log.warning(message, path, name)
    values = next((some for some in (_POSITION, _MAP) if has_header(lines, TIME_COLUMN | some)), _SPEED)
    rows = parse_rows(lines, str(path), TIME_COLUMN | values, optional=_ALL_VALUES)
    reports = [_report(row) for row in rows if any(map(row.cells.get, _SPEED | _POSITION | _MAP))]
    reports.sort(key=lambda report: report.time_s)
    if not reports:
        raise InputError(f"{path} holds no motion. Add rows of time_s and speed_kmh.")
    interval_s = float(np.median(np.diff([report.time_s for report in reports]))) if len(reports) > 1 else 0
    if interval_s > _LONGEST_INTERVAL_S or 0 < interval_s < _SHORTEST_INTERVAL_S:
        raise InputError(
            f"The rows of {path} are {interval_s:g} apart. Give time_s in seconds, with a row each second or two."
        )
    fixes = [Fix(report.time_s, report.position) for report in reports if report.position]
    from_fixes = reports_of(fixes)
    if any(report.motion for report in reports):
        from_fixes = [report._replace(motion=None) for report in from_fixes]
    own = [report._replace(position=None) for report in reports if report.motion or report.map_kmh is not None]
    return sorted([*own, *_between_slow_rows(own), *from_fixes], key=lambda report: report.time_s)


def _report(row: Row) -> Report:
    time_s = row.seconds("time_s")
    numbers = {
        name: _MAP_WORDS[text.casefold()] if name in _MAP and text.casefold() in _MAP_WORDS else row.fraction(name)
        for name, text in row.cells.items()
        if text.casefold() not in ("", "nan") and name != "time_s"
    }
    motion = position = map_kmh = None
    try:
        if "speed_kmh" in numbers:
            motion = check_motion(Motion(numbers["speed_kmh"], numbers.get("yaw_rate_dps")))
        if "latitude" in numbers and "longitude" in numbers:
            position = check_position((numbers["latitude"], numbers["longitude"]))
        if "map_kmh" in numbers:
            map_kmh = check_map_kmh(numbers["map_kmh"])
    except InputError as error:
        raise InputError(f"{row.place}: {error}") from error
    return Report(time_s, motion, position, map_kmh)


def _between_slow_rows(reports: Sequence[Report]) -> Iterator[Report]:
    """Repeat a speed that would lapse before the next row."""
    for report, following in itertools.pairwise(report for report in reports if report.motion):
        if LOST_AFTER_S < following.time_s - report.time_s <= _LONGEST_INTERVAL_S:
            yield Report((report.time_s + following.time_s) / 2, report.motion)
