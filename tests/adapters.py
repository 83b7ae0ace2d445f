"""A serial CAN adapter, speaking SLCAN's real wire protocol on a pseudo-terminal."""

import contextlib
import os
import threading
import tty

import pytest

from edgecaps.runtime.outputs.can_bus import DBC

cantools = pytest.importorskip("cantools")
DATABASE = cantools.database.load_file(DBC)


def crc8_j1850(data):
    crc = 0xFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = (crc << 1 ^ 0x1D * (crc >> 7)) & 0xFF
    return crc ^ 0xFF


class Adapter:
    """Unless it `listens`, nothing is taken off the wire. It gives its `answer` to each frame."""

    def __init__(self, link, listens=True, answer=b""):
        self._far, self._near = os.openpty()
        tty.setraw(self._near)
        link.symlink_to(os.ttyname(self._near))
        self.address = f"slcan:{link}"
        self.answer = answer
        self._wire = b""
        self.listen = threading.Thread(target=self._listen, daemon=True).start
        if listens:
            self.listen()
        else:
            os.set_blocking(self._near, False)
            with contextlib.suppress(BlockingIOError):
                while os.write(self._near, b"\r"):
                    pass

    def _listen(self):
        with contextlib.suppress(OSError):
            while chunk := os.read(self._far, 4096):
                self._wire += chunk
                os.write(self._far, self.answer * chunk.lower().count(b"t"))

    def receive(self, identifier, data):
        """Pass on a frame of another node."""
        os.write(self._far, f"t{identifier:03X}{len(data)}{data.hex().upper()}\r".encode())

    def heard(self, identifier=0x4E0, message="SpeedLimitStatus", database=DATABASE):
        start = f"T{identifier:08X}8" if identifier > 0x7FF else f"t{identifier:03X}8"
        lines = [line for line in self._wire.decode().split("\r")[:-1] if line.startswith(start)]
        payloads = [bytes.fromhex(line.removeprefix(start)) for line in lines]
        assert all(crc8_j1850(payload[:7]) == payload[7] for payload in payloads)
        return list(map(database.get_message_by_name(message).decode, payloads))

    def last(self, signal):
        return next((str(frame[signal]) for frame in reversed(self.heard())), None)
