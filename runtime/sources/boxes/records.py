"""The two text forms of an upstream detector's boxes: JSON lines, and a table of frame,x1,y1,x2,y2."""

import itertools
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any

from pydantic import AliasChoices, BaseModel, Field, FiniteFloat, NonNegativeInt, TypeAdapter, ValidationError

from edgecaps.core.arrays import Box
from edgecaps.core.errors import InputError
from edgecaps.core.files.tables import BOX_COLUMNS, Row, parse_rows

MAX_BOXES = 1000
"""A frame may have this many."""

_COLUMNS = {"frame": ("frame", "frame_id", "frame_index", "file", "filename", "image", "path"), **BOX_COLUMNS}
_EXAMPLE = '{"frame": 0, "boxes": [[x1, y1, x2, y2]]}'
_WHOLE_NUMBER = re.compile(r"\+?(\d{1,18})(?:[.,]0{1,2})?")
"""Spreadsheets and data frames write 7 as 7.0. With three zeros it might be seven thousand."""
_Corners = Annotated[list[FiniteFloat], Field(min_length=4, max_length=6)]  # detectors append a score and a class


@dataclass
class BoxRecord:
    place: str
    frame: str | None
    """A frame's number or an image's name, as it was written."""
    boxes: list[Box] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """What was wrong with the line, or with those of its boxes that were left out."""
    is_whole: bool = False
    """Whether no more boxes follow for this frame."""
    is_path: bool = False

    @property
    def number(self) -> int | None:
        whole = _WHOLE_NUMBER.fullmatch(self.frame or "")
        return int(whole[1]) if whole else None

    @property
    def is_surely_a_name(self) -> bool:
        """Nobody pads a position in a folder with zeros."""
        return self.is_path or bool(re.match(r"0\d", self.frame or ""))

    def add(self, corners: Sequence[float]) -> None:
        x1, y1, x2, y2 = (round(corner) for corner in corners[:4])
        if 0 < max(corners[:4]) <= 1 and min(corners[:4]) >= 0:
            fault = "is in shares of the frame. Give it in pixels."
        elif x2 < x1 or y2 < y1:
            fault = "ends before it starts. Give x1,y1,x2,y2, not a width and height."
        else:
            self.boxes.append((x1, y1, x2, y2))
            return
        self.problems.append(f"{self.place}: the box [{', '.join(f'{corner:g}' for corner in corners[:4])}] {fault}")


class _Boxed(BaseModel):
    box: _Corners = Field(validation_alias=AliasChoices("box_xyxy", "box"))


class _Line(BaseModel):
    frame: NonNegativeInt | str | None = None
    path: str | None = None
    source: Any = None
    box: Any = Field(default=None, validation_alias=AliasChoices("box_xyxy", "box"))
    boxes: list[Any] | None = Field(default=None, validation_alias=AliasChoices("boxes", "boxes_xyxy", "signs"))


_ENTRY: TypeAdapter[list[float] | _Boxed] = TypeAdapter(_Corners | _Boxed)


def parse_box_records(lines: Iterable[str], name: str) -> Iterator[BoxRecord]:
    """Yield a record for each line, reading no further than that, so that it can follow a pipe.

    A bad line or box becomes a problem of its record. Raises InputError if the text as a whole cannot be used.
    """
    head, lines = [], iter(lines)
    for line in lines:
        head.append(line)
        if _has_content(line):
            break
    lines = itertools.chain(head, lines)
    if head and head[-1].lstrip().startswith(("{", "[")):
        yield from _json_records(lines, name)
    else:
        yield from map(_table_record, parse_rows(lines, name, _COLUMNS, headerless=True))


def _has_content(line: str) -> bool:
    return line.strip()[:1] not in ("", "#")


def _table_record(row: Row) -> BoxRecord:
    record = BoxRecord(row.place, None)
    try:
        record.frame = row.text("frame")
        record.add([row.number(column) for column in BOX_COLUMNS])
    except InputError as error:
        record.problems.append(str(error))
    return record


def _json_records(lines: Iterable[str], name: str) -> Iterator[BoxRecord]:
    sources: set[str] = set()
    for number, text in enumerate(lines, 1):
        if not _has_content(text):
            continue
        place = f"{name}, line {number}"
        try:
            fields = json.loads(text)
            if isinstance(fields, dict):
                fields = {key.casefold(): value for key, value in fields.items()}
                if "format_version" in fields and fields.get("type", "frame") != "frame":
                    continue  # a run log can be played back
            line = _Line.model_validate(fields)
        except ValidationError as error:
            part = (error.errors()[0]["loc"] or ("form",))[0]
            yield BoxRecord(place, None, problems=[f"{place}: the {part} cannot be read. Write one {_EXAMPLE} a line."])
        except (ValueError, RecursionError):
            yield BoxRecord(place, None, problems=[f"{place} is not a whole JSON object. Write one {_EXAMPLE} a line."])
        else:
            if "format_version" in fields and line.path is None:
                sources.add(str(line.source))
            if len(sources) > 1:
                raise InputError(f"{name} is the log of several sources. Keep only the lines of one `source`.")
            yield _json_record(line, place)


def _json_record(line: _Line, place: str) -> BoxRecord:
    frame = line.path or (None if line.frame is None else str(line.frame))
    record = BoxRecord(place, frame, is_whole=line.boxes is not None, is_path=bool(line.path))
    if line.boxes is None and line.box is None:
        record.problems.append(f"{place} has no boxes. Write one {_EXAMPLE} a line.")
    for entry in [line.box] if line.boxes is None and line.box is not None else line.boxes or ():
        try:
            corners = _ENTRY.validate_python(entry)
        except ValidationError:
            record.problems.append(f"{place}: the boxes cannot all be read. Write one {_EXAMPLE} a line.")
        else:
            record.add(corners.box if isinstance(corners, _Boxed) else corners)
    return record
