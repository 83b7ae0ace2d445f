"""The vehicle's motion and its map's limit from its own CAN bus, through the user's DBC file."""

import math
import time
from pathlib import Path
from typing import Any, NamedTuple

from edgecaps.core.errors import require
from edgecaps.runtime.can_link import CanLink
from edgecaps.runtime.drive.motion.live.base import LiveMotion
from edgecaps.runtime.drive.motion.live.dbc import SPEED, YAW_RATE, DbcSignal, load_dbc
from edgecaps.runtime.drive.motion.odometer import LOST_AFTER_S
from edgecaps.runtime.events import Motion


class VehicleSignals(NamedTuple):
    dbc: Path
    speed: str | None
    yaw_rate: str | None = None
    map_limit: str | None = None
    """Each is written as MESSAGE.SIGNAL, or as MESSAGE.SIGNAL:UNIT with an optional minus before the unit."""


class CanMotion(LiveMotion):
    def __init__(self, link: CanLink, signals: VehicleSignals) -> None:
        super().__init__()
        self._name = str(link)
        self._decode_error = require("cantools", "can", "--motion can").database.DecodeError
        database = load_dbc(signals.dbc)
        self._speed = DbcSignal(database, signals.speed, SPEED) if signals.speed else None
        self._map_limit = DbcSignal(database, signals.map_limit, SPEED) if signals.map_limit else None
        self._yaw_rate = DbcSignal(database, signals.yaw_rate, YAW_RATE) if signals.yaw_rate else None
        self.signals = "speed and yaw rate" if signals.yaw_rate else "speed" if signals.speed else "none"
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
            if self._map_limit is not None and (kmh := self._map_limit.limit_in(frame)) is not None:
                self.add_map_kmh(now_s, kmh)
            speed = None if self._speed is None else self._speed.value_in(frame)
        except self._decode_error as error:
            self.complain(f"{self} has frames that do not fit the DBC file ({error}). Give this vehicle's own.")
            return
        if speed is not None:
            yaw_s, yaw_rate = self._latest_yaw_rate
            self.add(now_s, Motion(speed, yaw_rate if now_s - yaw_s <= LOST_AFTER_S else None))
