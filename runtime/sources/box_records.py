"""The two text forms of an upstream detector's boxes: JSON lines, and a table of frame,x1,y1,x2,y2."""

import itertools
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated

from pydantic import AliasChoices, BaseModel, Field, FiniteFloat, NonNegativeInt, ValidationError

from edgecaps.core.arrays import Box
from edgecaps.core.errors import InputError
from edgecaps.core.tables import BOX_COLUMNS, parse_rows

MAX_BOXES = 1000
"""In one frame."""

_COLUMNS = {"frame": ("frame", "frame_id", "frame_index", "file", "filename", "image", "path"), **BOX_COLUMNS}
_EXAMPLE = '{"frame": 0, "boxes": [[x1, y1, x2, y2]]}'
_Corners = Annotated[list[FiniteFloat], Field(min_length=4, max_length=6)]  # detectors append a score and a class


@dataclass(frozen=True)
class BoxRecord:
    place: str
    frame: int | str | None
    """A frame's number from 0, or an image's name."""
    boxes: list[Box]
    is_whole: bool
    """No more boxes follow for this frame."""


class _Boxed(BaseModel):
    box: _Corners = Field(validation_alias=AliasChoices("box_xyxy", "box"))


class _Line(BaseModel):
    frame: NonNegativeInt | None = None
    path: str | None = None
    box: _Corners | None = Field(default=None, validation_alias=AliasChoices("box_xyxy", "box"))
    boxes: list[_Corners | _Boxed] | None = Field(
        default=None, validation_alias=AliasChoices("boxes", "boxes_xyxy", "signs")
    )


def parse_box_records(lines: Iterable[str], name: str) -> Iterator[BoxRecord]:
    """Reads no further than it must, so that it can follow a pipe."""
    head, lines = [], iter(lines)
    for line in lines:
        head.append(line)
        if _has_content(line):
            break
    lines = itertools.chain(head, lines)
    if head and head[-1].lstrip().startswith(("{", "[")):
        yield from _json_records(lines, name)
        return
    for row in parse_rows(lines, name, _COLUMNS, headerless=True):
        is_number = not row.text("frame").strip("0123456789.,+-")
        corners = [row.number(column) for column in BOX_COLUMNS]
        yield BoxRecord(
            row.place, row.whole_number("frame") if is_number else row.text("frame"), [_box(corners, row.place)], False
        )


def _has_content(line: str) -> bool:
    return line.strip()[:1] not in ("", "#")


def _json_records(lines: Iterable[str], name: str) -> Iterator[BoxRecord]:
    for number, text in enumerate(lines, 1):
        if not _has_content(text):
            continue
        place = f"{name}, line {number}"
        try:
            fields = json.loads(text)
            if isinstance(fields, dict):
                fields = {key.casefold(): value for key, value in fields.items()}
                if fields.get("type") in ("sign", "health", "error"):  # a run log can be played back
                    continue
            line = _Line.model_validate(fields)
        except ValidationError as error:
            field = error.errors()[0]["loc"][:1] or ("form",)
            raise InputError(f"{place}: the {field[0]} cannot be read. Write one {_EXAMPLE} a line.") from error
        except (ValueError, RecursionError) as error:
            raise InputError(f"{place} is not a whole JSON object. Write one {_EXAMPLE} a line.") from error
        if (entries := [line.box] if line.boxes is None and line.box else line.boxes) is None:
            raise InputError(f"{place} has no boxes. Write one {_EXAMPLE} a line.")
        boxes = [_box(entry.box if isinstance(entry, _Boxed) else entry, place) for entry in entries]
        yield BoxRecord(place, line.path or line.frame, boxes, is_whole=line.boxes is not None)


def _box(corners: Sequence[float], place: str) -> Box:
    if max(corners[:4]) <= 1 and min(corners[:4]) >= 0:
        raise InputError(f"{place}: the box {list(corners[:4])} is in shares of the frame. Give it in pixels.")
    x1, y1, x2, y2 = (round(corner) for corner in corners[:4])
    if x2 < x1 or y2 < y1:
        raise InputError(
            f"{place}: the box {[x1, y1, x2, y2]} ends before it starts. Give x1,y1,x2,y2, not a width and height."
        )
    return x1, y1, x2, y2
