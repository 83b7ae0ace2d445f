"""A camera's health, from when its frames come and whether they change. Times are seconds on one clock."""

from edgecaps.runtime.events import Health

STALLED_AFTER_S = 1.3
FROZEN_AFTER_S = 1.3
BLOCKED_AFTER_S = 0.6
RECONNECT_AFTER_S = 4.0


class HealthMonitor:
    def __init__(self) -> None:
        self.state: Health | None = None
        """None until the first frame."""
        self._checksum: int | None = None
        self._arrived_s = self._changed_s = self._backlog_until_s = 0.0
        self._blank_since_s: float | None = None

    def frame(self, now_s: float, checksum: int | None) -> bool:
        """Whether this frame is new and may be used. A blank frame has no checksum."""
        gap_s, self._arrived_s = now_s - self._arrived_s, now_s
        if self.state == "stalled" and STALLED_AFTER_S < gap_s < RECONNECT_AFTER_S:
            self._backlog_until_s = now_s + gap_s / 3  # what queued up during the stall now comes in a burst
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
        self._checksum, self._changed_s = checksum, now_s
        if now_s < self._backlog_until_s:
            return False
        self.state = "ok"
        return True

    def tick(self, now_s: float) -> None:
        if self.state in ("ok", "blocked", "frozen") and now_s - self._arrived_s > STALLED_AFTER_S:
            self.state = "stalled"

    def lost(self) -> None:
        self.state = "disconnected"

    def wants_reconnect(self, now_s: float, connected_s: float) -> bool:
        """A new connection often revives a stalled or frozen camera. It does nothing for a covered one."""
        return now_s - max(self._changed_s, connected_s) > RECONNECT_AFTER_S
