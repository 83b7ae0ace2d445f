"""All that a vehicle reported over a time, and where in that time a clip lies."""

import bisect
import logging
from collections.abc import Iterable, Iterator
from pathlib import Path

from edgecaps.core.errors import InputError
from edgecaps.core.files.tables import EARLIEST_DATE_S
from edgecaps.runtime.drive.motion.odometer import LOST_AFTER_S
from edgecaps.runtime.drive.motion.recorded.table import read_table
from edgecaps.runtime.drive.motion.reports import Report
from edgecaps.runtime.drive.motion.watch import Signals

_ZONE_STEP_S = 900
_ZONE_SHIFTS_S = range(-14 * 3600, 14 * 3600 + 1, _ZONE_STEP_S)
"""A camera stamps its clips in local time, and a receiver in UTC. These are all the time zones."""
_SAME_START_S = 120
"""A receiver needs up to this long for its first fix, and a camera's clock is off by about as much."""
_HEAD_BYTES = 2**16

log = logging.getLogger(__name__)


class MotionTrack:
    def __init__(self, name: str, reports: Iterable[Report]) -> None:
        self.name = name
        self.reports = sorted(reports, key=lambda report: report.time_s)
        motions = [report.motion for report in self.reports if report.motion]
        self.signals: Signals = "speed" if motions else "none"
        if any(motion.yaw_rate_dps is not None for motion in motions):
            self.signals = "speed and yaw rate"

    @classmethod
    def read(cls, path: Path) -> "MotionTrack":
        """Read GPX, NMEA or a table. Dash cameras give NMEA many suffixes, so the content says which it is."""
        from edgecaps.runtime.drive.motion.recorded import gps_files  # only now, since most runs need no XML

        try:
            with path.open("rb") as file:
                head = file.read(_HEAD_BYTES) if path.is_file() else b""
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}. Check the path and its permissions.") from error
        if path.suffix.lower() == ".gpx" or b"<gpx" in head:
            return cls(str(path), gps_files.read_gpx(path))
        if path.suffix.lower() == ".nmea" or gps_files.SENTENCE_WITH_A_FIX.search(head.decode("latin-1")):
            return cls(str(path), gps_files.read_nmea(path))
        return cls(str(path), read_table(path))

    @property
    def has_dates(self) -> bool:
        return bool(self.reports) and self.reports[0].time_s > EARLIEST_DATE_S

    def time_at_start(self, clip: str, stamp_s: float | None, offset_s: float = 0.0) -> float:
        """Return this track's time at a clip's start. `offset_s` is added to the track's times first."""
        if not self.has_dates:
            return -offset_s
        first_s = self.reports[0].time_s
        if stamp_s is None:
            return first_s - offset_s
        stamp_s -= offset_s
        shift_s = min(_ZONE_SHIFTS_S, key=lambda shift_s: abs(stamp_s + shift_s - first_s))
        fitting = [shift_s for shift_s in _ZONE_SHIFTS_S[::2] if self._covers(stamp_s + shift_s)]
        if 0 in fitting and (len(fitting) == 1 or abs(offset_s) >= _ZONE_STEP_S):
            return stamp_s
        if abs(stamp_s + shift_s - first_s) <= _SAME_START_S:
            return stamp_s + shift_s
        if len(fitting) == 1:
            return stamp_s + fitting[0]
        remedy = "Give --motion-offset the seconds by which the camera's clock is ahead of the track's"
        if 0 in fitting:
            log.warning("%s is taken to be stamped on the clock of %s. If it is not: %s.", clip, self.name, remedy)
            return stamp_s
        if fitting:
            raise InputError(f"{clip} fits into {self.name} in several time zones. {remedy}, such as 7200.")
        log.warning("The stamp of %s is far from the times in %s, which is taken to start with it.", clip, self.name)
        return first_s - offset_s

    def _covers(self, time_s: float) -> bool:
        return self.reports[0].time_s - _SAME_START_S <= time_s <= self.reports[-1].time_s


class Playback:
    """Gives out a track's reports as a recording's time goes by."""

    def __init__(self, track: MotionTrack, time_at_start_s: float) -> None:
        self.signals = track.signals
        self._reports = track.reports
        self._start_s = time_at_start_s
        self._next: int | None = None

    def take_until(self, time_s: float, shift_s: float = 0.0) -> Iterator[Report]:
        """Yield the new reports up to that time of the recording, with `shift_s` added to their times."""
        if self._next is None:
            since_s = self._start_s + time_s - LOST_AFTER_S
            self._next = bisect.bisect_left(self._reports, since_s, key=lambda report: report.time_s)
        while self._next < len(self._reports) and self._reports[self._next].time_s - self._start_s <= time_s:
            report = self._reports[self._next]
            self._next += 1
            yield report._replace(time_s=report.time_s - self._start_s + shift_s)
