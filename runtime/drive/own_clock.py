"""The times that a user's own loop gives a drive. A bad one is refused, and never locks out those that follow."""

import collections

from edgecaps.core.errors import InputError
from edgecaps.runtime.sources.own_frames import LONGEST_GAP_S, FrameTimes, check_seconds

_MOST_SKEW_S = 60.0
"""Motion and frames that are further apart than this are on different clocks."""
_MOST_REFUSALS = 2
"""If more of one sender's times in a row do not fit, it is the drive's time that is wrong."""


class OwnClock:
    def __init__(self) -> None:
        self._latest_s: float | None = None
        self._cameras: dict[str, FrameTimes] = collections.defaultdict(FrameTimes)
        self._refusals = collections.Counter[str | None]()

    def check(self, time_s: float, camera: str | None) -> tuple[float, bool]:
        """Return a frame's time, or without a camera the motion's, and whether the clock starts anew with it."""
        time_s = check_seconds(time_s)
        try:
            self._accept(time_s, camera)
        except InputError:
            self._refusals[camera] += 1
            if self._refusals[camera] <= _MOST_REFUSALS or time_s == self._latest_s:
                raise
            self._latest_s = None
            self._cameras.clear()
            self._refusals.clear()
            self._accept(time_s, camera)
            return time_s, True
        self._refusals[camera] = 0
        return time_s, False

    def _accept(self, time_s: float, camera: str | None) -> None:
        latest_s = time_s if self._latest_s is None else self._latest_s
        if not -_MOST_SKEW_S <= time_s - latest_s <= LONGEST_GAP_S:
            raise InputError(
                f"The time {time_s:g} is far from the drive's {latest_s:g}. Give frames and motion in order, in "
                "seconds on one clock."
            )
        if camera is not None:
            self._cameras[camera].check(time_s)
        self._latest_s = max(latest_s, time_s)
