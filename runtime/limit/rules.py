"""A country's implied speed limits, as data."""

from pathlib import Path
from typing import Literal

from pydantic import Field, ValidationError

from edgecaps.core.architecture import Record, first_problem
from edgecaps.core.errors import InputError

Area = Literal["town", "open_road", "motorway"]

_COUNTRIES = Path(__file__).with_name("countries")
_MAX_FILE_BYTES = 2**20


class ImpliedLimit(Record):
    kmh: int | None = Field(ge=1, le=250, strict=True)
    """None means that there is no limit."""
    source: str = ""


class Consequence(Record):
    area: Area
    source: str = ""


class Rules(Record):
    """Whatever these do not say is unknown."""

    name: str = ""
    limits: dict[Literal[Area, "play_street"], ImpliedLimit] = Field(default_factory=dict)
    after: dict[Literal["town_end", "motorway_end", "zone_end"], Consequence] = Field(default_factory=dict)
    """Where the vehicle is after each of these signs."""


NO_RULES = Rules()


def load_rules(country: str | Path | None) -> Rules:
    """Return the rules of a country that we ship, such as "DE", or those in a file. Raises InputError."""
    if country is None:
        return NO_RULES
    known = {path.stem: path for path in _COUNTRIES.glob("*.json")}
    path = known.get(str(country).upper(), Path(country))
    if not path.is_file() or path.stat().st_size > _MAX_FILE_BYTES:
        raise InputError(
            f"There are no rules for {country}. Give {' or '.join(sorted(known))}, or a JSON file of rules."
        )
    try:
        return Rules.model_validate_json(path.read_text(encoding="utf-8-sig"))
    except ValidationError as error:
        problem = first_problem(error)
        raise InputError(f"{path} is not a file of rules ({problem}). Start from a copy of {known['DE']}.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from error
