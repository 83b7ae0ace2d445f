"""systemd's watchdog, fed by the loop. If the loop hangs, the feeding stops and systemd restarts the service."""

import contextlib
import os
import socket
import time

from edgecaps.core.closing import Closing


class Watchdog(Closing):
    """Does nothing outside systemd."""

    def __init__(self) -> None:
        address = os.environ.get("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        self._interval_s = int(os.environ.get("WATCHDOG_USEC") or 4_000_000) / 1e6 / 4
        self._fed_s: float | None = None

    def feed(self) -> None:
        now_s = time.monotonic()
        if self._fed_s is None or now_s - self._fed_s >= self._interval_s:
            self._send(b"READY=1\nWATCHDOG=1" if self._fed_s is None else b"WATCHDOG=1")
            self._fed_s = now_s

    def close(self) -> None:
        self._send(b"STOPPING=1")

    def _send(self, message: bytes) -> None:
        if self._address:
            # A lost message is safe: the next one follows soon, and if none arrives, systemd acts on that.
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel, contextlib.suppress(OSError):
                channel.sendto(message, socket.MSG_DONTWAIT, self._address)
