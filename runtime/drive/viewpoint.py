"""One camera's part in a drive: the health of its pictures, their signs, and the tracks of those signs."""

import collections
import dataclasses
from collections.abc import Sequence
from time import monotonic_ns

from edgecaps.core.arrays import Box
from edgecaps.core.units import Unit
from edgecaps.runtime.drive.motion.odometer import Pose
from edgecaps.runtime.drive.motion.picture import Pace, PictureMotion
from edgecaps.runtime.drive.picture_check import PictureCheck
from edgecaps.runtime.drive.tracking.passing import take_outcomes
from edgecaps.runtime.drive.tracking.position import Lens, Step
from edgecaps.runtime.drive.tracking.tracker import Tracker
from edgecaps.runtime.drive.tuning import CONFIRM_READINGS, FARTHEST_CONTACT_S, UNSEEN_M
from edgecaps.runtime.events import (
    Event,
    Frame,
    FrameResult,
    Header,
    IgnoredEvent,
    PassedEvent,
    Sign,
    SignEvent,
)
from edgecaps.runtime.recognition.limit_like import looks_like_a_limit
from edgecaps.runtime.recognition.search import Search
from edgecaps.runtime.timing import StageTimes


@dataclasses.dataclass(frozen=True)
class CameraSetup:
    """What a viewpoint must know of its source."""

    fov_deg: float | None = None
    unit: Unit = "km/h"
    is_stills: bool = False
    """Whether the frames are unrelated, and so are not tracked."""
    boxes_are_tight: bool = True
    """A fixed region or a whole frame is no sign's own box. It never comes nearer, so there is no passing to see."""
    checks_pictures: bool = True
    """A camera that we read ourselves withholds its blank and repeated frames, so they need no second check."""

    @property
    def sees_passings(self) -> bool:
        return self.boxes_are_tight and not self.is_stills


class Viewpoint:
    """It may work on a thread of its own, beside the drive's other cameras."""

    def __init__(self, name: str, search: Search, setup: CameraSetup, times: StageTimes) -> None:
        self.name = name
        self.setup = setup
        self.search = search
        self._times = times
        self._tracker = Tracker(search.recogniser.classifier.card)
        self._lens = Lens(1, 1)
        self._pose: Pose | None = None
        self._seen_m: collections.deque[float] = collections.deque(maxlen=CONFIRM_READINGS)
        """Where the vehicle was at the last few useful frames."""
        self.picture_motion = PictureMotion()
        self._check = PictureCheck(self.picture_motion, is_needed=setup.sees_passings and setup.checks_pictures)
        self.was_blind = False
        """Whether too much road had gone by unseen when the last frame came."""

    def is_blind(self, pose: Pose) -> bool:
        """Whether the road that a sign takes to go by has had too few useful frames to confirm one."""
        if not self._seen_m or not self.setup.sees_passings:
            return False
        return abs(pose.distance_m - self._seen_m[0]) > UNSEEN_M

    def begin_at(self, pose: Pose) -> None:
        """Count the road from here on, even before a first frame."""
        if not self._seen_m:
            self._seen_m.append(pose.distance_m)

    def process(self, header: Header, frame: Frame, pose: Pose, boxes: Sequence[Box] | None = None) -> list[Event]:
        """Return the frame's events. Without `boxes`, the detector finds the signs."""
        if self.setup.is_stills:
            return [self.result(header, frame, pose, self._signs_in(frame, boxes, ()))]
        started_ns = monotonic_ns()
        height, width = frame.image.shape[:2]
        lens = Lens(width, height, frame.pixel_aspect, self.setup.fov_deg)
        picture, health = self._check.look_at(header, frame)
        # A repeated picture shows the signs where they were, so for the tracks no time passes.
        self.advance(pose, lens, self.pace(pose), is_useful=picture == "new", is_repeat=picture == "repeated")
        windows = self._tracker.windows(lens)
        searching_ns = monotonic_ns()
        signs = self._signs_in(frame, boxes, windows)
        searched_ns = monotonic_ns()
        tracked, confirmed, outcomes = self.follow(header, signs, frame.captured_ns)
        self._times.add("track", started_ns, monotonic_ns() - (searched_ns - searching_ns))
        return [*health, *outcomes, self.result(header, frame, pose, tracked), *confirmed]

    def advance(
        self, pose: Pose, lens: Lens, pace: Pace | None, is_useful: bool = True, is_repeat: bool = False
    ) -> None:
        """Move the tracks on to a new frame. With `follow`, this is all of `process` that needs no picture."""
        self.was_blind = self.is_blind(pose)
        if is_useful:
            self._seen_m.append(pose.distance_m)
        earlier = self._pose or pose
        pose = earlier if is_repeat else pose
        self._pose = pose
        self._lens = lens
        motion = pose.motion if earlier.motion is not None else None
        step = Step(
            seconds=pose.time_s - earlier.time_s,
            distance_m=pose.distance_m - earlier.distance_m if self.setup.sees_passings else 0,
            turn_rad=pose.heading_rad - earlier.heading_rad if self.setup.sees_passings else 0,
            pace=pace,
            has_speed=motion is not None,
            has_yaw=motion is not None and motion.yaw_rate_dps is not None,
        )
        self._tracker.advance(step, lens)

    def follow(
        self, header: Header, signs: Sequence[Sign], captured_ns: int = 0
    ) -> tuple[list[Sign], list[SignEvent], list[Event]]:
        """Return the signs with their track ids, those that are confirmed now, and those that are passed or ignored."""
        tracked = self._tracker.update(signs, self._lens, self.setup.boxes_are_tight)
        for track in self._tracker.tracks if self.was_blind else ():
            track.is_interrupted = True
        confirmed = [SignEvent(header, sign, captured_ns) for sign in tracked.confirmed]
        return tracked.signs, confirmed, self._outcomes(header)

    def finish(self, header: Header) -> list[Event]:
        """Return the next place's signs that had left the picture at the end of a recording, if there are any."""
        return self._outcomes(header, is_the_end=self._pose is not None and self.pace(self._pose) != "standing")

    def result(self, header: Header, frame: Frame, pose: Pose, signs: Sequence[Sign]) -> FrameResult:
        done_ns = monotonic_ns()
        self._times.add_frame(frame.captured_ns, done_ns, frame.dropped)
        kept = [sign for sign in signs if not sign.is_rejected]
        rejected = [sign for sign in signs if sign.is_rejected]
        return FrameResult(header, frame, kept, rejected, (done_ns - frame.captured_ns) / 1e6, pose.motion)

    def _signs_in(self, frame: Frame, boxes: Sequence[Box] | None, windows: Sequence[Box]) -> list[Sign]:
        if boxes is None:
            signs = self.search.signs_in(frame, windows, self._times)
        else:
            signs = self.search.recogniser.read(frame.image, boxes, self.setup.boxes_are_tight, self._times)
        for at, sign in enumerate(signs):
            if sign.prediction.class_id is None and looks_like_a_limit(frame.image, sign):
                sign = dataclasses.replace(sign, looks_like_a_limit=True)
            if self.setup.unit != sign.prediction.unit:
                sign = dataclasses.replace(sign, prediction=sign.prediction.in_unit(self.setup.unit))
            signs[at] = sign
        return signs

    def _outcomes(self, header: Header, is_the_end: bool = False) -> list[Event]:
        outcomes = take_outcomes(self._tracker.tracks, self._lens, is_the_end)
        if not outcomes or not self.setup.sees_passings:
            return []
        return [
            PassedEvent(header, sign) if reason is None else IgnoredEvent(header, sign, reason)
            for sign, reason in outcomes
        ]

    def pace(self, pose: Pose) -> Pace | None:
        """Return how the vehicle moves: by its own word, or else by the picture while a sign depends on it."""
        if pose.motion is not None:
            if pose.is_standing:
                return "standing"
            return "driving" if abs(pose.motion.speed_kmh) / 3.6 * FARTHEST_CONTACT_S > UNSEEN_M else "creeping"
        if not any(track.reading.matters for track in self._tracker.tracks):
            return None
        pace = self.picture_motion.pace()
        return pace if self.picture_motion.has_moved else None
