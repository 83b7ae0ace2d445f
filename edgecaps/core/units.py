"""The units in which limits are posted."""

from typing import Literal

Unit = Literal["km/h", "mph"]

_KM_PER_MILE = 1.609344


def to_kmh(number: int, unit: Unit) -> int:
    return round(number * _KM_PER_MILE) if unit == "mph" else number


def from_kmh(kmh: float, unit: Unit) -> int:
    return round(kmh / _KM_PER_MILE if unit == "mph" else kmh)
