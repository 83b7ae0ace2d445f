"""What a pipeline reports. `as_json` gives each event's line in a run log."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from edgecaps.core.arrays import Box, Pixels
from edgecaps.runtime.predictions import Prediction

LOG_FORMAT = 1
Health = Literal["ok", "stalled", "frozen", "blocked", "disconnected"]


def _line(kind: str, **fields: Any) -> dict[str, Any]:
    return {"type": kind, "format_version": LOG_FORMAT, **fields}


@dataclass(frozen=True)
class Frame:
    number: int
    """From 0. On a live source it counts the dropped frames too."""
    image_bgr: Pixels = field(repr=False, compare=False)
    captured_ns: int
    """On the monotonic clock, when the frame was grabbed or decoded. Exposure and transport come before that."""
    time_s: float
    """On the source's own clock, which for a file is its running time."""
    path: Path | None = None
    dropped: int = 0
    """Frames skipped since the one before, because the loop was busy."""


@dataclass(frozen=True)
class Sign:
    box_xyxy: Box
    prediction: Prediction
    """From this frame alone."""
    track_id: int | None = None

    def as_json(self) -> dict[str, Any]:
        return {"box_xyxy": list(self.box_xyxy), "track_id": self.track_id, **self.prediction.as_json()}


@dataclass(frozen=True)
class FrameResult:
    frame: Frame
    signs: list[Sign]
    rejected: list[Sign]
    """Boxes of the built-in detector that the classifier calls unknown. A box that you give is always in `signs`."""
    latency_ms: float
    """From `captured_ns` to this result."""

    def as_json(self) -> dict[str, Any]:
        frame = self.frame
        return _line(
            "frame",
            frame=frame.number,
            **({} if frame.path is None else {"path": str(frame.path)}),
            captured_ns=frame.captured_ns,
            latency_ms=round(self.latency_ms, 3),
            dropped=frame.dropped,
            signs=[sign.as_json() for sign in self.signs],
            rejected=[sign.as_json() for sign in self.rejected],
        )


@dataclass(frozen=True)
class SignEvent:
    """One physical sign, confirmed."""

    frame: int
    captured_ns: int
    track_id: int
    box_xyxy: Box
    prediction: Prediction
    """Fused over the track so far."""

    def as_json(self) -> dict[str, Any]:
        sign = Sign(self.box_xyxy, self.prediction, self.track_id)
        return _line("sign", frame=self.frame, captured_ns=self.captured_ns, **sign.as_json())


@dataclass(frozen=True)
class HealthEvent:
    state: Health
    at_ns: int

    def as_json(self) -> dict[str, Any]:
        return _line("health", state=self.state, at_ns=self.at_ns)


@dataclass(frozen=True)
class Problem:
    """A bad image or box. The run goes on without it."""

    message: str
    unread: tuple[int, Path] | None = None
    """The number and path of an image that gave no frame."""

    def as_json(self) -> dict[str, Any]:
        return _line("error", message=self.message)


Event = FrameResult | SignEvent | HealthEvent | Problem
