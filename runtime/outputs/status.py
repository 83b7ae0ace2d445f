"""What a vehicle's bus is told: the limit, the camera's health and the last sign."""

import time
from dataclasses import dataclass, replace
from typing import Literal

from edgecaps.core.units import Unit
from edgecaps.runtime.drive.journey import MOTION
from edgecaps.runtime.drive.tuning import UNSEEN_M, USUAL_SPEED_M_S
from edgecaps.runtime.events import (
    Cause,
    Event,
    FrameResult,
    Header,
    Health,
    HealthEvent,
    LimitEvent,
    LimitState,
    OverLimitEvent,
    PassedEvent,
    Stage,
)

Condition = Literal[Health, "starting", "no_results", "stopped"]
"""A camera's health, or that of edgecaps itself."""

_EXPIRES_AFTER_S = UNSEEN_M / USUAL_SPEED_M_S
"""A loop that hangs cannot say how far the vehicle goes, so this is what a drive without a speed allows."""


@dataclass(frozen=True)
class Status:
    state: LimitState = "unknown"
    kmh: int | None = None
    posted: int | None = None
    unit: Unit = "km/h"
    conditional_kmh: int | None = None
    cause: Cause = "start"
    over_limit: Stage = 0
    health: Condition = "starting"
    motion: Literal["none", "ok", "lost", "no_yaw_rate"] = "none"
    last_sign: PassedEvent | None = None
    signs_passed: int = 0

    def without_limit(self, cause: Cause, health: Condition) -> "Status":
        return replace(
            self, state="unknown", kmh=None, posted=None, conditional_kmh=None, over_limit=0, cause=cause, health=health
        )

    def limit_fields(self) -> dict[str, str | int | None]:
        names = ("state", "kmh", "posted", "unit", "conditional_kmh", "cause", "over_limit")
        return {name: getattr(self, name) for name in names}


class StatusBoard:
    """The status of one drive. The loop's thread writes to it, and an output's thread reads it.

    It shows the limit that the drive has. Only if the drive's clock stops, as when the loop hangs, does it show none.
    """

    def __init__(self, live_drive: int | None = None) -> None:
        """Given the number of the cameras' drive, it ignores recordings. Else it follows the one that plays."""
        self._is_live = live_drive is not None
        self._drive = live_drive
        self._status = Status()
        self._health: dict[str, Health] = {}
        self._result_ns: int | None = None
        self._drive_s: float | None = None
        self._alive_ns: int | None = None
        """When the drive's time last moved on."""

    def note(self, event: Event) -> bool:
        """Take in an event, and return whether the status has changed."""
        before = self._status
        if event.header.drive != self._drive:
            if self._is_live:
                return False
            self._drive = event.header.drive
            self._health = {}
            self._status = replace(before.without_limit("start", "starting"), motion="none")
        self._status = self._after(self._status, event)
        self.note_turn(event.header)
        if isinstance(event, FrameResult):
            self._result_ns = max(self._result_ns or 0, event.frame.captured_ns)
        return self._status != before

    def note_turn(self, now: Header) -> None:
        if now.drive == self._drive and now.time_s != self._drive_s:
            self._drive_s = now.time_s
            self._alive_ns = time.monotonic_ns()

    def now(self) -> Status:
        status = self._status
        if status.health == "ok" and _has_expired(self._result_ns):
            status = replace(status, health="no_results")
        return status.without_limit("camera_fault", status.health) if _has_expired(self._alive_ns) else status

    def at_the_end(self) -> Status:
        return self._status.without_limit("stopped", "stopped")

    def _after(self, status: Status, event: Event) -> Status:
        match event:
            case LimitEvent():
                status = replace(status, state=event.state, kmh=event.kmh, posted=event.posted, unit=event.unit)
                stage = 0 if event.kmh is None else status.over_limit
                return replace(status, conditional_kmh=event.conditional_kmh, cause=event.cause, over_limit=stage)
            case OverLimitEvent():
                return replace(status, over_limit=event.over_limit)
            case PassedEvent():
                return replace(status, last_sign=event, signs_passed=status.signs_passed + 1)
            case HealthEvent() if event.source == MOTION:
                if event.state == "no_yaw_rate":
                    return replace(status, motion="no_yaw_rate")
                return replace(status, motion="ok" if event.state == "ok" else "lost")
            case HealthEvent():
                self._health[event.source if self._is_live else ""] = event.state
            case FrameResult():
                self._health.setdefault(event.source if self._is_live else "", "ok")
                if event.motion is not None and status.motion == "none":
                    status = replace(status, motion="ok")
            case _:
                return status
        worst: Health = next((health for health in self._health.values() if health != "ok"), "ok")
        return status if worst == status.health else replace(status, health=worst)


def _has_expired(moment_ns: int | None) -> bool:
    return moment_ns is not None and (time.monotonic_ns() - moment_ns) / 1e9 > _EXPIRES_AFTER_S
