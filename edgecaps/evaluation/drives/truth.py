"""The table of what a drive really passed."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar

from edgecaps.core.errors import InputError
from edgecaps.core.files.tables import EARLIEST_DATE_S, TIME_COLUMN, Row, has_header, parse_rows, read_lines
from edgecaps.core.model.cards import ClassifierCard
from edgecaps.core.units import Unit, to_kmh

LimitValue = int | str
"""A number of km/h, "unknown" or "unlimited"."""
Road = Literal["urban", "non-urban", "motorway"]
Value = TypeVar("Value")

_LIMIT_COLUMNS: dict[Unit | None, tuple[str, ...]] = {
    None: ("limit", "kmh"),
    "km/h": ("limit_kmh",),
    "mph": ("limit_mph", "mph"),
}
"""Their spellings, by the unit that they state."""
_SIGN = {"sign": ("sign", "label", "class")}
_OPTIONAL = {"road": ("road", "road_type"), "dark": ("dark", "darkness", "night")}
_LIMIT = re.compile(r"(\d{1,3})(?:[.,]0{1,2})?\s*(km/?h|kph|mph)?")
_LIMITS_IN_MILES = range(5, 75, 5)
_ROADS: dict[str, Road] = {
    **dict.fromkeys(("urban", "town", "city"), "urban"),
    **dict.fromkeys(("nonurban", "rural"), "non-urban"),
    **dict.fromkeys(("motorway", "expressway", "dualcarriageway"), "motorway"),
}
_DARKNESS = {
    **dict.fromkeys(("1", "yes", "y", "true", "dark", "night"), True),
    **dict.fromkeys(("0", "no", "n", "false", "light", "day"), False),
}

log = logging.getLogger(__name__)


class Truth(NamedTuple):
    signs: Sequence[tuple[float, int]]
    """When the vehicle passes each sign, and its class id."""
    limits: Sequence[tuple[float, LimitValue]]
    """When each limit comes into force, in order. So do the next two."""
    roads: Sequence[tuple[float, Road]] = ()
    darkness: Sequence[tuple[float, bool]] = ()

    @property
    def last_s(self) -> float:
        return max((time_s for column in self for time_s, _ in column), default=0.0)

    def from_date(self, began_s: float | None, path: Path) -> "Truth":
        """Return it on the drive's clock, if its times are dates."""
        if self.last_s < EARLIEST_DATE_S:
            return self
        if began_s is None:
            raise InputError(f"{path} has dates, and the drive does not say when it began. Give its own seconds.")
        columns: list[Any] = [[(time_s - began_s, value) for time_s, value in column] for column in self]
        return Truth(*columns)


def read_truth(path: Path, card: ClassifierCard, country_unit: Unit = "km/h") -> Truth:
    """Read rows of time_s, sign and limit, and perhaps road and dark. Raises InputError for one that is unclear."""
    lines = read_lines(path)
    stated = (unit for unit, names in _LIMIT_COLUMNS.items() if has_header(lines, TIME_COLUMN | {"limit": names}))
    unit = next(stated, None)
    columns = TIME_COLUMN | _SIGN | {"limit": _LIMIT_COLUMNS[unit]}
    rows = sorted(parse_rows(lines, str(path), columns, optional=_OPTIONAL), key=lambda row: row.seconds("time_s"))
    classes = {label.casefold(): class_id for label, class_id in zip(card.labels, card.class_ids, strict=True)}
    classes = {str(class_id): class_id for class_id in card.class_ids} | classes

    def filled(column: str) -> list[tuple[float, Row]]:
        return [(row.seconds("time_s"), row) for row in rows if row.cells.get(column)]

    unit = unit or _unit_of([row.cells["limit"] for _, row in filled("limit")], country_unit, path)
    truth = Truth(
        sorted((time_s, _class_id(row, classes, card.labels[0])) for time_s, row in filled("sign")),
        [(time_s, _limit(row, unit)) for time_s, row in filled("limit")],
        [(time_s, _word(row, "road", _ROADS, "urban, non-urban or motorway")) for time_s, row in filled("road")],
        [(time_s, _word(row, "dark", _DARKNESS, "1 or 0")) for time_s, row in filled("dark")],
    )
    if not truth.signs and not truth.limits:
        raise InputError(f"{path} names no sign and no limit. Add rows of time_s, sign and limit.")
    only_marks_darkness = len(truth.darkness) > 1 and all(is_dark for _, is_dark in truth.darkness)
    if only_marks_darkness and not rows[-1].cells.get("dark"):
        raise InputError(f"{rows[-1].place}: an empty cell means 'as before'. Write 0 under dark where it gets light.")
    return truth


def _class_id(row: Row, classes: dict[str, int], example: str) -> int:
    name = " ".join(row.cells["sign"].removesuffix(".0").replace("_", " ").split()).casefold()
    if name not in classes:
        raise InputError(f"{row.place}: the model has no sign {name!r}. Give a label such as {example!r}, or an id.")
    return classes[name]


def _unit_of(cells: Sequence[str], country_unit: Unit, path: Path) -> Unit:
    """Where signs are in miles, a bare 60 is one of them, and 97 is its km/h."""
    numbers = [int(found[1]) for cell in cells if (found := _LIMIT.fullmatch(cell.casefold())) and not found[2]]
    in_miles = [number in _LIMITS_IN_MILES for number in numbers]
    if country_unit == "km/h" or not any(in_miles):
        return "km/h"
    if not all(in_miles):
        raise InputError(f"The limits in {path} may be mph or km/h. Name the column limit_mph or limit_kmh.")
    log.info("The limits in %s are read as mph. If they are km/h, name the column limit_kmh.", path)
    return "mph"


def _limit(row: Row, unit: Unit) -> LimitValue:
    text = row.cells["limit"].casefold()
    if text in ("unknown", "unlimited"):
        return text
    found = _LIMIT.fullmatch(text)
    if found is None or not int(found[1]):
        raise InputError(f"{row.place}: limit is {text!r}. Give a number, unknown or unlimited.")
    return to_kmh(int(found[1]), unit if not found[2] else "mph" if found[2] == "mph" else "km/h")


def _word(row: Row, column: str, meanings: dict[str, Value], choices: str) -> Value:
    word = re.sub(r"[\W_]", "", row.cells[column].removesuffix(".0")).casefold()
    if word not in meanings:
        raise InputError(f"{row.place}: {column} is {row.cells[column]!r}. Give {choices}.")
    return meanings[word]
