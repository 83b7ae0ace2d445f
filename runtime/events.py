"""What a drive reports. Each event is one type, whose `Log` annotations give its line in a run log and its schema."""

import dataclasses
import time
from dataclasses import dataclass, field
from datetime import datetime, timezone
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from edgecaps.core.arrays import Box, Pixels
from edgecaps.core.image.yuv import Image, whole_bgr
from edgecaps.core.model.mountings import PLAIN, Mounting, PlateKind
from edgecaps.core.units import Unit
from edgecaps.runtime.log_fields import Line, Log, as_line
from edgecaps.runtime.predictions import Prediction

LOG_FORMAT: Literal[1] = 1
"""It changes only if a field goes or changes its meaning. Readers are to ignore fields and types that are new."""

Health = Literal["ok", "stalled", "frozen", "blocked", "disconnected", "no_boxes", "no_motion", "no_yaw_rate"]
LimitState = Literal["unknown", "limit", "unlimited"]
Cause = Literal[
    "start", "sign", "zone", "plate", "end", "zone_end",
    "town", "town_end", "motorway", "motorway_end", "play_street", "play_street_end",
    "unreadable", "conflict", "camera_fault", "timeout", "stopped", "vanished", "turn", "restored", "map",
]  # fmt: skip
Reason = Literal["moving", "side_road", "reflection", "vanished", "gap", "replaced", "ahead"]
"""Why a sign was not passed."""
Stage = Literal[0, 1, 2]
"""Not over the limit, over it, and over it for long."""

_PROMISING_DETECTION, _PROMISING_READING = 0.5, 0.3
"""A refused box that scores either of these may be a sign that is not yet readable."""
_NEW = Log(is_new=True)
_MERGED = Log(is_merged=True)
_POSITION = Log(is_merged=True, only_if=lambda event: event.position)
_WITH_MOTION = Log(only_if=lambda result: result.motion)


class Motion(NamedTuple):
    """What the vehicle reports of itself."""

    speed_kmh: float
    yaw_rate_dps: float | None = None
    """Left is positive."""


class LatLon(NamedTuple):
    """A place on the earth, in degrees."""

    latitude: Annotated[float, Log(digits=7)]
    longitude: Annotated[float, Log(digits=7)]


@dataclass(frozen=True)
class Frame:
    number: Annotated[int, Log("frame")]
    """It counts from 0, and includes the frames that were dropped or damaged."""
    image: Image = field(repr=False, compare=False)
    """BGR, or the YUV planes that its source gave."""
    captured_ns: Annotated[int, Log()]
    """When it was grabbed or decoded, on the monotonic clock. Exposure and transport come before that."""
    time_s: float
    """A recording's own timestamp, or the seconds since a live run began."""
    path: Path | None = None
    dropped: Annotated[int, Log()] = 0
    """How many frames of a live source were skipped since the one before."""
    pixel_aspect: float = 1.0
    """A pixel's width over its height. Boxes are always in the image's own pixels."""
    stamp: tuple[int, str] | None = None
    """The stamp in nanoseconds and the frame id that a ROS image's header had."""

    @property
    def size(self) -> Annotated[tuple[int, int], _NEW]:
        """Its width and height."""
        return self.image.shape[1], self.image.shape[0]

    @property
    def image_bgr(self) -> Pixels:
        """The picture as a BGR array. For a source that gives YUV, it is made when it is first asked for."""
        return whole_bgr(self.image)

    @property
    def _path(self) -> Annotated[str, Log("path", only_if=lambda frame: frame.path)]:
        return str(self.path)

    @property
    def _stamp_ns(self) -> Annotated[int, Log("stamp_ns", only_if=lambda frame: frame.stamp)]:
        assert self.stamp is not None
        return self.stamp[0]

    def captured_now(self) -> "Frame":
        return dataclasses.replace(self, captured_ns=time.monotonic_ns())


@dataclass(frozen=True)
class Header:
    """Where and when an event happened."""

    source: Annotated[str, _NEW]
    frame: int | None
    """The number of the frame that it is about, or None if it is about none."""
    time_s: Annotated[float, Log(digits=6, is_new=True)]
    """A recording's own timestamp, or the seconds since a live run began."""
    unix_time_s: float | None = None
    """The time of day, which only a live source has."""
    drive: int = 0
    """The number of its drive within the run. All cameras share one, and each recording has its own."""
    clip_time_s: Annotated[float | None, Log(digits=6, only_if=lambda header: header.clip_time_s is not None)] = None
    """The time in `source`, if that is one clip of a longer drive."""

    @property
    def _time_of_day(self) -> Annotated[str, Log("time", only_if=lambda header: header.unix_time_s is not None)]:
        return datetime.fromtimestamp(self.unix_time_s or 0, timezone.utc).isoformat(timespec="milliseconds")

    def as_json(self) -> Line:
        return {"format_version": LOG_FORMAT, **as_line(self)}


@dataclass(frozen=True)
class _Event:
    type: Annotated[str, Log()] = field(init=False, repr=False, default="")
    """Each kind of event sets its own, which names its lines in a log."""
    format_version: Annotated[Literal[1], Log()] = field(init=False, repr=False, default=LOG_FORMAT)
    header: Annotated[Header, _MERGED]

    @property
    def source(self) -> str:
        return self.header.source

    @property
    def time_s(self) -> float:
        return self.header.time_s

    def as_json(self) -> Line:
        """Return its line in a run log."""
        return as_line(self)


@dataclass(frozen=True)
class _BetweenFrames(_Event):
    """An event that may come with a frame, or at any other moment."""

    @property
    def _frame(self) -> Annotated[int | None, Log("frame", is_new=True)]:
        return self.header.frame


@dataclass(frozen=True)
class Sign:
    """One box in one frame, and what the classifier reads in it."""

    box_xyxy: Annotated[Box, Log()]
    prediction: Annotated[Prediction, _MERGED]
    track_id: Annotated[int | None, Log()] = None
    detector_score: float | None = None
    """It is None for a box that the caller gave."""
    mounting: Mounting = PLAIN
    looks_like_a_limit: bool = False
    """Whether it is unknown, and yet may be a limit."""
    predicted: Annotated[bool, Log(only_if=lambda sign: sign.predicted)] = False
    """Whether it was not looked at in this frame. Then this is its track's expected box, and its last reading."""

    @property
    def zone(self) -> Annotated[bool, _NEW]:
        """Whether it is a limit, or the end of one, on a zone's board."""
        return self.mounting.zone

    @property
    def plate(self) -> Annotated[bool, _NEW]:
        """Whether it is a limit, or the end of one, with a plate under it."""
        return self.mounting.plate

    @property
    def plate_kind(self) -> Annotated[PlateKind | None, _NEW]:
        return self.mounting.plate_kind

    @property
    def may_bear_on_limit(self) -> bool:
        return self.prediction.kind != "other" or self.looks_like_a_limit

    @property
    def is_promising(self) -> bool:
        """Whether it is worth following. Most of the detector's boxes are clutter that neither model believes in."""
        is_likely = (self.detector_score or 0) >= _PROMISING_DETECTION or self.prediction.score >= _PROMISING_READING
        return is_likely or not self.is_rejected

    @property
    def is_rejected(self) -> bool:
        """Whether it is a guess of the detector's that came out unknown."""
        return self.detector_score is not None and self.prediction.class_id is None

    def as_json(self) -> Line:
        return as_line(self)


@dataclass(frozen=True)
class FrameResult(_Event):
    """One frame and the signs in it."""

    type: Annotated[Literal["frame"], Log()] = field(init=False, repr=False, default="frame")
    frame: Annotated[Frame, _MERGED]
    signs: Annotated[list[Sign], Log()]
    rejected: Annotated[list[Sign], Log()]
    """The detector's boxes that came out unknown. A box that you give is always in `signs`."""
    latency_ms: Annotated[float, Log(digits=3)]
    """The time from the frame's `captured_ns` to this result."""
    motion: Motion | None = None
    position: Annotated[LatLon | None, _POSITION] = None
    """The vehicle's."""

    @property
    def speed_kmh(self) -> Annotated[float | None, _WITH_MOTION]:
        return None if self.motion is None else self.motion.speed_kmh

    @property
    def yaw_rate_dps(self) -> Annotated[float | None, _WITH_MOTION]:
        return None if self.motion is None else self.motion.yaw_rate_dps


@dataclass(frozen=True)
class _AboutASign(_Event):
    sign: Annotated[Sign, _MERGED]
    """Its reading is fused over its track, and its box is where it was seen last."""

    @property
    def track_id(self) -> int:
        return self.sign.track_id or 0

    @property
    def box_xyxy(self) -> Box:
        return self.sign.box_xyxy

    @property
    def prediction(self) -> Prediction:
        return self.sign.prediction

    @property
    def zone(self) -> bool:
        return self.sign.zone

    @property
    def plate(self) -> bool:
        return self.sign.plate

    @property
    def plate_kind(self) -> PlateKind | None:
        return self.sign.plate_kind


@dataclass(frozen=True)
class SignEvent(_AboutASign):
    """One physical sign has been confirmed."""

    type: Annotated[Literal["sign"], Log()] = field(init=False, repr=False, default="sign")
    captured_ns: Annotated[int, Log()]

    @property
    def frame(self) -> Annotated[int, Log()]:
        assert self.header.frame is not None
        return self.header.frame


@dataclass(frozen=True)
class PassedEvent(_AboutASign, _BetweenFrames):
    """The vehicle has gone by a sign. Its prediction is unknown for a limit that could not be read."""

    type: Annotated[Literal["passed"], Log()] = field(init=False, repr=False, default="passed")
    position: Annotated[LatLon | None, _POSITION] = None
    """The sign's own."""


@dataclass(frozen=True)
class IgnoredEvent(_AboutASign, _BetweenFrames):
    """A sign went out of sight, and was not passed."""

    type: Annotated[Literal["ignored"], Log()] = field(init=False, repr=False, default="ignored")
    reason: Annotated[Reason, Log()]


@dataclass(frozen=True)
class LimitEvent(_BetweenFrames):
    """The speed limit in force, at the start and at each change. After a camera's fault, `source` is that camera."""

    type: Annotated[Literal["limit"], Log()] = field(init=False, repr=False, default="limit")
    state: Annotated[LimitState, Log()]
    kmh: Annotated[int | None, Log()]
    conditional_kmh: Annotated[int | None, Log()]
    """A limit that a plate restricts to other vehicles, some hours, wet roads or an exit."""
    cause: Annotated[Cause, Log()]
    track_id: Annotated[int | None, Log()]
    label: Annotated[str | None, _NEW] = None
    """These two name the sign that caused it, if one did."""
    posted: Annotated[int | None, _NEW] = None
    """The number on the sign or in the law, in `unit`."""
    unit: Annotated[Unit, _NEW] = "km/h"


@dataclass(frozen=True)
class OverLimitEvent(_BetweenFrames):
    """The vehicle has gone over the limit (1), has been over it for long (2), or no longer is (0)."""

    type: Annotated[Literal["over_limit"], Log()] = field(init=False, repr=False, default="over_limit")
    over_limit: Annotated[Stage, Log()]
    speed_kmh: Annotated[float | None, Log()]
    kmh: Annotated[int | None, Log()]


@dataclass(frozen=True)
class HealthEvent(_BetweenFrames):
    """The state of a source has changed, or that of the motion, whose `source` is "motion"."""

    type: Annotated[Literal["health"], Log()] = field(init=False, repr=False, default="health")
    state: Annotated[Health, Log()]
    at_ns: Annotated[int, Log()]


@dataclass(frozen=True)
class Problem(_BetweenFrames):
    """A frame or a box could not be used, or one of several sources has failed. The run goes on without it."""

    type: Annotated[Literal["error"], Log()] = field(init=False, repr=False, default="error")
    message: Annotated[str, Log()]


Event = FrameResult | SignEvent | PassedEvent | IgnoredEvent | LimitEvent | OverLimitEvent | HealthEvent | Problem
"""Anything that `Drive` and `Pipeline` give. Each has `source`, `time_s`, and `as_json()` for its line in a log."""
