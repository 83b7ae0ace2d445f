"""The contract of what reports a vehicle's motion, its position or its map's limit while it drives."""

import collections
from collections.abc import Iterator

from edgecaps.core.closing import Closing
from edgecaps.core.errors import InputError
from edgecaps.runtime.drive.motion.reports import Report, check_map_kmh, check_motion
from edgecaps.runtime.drive.motion.watch import Signals
from edgecaps.runtime.events import LatLon, Motion

_MOST_WAITING = 1024
"""That is ten seconds of a fast bus. Older reports only matter for a drive that has gone blind anyway."""


class LiveMotion(Closing):
    """Reports that come in their own time, on the monotonic clock. Another thread adds them for the loop."""

    signals: Signals = "speed"
    """What it was asked for."""

    def __init__(self) -> None:
        self._reports: collections.deque[Report] = collections.deque(maxlen=_MOST_WAITING)
        self._problem: str | None = None
        self._has_complained = False

    def add(self, monotonic_s: float, motion: Motion) -> None:
        """A value that no vehicle can have counts as no report. A bad yaw rate does not cost the speed."""
        for attempt in (motion, Motion(motion.speed_kmh)):
            try:
                self._reports.append(Report(monotonic_s, check_motion(attempt)))
                return
            except InputError as error:
                self.complain(f"{self} reports a motion that cannot be used. {error}")

    def add_position(self, monotonic_s: float, position: LatLon | None) -> None:
        self._reports.append(Report(monotonic_s, position=position))

    def add_map_kmh(self, monotonic_s: float, kmh: float) -> None:
        try:
            self._reports.append(Report(monotonic_s, map_kmh=check_map_kmh(kmh)))
        except InputError as error:
            self._reports.append(Report(monotonic_s, map_kmh=0))
            self.complain(f"{self} reports a limit that cannot be used. {error}")

    def complain(self, message: str) -> None:
        if not self._has_complained:
            self._has_complained = True
            self._problem = message

    def take(self) -> Iterator[Report]:
        """Yield the reports since the last call."""
        for _ in range(len(self._reports)):
            yield self._reports.popleft()

    def take_problem(self) -> str | None:
        problem, self._problem = self._problem, None
        return problem
