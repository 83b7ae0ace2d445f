"""The state of a drive that all its cameras feed: records in, and events out, in one order."""

import dataclasses
import time

from edgecaps.runtime.drive.coverage import Coverage
from edgecaps.runtime.drive.limit.keeper import LimitKeeper
from edgecaps.runtime.drive.limit.machine import Forgetting, Limit, Turn
from edgecaps.runtime.drive.limit.rules import Rules
from edgecaps.runtime.drive.limit.warning import SpeedWarning
from edgecaps.runtime.drive.motion.odometer import Odometer, Pose
from edgecaps.runtime.drive.motion.watch import MotionWatch
from edgecaps.runtime.drive.records import Observation, Tick
from edgecaps.runtime.events import Event, Header, HealthEvent, LimitEvent, OverLimitEvent, Problem

MOTION = "motion"
"""The `source` of the events that are about the vehicle's motion."""
_STUCK_AT_ZERO = "The speed is 0 while the picture rushes by, so the drive goes on without it. Check its source."


class Journey:
    """Only one thread calls it. Other threads may ask its `odometer`."""

    def __init__(self, rules: Rules, forget_after_s: float) -> None:
        self._rules = rules
        self._forget_after_s = forget_after_s
        self.warning = SpeedWarning()
        self._reported: Limit | None = None
        self._motion = MotionWatch()
        self._begin(Limit(unit=rules.unit))

    def _begin(self, limit: Limit) -> None:
        self.now: Header | None = None
        self.odometer = Odometer()
        self.keeper = LimitKeeper(self._rules, self._forget_after_s, limit)
        self._coverage = Coverage()
        self._must_stand = False
        self._is_restored = False

    def start_again(self) -> None:
        """Begin on another clock. Nobody knows how much road lies between the two."""
        self.keeper.interrupt(Forgetting("camera_fault"))
        self._motion.start_again()
        self._begin(self.keeper.limit)

    def restore(self, limit: Limit, must_still_stand: bool) -> None:
        self._begin(dataclasses.replace(limit, cause="restored", track_id=None, label=None))
        self._must_stand = must_still_stand
        self._is_restored = True

    @property
    def lasting_limit(self) -> Limit | None:
        """The limit, if it would still hold after a restart: the vehicle stands, with no sign before it."""
        is_sure = self._stands() and not self._coverage.has_a_limit_ahead
        return self.keeper.limit if is_sure else None

    def take(self, record: Observation | Tick) -> list[Event]:
        """A change of the limit comes before the frame's result, so no output takes that to confirm the old limit."""
        header = record.header
        if self.now is None or header.time_s >= self.now.time_s:
            self.now = header
        if isinstance(record, Tick):
            self._take_tick(record)
        pose = self.odometer.at(self.now.time_s)
        view = record.view if isinstance(record, Observation) else None
        gone_blind = self._coverage.advance(pose.distance_m, view, header.source)
        if not self._coverage and isinstance(record, Observation):
            return list(record.events)  # stills and fixed regions give no limit
        is_first = self._reported is None
        has_begun = pose.motion is not None or self.keeper.in_force.cause == "map" or (record.events and self._coverage)
        if is_first and not has_begun:
            return [*self._watch_motion(self.now), *record.events]

        events = [*self._watch_motion(self.now)]
        if self._must_stand and (stands := self._stands()) is not None:
            self._must_stand = False
            if not stands:
                self.keeper.interrupt(Forgetting("camera_fault"))
        # The limit is forgotten at the moment when any camera goes blind. What the others pass after that holds.
        if gone_blind:
            self.keeper.interrupt(Forgetting("camera_fault"))
        is_anothers_fault = gone_blind and gone_blind[0] != header.source and header.clip_time_s is None
        at_fault = dataclasses.replace(header, source=gone_blind[0], frame=None) if is_anothers_fault else header
        events += self._report_limit(at_fault)
        if view is not None and view.has_turned:
            self.keeper.interrupt(Turn())
            events += self._report_limit(header)
        if isinstance(record, Observation):
            events += self._pass_places(record, pose)
        self.keeper.drive_to(pose.distance_m, pose.time_s)
        events += [*self._report_limit(header), *self._warn(header, pose)]
        is_the_start = is_first and not self._is_restored
        return [*record.events, *events] if is_the_start else [*events, *record.events]

    def _take_tick(self, tick: Tick) -> None:
        if tick.expected != "none":
            self._motion.expect(tick.header.time_s, yaw_rate_too=tick.expected == "speed and yaw rate")
        for time_s, motion, position, map_kmh in tick.reports:
            if motion is not None and self._motion.believes(time_s, motion) and self.odometer.report(time_s, motion):
                self.keeper.interrupt(Turn())
            if position is not None:
                self.odometer.locate(time_s, position)
            if map_kmh is not None:
                self.keeper.hear_map(map_kmh, time_s, self.odometer.at(time_s).distance_m)
        if tick.camera is not None:
            self._coverage.expect(tick.camera, tick.header.source, self.odometer.at(tick.header.time_s).distance_m)

    def _pass_places(self, observation: Observation, pose: Pose) -> list[Event]:
        events: list[Event] = []
        for place in observation.places:
            if observation.view is None:  # at a recording's end, several places are passed at one moment
                self.keeper.leave_place()
            self.keeper.go_by(place, pose.distance_m)
            events += [*place, *self._report_limit(observation.header)]
        return events

    def _stands(self) -> bool | None:
        """By the vehicle's own word, or else by every camera's picture. It is None if there is no telling."""
        if self.now is None:
            return None
        pose = self.odometer.at(self.now.time_s)
        if pose.motion is not None:
            return pose.is_standing
        pace = self._coverage.pace(trusts_stillness=self._is_restored)
        return None if pace is None else pace == "standing"

    def _watch_motion(self, now: Header) -> list[Event]:
        watch = self._motion
        health, was_stuck = watch.health, watch.is_stuck_at_zero
        watch.update(now.time_s, self._coverage.pace())
        if (watch.health, watch.is_stuck_at_zero) == (health, was_stuck):
            return []
        header = dataclasses.replace(now, source=MOTION, frame=None)
        events: list[Event] = []
        if watch.health != health:
            events.append(HealthEvent(header, watch.health, time.monotonic_ns()))
        if watch.is_stuck_at_zero and not was_stuck:
            self.odometer.forget_motion(now.time_s)
            events.append(Problem(header, _STUCK_AT_ZERO))
        return events

    def _report_limit(self, header: Header) -> list[LimitEvent]:
        limit, before = self.keeper.in_force, self._reported
        if before is not None and (limit.value, limit.posted) == (before.value, before.posted):
            is_first_doubt = before.cause == "start" and limit.cause in ("vanished", "unreadable", "conflict")
            has_another_source = limit.state != "unknown" and (limit.cause == "map") != (before.cause == "map")
            if not is_first_doubt and not has_another_source:
                return []
        self._reported = limit
        cause = (limit.cause, limit.track_id, limit.label)
        return [LimitEvent(header, *limit.value, *cause, limit.posted, limit.unit)]

    def _warn(self, header: Header, pose: Pose) -> list[OverLimitEvent]:
        speed_kmh = None if pose.motion is None else pose.motion.speed_kmh
        limit_kmh = self.keeper.in_force.kmh
        before = self.warning.stage
        self.warning.update(pose.time_s, speed_kmh, limit_kmh)
        if self.warning.stage == before:
            return []
        return [OverLimitEvent(header, self.warning.stage, speed_kmh, limit_kmh)]
