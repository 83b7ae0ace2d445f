"""The lines of a run log as types. Events are written through them, and the JSON Schema is generated from them.

A field that is not required is one that the logs of some release lack.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, TypeAdapter
from typing_extensions import NotRequired, TypedDict

from edgecaps.core.catalogue import Kind
from edgecaps.core.errors import InputError

LOG_FORMAT: Literal[1] = 1
"""It changes only if a field goes or changes its meaning. Readers are to ignore fields and types that are new."""

Health = Literal["ok", "stalled", "frozen", "blocked", "disconnected"]
LimitState = Literal["unknown", "limit", "unlimited"]
Cause = Literal[
    "start", "sign", "zone", "plate", "end", "zone_end",
    "town", "town_end", "motorway", "motorway_end", "play_street", "play_street_end",
    "unreadable", "conflict", "camera_fault", "timeout", "stopped",
]  # fmt: skip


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
    top: list[CandidateFields]


class SignFields(PredictionFields):
    """One box, and what was read in it."""

    box_xyxy: Annotated[list[int], Field(min_length=4, max_length=4)]
    track_id: int | None
    zone: NotRequired[bool]
    plate: NotRequired[bool]


class FrameLine(HeaderFields):
    """The result of one frame."""

    type: Literal["frame"]
    frame: int
    path: NotRequired[str]
    size: NotRequired[list[int]]
    stamp_ns: NotRequired[int]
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


class LimitLine(HeaderFields):
    """The speed limit in force, at the start and at each change."""

    type: Literal["limit"]
    frame: int | None
    state: LimitState
    kmh: int | None
    conditional_kmh: int | None
    cause: Cause
    track_id: int | None


class HealthLine(HeaderFields):
    """A change in a live source's state."""

    type: Literal["health"]
    frame: NotRequired[int | None]
    state: Health
    at_ns: int


class ErrorLine(HeaderFields):
    """Something that could not be used. The run went on without it."""

    type: Literal["error"]
    frame: NotRequired[int | None]
    message: str


Line = FrameLine | SignLine | PassedLine | LimitLine | HealthLine | ErrorLine


def _adapter() -> TypeAdapter[Line]:
    return TypeAdapter(Annotated[Line, Field(discriminator="type")])


def json_schema() -> dict[str, Any]:
    """Return the JSON Schema of one line of a run log."""
    head = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "A line of an edgecaps run log"}
    return head | _adapter().json_schema()


def read_log(path: Path | str) -> Iterator[Line]:
    """Yield the lines of a run log of any release. Raises InputError at the first that is not one."""
    adapter = _adapter()
    with Path(path).open("rb") as file:
        for number, text in enumerate(file, 1):
            try:
                if text.strip():
                    yield adapter.validate_python(json.loads(text))
            except ValueError as error:
                raise InputError(
                    f"{path}, line {number}, is cut short or is from a newer edgecaps. Remove it, or upgrade."
                ) from error
