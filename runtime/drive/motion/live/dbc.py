"""One signal of the user's DBC file: which frames carry it, its unit, and which of its values are measurements."""

import difflib
import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from edgecaps.core.errors import InputError, require


class Quantity(NamedTuple):
    factors: Mapping[str, float]
    """Into our unit, which is the first, by the units' usual names."""
    spellings: Mapping[str, str]
    """A pattern for each of those names, which a unit fits once it is in lower case and without punctuation."""
    usual: tuple[float, float]
    """Every vehicle reaches these. A range that leaves them out is a placeholder, as many files have."""


SPEED = Quantity(
    {"km/h": 1.0, "m/s": 3.6, "mph": 1.609344},
    {"km/h": r"|k(m|ilomet(er|re)s?)?(p|per)?h(r|our)?", "m/s": r"m(et(er|re)s?)?(p|per)?s(ec(on)?d?)?", "mph": "mph"},
    (1, 30),
)
YAW_RATE = Quantity(
    {"deg/s": 1.0, "rad/s": math.degrees(1)},
    {"deg/s": r"|dps|(°|deg(ree?s?)?(ofarc)?|grad)(per)?s(e[ck](on)?d?)?", "rad/s": r"rad(ians?)?(per)?s(ec(on)?d?)?"},
    (-20, 20),
)
"""A signal without a unit is taken to be in ours."""
_NO_VALUE = re.compile(r"avail|valid|error|fault|fehler|init|unknown|\bsna\b|\bn/a\b", re.IGNORECASE)
_UNLIMITED = re.compile(r"unlimited|unrestricted|unbegrenzt", re.IGNORECASE)
"""A name such as "no limit" may as well mean that the map knows none."""
_MAX_DBC_BYTES = 64 * 2**20
_J1939_BROADCASTS_FROM, _J1939_NULL_ADDRESS = 0xF0, 0xFE


class DbcSignal:
    def __init__(self, database: Any, wanted: str, quantity: Quantity) -> None:
        """`wanted` is MESSAGE.SIGNAL. A unit after a colon replaces the file's, and a minus there turns the sign."""
        name, _, stated = (part.strip() for part in wanted.partition(":"))
        self._message, self._signal = _find(database, name)
        self._factor = _factor(name, stated.removeprefix("-") or self._signal.unit or "", quantity)
        self._direction = -1 if stated.startswith("-") else 1
        least = -math.inf if self._signal.minimum is None else self._signal.minimum
        most = math.inf if self._signal.maximum is None else self._signal.maximum
        is_a_true_range = least * self._factor <= quantity.usual[0] and most * self._factor >= quantity.usual[1]
        half_step = abs(self._signal.scale) / 2
        self._range = (least - half_step, most + half_step) if is_a_true_range else (-math.inf, math.inf)
        self._pgn_of = require("cantools.j1939", "can", "--motion can").pgn_from_frame_id
        self._pgn = self._pgn_of(self._message.frame_id) if _is_j1939(self._message) else None

    def value_in(self, frame: Any) -> float | None:
        """Return None if this frame does not carry the signal, or says that there is no measurement."""
        raw = self._raw_in(frame)
        return None if raw is None else self._measurement(raw)

    def limit_in(self, frame: Any) -> float | None:
        """Return a map's limit, 0 for a code, or infinity for the code of a road without one."""
        if (raw := self._raw_in(frame)) is None:
            return None
        name = str((self._signal.choices or {}).get(raw, ""))
        return math.inf if _UNLIMITED.search(name) else self._measurement(raw) or 0

    def _raw_in(self, frame: Any) -> float | None:
        if not self._is_carried_by(frame):
            return None
        raws = self._message.decode(frame.data, decode_choices=False, scaling=False, allow_truncated=True)
        raw: float | None = raws.get(self._signal.name)
        return raw

    def _measurement(self, raw: float) -> float | None:
        value = raw * self._signal.scale + self._signal.offset
        name = (self._signal.choices or {}).get(raw)
        is_a_code = name is not None and (value != 0 or _NO_VALUE.search(str(name)))  # 0 may be named "standing"
        if is_a_code or not self._range[0] <= value <= self._range[1]:
            return None
        return float(value * self._factor * self._direction)

    def _is_carried_by(self, frame: Any) -> bool:
        if frame.is_extended_id != self._message.is_extended_frame:
            return False
        if self._pgn is not None:
            return bool(self._pgn_of(frame.arbitration_id) == self._pgn)
        return bool(frame.arbitration_id == self._message.frame_id)


def load_dbc(path: Path) -> Any:
    cantools = require("cantools", "can", "--motion can")
    if not path.is_file() or path.stat().st_size > _MAX_DBC_BYTES:
        raise InputError(f"{path} is no file of up to {_MAX_DBC_BYTES // 2**20} MB. Give --vehicle-dbc a DBC file.")
    try:  # real files often have signals that overlap, which only matters to one who sends them
        return cantools.database.load_file(path, database_format="dbc", strict=False)
    except cantools.database.Error as error:
        raise InputError(f"{path} is not a DBC file ({error}). Export it again.") from error


def _is_j1939(message: Any) -> bool:
    """Its identifier then holds a priority and a sender too, which a file cannot know. Few files name the protocol."""
    pdu_format, sender = message.frame_id >> 16 & 0xFF, message.frame_id & 0xFF
    looks_like_it = pdu_format >= _J1939_BROADCASTS_FROM or sender == _J1939_NULL_ADDRESS
    return bool(message.is_extended_frame and (message.protocol == "j1939" or looks_like_it))


def _find(database: Any, wanted: str) -> tuple[Any, Any]:
    known = {
        f"{message.name}.{signal.name}": (message, signal)
        for message in database.messages
        for signal in message.signals
    }
    by_plain_name = {name.casefold(): name for name in known}
    name = wanted if wanted in known else by_plain_name.get(wanted.casefold())
    if name is None:
        similar = difflib.get_close_matches(wanted.casefold(), by_plain_name, cutoff=0)
        examples = ", ".join(by_plain_name[plain] for plain in similar)
        raise InputError(f"The DBC file has no signal {wanted}. Write MESSAGE.SIGNAL, such as: {examples}.")
    return known[name]


def _factor(name: str, unit: str, quantity: Quantity) -> float:
    plain = re.sub(r"^unit_|[\s/_.()\[\]]", "", unit.casefold())
    for usual_name, pattern in quantity.spellings.items():
        if re.fullmatch(pattern, plain):
            return quantity.factors[usual_name]
    units = list(quantity.factors)
    raise InputError(
        f"{name} is in {unit}. Give a signal in one of {', '.join(units)}, or state its unit, as in {name}:{units[0]}."
    )
