"""What signs mean for one class of vehicle in one country: from the shipped table, or from a user's file."""

import csv
import functools
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple, get_args

from pydantic import Field, ValidationError

from edgecaps.core.errors import InputError
from edgecaps.core.files.whole import sha256
from edgecaps.core.model.architecture import Record, first_problem
from edgecaps.core.model.cards import ClassifierCard
from edgecaps.core.units import Unit, to_kmh

Area = Literal["town", "open_road", "motorway"]
Vehicle = Literal["M1", "M2", "M3", "N1", "N2", "N3"]

TABLE = Path(__file__).with_name("countries.csv")
_LIMITER_KMH = {"M2": 100, "M3": 100, "N2": 90, "N3": 90}
"""The settings that Directive 92/6/EEC requires, for which the table has an S. Only lorries and buses have one."""
_IN_MILES = ("GB",)
_ON_A_MOTORWAY = " on a motorway"
_AFTER: dict[str, Area] = {"town_end": "open_road", "motorway_end": "open_road", "zone_end": "town"}
_MAX_FILE_BYTES = 2**20


class Speed(NamedTuple):
    kmh: int | None
    """None means that there is no limit."""
    posted: int | None = None
    """The number on the sign or in the law, in the country's own unit."""


@dataclass(frozen=True)
class Rules:
    """Whatever these do not say is unknown."""

    name: str = ""
    """A country's code, or what identifies the content of a file."""
    vehicle: str = "M1"
    unit: Unit = "km/h"
    implied: Mapping[str, Speed] = field(default_factory=dict)
    """By area, and for "play_street". The name of an end sign here overrides the area."""
    after: Mapping[str, Area] = field(default_factory=dict)
    """Where the vehicle is after the end of a town, a motorway or a zone."""
    silent_boards: frozenset[str] = frozenset()
    """The kinds of board that say nothing of the limit in this country."""
    by_number: Mapping[tuple[int, bool], int] = field(default_factory=dict)
    """The km/h for this vehicle after a posted number, off a motorway and on one."""
    highest_kmh: float = math.inf

    @property
    def is_heavy(self) -> bool:
        """Whether a plate for lorries applies."""
        return self.vehicle in _LIMITER_KMH

    def speed_after(self, posted: int, area: Area | None) -> Speed:
        """A number that the rules do not list gives no more than the next higher one that they do."""
        on_a_motorway = area == "motorway"
        next_listed = min((number for number, _ in self.by_number if number >= posted), default=0)
        listed = self.by_number.get((next_listed, on_a_motorway)) or self.by_number.get((next_listed, False))
        if listed and next_listed == posted:
            return Speed(listed, posted)
        return Speed(int(min(to_kmh(posted, self.unit), listed or self.highest_kmh)), posted)


def load_rules(country: str | Path | None, vehicle: str = "M1", card: ClassifierCard | None = None) -> Rules:
    """Return the rules of a country that we ship, such as "DE", or those in a file. Raises InputError.

    With a model's `card`, the open road has a limit only if that model can see where the country's towns begin.
    """
    vehicle = vehicle.upper()
    if vehicle not in get_args(Vehicle):
        raise InputError(f"The vehicle class is {vehicle!r}. Give one of: {', '.join(get_args(Vehicle))}.")
    if country is None:
        return Rules(vehicle=vehicle)
    code = str(country).strip().upper()
    if code in countries():
        return _from_table(code, vehicle, sees_towns=card is None or card.reads_town_boards_of(code))
    path = Path(country)
    if not path.is_file() or path.stat().st_size > _MAX_FILE_BYTES:
        raise InputError(
            f"There are no rules for {country}. Give a JSON file of rules, or one of: {', '.join(countries())}."
        )
    return _from_file(path, vehicle)


@functools.cache
def _rows() -> list[dict[str, str]]:
    return list(csv.DictReader(TABLE.read_text(encoding="utf-8").splitlines()))


def countries() -> list[str]:
    return sorted({row["country"] for row in _rows()})


def _from_table(code: str, vehicle: str, sees_towns: bool) -> Rules:
    unit: Unit = "mph" if code in _IN_MILES else "km/h"
    implied: dict[str, Speed] = {}
    by_number: dict[tuple[int, bool], int] = {}
    for row in _rows():
        place, cell = row["place"], row[vehicle]
        if row["country"] != code or cell == "-":
            continue
        if not place[0].isdigit():
            implied[place] = _speed(cell, vehicle, unit)
            continue
        for number in place.removesuffix(_ON_A_MOTORWAY).split():
            kmh = _speed(number if cell == "=" else cell, vehicle, unit).kmh
            assert kmh is not None
            by_number[int(number), place.endswith(_ON_A_MOTORWAY)] = kmh
    highest_kmh = max([*by_number.values(), *(speed.kmh or math.inf for speed in implied.values())])
    silent = [board for board in ("town", "motorway", "play_street") if board not in implied]
    if not sees_towns:
        implied.pop("open_road", None)
    silent_boards = frozenset([*silent, *(f"{board}_end" for board in silent)])
    return Rules(code, vehicle, unit, implied, _AFTER, silent_boards, by_number, highest_kmh)


def _speed(cell: str, vehicle: str, unit: Unit) -> Speed:
    if cell == "none":
        return Speed(None)
    if cell == "S":
        return Speed(_LIMITER_KMH[vehicle])
    return Speed(to_kmh(int(cell), unit), int(cell))


class _FileLimit(Record):
    kmh: int | None = Field(ge=1, le=250, strict=True)
    source: str = ""


class _FileConsequence(Record):
    area: Area
    source: str = ""


class _RulesFile(Record):
    name: str = ""
    unit: Unit = "km/h"
    limits: dict[Literal[Area, "play_street"], _FileLimit] = Field(default_factory=dict)
    after: dict[Literal["town_end", "motorway_end", "zone_end"], _FileConsequence] = Field(default_factory=dict)


def _from_file(path: Path, vehicle: str) -> Rules:
    try:
        file = _RulesFile.model_validate_json(path.read_text(encoding="utf-8-sig"))
    except ValidationError as error:
        example = '{"limits": {"town": {"kmh": 50}}, "after": {"zone_end": {"area": "town"}}}'
        raise InputError(f"{path} is not a file of rules ({first_problem(error)}). Write it like {example}.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from error
    implied: dict[str, Speed] = {
        place: Speed(limit.kmh, limit.kmh if file.unit == "km/h" else None) for place, limit in file.limits.items()
    }
    after: dict[str, Area] = {sign: consequence.area for sign, consequence in file.after.items()}
    return Rules(sha256(file.model_dump_json().encode()), vehicle, file.unit, implied, after)
