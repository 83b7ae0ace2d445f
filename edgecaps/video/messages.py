"""What the camera's process and its parent say to each other over their socket."""

import collections
import contextlib
import enum
import math
import select
import socket
import struct
import threading
import time
from typing import Literal, NamedTuple

import numpy as np

from edgecaps.core.arrays import Pixels
from edgecaps.core.closing import Closing

Driver = Literal["network", "v4l2", "gstreamer", "ros"]

GRACE_S = 0.5
"""The process gets this long to close a device in order. A Jetson's camera daemon often does not survive a kill."""


class Request(NamedTuple):
    """It is sent as a line of JSON, and not as arguments, which every user of the machine can list."""

    driver: Driver
    address: str | int
    size: tuple[int, int]
    fps: float
    threads: int


class Kind(enum.IntEnum):
    OPENED = enum.auto()
    """The camera answers, and frames will follow. A stream's first keyframe may still be far off."""
    FRAME = enum.auto()
    BLANK = enum.auto()
    SKIPPED = enum.auto()
    """A newer picture came before this one could be sent."""
    LOST_FRAME = enum.auto()
    REFUSED = enum.auto()
    """It can never be read. The header's text goes on from the camera's name to say why."""


class Header(NamedTuple):
    """A FRAME's pixels follow it."""

    kind: int
    captured_ns: int = 0
    stream_s: float = math.nan
    """The camera's own timestamp, or NaN if it sends none."""
    fps: float = 0.0
    """The rate that a device granted, or 0 if it does not say."""
    checksum: int = 0
    height: int = 0
    width: int = 0
    pixel_aspect: float = 1.0
    stamp_ns: int = -1
    """A ROS image's stamp, or -1. Its frame id is the text."""
    text: bytes = b""

    def words(self) -> str:
        return self.text.rstrip(b"\0").decode(errors="replace")


_LAYOUT = struct.Struct("=BqddIIIdq256s")
_MOST_WAITING = 4096
"""Headers, of which that is over two minutes."""


class Outbox(Closing):
    """Sends on a thread of its own, and keeps only the newest picture that waits.

    So the camera is always read at its own pace. If it waited for a slow parent, frames would pile up in the network or
    the driver, and each would be stamped as new when its turn came.
    """

    def __init__(self, channel: socket.socket) -> None:
        self._channel = channel
        self._waiting: collections.deque[tuple[Header, Pixels | None]] = collections.deque(maxlen=_MOST_WAITING)
        self._changed = threading.Condition()
        self._is_closing = False
        self._thread = threading.Thread(target=self._send_all, daemon=True)
        self._thread.start()

    def send(self, header: Header, image_bgr: Pixels | None = None) -> None:
        with self._changed:
            if image_bgr is not None:
                # The header of a skipped picture still goes, since the parent times the link by all arrivals.
                for at, (earlier, picture) in enumerate(self._waiting):
                    if picture is not None:
                        self._waiting[at] = earlier._replace(kind=Kind.SKIPPED), None
                        break
            self._waiting.append((header, image_bgr))
            self._changed.notify()

    def close(self) -> None:
        with self._changed:
            self._is_closing = True
            self._changed.notify()
        self._thread.join()

    def _send_all(self) -> None:
        with contextlib.suppress(OSError):  # the parent has gone
            while True:
                with self._changed:
                    self._changed.wait_for(lambda: self._waiting or self._is_closing)
                    if not self._waiting:
                        return
                    header, image_bgr = self._waiting.popleft()
                self._channel.sendall(_LAYOUT.pack(*header))
                if image_bgr is not None:
                    self._channel.sendall(np.ascontiguousarray(image_bgr).data)


class Inbox:
    """Puts messages together from whatever has come, so that a sender that stops within one holds up nothing."""

    def __init__(self, channel: socket.socket) -> None:
        self._channel = channel
        self._header: Header | None = None
        self._expect(_LAYOUT.size)

    def receive(self, wait_s: float) -> tuple[Header, Pixels] | None:
        """Return the next header and its picture, which is empty unless it is a FRAME, or None after that time.

        Raises EOFError at the end.
        """
        deadline_s = time.monotonic() + wait_s
        while self._fill(deadline_s):
            if self._header is None:
                self._header = Header(*_LAYOUT.unpack(self._data.data))
                self._expect(math.prod(_shape_of(self._header)))
                continue
            message = self._header, self._data.reshape(_shape_of(self._header))
            self._header = None
            self._expect(_LAYOUT.size)
            return message
        return None

    def _expect(self, size: int) -> None:
        self._data = np.empty(size, np.uint8)
        self._filled = 0

    def _fill(self, deadline_s: float) -> bool:
        while self._filled < len(self._data):
            if not select.select([self._channel], [], [], max(deadline_s - time.monotonic(), 0))[0]:
                return False
            count = self._channel.recv_into(self._data[self._filled :].data)
            if count == 0:
                raise EOFError
            self._filled += count
        return True


def _shape_of(header: Header) -> tuple[int, int, int]:
    return (header.height, header.width, 3) if header.kind == Kind.FRAME else (0, 0, 3)
