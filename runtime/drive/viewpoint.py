"""One camera's part in a drive: the health of its pictures, their signs, and the tracks of those signs."""

import collections
import dataclasses
import itertools
from collections.abc import Callable, Sequence
from time import monotonic_ns

from edgecaps.core.arrays import Box
from edgecaps.core.units import Unit
from edgecaps.runtime.drive.coverage import is_a_gap
from edgecaps.runtime.drive.motion.odometer import Pose
from edgecaps.runtime.drive.motion.picture import Pace, PictureMotion
from edgecaps.runtime.drive.motion.turns import Turns
from edgecaps.runtime.drive.picture_check import PictureCheck
from edgecaps.runtime.drive.records import Observation, Place, View
from edgecaps.runtime.drive.tracking.outcomes import Outcome
from edgecaps.runtime.drive.tracking.position import Lens, Step
from edgecaps.runtime.drive.tracking.tracker import Tracker
from edgecaps.runtime.drive.tuning import (
    CONFIRM_READINGS,
    CORNERING_SPEED_M_S,
    FARTHEST_CONTACT_S,
    READABLE_PX,
    UNSEEN_M,
)
from edgecaps.runtime.events import Event, Frame, FrameResult, Header, IgnoredEvent, PassedEvent, Sign, SignEvent
from edgecaps.runtime.recognition.limit_like import looks_like_a_limit
from edgecaps.runtime.recognition.search import Search
from edgecaps.runtime.timing import StageTimes

_NUMBERS = itertools.count()
_LONGEST_STEP_S, _LONGEST_STEP_M = 10.0, 300.0
"""After this, a filter knows nothing more of its sign. A step of hours would only make its numbers overflow."""


@dataclasses.dataclass(frozen=True)
class CameraSetup:
    """What a viewpoint must know of its source."""

    is_stills: bool = False
    """Whether the frames are unrelated, and so are not tracked."""
    boxes_are_tight: bool = True
    """A fixed region or a whole frame is no sign's own box. It never comes nearer, so there is no passing to see."""
    checks_pictures: bool = True
    """A camera that we read ourselves withholds its blank and repeated frames, so they need no second check."""
    picture_motion: Callable[[], PictureMotion] = PictureMotion
    """A simulator, which has no pictures, brings its own."""

    @property
    def sees_passings(self) -> bool:
        return self.boxes_are_tight and not self.is_stills


class Viewpoint:
    """All that changes as one camera's frames come. Only that camera's thread touches it, through `Drive.observe`."""

    def __init__(self, search: Search, setup: CameraSetup, times: StageTimes) -> None:
        self.number = next(_NUMBERS)
        self.setup = setup
        self.search = search
        self._times = times
        self._track_ids = itertools.count(1)
        self.start_again()

    def start_again(self) -> None:
        """Forget all earlier frames. Track ids go on."""
        self._tracker = Tracker(self.search.recogniser.classifier.card, self._track_ids)
        self._lens = Lens(1, 1)
        self._pose: Pose | None = None
        self._seen_m: collections.deque[float] = collections.deque(maxlen=CONFIRM_READINGS)
        """Where the vehicle was at the last few useful frames."""
        self._picture_motion = self.setup.picture_motion()
        self._turns = Turns()
        is_checked = self.setup.sees_passings and self.setup.checks_pictures
        self._check = PictureCheck(self._picture_motion, is_needed=is_checked)

    def observe(
        self, header: Header, frame: Frame, pose: Pose, fov_deg: float | None, unit: Unit, boxes: Sequence[Box] | None
    ) -> Observation:
        """Without `boxes`, the detector finds the signs."""
        if self.setup.is_stills:
            return Observation(header, (self._result(header, frame, pose, self._signs_in(frame, boxes, unit)),))
        started_ns = monotonic_ns()
        self._lens = Lens(*frame.size, frame.pixel_aspect, fov_deg)
        picture, health = self._check.look_at(header, frame)
        follows_a_gap = bool(self._seen_m) and is_a_gap(self._seen_m[0], pose.distance_m)
        if picture == "new" or not self._seen_m:
            self._seen_m.append(pose.distance_m)
        # A repeated picture shows the signs where they were, so for the tracks no time passes.
        last_pose = self._pose or pose
        self._advance(last_pose if picture == "repeated" else pose, self._pace(pose))

        searching_ns = monotonic_ns()
        signs = self._signs_in(frame, boxes, unit)
        search_ns = monotonic_ns() - searching_ns

        has_searched_all = boxes is not None or self.search.has_searched_all
        tracked = self._tracker.update(signs, self._lens, self.setup.boxes_are_tight, has_searched_all)
        if follows_a_gap and self.setup.sees_passings:
            self._tracker.interrupt()
        place = self._place(header, [*tracked.replaced, *self._tracker.take_outcomes(self._lens)])
        view = self._view(pose)
        self._times.add("track", started_ns, monotonic_ns() - search_ns)
        confirmed = [SignEvent(header, sign, frame.captured_ns) for sign in tracked.confirmed]
        events: tuple[Event, ...] = (*health, self._result(header, frame, pose, tracked.signs), *confirmed)
        return Observation(header, events, (place,) if place else (), view)

    def observe_nothing(self, header: Header, frame: Frame, pose: Pose) -> Observation:
        """Return the record of a frame that nobody has searched, and which so shows no road."""
        return Observation(header, (self._result(header, frame, pose, []),))

    def observe_end(self, header: Header) -> Observation:
        """At the end of a recording, the signs that had left the picture only waited for their moment."""
        places = []
        if self._pose is not None and self._pace(self._pose) != "standing":
            while outcomes := self._tracker.take_outcomes(self._lens, is_the_end=True):
                places.append(self._place(header, outcomes))
        places.append(self._place(header, self._tracker.take_the_rest()))
        return Observation(header, places=tuple(filter(None, places)))

    def _advance(self, pose: Pose, pace: Pace | None) -> None:
        earlier = self._pose or pose
        self._pose = pose
        motion = pose.motion if earlier.motion is not None else None
        distance_m = min(max(pose.distance_m - earlier.distance_m, -_LONGEST_STEP_M), _LONGEST_STEP_M)
        step = Step(
            seconds=min(pose.time_s - earlier.time_s, _LONGEST_STEP_S),
            distance_m=distance_m if self.setup.sees_passings else 0,
            turn_rad=pose.heading_rad - earlier.heading_rad if self.setup.sees_passings else 0,
            pace=pace,
            has_speed=motion is not None,
            has_yaw=motion is not None and motion.yaw_rate_dps is not None,
        )
        self._tracker.advance(step, self._lens)

    def _signs_in(self, frame: Frame, boxes: Sequence[Box] | None, unit: Unit) -> list[Sign]:
        if boxes is None:
            signs = self.search.signs_in(frame, lambda: self._tracker.expectations(self._lens), self._times)
        else:
            signs = self.search.recogniser.read(frame.image, boxes, self.setup.boxes_are_tight, self._times)
        for at, sign in enumerate(signs):
            if sign.prediction.class_id is None and looks_like_a_limit(frame.image, sign, READABLE_PX):
                sign = dataclasses.replace(sign, looks_like_a_limit=True)
            if unit != sign.prediction.unit:
                sign = dataclasses.replace(sign, prediction=sign.prediction.in_unit(unit))
            signs[at] = sign
        return signs

    def _place(self, header: Header, outcomes: Sequence[Outcome]) -> Place:
        pose = self._pose
        if pose is None or not self.setup.sees_passings:
            return ()
        return tuple(
            IgnoredEvent(header, sign, reason) if reason else PassedEvent(header, sign, pose.position_at(*offset_m))
            for sign, reason, offset_m in outcomes
        )

    def _view(self, pose: Pose) -> View | None:
        if not self.setup.sees_passings:
            return None
        picture = self._picture_motion
        # A speed of zero is checked against every picture. Otherwise the last measurement will do.
        pace = picture.pace() if pose.is_standing else picture.latest_pace
        has_a_limit_ahead = any(track.reading.bears_on_limit for track in self._tracker.tracks)
        seen_from_m, has_turned = self._seen_m[0], self._has_turned(pose)
        return View(self.number, pose.distance_m, seen_from_m, pace, picture.has_moved, has_a_limit_ahead, has_turned)

    def _has_turned(self, pose: Pose) -> bool:
        lens = self._lens
        heading_rad = self._picture_motion.pan_widths * lens.width * lens.pixel_aspect / lens.focal_px
        if pose.motion is None:
            return self._turns.has_turned(CORNERING_SPEED_M_S * pose.time_s, heading_rad)
        if pose.is_standing or pose.motion.yaw_rate_dps is not None:
            self._turns = Turns()
        return self._turns.has_turned(pose.distance_m, heading_rad)

    def _result(self, header: Header, frame: Frame, pose: Pose, signs: Sequence[Sign]) -> FrameResult:
        done_ns = monotonic_ns()
        self._times.add_frame(frame.captured_ns, done_ns, frame.dropped)
        kept = [sign for sign in signs if not sign.is_rejected]
        rejected = [sign for sign in signs if sign.is_rejected]
        latency_ms = (done_ns - frame.captured_ns) / 1e6
        return FrameResult(header, frame, kept, rejected, latency_ms, pose.motion, pose.position_at())

    def _pace(self, pose: Pose) -> Pace | None:
        """Return how the vehicle moves: by its own word, or else by the picture while a sign depends on it."""
        if pose.motion is not None:
            if pose.is_standing:
                return "standing"
            return "driving" if abs(pose.motion.speed_kmh) / 3.6 * FARTHEST_CONTACT_S > UNSEEN_M else "creeping"
        if not any(track.matters for track in self._tracker.tracks):
            return None
        pace = self._picture_motion.pace()
        return pace if self._picture_motion.has_moved else None
