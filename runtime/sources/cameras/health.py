"""A camera's health, from when its frames come and whether they change. Times are seconds on one clock."""

from edgecaps.runtime.events import Health

STALLED_AFTER_S = 1.3
"""A camera that gives one frame a second, with some jitter, is still alive."""
FROZEN_AFTER_S = 1.3
"""Some encoders repeat each frame to fill their rate, but none for this long."""
BLOCKED_AFTER_S = 0.6
"""A wiper or a flash blanks the picture for less than this."""
STALE_S = 0.5
"""A frame that lags by more than this is not used. At 130 km/h it is 18 m old."""
RECONNECT_AFTER_S = 4.0
"""Networks get over most stalls in this time, and a new connection may have to wait for a keyframe."""
CATCH_UP_S = 8.0
"""A connection that delivers only stale frames gets this long to work off its backlog."""


class HealthMonitor:
    def __init__(self) -> None:
        self.state: Health | None = None
        """It is None until the first frame."""
        self._checksum: int | None = None
        self._fresh_s = self._changed_s = 0.0
        self._blank_since_s: float | None = None
        self._stale_since_s: float | None = None

    def frame(self, now_s: float, checksum: int | None, lag_s: float = 0.0) -> bool:
        """Return whether this frame is new and may be used. A blank frame has no checksum."""
        if lag_s > STALE_S:
            self._changed_s = now_s
            self._stale_since_s = now_s if self._stale_since_s is None else self._stale_since_s
            return False
        self._fresh_s, self._stale_since_s = now_s, None
        if checksum is None:
            self._changed_s = now_s
            self._blank_since_s = now_s if self._blank_since_s is None else self._blank_since_s
            if now_s - self._blank_since_s >= BLOCKED_AFTER_S:
                self.state = "blocked"
            return False
        self._blank_since_s = None
        # A car at a light still has sensor noise, so only frames that are the same to the bit count as frozen.
        if checksum == self._checksum:
            if now_s - self._changed_s >= FROZEN_AFTER_S:
                self.state = "frozen"
            return False
        self._checksum, self._changed_s, self.state = checksum, now_s, "ok"
        return True

    def tick(self, now_s: float) -> None:
        if self.state in ("ok", "blocked", "frozen") and now_s - self._fresh_s > STALLED_AFTER_S:
            self.state = "stalled"

    def lost(self) -> None:
        self.state = "disconnected"

    def is_hopelessly_behind(self, now_s: float, connected_s: float) -> bool:
        return self._stale_since_s is not None and now_s - max(self._stale_since_s, connected_s) > CATCH_UP_S

    def wants_reconnect(self, now_s: float, connected_s: float) -> bool:
        """A new connection often revives a stalled or frozen camera. It does nothing for a covered one."""
        is_dead = now_s - max(self._changed_s, connected_s) > RECONNECT_AFTER_S
        return is_dead or self.is_hopelessly_behind(now_s, connected_s)
