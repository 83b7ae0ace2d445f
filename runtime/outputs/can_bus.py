"""The limit on a CAN bus, as `edgecaps.dbc` describes it."""

import logging
import math
import time
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

from edgecaps.core.errors import InputError, require
from edgecaps.runtime.events import Event
from edgecaps.runtime.outputs.base import TICK_S, Output
from edgecaps.runtime.outputs.status import Status, StatusBoard

DBC = Path(__file__).with_name("edgecaps.dbc")
_MESSAGES = ("SpeedLimitStatus", "LastSign")
_HIGHEST_STANDARD_ID = 0x7FF
_SEND_TIMEOUT_S = 0.02
_RETRY_S = 1.0
_STUCK_S = 4.0
"""A serial adapter that takes nothing blocks its driver, whatever the timeout. A sound one opens in 2 s."""
_NO_SIGN, _UNREADABLE = 65535, 65534
_HIGHEST_KMH = 255

log = logging.getLogger(__name__)


class CanBus(Output[tuple[float, Status]]):
    """It never holds up the loop. A bus that is down or full is reported once, and opened again every second."""

    def __init__(self, address: str) -> None:
        """`address` is INTERFACE:CHANNEL, optionally followed by settings such as ?bitrate=500000&ids=0x300,0x301."""
        self._can = require("can", "can", "--can")
        self._checksum = require("crccheck.crc", "can", "--can").Crc8SaeJ1850.calc
        database = require("cantools", "can", "--can").database.load_file(DBC)
        self._messages = [database.get_message_by_name(name) for name in _MESSAGES]
        self._name, _, query = address.partition("?")
        self._interface, _, self._channel = self._name.partition(":")
        if self._interface not in self._can.VALID_INTERFACES or not self._channel:
            raise InputError(
                f"--can is {self._name!r}. Write python-can's interface and channel, such as socketcan:can0 or "
                "slcan:/dev/ttyACM0."
            )
        self._ids, self._settings = _settings(query, [message.frame_id for message in self._messages])
        logging.getLogger("can").addHandler(logging.NullHandler())  # we report its failures ourselves, once each
        self._board, self._counter = StatusBoard(), 0
        self._bus: Any = None
        self._retry_s, self._is_down, self._reports = 0.0, False, list[str]()
        self._sending_since_s = math.inf

    def __str__(self) -> str:
        return f"The CAN bus {self._name}"

    def select(self, event: Event) -> tuple[float, Status] | None:
        return (time.monotonic(), self._board.now()) if self._board.note(event) else None

    def write(self, item: tuple[float, Status]) -> None:
        changed_s, status = item
        if time.monotonic() - changed_s < TICK_S:  # an older change waited for the bus, and the next tick overtakes it
            self._send(status)

    def tick(self) -> None:
        self._send(self._board.now())

    def take_reports(self) -> list[str]:
        if time.monotonic() - self._sending_since_s > _STUCK_S:
            self._report_down("it takes no frames")
        return [self._reports.pop(0) for _ in range(len(self._reports))]

    def close(self) -> None:
        if self._bus is not None:
            self._send(self._board.at_the_end())
        self._shut_down()

    def _report_down(self, reason: object) -> None:
        if not self._is_down:
            self._reports.append(f"{self} is down or full ({reason}). Check it and its bit rate. It is tried again.")
        self._is_down = True

    def _send(self, status: Status) -> None:
        self._sending_since_s = time.monotonic()
        try:
            if self._bus is None:
                if time.monotonic() < self._retry_s:
                    return
                self._bus = self._can.Bus(self._channel, self._interface, ignore_config=True, **self._settings)
                status = self._board.now()  # opening may have taken seconds
            for message, identifier, signals in zip(self._messages, self._ids, _signals(status), strict=True):
                data = message.encode({**signals, "RollingCounter": self._counter, "Checksum": 0})[:-1]
                frame = self._can.Message(
                    arbitration_id=identifier, is_extended_id=False, data=[*data, self._checksum(data)]
                )
                self._bus.send(frame, _SEND_TIMEOUT_S)
        except (self._can.CanError, OSError, ValueError) as error:  # drivers raise each of these for a missing device
            self._shut_down()
            self._retry_s = time.monotonic() + _RETRY_S
            self._report_down(error)
            return
        finally:
            self._sending_since_s = math.inf
        self._counter = (self._counter + 1) % 256
        if self._is_down:
            log.warning("%s takes frames again.", self)
        self._is_down = False

    def _shut_down(self) -> None:
        bus, self._bus = self._bus, None
        if bus is not None:
            with suppress(self._can.CanError, OSError):
                bus.shutdown()


def _settings(query: str, default_ids: list[int]) -> tuple[list[int], dict[str, int]]:
    """Return the two identifiers, and what to open the bus with."""
    given = dict(parse_qsl(query, keep_blank_values=True))
    try:
        ids = [int(text, 0) for text in given.pop("ids").split(",")] if "ids" in given else default_ids
        settings = {"bitrate": int(given.pop("bitrate"))} if "bitrate" in given else {}
        if (
            given
            or len(set(ids)) != len(ids)
            or len(ids) != len(default_ids)
            or not 0 <= min(ids) <= max(ids) <= _HIGHEST_STANDARD_ID
        ):
            raise ValueError
    except ValueError:
        raise InputError(
            "The CAN settings cannot be used. Give two different 11-bit identifiers, such as 0x300,0x301, and a bit "
            "rate such as 500000."
        ) from None
    return ids, settings


def _signals(status: Status) -> tuple[dict[str, object], dict[str, object]]:
    limit = {
        "SpeedLimit": min(status.kmh or 0, _HIGHEST_KMH),
        "ConditionalLimit": min(status.conditional_kmh or 0, _HIGHEST_KMH),
        "LimitState": status.state,
        "Cause": status.cause,
        "CameraHealth": status.health,
    }
    sign: dict[str, object] = {"SignClass": _NO_SIGN, "SignSpeed": 0, "SignScore": 0, "SignZone": 0, "SignPlate": 0}
    if (last := status.last_sign) is not None:
        prediction = last.prediction
        sign = {
            "SignClass": _UNREADABLE if prediction.class_id is None else min(prediction.class_id, _UNREADABLE),
            "SignSpeed": min(prediction.kmh or 0, _HIGHEST_KMH),
            "SignScore": round(100 * prediction.score),
            "SignZone": int(last.zone),
            "SignPlate": int(last.plate),
        }
    return dict(limit), sign | {"SignCount": status.signs_passed % 256}
