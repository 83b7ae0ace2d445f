"""A satellite receiver's track, as GPX or as NMEA sentences."""

import re
from collections.abc import Iterator
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

import gpxpy
import gpxpy.gpx
import pynmea2

from edgecaps.core.errors import InputError
from edgecaps.runtime.drive.motion.receiver import Fix, reports_of
from edgecaps.runtime.drive.motion.reports import Report, check_position

SENTENCE_WITH_A_FIX = re.compile(r"\$[A-OQ-Z][A-Z](?:RMC|GGA),[^\s$]*")
"""Any two letters may name the talker, but a P begins a maker's own sentence."""
_MAX_BYTES = 128 * 2**20
"""That is a week of fixes."""
_M_S_A_KNOT = 1852 / 3600
_DAY_S = 86_400


def read_gpx(path: Path) -> list[Report]:
    try:
        gpx = gpxpy.parse(_text_of(path))
    except (gpxpy.gpx.GPXException, ValueError) as error:
        raise InputError(f"{path} is not GPX, or is cut short ({error}). Export it again.") from error
    points = [point for track in gpx.tracks for segment in track.segments for point in segment.points]
    fixes = []
    for point in points:
        if point.time is not None and point.type_of_gpx_fix != "none":
            time_s = point.time.replace(tzinfo=point.time.tzinfo or timezone.utc).timestamp()
            fixes += _fix(time_s, point, point.speed, point.course)
    return _reports(path, fixes, "track points with times")


def read_nmea(path: Path) -> list[Report]:
    """RMC sentences have the date, the speed and the course. Without any, GGA's places serve."""
    sentences = list(_sentences(path))
    fixes = []
    for sentence in sentences:
        if isinstance(sentence, pynmea2.RMC) and sentence.status == "A" and sentence.datestamp:
            time_s = datetime.combine(sentence.datestamp, sentence.timestamp, timezone.utc).timestamp()
            knots = sentence.spd_over_grnd
            fixes += _fix(time_s, sentence, None if knots is None else knots * _M_S_A_KNOT, sentence.true_course)
    if not any(isinstance(sentence, pynmea2.RMC) for sentence in sentences):
        located = [sentence for sentence in sentences if isinstance(sentence, pynmea2.GGA) and sentence.gps_qual]
        times = [sentence.timestamp for sentence in sentences]
        for sentence in located:
            since_s = (_second_of_day(sentence.timestamp) - _second_of_day(times[0])) % _DAY_S
            fixes += _fix(since_s, sentence)
    return _reports(path, fixes, "RMC or GGA sentences with a fix")


def _sentences(path: Path) -> Iterator[Any]:
    """Yield those that are whole. Dash cameras write their own lines between them, and their own marks in front."""
    for text in SENTENCE_WITH_A_FIX.findall(_text_of(path)):
        try:
            sentence = pynmea2.parse(text)
            if isinstance(sentence, pynmea2.RMC | pynmea2.GGA) and _is_whole(sentence):
                yield sentence
        except ValueError:  # a wrong checksum too
            continue


def _is_whole(sentence: Any) -> bool:
    """The library gives a field that it cannot read as text, and raises ValueError for such a position."""
    typed = [getattr(sentence, name, None) for name in ("timestamp", "datestamp", "spd_over_grnd", "true_course")]
    has_its_sides = sentence.lat_dir in ("N", "S", "") and sentence.lon_dir in ("E", "W", "")
    position = sentence.latitude, sentence.longitude
    return bool(position and has_its_sides and sentence.timestamp and not any(isinstance(one, str) for one in typed))


def _second_of_day(time: Any) -> float:
    return float(time.hour * 3600 + time.minute * 60 + time.second + time.microsecond / 1e6)


def _fix(time_s: float, point: Any, speed_m_s: float | None = None, course_deg: float | None = None) -> list[Fix]:
    """Return the point's fix, or none if it is not on the earth."""
    try:
        position = check_position((point.latitude, point.longitude))
    except InputError:
        return []
    return [] if position is None else [Fix(time_s, position, speed_m_s, course_deg)]


def _reports(path: Path, fixes: list[Fix], what: str) -> list[Report]:
    if not (reports := reports_of(fixes)):
        raise InputError(f"{path} has {len(fixes)} {what}, and they give no motion. It needs one each second or two.")
    return reports


def _text_of(path: Path) -> str:
    """Only its numbers matter, so a name in another encoding does no harm."""
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise InputError(f"{path} is over the limit of {_MAX_BYTES // 2**20} MB a track. Split it.")
        return path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path and its permissions.") from error
