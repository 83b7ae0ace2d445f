"""What a pipeline reports. Each event has a `header`, and `as_json` gives its line in a run log."""

import dataclasses
import time
from dataclasses import dataclass, field
from datetime import datetime, timezone
from pathlib import Path
from typing import NamedTuple

from edgecaps.core.arrays import Box, Pixels
from edgecaps.core.image.yuv import Image, whole_bgr
from edgecaps.core.model.mountings import PLAIN, Mounting, PlateKind
from edgecaps.core.units import Unit
from edgecaps.runtime.log_lines import (
    LOG_FORMAT,
    Cause,
    ErrorLine,
    FrameLine,
    HeaderFields,
    HealthLine,
    IgnoredLine,
    LimitLine,
    LimitState,
    OverLimitLine,
    PassedLine,
    Reason,
    SignFields,
    SignLine,
    Stage,
)
from edgecaps.runtime.log_lines import Health as Health
from edgecaps.runtime.predictions import Prediction

_PROMISING_DETECTION, _PROMISING_READING = 0.5, 0.3
"""A refused box that scores either of these may be a sign that is not yet readable."""


class Motion(NamedTuple):
    """What the vehicle reports of itself."""

    speed_kmh: float
    yaw_rate_dps: float | None = None
    """Left is positive."""


@dataclass(frozen=True)
class Frame:
    number: int
    """It counts from 0, and includes the frames that were dropped or damaged."""
    image: Image = field(repr=False, compare=False)
    """BGR, or the YUV planes that its source gave."""
    captured_ns: int
    """When it was grabbed or decoded, on the monotonic clock. Exposure and transport come before that."""
    time_s: float
    """A recording's own timestamp, or the seconds since a live run began."""
    path: Path | None = None
    dropped: int = 0
    """How many frames of a live source were skipped since the one before."""
    pixel_aspect: float = 1.0
    """A pixel's width over its height. Boxes are always in the image's own pixels."""
    stamp: tuple[int, str] | None = None
    """The stamp in nanoseconds and the frame id that a ROS image's header had."""

    @property
    def image_bgr(self) -> Pixels:
        """The picture as a BGR array. For a source that gives YUV, it is made when it is first asked for."""
        return whole_bgr(self.image)

    def captured_now(self) -> "Frame":
        return dataclasses.replace(self, captured_ns=time.monotonic_ns())


@dataclass(frozen=True)
class Header:
    """Where and when an event happened."""

    source: str
    frame: int | None
    """The number of the frame that it is about, or None if it is about none."""
    time_s: float
    """A recording's own timestamp, or the seconds since a live run began."""
    unix_time_s: float | None = None
    """The time of day, which only a live source has."""
    drive: int = 0
    """The number of its drive within the run. All cameras share one, and each recording has its own."""

    def as_json(self) -> HeaderFields:
        fields = HeaderFields(format_version=LOG_FORMAT, source=self.source, time_s=round(self.time_s, 6))
        if self.unix_time_s is not None:
            fields["time"] = datetime.fromtimestamp(self.unix_time_s, timezone.utc).isoformat(timespec="milliseconds")
        return fields


@dataclass(frozen=True)
class _Event:
    header: Header

    @property
    def source(self) -> str:
        return self.header.source

    @property
    def time_s(self) -> float:
        return self.header.time_s


@dataclass(frozen=True)
class Sign:
    """One box in one frame, and what the classifier reads in it."""

    box_xyxy: Box
    prediction: Prediction
    track_id: int | None = None
    detector_score: float | None = None
    """It is None for a box that the caller gave."""
    mounting: Mounting = PLAIN
    looks_like_a_limit: bool = False
    """Whether it is unknown, and yet may be a limit."""

    @property
    def zone(self) -> bool:
        """Whether it is a limit, or the end of one, on a zone's board."""
        return self.mounting.zone

    @property
    def plate(self) -> bool:
        """Whether it is a limit, or the end of one, with a plate under it."""
        return self.mounting.plate

    @property
    def plate_kind(self) -> PlateKind | None:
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

    def as_json(self) -> SignFields:
        return {
            "box_xyxy": list(self.box_xyxy),
            "track_id": self.track_id,
            **self.prediction.as_json(),
            "zone": self.zone,
            "plate": self.plate,
            "plate_kind": self.plate_kind,
        }


@dataclass(frozen=True)
class FrameResult(_Event):
    """One frame and the signs in it."""

    frame: Frame
    signs: list[Sign]
    rejected: list[Sign]
    """The detector's boxes that came out unknown. A box that you give is always in `signs`."""
    latency_ms: float
    """The time from the frame's `captured_ns` to this result."""
    motion: Motion | None = None

    def as_json(self) -> FrameLine:
        frame = self.frame
        line: FrameLine = {
            "type": "frame",
            **self.header.as_json(),  # type: ignore[typeddict-item]  # mypy wants `path` here, which is optional
            "frame": frame.number,
            "size": list(frame.image.shape[1::-1]),
            "captured_ns": frame.captured_ns,
            "latency_ms": round(self.latency_ms, 3),
            "dropped": frame.dropped,
            "signs": [sign.as_json() for sign in self.signs],
            "rejected": [sign.as_json() for sign in self.rejected],
        }
        if frame.path is not None:
            line["path"] = str(frame.path)
        if self.motion is not None:
            line["speed_kmh"] = self.motion.speed_kmh
            line["yaw_rate_dps"] = self.motion.yaw_rate_dps
        if frame.stamp is not None:
            line["stamp_ns"] = frame.stamp[0]
        return line


@dataclass(frozen=True)
class _AboutASign(_Event):
    sign: Sign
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

    captured_ns: int

    @property
    def frame(self) -> int:
        assert self.header.frame is not None
        return self.header.frame

    def as_json(self) -> SignLine:
        sign = self.sign.as_json()
        return {"type": "sign", **self.header.as_json(), "frame": self.frame, "captured_ns": self.captured_ns, **sign}


@dataclass(frozen=True)
class PassedEvent(_AboutASign):
    """The vehicle has gone by a sign. Its prediction is unknown for a limit that could not be read."""

    def as_json(self) -> PassedLine:
        return {"type": "passed", **self.header.as_json(), "frame": self.header.frame, **self.sign.as_json()}


@dataclass(frozen=True)
class IgnoredEvent(_AboutASign):
    """A sign went out of sight, and was not passed."""

    reason: Reason

    def as_json(self) -> IgnoredLine:
        header, sign = self.header, self.sign.as_json()
        return {"type": "ignored", **header.as_json(), "frame": header.frame, "reason": self.reason, **sign}


@dataclass(frozen=True)
class LimitEvent(_Event):
    """The speed limit in force, at the start and at each change. After a camera's fault, `source` is that camera."""

    state: LimitState
    kmh: int | None
    conditional_kmh: int | None
    """A limit that a plate restricts to other vehicles, some hours, wet roads or an exit."""
    cause: Cause
    track_id: int | None
    label: str | None = None
    """These two name the sign that caused it, if one did."""
    posted: int | None = None
    """The number on the sign or in the law, in `unit`."""
    unit: Unit = "km/h"

    def as_json(self) -> LimitLine:
        return {
            "type": "limit",
            **self.header.as_json(),
            "frame": self.header.frame,
            "state": self.state,
            "kmh": self.kmh,
            "posted": self.posted,
            "unit": self.unit,
            "conditional_kmh": self.conditional_kmh,
            "cause": self.cause,
            "track_id": self.track_id,
            "label": self.label,
        }


@dataclass(frozen=True)
class OverLimitEvent(_Event):
    """The vehicle has gone over the limit (1), has been over it for long (2), or no longer is (0)."""

    over_limit: Stage
    speed_kmh: float | None
    kmh: int | None

    def as_json(self) -> OverLimitLine:
        return {
            "type": "over_limit",
            **self.header.as_json(),
            "frame": self.header.frame,
            "over_limit": self.over_limit,
            "speed_kmh": self.speed_kmh,
            "kmh": self.kmh,
        }


@dataclass(frozen=True)
class HealthEvent(_Event):
    """The state of a source has changed, or that of the motion, whose `source` is "motion"."""

    state: Health
    at_ns: int

    def as_json(self) -> HealthLine:
        header = self.header
        return {"type": "health", **header.as_json(), "frame": header.frame, "state": self.state, "at_ns": self.at_ns}


@dataclass(frozen=True)
class Problem(_Event):
    """A frame or a box could not be used, or one of several sources has failed. The run goes on without it."""

    message: str

    def as_json(self) -> ErrorLine:
        return {"type": "error", **self.header.as_json(), "frame": self.header.frame, "message": self.message}


Event = FrameResult | SignEvent | PassedEvent | IgnoredEvent | LimitEvent | OverLimitEvent | HealthEvent | Problem
"""Anything that `Drive` and `Pipeline` give. Each has `source`, `time_s`, and `as_json()` for its line in a log."""
