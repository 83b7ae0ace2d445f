"""How a type gives its part of a run log, and the schema of that part.

An attribute or a property goes into the log if its annotation has a `Log`. Nothing else says what a line holds.
"""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple, get_args, get_origin, get_type_hints

from typing_extensions import NotRequired, TypedDict

Line = dict[str, Any]


@dataclass(frozen=True)
class Log:
    name: str | None = None
    """Its name in the log, if that is not its own."""
    digits: int | None = None
    is_new: bool = False
    """Whether the logs of some release lack it."""
    only_if: Callable[[Any], object] | None = None
    """It is given the whole object, and says whether to write the field."""
    is_merged: bool = False
    """Whether the value's own fields go straight into the line."""


class _Field(NamedTuple):
    attribute: str
    name: str
    kind: Any
    log: Log
    is_a_list_of_records: bool


def as_line(record: object) -> Line:
    """Return the logged fields of an object, as JSON takes them."""
    line: Line = {}
    record_type: type = type(record)
    for attribute, name, _, log, is_a_list_of_records in _fields_of(record_type):
        if log.only_if is not None and not log.only_if(record):
            continue
        value = getattr(record, attribute)
        if log.is_merged:
            line.update(as_line(value))
        elif is_a_list_of_records:
            line[name] = [as_line(item) for item in value]
        elif log.digits is not None:
            line[name] = round(value, log.digits)
        else:
            line[name] = list(value) if isinstance(value, tuple) else value
    return line


@functools.cache
def line_type(record_type: type) -> Any:
    """Return the type of what `as_line` gives, from which pydantic checks a line and writes a schema."""
    typed = TypedDict(record_type.__name__, _kinds_of(record_type))  # type: ignore[misc]
    typed.__doc__ = inspect.cleandoc(record_type.__doc__ or "").partition("\n")[0]
    return typed


def _kinds_of(record_type: type) -> dict[str, Any]:
    kinds: dict[str, Any] = {}
    for _, name, kind, log, is_a_list_of_records in _fields_of(record_type):
        if log.is_merged and log.only_if:
            merged = _kinds_of(get_args(kind)[0])  # the value may be None
            kinds.update({name: NotRequired[its_kind] for name, its_kind in merged.items()})
            continue
        if log.is_merged:
            kinds.update(_kinds_of(kind))
            continue
        if is_a_list_of_records:
            kind = list[line_type(get_args(kind)[0])]  # type: ignore[misc]
        kinds[name] = NotRequired[kind] if log.is_new or log.only_if else kind
    return kinds


@functools.cache
def _fields_of(record_type: type) -> list[_Field]:
    hints = get_type_hints(record_type, include_extras=True)
    for base in reversed(record_type.__mro__):
        for attribute, member in vars(base).items():
            if isinstance(member, property) and member.fget is not None:
                hints[attribute] = member.fget.__annotations__["return"]
    fields = []
    for attribute, hint in hints.items():
        if get_origin(hint) is Annotated:
            kind, log = get_args(hint)
            has_records = get_origin(kind) is list and bool(_fields_of(get_args(kind)[0]))
            fields.append(_Field(attribute, log.name or attribute, kind, log, has_records))
    return fields
