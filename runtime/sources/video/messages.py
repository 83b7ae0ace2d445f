"""What the camera's process and its parent say to each other: headers over a socket, and pixels in shared memory."""

import collections
import contextlib
import enum
import math
import os
import select
import socket
import struct
import tempfile
import threading
import time
from typing import IO, Literal, NamedTuple, get_args

import numpy as np

from edgecaps.core.closing import Closing
from edgecaps.core.image.yuv import Colours, Image, Standard, YuvImage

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
    """A FRAME's pixels are in the shared memory when it comes."""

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
    chroma_planes: int = 0
    """None for BGR, one that holds both U and V, or two."""
    standard: int = 0
    is_full_range: bool = False

    def words(self) -> str:
        return self.text.rstrip(b"\0").decode(errors="replace")


_LAYOUT = struct.Struct("=BqddIIIdq256sBB?")
_MOST_WAITING = 4096
"""Headers, of which that is over two minutes."""


def shared_memory() -> IO[bytes]:
    """Return a file without a name, which Linux keeps in memory and frees with its last user."""
    return os.fdopen(os.memfd_create("frame"), "r+b") if hasattr(os, "memfd_create") else tempfile.TemporaryFile()


class Outbox(Closing):
    """Sends on a thread of its own, and keeps only the newest picture that waits.

    So the camera is always read at its own pace. If it waited for a slow parent, frames would pile up in the network or
    the driver, and each would be stamped as new when its turn came.
    """

    def __init__(self, channel: socket.socket, memory: int) -> None:
        """`memory` is the descriptor of the shared memory, which holds one picture."""
        self._channel = channel
        self._memory = memory
        self._waiting: collections.deque[tuple[Header, Image | None]] = collections.deque(maxlen=_MOST_WAITING)
        self._changed = threading.Condition()
        self._is_memory_free = True
        self._is_closing = False
        self._thread = threading.Thread(target=self._send_all, daemon=True)
        self._thread.start()

    def send(self, header: Header, image: Image | None = None) -> None:
        with self._changed:
            if image is not None:
                # The header of a skipped picture still goes, since the parent times the link by all arrivals.
                for at, (earlier, picture) in enumerate(self._waiting):
                    if picture is not None:
                        self._waiting[at] = earlier._replace(kind=Kind.SKIPPED), None
                        break
            self._waiting.append((header, image))
            self._changed.notify()

    def hear_parent(self) -> None:
        """Return when the parent has gone. It sends a byte for each picture that it has taken."""
        with contextlib.suppress(OSError):
            while self._channel.recv(1):
                with self._changed:
                    self._is_memory_free = True
                    self._changed.notify()

    def close(self) -> None:
        with self._changed:
            self._is_closing = True
            self._changed.notify()
        self._thread.join()

    def _can_go_on(self) -> bool:
        return (self._is_memory_free or self._waiting[0][1] is None) if self._waiting else self._is_closing

    def _send_all(self) -> None:
        with contextlib.suppress(OSError):  # the parent has gone
            while True:
                with self._changed:
                    self._changed.wait_for(self._can_go_on)
                    if not self._waiting:
                        return
                    header, image = self._waiting.popleft()
                    if image is not None:
                        self._is_memory_free = False
                if image is not None:
                    header = self._store(header, image)
                self._channel.sendall(_LAYOUT.pack(*header))

    def _store(self, header: Header, image: Image) -> Header:
        planes = [image.luma, *image.chroma] if isinstance(image, YuvImage) else [image]
        os.pwritev(self._memory, [np.ascontiguousarray(plane).data for plane in planes], 0)
        header = header._replace(height=image.shape[0], width=image.shape[1], chroma_planes=len(planes) - 1)
        if not isinstance(image, YuvImage):
            return header
        standard, is_full_range = image.colours
        return header._replace(standard=get_args(Standard).index(standard), is_full_range=is_full_range)


class Inbox:
    """Puts headers together from whatever has come, so that a sender that stops within one holds up nothing."""

    def __init__(self, channel: socket.socket, memory: int) -> None:
        self._channel = channel
        self._memory = memory
        self._received = b""

    def receive(self, wait_s: float) -> tuple[Header, Image | None] | None:
        """Return the next header, with its picture if it is a FRAME, or None after that time.

        Raises EOFError at the end.
        """
        deadline_s = time.monotonic() + wait_s
        while len(self._received) < _LAYOUT.size:
            if not select.select([self._channel], [], [], max(deadline_s - time.monotonic(), 0))[0]:
                return None
            if not (more := self._channel.recv(_LAYOUT.size - len(self._received))):
                raise EOFError
            self._received += more
        header = Header(*_LAYOUT.unpack(self._received))
        self._received = b""
        return header, self._take_picture(header) if header.kind == Kind.FRAME else None

    def _take_picture(self, header: Header) -> Image:
        height, width = header.height, header.width
        chroma_shapes = ([], [(height // 2, width // 2, 2)], [(height // 2, width // 2)] * 2)[header.chroma_planes]
        first = np.empty((height, width) if chroma_shapes else (height, width, 3), np.uint8)
        chroma = [np.empty(shape, np.uint8) for shape in chroma_shapes]
        if os.preadv(self._memory, [plane.data for plane in (first, *chroma)], 0) < first.size + sum(
            map(np.size, chroma)
        ):
            raise EOFError  # the system had no room for the picture
        with contextlib.suppress(OSError):  # the camera's process may have ended with this picture
            self._channel.send(b"\0")
        colours = Colours(get_args(Standard)[header.standard], header.is_full_range)
        return YuvImage(first, chroma, colours) if chroma else first
