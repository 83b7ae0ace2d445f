"""How far a live source's frames are behind the road. Times are seconds on the monotonic clock.

A network holds frames up and then delivers them late, and to the reader they look new.
"""

import collections
import math
import statistics

_CLOCK_DRIFT = 0.01
"""A camera's clock may run this much slower than ours without its frames counting as late."""
_RESTART_S = 1.0
"""Timestamps that go back further than this have started again."""
_REMEMBERED_INTERVALS = 100
_PAUSE_S, _PAUSE_INTERVALS = 0.3, 2.5
"""A wait for a frame that is longer than both of these is a pause, and not the camera's rate."""
_PAUSES_OF_A_SLOWER_CAMERA = 6
"""A link may stall a few times with single frames between. Only this many pauses in a row are a new rate."""
_WATCH_S, _WATCH_INTERVALS = 1.0, 6
"""After a pause the rate is watched for the longer of these."""
_CATCHING_UP = 0.1
"""Frames that come this much faster than usual are a backlog."""
_BURST_SPEED, _BURST_S = 3, 0.25
"""A stream that runs this many times too fast, over this much of its own time, is emptying a buffer."""
_LONGEST_OPENING_BURST_S = 1.5


class LagEstimate:
    """One for each connection."""

    def __init__(self) -> None:
        self._arrived_s: float | None = None
        self._first_arrived_s = self._least_delay_s = math.inf
        self._stream_s = -math.inf
        self._opening: collections.deque[tuple[float, float]] = collections.deque()
        self._intervals_s: collections.deque[float] = collections.deque(maxlen=_REMEMBERED_INTERVALS)
        self._pauses_in_a_row = 0
        self._lag_s = self._watched_from_s = self._lag_when_watched_s = 0.0

    def update(self, arrived_s: float, stream_s: float) -> float:
        """Return the lag of the frame that has just arrived. `stream_s` is NaN if the source has no timestamps."""
        interval_s = 0.0 if self._arrived_s is None else arrived_s - self._arrived_s
        self._arrived_s, self._first_arrived_s = arrived_s, min(self._first_arrived_s, arrived_s)
        if math.isnan(stream_s) or stream_s == self._stream_s:
            return self._from_rate(arrived_s, interval_s)
        return self._from_timestamps(arrived_s, interval_s, stream_s)

    def _from_timestamps(self, arrived_s: float, interval_s: float, stream_s: float) -> float:
        """The frame that came soonest after its timestamp is taken to have had no lag."""
        if stream_s < self._stream_s - _RESTART_S:
            self._least_delay_s = math.inf
        self._stream_s, delay_s = stream_s, arrived_s - stream_s
        self._least_delay_s = min(self._least_delay_s + _CLOCK_DRIFT * interval_s, delay_s)
        return math.inf if self._is_opening_burst(arrived_s, stream_s) else delay_s - self._least_delay_s

    def _is_opening_burst(self, arrived_s: float, stream_s: float) -> bool:
        """Many servers start with all that they have since their last keyframe. Its age cannot be known yet."""
        if arrived_s - self._first_arrived_s > _LONGEST_OPENING_BURST_S:
            return False
        self._opening.append((arrived_s, stream_s))
        while len(self._opening) > 1 and stream_s - self._opening[1][1] >= _BURST_S:
            self._opening.popleft()
        then_s, stream_then_s = self._opening[0]
        return stream_s - stream_then_s < _BURST_S or stream_s - stream_then_s > _BURST_SPEED * (arrived_s - then_s)

    def _from_rate(self, arrived_s: float, interval_s: float) -> float:
        """A pause is taken for lag, which frames that come faster than usual then work off.

        If they come at the usual rate, the camera has skipped the pause, and there is no backlog.
        """
        usual_s = statistics.fmean(self._intervals_s) if len(self._intervals_s) >= _WATCH_INTERVALS else None
        if usual_s is not None and interval_s > max(_PAUSE_S, _PAUSE_INTERVALS * usual_s):
            self._pauses_in_a_row += 1
            if self._pauses_in_a_row < _PAUSES_OF_A_SLOWER_CAMERA:
                self._lag_s += interval_s - usual_s
                self._watched_from_s, self._lag_when_watched_s = arrived_s, self._lag_s
            else:
                self._intervals_s.clear()
                self._lag_s = 0.0
            return self._lag_s
        self._pauses_in_a_row = 0
        if usual_s is not None and self._lag_s > 0:
            self._lag_s = max(0.0, self._lag_s + interval_s - usual_s)
            if (watched_s := arrived_s - self._watched_from_s) >= max(_WATCH_S, _WATCH_INTERVALS * usual_s):
                is_backlog = self._lag_when_watched_s - self._lag_s > _CATCHING_UP * watched_s
                self._lag_s = self._lag_s if is_backlog else 0.0
                self._watched_from_s, self._lag_when_watched_s = arrived_s, self._lag_s
        elif interval_s > 0:
            self._intervals_s.append(interval_s)
        return self._lag_s
