"""One vehicle's journey: frames, motion and time in, events out. It is the only way to a speed limit.

Everything goes through two steps. `observe` turns one camera's frame into a record, on any thread. `take` turns a
record, or the time and the motion, into events, on one thread. `push`, `move` and `Pipeline` are made of these.
"""

import itertools
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from edgecaps.core.arrays import Box, Pixels
from edgecaps.core.closing import Closing
from edgecaps.core.errors import InputError
from edgecaps.core.image.crops import check_box
from edgecaps.runtime.drive.journey import MOTION, Journey
from edgecaps.runtime.drive.limit.machine import Limit
from edgecaps.runtime.drive.limit.rules import Rules, load_rules
from edgecaps.runtime.drive.motion.reports import Report, check_map_kmh, check_motion, check_position
from edgecaps.runtime.drive.own_clock import OwnClock
from edgecaps.runtime.drive.records import Observation, Tick
from edgecaps.runtime.drive.tuning import FORGET_AFTER_S
from edgecaps.runtime.drive.viewpoint import CameraSetup, Viewpoint
from edgecaps.runtime.events import Event, Frame, Header, Motion, Stage
from edgecaps.runtime.recognition.recogniser import Recogniser
from edgecaps.runtime.recognition.search import SearchChoice, Searches
from edgecaps.runtime.sources.base import MAX_CAMERAS
from edgecaps.runtime.sources.own_frames import PixelFormat, own_image
from edgecaps.runtime.timing import StageTimes

_FOV_RANGE_DEG = (10, 170)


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
        self.times = StageTimes()
        self._fov_deg = fov_deg
        self._journey = Journey(self.rules, forget_after_s)
        self._clock = OwnClock()
        self._pushed: dict[str, tuple[Viewpoint, Iterator[int]]] = {}
        """The cameras of `push`, each with the numbers of its frames."""

    @property
    def limit(self) -> Limit:
        """The limit in force, as of the latest frame or motion."""
        return self._journey.keeper.in_force

    @property
    def time_s(self) -> float:
        """The latest time that it was given."""
        return 0.0 if self._journey.now is None else self._journey.now.time_s

    @property
    def over_limit(self) -> Stage:
        """0 if the vehicle is not known to be over the limit, 1 if it is, and 2 once it has been for long."""
        return self._journey.warning.stage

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
        if camera not in self._pushed:
            if len(self._pushed) >= MAX_CAMERAS:
                raise InputError(
                    f"A drive has at most {MAX_CAMERAS} cameras, and {camera!r} is one more. Reuse a name."
                )
            viewpoint = Viewpoint(self._searches.for_source(is_stills=False), CameraSetup(), self.times)
            self._pushed[camera] = viewpoint, itertools.count()
        viewpoint, numbers = self._pushed[camera]
        for box in () if boxes_xyxy is None else boxes_xyxy:
            check_box(picture, box)
        time_s = self._on_our_clock(time_s, camera)
        frame = Frame(next(numbers), picture, captured_ns, time_s)
        while not viewpoint.search.is_ready(frame, wait_s=1):
            pass
        return self.take(self.observe(viewpoint, Header(camera, frame.number, time_s), frame, boxes_xyxy))

    def prepare(self, image: Pixels, pixel_format: PixelFormat | None = None) -> None:
        """Wait until frames like this one take the fastest way. On TensorRT, that may mean building an engine."""
        self._searches.prepare(Frame(0, own_image(image, pixel_format), time.monotonic_ns(), 0.0))

    def move(
        self,
        time_s: float,
        speed_kmh: float | None = None,
        yaw_rate_dps: float | None = None,
        position: tuple[float, float] | None = None,
        map_kmh: float | None = None,
    ) -> list[Event]:
        """Take the vehicle's motion, and return the events that follow. With the time alone, only the clock moves on.

        Call it at least once a second. While frames may fail to come, call it anyway, so that the drive notices.

        Args:
            time_s: In seconds, on the clock that `push` is given too.
            speed_kmh: Negative while reversing.
            yaw_rate_dps: In degrees a second, with left positive.
            position: The latitude and the longitude. With it, passed signs get a place of their own.
            map_kmh: The limit by your own map: 0 where it knows none, and -1 on a road without one.

        Raises:
            InputError: If the time cannot be seconds, or no vehicle moves like that.
        """
        if speed_kmh is None and yaw_rate_dps is not None:
            raise InputError("A yaw rate needs a speed. Give speed_kmh too.")
        motion = None if speed_kmh is None else check_motion(Motion(speed_kmh, yaw_rate_dps))
        fix = None if position is None else check_position(position)
        map_kmh = None if map_kmh is None else check_map_kmh(map_kmh)
        time_s = self._on_our_clock(time_s, camera=None)
        return self.take(Tick(Header(MOTION, None, time_s), reports=(Report(time_s, motion, fix, map_kmh),)))

    def finish(self) -> list[Event]:
        """End a recording: pass the signs that had left the picture and only waited for their moment."""
        ends = (
            self.observe(camera, Header(name, None, self.time_s), None) for name, (camera, _) in self._pushed.items()
        )
        return [event for end in ends for event in self.take(end)]

    def close(self) -> None:
        self._owned.close()

    def observe(
        self,
        viewpoint: Viewpoint,
        header: Header,
        frame: Frame | None,
        boxes_xyxy: Sequence[Box] | None = None,
        is_searched: bool = True,
    ) -> Observation:
        """Return what one camera makes of a frame or, without one, of its recording's end. It changes only `viewpoint`.

        A frame is not searched if the detector that should give its boxes has fallen silent.
        """
        if frame is None:
            return viewpoint.observe_end(header)
        pose = self._journey.odometer.at(frame.time_s)
        if not is_searched:
            return viewpoint.observe_nothing(header, frame, pose)
        return viewpoint.observe(header, frame, pose, self._fov_deg, self.rules.unit, boxes_xyxy)

    def take(self, record: Observation | Tick) -> list[Event]:
        """Return the record's events, with any change of the limit, the warning or the motion's health."""
        return self._journey.take(record)

    @property
    def lasting_limit(self) -> Limit | None:
        """The limit if it is safe to keep over a restart, which is while the vehicle stands with no sign before it."""
        return self._journey.lasting_limit

    def restore(self, limit: Limit, must_still_stand: bool = False) -> None:
        """Start with the `lasting_limit` of an earlier drive.

        With `must_still_stand`, it is forgotten if the vehicle turns out to have set off in the meantime.
        """
        self._journey.restore(limit, must_still_stand)

    def _on_our_clock(self, time_s: float, camera: str | None) -> float:
        time_s, is_a_new_clock = self._clock.check(time_s, camera)
        if is_a_new_clock:
            self._journey.start_again()
            for viewpoint, _ in self._pushed.values():
                viewpoint.start_again()
        return time_s
