"""The lines of a run log as types. Events are written through them, and the JSON Schema is generated from them.

A field that is not required is one that the logs of some release lack.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import Field, TypeAdapter
from typing_extensions import NotRequired, TypedDict

from edgecaps.core.errors import InputError
from edgecaps.core.model.catalogue import Kind
from edgecaps.core.model.mountings import PlateKind
from edgecaps.core.units import Unit

LOG_FORMAT: Literal[1] = 1
"""It changes only if a field goes or changes its meaning. Readers are to ignore fields and types that are new."""

Health = Literal["ok", "stalled", "frozen", "blocked", "disconnected", "no_boxes", "no_motion"]
LimitState = Literal["unknown", "limit", "unlimited"]
Cause = Literal[
    "start", "sign", "zone", "plate", "end", "zone_end",
    "town", "town_end", "motorway", "motorway_end", "play_street", "play_street_end",
    "unreadable", "conflict", "camera_fault", "timeout", "stopped", "vanished", "turn", "restored",
]  # fmt: skip
Reason = Literal["moving", "side_road", "reflection", "vanished", "gap"]
"""Why a sign was not passed."""
Stage = Literal[0, 1, 2]
"""Not over the limit, over it, and over it for long."""


class HeaderFields(TypedDict):
    format_version: Literal[1]
    source: NotRequired[str]
    time_s: NotRequired[float]
    time: NotRequired[str]


class CandidateFields(TypedDict):
    class_id: int
    label: str
    score: float


class PredictionFields(TypedDict):
    class_id: int | None
    label: str
    score: float
    kind: NotRequired[Kind]
    kmh: NotRequired[int | None]
    posted: NotRequired[int | None]
    unit: NotRequired[Unit]
    top: list[CandidateFields]


class SignFields(PredictionFields):
    """One box, and what was read in it."""

    box_xyxy: Annotated[list[int], Field(min_length=4, max_length=4)]
    track_id: int | None
    zone: NotRequired[bool]
    plate: NotRequired[bool]
    plate_kind: NotRequired[PlateKind | None]


class ModelFields(TypedDict):
    path: str
    weights_sha256: str
    threshold: float
    backend: str


class RunLine(HeaderFields):
    """What ran. It is the first line of a log, and of each part of one that is rotated."""

    type: Literal["run"]
    release: str
    models: dict[str, ModelFields]
    country: str | None
    vehicle: str


class FrameLine(HeaderFields):
    """The result of one frame."""

    type: Literal["frame"]
    frame: int
    path: NotRequired[str]
    size: NotRequired[list[int]]
    stamp_ns: NotRequired[int]
    speed_kmh: NotRequired[float]
    yaw_rate_dps: NotRequired[float | None]
    captured_ns: int
    latency_ms: float
    dropped: int
    signs: list[SignFields]
    rejected: list[SignFields]


class SignLine(HeaderFields, SignFields):
    """One physical sign, confirmed."""

    type: Literal["sign"]
    frame: int
    captured_ns: int


class PassedLine(HeaderFields, SignFields):
    """A sign that the vehicle has gone by, with its last and best reading."""

    type: Literal["passed"]
    frame: int | None


class IgnoredLine(HeaderFields, SignFields):
    """A sign that went out of sight and was not passed."""

    type: Literal["ignored"]
    frame: int | None
    reason: Reason


class LimitLine(HeaderFields):
    """The speed limit in force, at the start and at each change."""

    type: Literal["limit"]
    frame: int | None
    state: LimitState
    kmh: int | None
    conditional_kmh: int | None
    cause: Cause
    track_id: int | None
    label: NotRequired[str | None]
    posted: NotRequired[int | None]
    unit: NotRequired[Unit]


class OverLimitLine(HeaderFields):
    """A change in whether the vehicle is over the limit."""

    type: Literal["over_limit"]
    frame: int | None
    over_limit: Stage
    speed_kmh: float | None
    kmh: int | None


class HealthLine(HeaderFields):
    """A change in the state of a source, or of the motion."""

    type: Literal["health"]
    frame: NotRequired[int | None]
    state: Health
    at_ns: int


class ErrorLine(HeaderFields):
    """Something that could not be used. The run went on without it."""

    type: Literal["error"]
    frame: NotRequired[int | None]
    message: str


Line = RunLine | FrameLine | SignLine | PassedLine | IgnoredLine | LimitLine | OverLimitLine | HealthLine | ErrorLine
_TYPES = {get_args(line.__annotations__["type"])[0] for line in get_args(Line)}


def _adapter() -> TypeAdapter[Line]:
    return TypeAdapter(Annotated[Line, Field(discriminator="type")])


def json_schema() -> dict[str, Any]:
    """Return the JSON Schema of one line of a run log."""
    head = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "A line of an edgecaps run log"}
    return head | _adapter().json_schema()


def read_log(path: Path | str) -> Iterator[Line]:
    """Yield the lines of a run log of any release, leaving out types that this one does not know.

    Args:
        path: A file that `run --jsonl` wrote.

    Raises:
        InputError: At the first line that is not of a log.

    Examples:
        >>> [line["label"] for line in edgecaps.read_log("drive.jsonl") if line["type"] == "sign"]
        ['speed limit 50']
    """
    adapter = _adapter()
    with Path(path).open("rb") as file:
        for number, text in enumerate(file, 1):
            text = text.lstrip(b"\0")  # a log that 0.3.0 wrote while it was rotated starts with a hole
            try:
                if text.strip() and not _is_of_a_new_type(fields := json.loads(text)):
                    yield adapter.validate_python(fields)
            except ValueError as error:
                raise InputError(
                    f"{path}, line {number}, is cut short or is from a newer edgecaps. Remove it, or upgrade."
                ) from error


def _is_of_a_new_type(fields: object) -> bool:
    if not isinstance(fields, dict) or fields.get("format_version") != LOG_FORMAT:
        return False
    return isinstance(fields.get("type"), str) and fields["type"] not in _TYPES
