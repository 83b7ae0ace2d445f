"""One vehicle's journey: frames, motion and time in, events out. It is the only way to a speed limit."""

import dataclasses
import itertools
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from edgecaps.core.arrays import Box, Pixels
from edgecaps.core.closing import Closing
from edgecaps.core.errors import InputError
from edgecaps.runtime.drive.limit.keeper import LimitKeeper
from edgecaps.runtime.drive.limit.machine import Forgetting, Limit, Turn
from edgecaps.runtime.drive.limit.rules import Rules, load_rules
from edgecaps.runtime.drive.limit.warning import SpeedWarning
from edgecaps.runtime.drive.motion.odometer import LOST_AFTER_S, Odometer, Pose
from edgecaps.runtime.drive.tuning import FORGET_AFTER_S
from edgecaps.runtime.drive.viewpoint import CameraSetup, Viewpoint
from edgecaps.runtime.events import (
    Event,
    Frame,
    FrameResult,
    Header,
    HealthEvent,
    IgnoredEvent,
    LimitEvent,
    Motion,
    OverLimitEvent,
    PassedEvent,
)
from edgecaps.runtime.log_lines import Stage
from edgecaps.runtime.recognition.recogniser import Recogniser
from edgecaps.runtime.recognition.search import Search, SearchChoice, Searches
from edgecaps.runtime.sources.base import MAX_CAMERAS
from edgecaps.runtime.sources.own_frames import FrameTimes, PixelFormat, check_seconds, own_image
from edgecaps.runtime.timing import StageTimes

MOTION = "motion"
"""The `source` of the events that are about the vehicle's motion."""
_FOV_RANGE_DEG = (10, 170)
_MOST_CLOCK_SKEW_S = 60.0
"""Motion and frames that are further apart than this are on different clocks."""


class Drive(Closing):
    """One vehicle's journey. Push it frames and motion, and it returns events and keeps the limit in force.

    It owns no thread or device, and knows the time only from what it is given. Call it from one thread at a time.

    Args:
        country: A code such as "DE", or a file of rules. Without it, only posted numbers count.
        vehicle: The vehicle's class: M1, M2, M3, N1, N2 or N3.
        fov_deg: The camera's horizontal field of view. With a speed too, signs are measured in metres.
        forget_after_s: How long a limit holds without a sign. With a speed, it is the distance at 54 km/h.
        search: How the detector goes through the frames: "auto", "full" or "graph".
        recogniser: Models that are already loaded, and stay the caller's.
        **model_options: Otherwise, what `Recogniser.load` takes, such as `model` and `threads`.

    Raises:
        InputError: For a country, class or field of view that does not exist.

    Examples:
        >>> with edgecaps.Drive(country="DE", fov_deg=62, threads=1) as drive:
        ...     events = drive.move(0.0, speed_kmh=48, yaw_rate_dps=0.4)
        ...     events = drive.push(cv2.imread("road.png"), 0.0)
        >>> drive.limit.state  # the sign in this picture has not been passed yet
        'unknown'
    """

    def __init__(
        self,
        country: str | Path | Rules | None = None,
        vehicle: str = "M1",
        fov_deg: float | None = None,
        *,
        forget_after_s: float = FORGET_AFTER_S,
        search: SearchChoice = "auto",
        recogniser: Recogniser | None = None,
        **model_options: Any,
    ) -> None:
        if fov_deg is not None and not _FOV_RANGE_DEG[0] <= fov_deg <= _FOV_RANGE_DEG[1]:
            raise InputError(
                f"The field of view is {fov_deg:g}. Give the horizontal one in degrees, from {_FOV_RANGE_DEG[0]} to "
                f"{_FOV_RANGE_DEG[1]}."
            )
        if recogniser is not None and model_options:
            raise InputError(f"Give either a recogniser or {', '.join(model_options)}, which would load another.")
        with ExitStack() as stack:
            self.recogniser = recogniser or stack.enter_context(Recogniser.load(**model_options))
            card = self.recogniser.classifier.card
            self.rules = country if isinstance(country, Rules) else load_rules(country, vehicle, card)
            self._searches = stack.enter_context(Searches(self.recogniser, search))
            self._owned = stack.pop_all()
        self.number = 0
        """Its number among the drives of a run."""
        self.times = StageTimes()
        self.odometer = Odometer()
        self._fov_deg = fov_deg
        self._forget_after_s = forget_after_s
        self._keeper = LimitKeeper(self.rules, forget_after_s)
        self._warning = SpeedWarning()
        self._viewpoints: dict[str, Viewpoint] = {}
        self._pushed: dict[str, tuple[FrameTimes, itertools.count[int]]] = {}
        self._blind: set[str] = set()
        self._now: Header | None = None
        self._reported: Limit | None = None
        self._motion_s: float | None = None
        """When motion last came, or when it was first expected."""
        self._expects_motion = False
        self._has_lost_motion = False
        self._must_stand = False

    @property
    def limit(self) -> Limit:
        """The limit in force, as of the latest frame or motion."""
        return self._keeper.limit

    @property
    def time_s(self) -> float:
        """The latest time that it was given."""
        return 0.0 if self._now is None else self._now.time_s

    @property
    def over_limit(self) -> Stage:
        """0 if the vehicle is not known to be over the limit, 1 if it is, and 2 once it has been for long."""
        return self._warning.stage

    def push(
        self,
        image: Pixels,
        time_s: float,
        pixel_format: PixelFormat | None = None,
        *,
        camera: str = "camera",
        boxes_xyxy: Sequence[Box] | None = None,
    ) -> list[Event]:
        """Take one frame, and return its events.

        Args:
            image: A uint8 array.
            time_s: When it was taken, in seconds on the clock that `move` is given too.
            pixel_format: "bgr", "rgb", "grey", "nv12" or "yuyv". Without it, the frame is BGR or grey by its shape.
            camera: A name for each camera, if the vehicle has several.
            boxes_xyxy: Your own detector's tight boxes, in place of ours.

        Raises:
            InputError: If the frame does not fit its format, or the time cannot be seconds. The drive can go on.
        """
        captured_ns = time.monotonic_ns()
        picture = own_image(image, pixel_format)
        frame_times, numbers = self._pushed.setdefault(camera, (FrameTimes(), itertools.count()))
        time_s = frame_times.check(self._on_our_clock(time_s))
        viewpoint = self._viewpoints.get(camera) or self.add_viewpoint(camera, self._searches.for_source(False))
        frame = Frame(next(numbers), picture, captured_ns, time_s)
        header = Header(camera, frame.number, time_s)
        while not viewpoint.search.is_ready(frame, wait_s=1):
            pass
        return self.take(header, viewpoint.process(header, frame, self.odometer.at(time_s), boxes_xyxy))

    def prepare(self, image: Pixels, pixel_format: PixelFormat | None = None) -> None:
        """Wait until frames like this one take the fastest way. On TensorRT, that may mean building an engine."""
        self._searches.prepare(Frame(0, own_image(image, pixel_format), time.monotonic_ns(), 0.0))

    def move(self, time_s: float, speed_kmh: float | None = None, yaw_rate_dps: float | None = None) -> list[Event]:
        """Take the vehicle's motion, and return the events that follow. With the time alone, only the clock moves on.

        Call it at least once a second. While frames may fail to come, call it anyway, so that the drive notices.

        Args:
            time_s: In seconds, on the clock that `push` is given too.
            speed_kmh: Negative while reversing.
            yaw_rate_dps: In degrees a second, with left positive.

        Raises:
            InputError: If the time cannot be seconds, or no vehicle moves like that.
        """
        header = Header(MOTION, None, self._on_our_clock(time_s))
        if speed_kmh is not None:
            self.report_motion(
                header.time_s, Motion(float(speed_kmh), None if yaw_rate_dps is None else float(yaw_rate_dps))
            )
        elif yaw_rate_dps is not None:
            raise InputError("A yaw rate needs a speed. Give speed_kmh too.")
        return self.take(header, [])

    def finish(self) -> list[Event]:
        """End a recording: pass the signs that had left the picture and only waited for their moment."""
        events: list[Event] = []
        for name, viewpoint in self._viewpoints.items() if self._now else ():
            assert self._now is not None
            header = dataclasses.replace(self._now, source=name, frame=None)
            while outcomes := viewpoint.finish(header):
                self._keeper.leave_place()
                events += self.take(header, outcomes)
        return events

    def close(self) -> None:
        self._owned.close()

    # `Pipeline` reads its cameras side by side, and so uses the parts of `push` and `move` one by one.

    def add_viewpoint(self, name: str, search: Search, setup: CameraSetup | None = None) -> Viewpoint:
        if len(self._viewpoints) >= MAX_CAMERAS:
            raise InputError(f"A drive has at most {MAX_CAMERAS} cameras, and {name!r} is one more. Reuse their names.")
        setup = dataclasses.replace(setup or CameraSetup(), fov_deg=self._fov_deg, unit=self.rules.unit)
        self._viewpoints[name] = Viewpoint(name, search, setup, self.times)
        return self._viewpoints[name]

    def rename(self, viewpoint: Viewpoint, name: str) -> None:
        """A dash camera's next clip is the same camera under another name."""
        if name != viewpoint.name:
            self._viewpoints[name] = self._viewpoints.pop(viewpoint.name)
            self._blind.discard(viewpoint.name)
            viewpoint.name = name

    def expect_motion(self) -> None:
        """From now on it is a fault if none comes."""
        self._expects_motion = True

    def report_motion(self, time_s: float, motion: Motion) -> None:
        if self.odometer.report(time_s, motion):
            self._keeper.interrupt(Turn())
        self._motion_s = time_s
        self._expects_motion = True

    def restore(self, limit: Limit, must_still_stand: bool = False) -> None:
        """Start with the limit of an earlier drive that ended standing.

        With `must_still_stand`, it is forgotten if the vehicle turns out to have set off in the meantime.
        """
        self._must_stand = must_still_stand
        restored = dataclasses.replace(limit, cause="restored", track_id=None, label=None)
        self._keeper = LimitKeeper(self.rules, self._forget_after_s, restored)
        for viewpoint in self._viewpoints.values():
            viewpoint.picture_motion.has_moved = True

    def is_standing(self) -> bool:
        """Whether the vehicle is known to stand: by its own word, or else in every camera's picture."""
        return self._stands() is True

    def _stands(self) -> bool | None:
        """Return None if there is no telling."""
        if self._now is None:
            return None
        pose = self.odometer.at(self._now.time_s)
        if pose.motion is not None:
            return pose.is_standing
        pictures = [viewpoint.picture_motion for viewpoint in self._viewpoints.values()]
        paces = {picture.pace() if picture.has_moved else None for picture in pictures}
        if self._blind or not paces or None in paces:
            return None
        return paces == {"standing"}

    def take(self, header: Header, events: Sequence[Event]) -> list[Event]:
        """Take what a viewpoint has made of a frame, or nothing. Return it with any change of the limit.

        The change comes before the frame's result, so that no output takes a new frame to confirm the old limit.
        """
        if self._viewpoints and not any(viewpoint.setup.sees_passings for viewpoint in self._viewpoints.values()):
            return list(events)
        if self._now is None or header.time_s >= self._now.time_s:
            self._now = header
        pose = self.odometer.at(self._now.time_s)
        has_frame = any(isinstance(event, FrameResult) for event in events)
        health = self._watch_motion(self._now)
        if self._must_stand and (stands := self._stands()) is not None:
            self._must_stand = False
            if not stands:
                self._keeper.interrupt(Forgetting("camera_fault"))
        start = self._report_limit(header) if events or self._motion_s is not None or self._reported else []
        faults = self._watch_cameras(header, pose, has_frame)
        outcomes = [event for event in events if isinstance(event, PassedEvent | IgnoredEvent)]
        counted = [event for event in outcomes if isinstance(event, PassedEvent) or event.reason == "vanished"]
        self._keeper.go_by(counted, pose.distance_m)
        self._keeper.drive_to(pose.distance_m)
        changes: list[Event] = [*(self._report_limit(header) if self._reported else []), *self._warn(header, pose)]
        others = [event for event in events if not isinstance(event, PassedEvent | IgnoredEvent)]
        if start and start[0].cause == "start":
            return [*others, *health, *start, *faults, *outcomes, *changes]
        return [*health, *start, *faults, *outcomes, *changes, *others]

    def _on_our_clock(self, time_s: float) -> float:
        time_s = check_seconds(time_s)
        if self._now is not None and time_s < self._now.time_s - _MOST_CLOCK_SKEW_S:
            raise InputError(
                f"The time {time_s:g} lies long before the drive's {self._now.time_s:g}. Give frames and motion in "
                "order, in seconds on one clock."
            )
        return time_s

    def _watch_motion(self, now: Header) -> list[HealthEvent]:
        if not self._expects_motion:
            return []
        if self._motion_s is None:
            self._motion_s = now.time_s
        is_lost = now.time_s - self._motion_s > LOST_AFTER_S
        if is_lost == self._has_lost_motion:
            return []
        self._has_lost_motion = is_lost
        header = dataclasses.replace(now, source=MOTION, frame=None)
        return [HealthEvent(header, "no_motion" if is_lost else "ok", time.monotonic_ns())]

    def _watch_cameras(self, header: Header, pose: Pose, has_frame: bool) -> list[LimitEvent]:
        """Forget the limit at the moment when any camera goes blind. What the others pass after that holds."""
        changes = []
        for name, viewpoint in self._viewpoints.items():
            if pose.motion is not None:
                viewpoint.begin_at(pose)
            was_blind = has_frame and name == header.source and viewpoint.was_blind
            if not (was_blind or viewpoint.is_blind(pose)):
                self._blind.discard(name)
            elif name not in self._blind:
                self._blind.add(name)
                self._keeper.interrupt(Forgetting("camera_fault"))
                at_fault = header if name == header.source else dataclasses.replace(header, source=name, frame=None)
                changes += self._report_limit(at_fault) if self._reported else []
        return changes

    def _report_limit(self, header: Header) -> list[LimitEvent]:
        limit, before = self.limit, self._reported
        if before is not None and (limit.value, limit.posted) == (before.value, before.posted):
            is_first_doubt = before.cause == "start" and limit.cause in ("vanished", "unreadable", "conflict")
            if not is_first_doubt:
                return []
        self._reported = limit
        cause = (limit.cause, limit.track_id, limit.label)
        return [LimitEvent(header, *limit.value, *cause, limit.posted, limit.unit)]

    def _warn(self, header: Header, pose: Pose) -> list[OverLimitEvent]:
        speed_kmh = None if pose.motion is None else pose.motion.speed_kmh
        before = self._warning.stage
        self._warning.update(pose.time_s, speed_kmh, self.limit.kmh)
        if self._warning.stage == before:
            return []
        return [OverLimitEvent(header, self._warning.stage, speed_kmh, self.limit.kmh)]
