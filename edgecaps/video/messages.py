"""What the camera's process and its parent say to each other over their socket."""

import enum
import math
import socket
import struct
from typing import Literal, NamedTuple

import numpy as np

from edgecaps.core.arrays import Pixels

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


def send(channel: socket.socket, header: Header, image_bgr: Pixels | None = None) -> None:
    channel.sendall(_LAYOUT.pack(*header))
    if image_bgr is not None:
        channel.sendall(np.ascontiguousarray(image_bgr).data)


def receive(channel: socket.socket) -> tuple[Header, Pixels]:
    """Return the next header and its picture, which is empty unless it is a FRAME. Raises EOFError at the end."""
    header = Header(*_LAYOUT.unpack(_receive_bytes(channel, _LAYOUT.size).data))
    shape = (header.height, header.width, 3) if header.kind == Kind.FRAME else (0, 0, 3)
    return header, _receive_bytes(channel, math.prod(shape)).reshape(shape)


def _receive_bytes(channel: socket.socket, size: int) -> Pixels:
    data, filled = np.empty(size, np.uint8), 0
    while filled < size:
        count = channel.recv_into(data[filled:].data, size - filled, socket.MSG_WAITALL)
        if count == 0:
            raise EOFError
        filled += count
    return data
