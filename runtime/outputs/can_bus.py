"""The limit on a CAN bus, as `edgecaps.dbc` describes it."""

from pathlib import Path

from edgecaps.core.errors import require
from edgecaps.runtime.can_link import CanLink
from edgecaps.runtime.events import Event, Header
from edgecaps.runtime.outputs.base import Output
from edgecaps.runtime.outputs.status import Status, StatusBoard

DBC = Path(__file__).with_name("edgecaps.dbc")
_MESSAGES = ("SpeedLimitStatus", "LastSign")
_NO_SIGN, _UNREADABLE = 65535, 65534
_HIGHEST_KMH = 255
_POSTED_NUMBERS = range(5, 160, 5)
"""What the five bits of `PostedLimit` can say."""


class CanBus(Output[bool]):
    """An item says that the status has changed. What is sent is always the status of that moment."""

    def __init__(self, link: CanLink, board: StatusBoard) -> None:
        self._checksum = require("crccheck.crc", "can", "--can").Crc8SaeJ1850.calc
        database = require("cantools", "can", "--can").database.load_file(DBC)
        self._messages = [database.get_message_by_name(name) for name in _MESSAGES]
        self._ids = link.settings.ids or [message.frame_id for message in self._messages]
        self._link = link
        self._board = board
        self._counter = 0
        self._sent: Status | None = None

    def __str__(self) -> str:
        return str(self._link)

    def select(self, event: Event) -> bool | None:
        return self._board.note(event) or None

    def note_turn(self, now: Header) -> None:
        self._board.note_turn(now)

    def write(self, item: bool) -> None:
        status = self._board.now()
        if status != self._sent and self._send(status):
            self._counter += 1

    def tick(self) -> None:
        # The counter goes on while the bus is down. So a frame that waited in the controller is followed by a jump.
        self._send(self._board.now())
        self._counter += 1

    def take_reports(self) -> list[str]:
        return self._link.take_reports()

    def close(self) -> None:
        self._send(self._board.at_the_end(), is_last=True)

    def _send(self, status: Status, is_last: bool = False) -> bool:
        frames = []
        all_signals = (_limit_signals(status), _sign_signals(status))
        for message, identifier, signals in zip(self._messages, self._ids, all_signals, strict=True):
            data = message.encode({**signals, "RollingCounter": self._counter % 256, "Checksum": 0})[:-1]
            frames.append((identifier, bytes([*data, self._checksum(data)])))
        self._sent = status
        return self._link.send(frames, is_last)


def _limit_signals(status: Status) -> dict[str, object]:
    return {
        "SpeedLimit": min(status.kmh or 0, _HIGHEST_KMH),
        "ConditionalLimit": min(status.conditional_kmh or 0, _HIGHEST_KMH),
        "LimitState": status.state,
        "Cause": status.cause,
        "CameraHealth": "no_results" if status.health == "no_boxes" else status.health,
        "PostedLimit": status.posted if status.posted in _POSTED_NUMBERS else 0,
        "PostedUnit": status.unit,
        "OverLimit": status.over_limit,
    }


def _sign_signals(status: Status) -> dict[str, object]:
    signals: dict[str, object] = {"SignCount": status.signs_passed % 256, "MotionHealth": status.motion}
    last = status.last_sign
    if last is None:
        blank = dict.fromkeys(("SignSpeed", "SignScore", "SignZone", "SignPlate", "SignPlateKind"), 0)
        return {**signals, **blank, "SignClass": _NO_SIGN}
    prediction = last.prediction
    return signals | {
        "SignClass": _UNREADABLE if prediction.class_id is None else min(prediction.class_id, _UNREADABLE),
        "SignSpeed": min(prediction.kmh or 0, _HIGHEST_KMH),
        "SignScore": round(100 * prediction.score),
        "SignZone": int(last.zone),
        "SignPlate": int(last.plate),
        "SignPlateKind": last.plate_kind or "none",
    }
