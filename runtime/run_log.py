"""A run log as a whole: its first line, its schema, and reading one. The other lines are the events' own."""

import functools
import json
import operator
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import Field, TypeAdapter
from typing_extensions import TypedDict

from edgecaps.core.errors import InputError
from edgecaps.runtime.events import LOG_FORMAT, Event, Header
from edgecaps.runtime.log_fields import Line, Log, line_type


class ModelFields(TypedDict):
    path: str
    weights_sha256: str
    threshold: float
    backend: str


@dataclass(frozen=True, kw_only=True)
class RunLine:
    """What ran. It is the first line of a log, and of each part of one that is rotated."""

    type: Annotated[Literal["run"], Log()] = "run"
    format_version: Annotated[Literal[1], Log()] = LOG_FORMAT
    header: Annotated[Header, Log(is_merged=True)]
    release: Annotated[str, Log()]
    models: Annotated[dict[str, ModelFields], Log()]
    country: Annotated[str | None, Log()]
    vehicle: Annotated[str, Log()]


_RECORDS = (RunLine, *get_args(Event))
_TYPES = {record.type for record in _RECORDS}


def _adapter() -> TypeAdapter[Line]:
    any_line = functools.reduce(operator.or_, map(line_type, _RECORDS))
    by_type: Any = Annotated[any_line, Field(discriminator="type")]
    return TypeAdapter(by_type)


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
    if not Path(path).exists():
        raise InputError(f"There is no log {path}. Check the path.")
    with Path(path).open("rb") as file:
        for number, text in enumerate(file, 1):
            text = text.lstrip(b"\0")  # a log that 0.3.0 wrote while it was rotated starts with a hole
            try:
                if text.strip() and not _is_of_a_new_type(fields := json.loads(text)):
                    adapter.validate_python(fields)
                    yield fields
            except ValueError as error:
                raise InputError(
                    f"{path}, line {number}, is cut short or is from a newer edgecaps. Remove it, or upgrade."
                ) from error


def _is_of_a_new_type(fields: object) -> bool:
    if not isinstance(fields, dict) or fields.get("format_version") != LOG_FORMAT:
        return False
    return isinstance(fields.get("type"), str) and fields["type"] not in _TYPES
