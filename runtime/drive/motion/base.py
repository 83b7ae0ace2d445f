"""The contracts of what reports the vehicle's motion."""

import collections
from collections.abc import Iterator

from edgecaps.core.closing import Closing
from edgecaps.core.errors import InputError
from edgecaps.runtime.drive.motion.odometer import check_motion
from edgecaps.runtime.drive.motion.watch import Signals
from edgecaps.runtime.events import Motion

_MOST_WAITING = 1024
"""That is ten seconds of a fast bus. Older reports only matter for a drive that has gone blind anyway."""


class LiveMotion(Closing):
    """Reports that come in their own time. Another thread adds them, and the loop takes them."""

    signals: Signals = "speed"
    """What it was asked for."""

    def __init__(self) -> None:
        self._reports: collections.deque[tuple[float, Motion]] = collections.deque(maxlen=_MOST_WAITING)
        self._problem: str | None = None
        self._has_complained = False

    def add(self, monotonic_s: float, motion: Motion) -> None:
        """A value that no vehicle can have counts as no report. A bad yaw rate does not cost the speed."""
        for attempt in (motion, Motion(motion.speed_kmh)):
            try:
                self._reports.append((monotonic_s, check_motion(attempt)))
                return
            except InputError as error:
                self.complain(f"{self} reports a motion that cannot be used. {error}")

    def complain(self, message: str) -> None:
        if not self._has_complained:
            self._has_complained = True
            self._problem = message

    def take(self) -> Iterator[tuple[float, Motion]]:
        """Yield the reports since the last call, each with its time on the monotonic clock."""
        for _ in range(len(self._reports)):
            yield self._reports.popleft()

    def take_problem(self) -> str | None:
        problem, self._problem = self._problem, None
        return problem
