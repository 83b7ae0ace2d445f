"""What a vehicle's bus is told: the limit, the camera's health and the last sign."""

import time
from dataclasses import dataclass, replace
from typing import Literal

from edgecaps.runtime.events import Event, FrameResult, Health, HealthEvent, LimitEvent, PassedEvent
from edgecaps.runtime.limit.keeper import BLIND_S
from edgecaps.runtime.log_lines import Cause, LimitState

Condition = Literal[Health, "starting", "no_results", "stopped"]
"""A camera's health, or that of edgecaps itself."""


@dataclass(frozen=True)
class Status:
    state: LimitState = "unknown"
    kmh: int | None = None
    conditional_kmh: int | None = None
    cause: Cause = "start"
    health: Condition = "starting"
    last_sign: PassedEvent | None = None
    signs_passed: int = 0

    def without_limit(self, cause: Cause, health: Condition) -> "Status":
        return replace(self, state="unknown", kmh=None, conditional_kmh=None, cause=cause, health=health)


class StatusBoard:
    """The loop's thread writes to it, and an output's thread reads it. A limit holds only while frames keep coming."""

    def __init__(self) -> None:
        self._status = Status()
        self._health: dict[str, Health] = {}
        self._captured_ns: int | None = None

    def note(self, event: Event) -> bool:
        """Take in an event, and return whether the status has changed."""
        before = status = self._status
        if isinstance(event, LimitEvent):
            status = replace(
                status, state=event.state, kmh=event.kmh, conditional_kmh=event.conditional_kmh, cause=event.cause
            )
        elif isinstance(event, PassedEvent):
            status = replace(status, last_sign=event, signs_passed=status.signs_passed + 1)
        elif isinstance(event, FrameResult | HealthEvent):
            self._health[event.source] = event.state if isinstance(event, HealthEvent) else "ok"
            worst: Health = next((health for health in self._health.values() if health != "ok"), "ok")
            status = status if worst == status.health else replace(status, health=worst)
        self._status = status
        if isinstance(event, FrameResult):
            self._captured_ns = max(self._captured_ns or 0, event.frame.captured_ns)
        return status is not before

    def now(self) -> Status:
        captured_ns, status = self._captured_ns, self._status
        if captured_ns is None or (time.monotonic_ns() - captured_ns) / 1e9 <= BLIND_S:
            return status
        return status.without_limit("camera_fault", "no_results" if status.health == "ok" else status.health)

    def at_the_end(self) -> Status:
        return self._status.without_limit("stopped", "stopped")
