"""The vehicle's motion from its own CAN bus, through the user's DBC file."""

import difflib
import math
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from edgecaps.core.errors import InputError, require
from edgecaps.runtime.can_link import CanLink
from edgecaps.runtime.drive.motion.base import LiveMotion
from edgecaps.runtime.drive.motion.odometer import LOST_AFTER_S
from edgecaps.runtime.events import Motion

_TO_KMH = {"": 1.0, "km/h": 1.0, "kph": 1.0, "kmh": 1.0, "kmph": 1.0, "km/hr": 1.0, "m/s": 3.6, "mph": 1.609344}
_TO_DPS = dict.fromkeys(("", "deg/s", "deg/sec", "degrees/s", "°/s", "dps"), 1.0) | dict.fromkeys(
    ("rad/s", "rad/sec"), math.degrees(1)
)
"""By the unit that the DBC file gives. A signal without one is taken to be in ours."""
_MAX_DBC_BYTES = 64 * 2**20


class VehicleSignals(NamedTuple):
    dbc: Path
    speed: str
    yaw_rate: str | None = None
    """Both are written as MESSAGE.SIGNAL."""


class _Signal(NamedTuple):
    message: Any
    name: str
    factor: float

    def value_in(self, frame: Any) -> float | None:
        """Return None if this frame does not carry the signal."""
        if (frame.arbitration_id, frame.is_extended_id) != (self.message.frame_id, self.message.is_extended_frame):
            return None
        value = self.message.decode(frame.data, decode_choices=False, allow_truncated=True).get(self.name)
        return None if value is None else float(value) * self.factor


class CanMotion(LiveMotion):
    def __init__(self, link: CanLink, signals: VehicleSignals) -> None:
        super().__init__()
        self._name = str(link)
        self._decode_error = require("cantools", "can", "--motion can").database.DecodeError
        database = _load_dbc(signals.dbc)
        self._speed = _find_signal(database, signals.speed, _TO_KMH, signals.dbc)
        self._yaw_rate = _find_signal(database, signals.yaw_rate, _TO_DPS, signals.dbc) if signals.yaw_rate else None
        self._latest_yaw_rate = (-math.inf, 0.0)
        link.listen(self._hear)

    def __str__(self) -> str:
        return self._name

    def close(self) -> None:
        return

    def _hear(self, frame: Any) -> None:
        now_s = time.monotonic()
        try:
            if self._yaw_rate is not None and (yaw_rate := self._yaw_rate.value_in(frame)) is not None:
                self._latest_yaw_rate = (now_s, yaw_rate)
            speed = self._speed.value_in(frame)
        except self._decode_error as error:
            self.complain(f"{self} has frames that do not fit the DBC file ({error}). Give this vehicle's own.")
            return
        if speed is not None:
            yaw_s, yaw_rate = self._latest_yaw_rate
            self.add(now_s, Motion(speed, yaw_rate if now_s - yaw_s <= LOST_AFTER_S else None))


def _load_dbc(path: Path) -> Any:
    cantools = require("cantools", "can", "--motion can")
    if not path.is_file() or path.stat().st_size > _MAX_DBC_BYTES:
        raise InputError(f"{path} is no file of up to {_MAX_DBC_BYTES // 2**20} MB. Give --vehicle-dbc a DBC file.")
    try:  # real files often have signals that overlap, which only matters to one who sends them
        return cantools.database.load_file(path, database_format="dbc", strict=False)
    except cantools.database.Error as error:
        raise InputError(f"{path} is not a DBC file ({error}). Export it again.") from error


def _find_signal(database: Any, wanted: str, factors: Mapping[str, float], dbc: Path) -> _Signal:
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
        raise InputError(f"{dbc} has no signal {wanted}. Write MESSAGE.SIGNAL, such as: {examples}.")
    message, signal = known[name]
    unit = (signal.unit or "").strip().casefold()
    if unit not in factors:
        raise InputError(f"{name} is in {signal.unit}. Give a signal in one of: {', '.join(filter(None, factors))}.")
    return _Signal(message, signal.name, factors[unit])
