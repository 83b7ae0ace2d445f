"""One CAN adapter, shared by what sends the limit and what reads the vehicle's motion."""

import errno
import logging
import math
import select
import termios
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from edgecaps.core.closing import Closing
from edgecaps.core.errors import InputError, require
from edgecaps.core.files.secrets import redact

HIGHEST_STANDARD_ID, HIGHEST_EXTENDED_ID = 0x7FF, 0x1FFFFFFF
BAD_IDS = "--can-ids cannot be used. Give two different identifiers of 11 or 29 bits, such as 0x300,0x301."
_POLL_S = 0.05
_RETRY_S = 1.0
_UNCONFIRMED_POLLS = 8
"""Frames that the adapter has not confirmed after this many polls are stuck. A pause of our own process is one poll."""
_STUCK_S = 4.0
"""A serial adapter that takes nothing can block its driver, whatever the timeout. A sound one opens in 2 s."""
_RECOVERED_AFTER_S = 1.0
"""A bus that fails now and then is reported once, until it has been sound for this long."""
_BUS_OFF_FLAG = 0x40
"""In the identifier of a SocketCAN error frame."""
_BUS_OFF = "the controller is bus-off, and restarts only if the link has a restart-ms"
_SLCAN_REFUSAL, _SLCAN_CONFIRMATIONS = "\a", ("z\r", "Z\r")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class CanSettings:
    address: str
    """INTERFACE:CHANNEL, in python-can's names."""
    bitrate: int | None = None
    ids: tuple[int, ...] | None = None
    """The identifiers of our two frames, in place of the DBC's. Those above 11 bits are sent as 29-bit ones."""

    def __post_init__(self) -> None:
        if self.bitrate is not None and self.bitrate <= 0:
            raise InputError(f"The CAN bit rate is {self.bitrate}. Give one such as 500000.")
        if self.ids is None:
            return
        are_two = len(set(self.ids)) == len(self.ids) == 2
        if not are_two or min(self.ids) < 0 or max(self.ids) > HIGHEST_EXTENDED_ID:
            raise InputError(BAD_IDS)


class CanLink(Closing):
    """A thread keeps the bus open and reads it. Only one group of frames is under way at a time.

    So nothing piles up in a driver or an adapter while the bus is down, to go out later as if it were new.
    """

    def __init__(self, settings: CanSettings) -> None:
        self._can = require("can", "can", "--can")
        self.settings = settings
        self._interface, _, self._channel = settings.address.partition(":")
        if self._interface not in self._can.VALID_INTERFACES or not self._channel:
            raise InputError(
                f"--can is {settings.address!r}. Write python-can's interface and channel, such as socketcan:can0 or "
                "slcan:/dev/ttyACM0."
            )
        logging.getLogger("can").addHandler(logging.NullHandler())  # we report its failures ourselves, once each
        self._bus: Any = None
        self._listeners: list[Callable[[Any], None]] = []
        self._confirms = self._interface == "socketcan"
        """Whether the adapter says when a frame has gone out. A serial one shows that by doing so."""
        self._unconfirmed = 0
        self._unconfirmed_polls = 0
        self._sent_ids: set[int] = set()
        self._sending_since_s = math.inf
        self._failed_s: float | None = None
        self._is_bus_off = False
        self._reports: list[str] = []
        self._lock = threading.Lock()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._keep_open, name="can", daemon=True)
        self._thread.start()

    def __str__(self) -> str:
        return f"The CAN bus {redact(self.settings.address)}"

    def listen(self, hear: Callable[[Any], None]) -> None:
        """Have each frame of another node passed to `hear`, on the link's thread."""
        self._listeners.append(hear)

    def send(self, frames: Sequence[tuple[int, bytes]], is_last: bool = False) -> bool:
        """Send identifiers with their data. Return False if the bus is down or earlier frames are still under way."""
        with self._lock:
            bus = self._bus
            if bus is None or (self._confirms and self._unconfirmed and not is_last):
                return False
            self._unconfirmed = len(frames)
            self._unconfirmed_polls = 0
            self._sent_ids = {identifier for identifier, _ in frames}
        self._sending_since_s = time.monotonic()
        try:
            for identifier, data in frames:
                # pyserial would try a full port again and again, without a pause.
                if self._interface == "slcan" and not select.select([], [bus.fileno()], [], 0)[1]:
                    raise OSError("it takes no frames")
                is_extended = identifier > HIGHEST_STANDARD_ID
                # With no time to wait, a driver fails only if it is full, and never because we were paused.
                bus.send(self._can.Message(arbitration_id=identifier, is_extended_id=is_extended, data=data), 0)
        except (self._can.CanError, OSError, ValueError) as error:
            self._fail(error)
            self._drop(bus)
            return False
        finally:
            self._sending_since_s = math.inf
        self._note_success()
        return True

    def take_reports(self) -> list[str]:
        if time.monotonic() - self._sending_since_s > _STUCK_S:
            self._fail("it takes no frames")
        with self._lock:
            reports, self._reports = self._reports, []
        return reports

    def close(self) -> None:
        self._closing.set()
        self._thread.join(_STUCK_S)

    def _keep_open(self) -> None:
        while not self._closing.is_set():
            bus = None
            try:
                bus = self._open()
                while self._bus is bus and not self._closing.is_set():
                    self._poll(bus)
            except Exception as error:  # a driver that lacks its library raises anything, even a NameError
                self._fail(error)
            if bus is not None:
                self._drop(bus)
                self._shut_down(bus)
            self._closing.wait(_RETRY_S)

    def _open(self) -> Any:
        options: dict[str, Any] = {} if self.settings.bitrate is None else {"bitrate": self.settings.bitrate}
        if self._interface == "socketcan":
            options["receive_own_messages"] = True  # which come back once they have been on the wire
        self._sending_since_s = time.monotonic()
        try:
            bus = self._can.Bus(self._channel, self._interface, ignore_config=True, **options)
        finally:
            self._sending_since_s = math.inf
        if self._interface == "slcan":
            self._hear_slcan_answers(bus)
            _drain_through_pauses(bus.serialPortOrig)
        with self._lock:
            self._unconfirmed = 0
            self._sent_ids = set()
            self._bus = bus
        return bus

    def _shut_down(self, bus: Any) -> None:
        with suppress(Exception):  # it has mostly failed already, and then fails again in its driver's own way
            if self._interface == "slcan":
                bus.serialPortOrig.write_timeout = _POLL_S
                if not self._closing.is_set():
                    bus.serialPortOrig.reset_output_buffer()
            bus.shutdown()

    def _hear_slcan_answers(self, bus: Any) -> None:
        """python-can reads an adapter's answer to each frame, and throws it away."""
        read_line = bus._read
        bus.flush()  # some adapters refuse a command that opens the bus, such as closing it first

        def read_and_note(timeout: float | None) -> str | None:
            line: str | None = read_line(timeout)
            if line in _SLCAN_CONFIRMATIONS:
                self._confirms = True
                self._confirm()
            elif line == _SLCAN_REFUSAL and self._sent_ids:
                self._fail("the adapter refuses our frames")
                self._confirm()
            return line

        bus._read = read_and_note

    def _poll(self, bus: Any) -> None:
        started_s = time.monotonic()
        while (left_s := started_s + _POLL_S - time.monotonic()) > 0 and (frame := bus.recv(left_s)) is not None:
            if frame.is_error_frame:
                if self._interface == "socketcan" and frame.arbitration_id & _BUS_OFF_FLAG:
                    self._fail(_BUS_OFF)
            elif not frame.is_rx and frame.arbitration_id in self._sent_ids:
                self._confirm()
            else:
                for hear in self._listeners:
                    hear(frame)
        self._unconfirmed_polls += 1
        if self._confirms and self._unconfirmed and self._unconfirmed_polls > _UNCONFIRMED_POLLS:
            self._fail("no other node takes our frames")
            if self._unconfirmed_polls * _POLL_S > _STUCK_S:  # a controller that restarts drops them without a word
                self._unconfirmed = 0

    def _confirm(self) -> None:
        with self._lock:
            self._unconfirmed = max(self._unconfirmed - 1, 0)

    def _drop(self, bus: Any) -> None:
        with self._lock:
            if self._bus is bus:
                self._bus = None

    def _fail(self, reason: object) -> None:
        """Bus-off mostly follows other failures, and needs its own remedy. So it is reported after them too."""
        with self._lock:
            if self._failed_s is None or (reason == _BUS_OFF and not self._is_bus_off):
                self._reports.append(
                    f"{self} is down or full ({reason}). Check it and its bit rate. It is tried again."
                )
            self._is_bus_off |= reason == _BUS_OFF
            self._failed_s = time.monotonic()

    def _note_success(self) -> None:
        with self._lock:
            if self._failed_s is None or time.monotonic() - self._failed_s <= _RECOVERED_AFTER_S:
                return
            self._failed_s = None
            self._is_bus_off = False
        log.warning("%s takes frames again.", self)


def _drain_through_pauses(port: Any) -> None:
    """python-can waits for each frame to leave the port. A pause interrupts that wait, which Python does not resume."""
    drain = port.flush

    def drain_fully() -> None:
        while True:
            try:
                drain()
            except termios.error as error:
                if error.args[0] != errno.EINTR:
                    raise
            else:
                return

    port.flush = drain_fully
