"""What a pipeline reports. Each event has a `header`, and `as_json` gives its line in a run log."""

import dataclasses
import time
from dataclasses import dataclass, field
from datetime import datetime, timezone
from pathlib import Path

from edgecaps.core.arrays import Box, Pixels
from edgecaps.core.mountings import PLAIN, Mounting
from edgecaps.runtime.log_lines import (
    LOG_FORMAT,
    Cause,
    ErrorLine,
    FrameLine,
    HeaderFields,
    HealthLine,
    LimitLine,
    LimitState,
    PassedLine,
    SignFields,
    SignLine,
)
from edgecaps.runtime.log_lines import Health as Health
from edgecaps.runtime.predictions import Prediction


@dataclass(frozen=True)
class Frame:
    number: int
    """It counts from 0, and includes the frames that were dropped or damaged."""
    image_bgr: Pixels = field(repr=False, compare=False)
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

    @property
    def zone(self) -> bool:
        """Whether it is a limit, or the end of one, on a zone's board."""
        return self.mounting.zone

    @property
    def plate(self) -> bool:
        """Whether it is a limit, or the end of one, with a plate under it."""
        return self.mounting.plate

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
        }


@dataclass(frozen=True)
class FrameResult(_Event):
    frame: Frame
    signs: list[Sign]
    rejected: list[Sign]
    """The detector's boxes that came out unknown. A box that you give is always in `signs`."""
    latency_ms: float
    """The time from the frame's `captured_ns` to this result."""

    def as_json(self) -> FrameLine:
        frame = self.frame
        line: FrameLine = {
            "type": "frame",
            **self.header.as_json(),  # type: ignore[typeddict-item]  # mypy wants `path` here, which is optional
            "frame": frame.number,
            "size": list(frame.image_bgr.shape[1::-1]),
            "captured_ns": frame.captured_ns,
            "latency_ms": round(self.latency_ms, 3),
            "dropped": frame.dropped,
            "signs": [sign.as_json() for sign in self.signs],
            "rejected": [sign.as_json() for sign in self.rejected],
        }
        if frame.path is not None:
            line["path"] = str(frame.path)
        if frame.stamp is not None:
            line["stamp_ns"] = frame.stamp[0]
        return line


@dataclass(frozen=True)
class SignEvent(_Event):
    """One physical sign has been confirmed."""

    captured_ns: int
    track_id: int
    box_xyxy: Box
    prediction: Prediction
    """It is fused over the track so far, and so are `zone` and `plate`."""
    zone: bool = False
    plate: bool = False

    @property
    def frame(self) -> int:
        assert self.header.frame is not None
        return self.header.frame

    def as_json(self) -> SignLine:
        sign = Sign(self.box_xyxy, self.prediction, self.track_id, mounting=Mounting(self.zone, self.plate)).as_json()
        return {"type": "sign", **self.header.as_json(), "frame": self.frame, "captured_ns": self.captured_ns, **sign}


@dataclass(frozen=True)
class PassedEvent(_Event):
    """The vehicle has gone by a sign."""

    track_id: int
    box_xyxy: Box
    """Where it was seen last."""
    prediction: Prediction
    """Its last and best reading. It is unknown for a limit that could not be read."""
    zone: bool
    plate: bool
    place: int
    """Signs of one source that stand at one place along the road share this number."""

    def as_json(self) -> PassedLine:
        sign = Sign(self.box_xyxy, self.prediction, self.track_id, mounting=Mounting(self.zone, self.plate))
        return {"type": "passed", **self.header.as_json(), "frame": self.header.frame, **sign.as_json()}


@dataclass(frozen=True)
class LimitEvent(_Event):
    """The speed limit in force, at the start and at each change."""

    state: LimitState
    kmh: int | None
    conditional_kmh: int | None
    """A limit whose plate restricts it to some vehicles, hours or weather."""
    cause: Cause
    track_id: int | None

    def as_json(self) -> LimitLine:
        return {
            "type": "limit",
            **self.header.as_json(),
            "frame": self.header.frame,
            "state": self.state,
            "kmh": self.kmh,
            "conditional_kmh": self.conditional_kmh,
            "cause": self.cause,
            "track_id": self.track_id,
        }


@dataclass(frozen=True)
class HealthEvent(_Event):
    """A live source's state has changed."""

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


Event = FrameResult | SignEvent | PassedEvent | LimitEvent | HealthEvent | Problem
