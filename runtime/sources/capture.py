"""Reads a camera in a process of its own, and sends each frame to its parent over the socket on stdin.

A read can block for ever inside a driver or FFmpeg, and only a process can be killed out of that. It also keeps
their logs, which quote URLs with their passwords, away from ours. It runs as a script, to start quickly.
"""

import json
import os
import socket
import struct
import threading
import time
import zlib
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

HEADER = struct.Struct("=qIII")
"""Capture time, checksum, height and width. The pixels follow; a blank frame has a height of 0 and none."""
IS_A_RECORDING = 3
"""An exit status."""

GRACE_S = 0.5
"""To close the camera in order, once the parent hangs up. A Jetson's camera daemon often does not survive a kill."""

_THUMBNAIL = (80, 45)
_FAINTEST_DETAIL = 5
_FFMPEG_OPTIONS = "rtsp_flags;prefer_tcp|fflags;nobuffer|analyzeduration;300000"
"""Frames that FFmpeg buffered while it probed the stream would be old when they came out."""


def is_blank(frame_bgr: NDArray[Any]) -> bool:
    """No edge anywhere: a cap, a hand or a dead sensor. A road at night still has its lights."""
    width, height = _THUMBNAIL
    thumbnail = cv2.resize(cv2.resize(frame_bgr, (4 * width, 4 * height)), _THUMBNAIL, interpolation=cv2.INTER_AREA)
    grey = cv2.cvtColor(thumbnail, cv2.COLOR_BGR2GRAY).astype(np.float32)
    detail = np.abs(cv2.GaussianBlur(grey, (0, 0), 0.8) - cv2.GaussianBlur(grey, (0, 0), 2))[3:-3, 3:-3]
    # Gain turns the dark under a cap into noise, which is detail too, but spread evenly.
    return bool(detail.max() < max(_FAINTEST_DETAIL / 2, min(8 * float(np.median(detail)), _FAINTEST_DETAIL)))


def _open(address: str | int, api: int, size: list[int]) -> cv2.VideoCapture:
    if api == cv2.CAP_FFMPEG:
        os.environ.setdefault("OPENCV_FFMPEG_CAPTURE_OPTIONS", _FFMPEG_OPTIONS)
        return cv2.VideoCapture(address, api, [cv2.CAP_PROP_N_THREADS, 2])  # each decoder thread holds a frame back
    capture = cv2.VideoCapture(address, api)
    if api != cv2.CAP_GSTREAMER:
        capture.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))  # USB 2 has no room for raw HD
        capture.set(cv2.CAP_PROP_FRAME_WIDTH, size[0])
        capture.set(cv2.CAP_PROP_FRAME_HEIGHT, size[1])
    return capture


def _follow_parent_out(parent: socket.socket) -> None:
    try:
        parent.recv(1)
    finally:
        time.sleep(GRACE_S)
        os._exit(0)


def main() -> None:
    parent = socket.socket(fileno=0)
    request = json.loads(parent.makefile("rb").readline())  # not in the arguments, which every user can list
    threading.Thread(target=_follow_parent_out, args=(parent,), daemon=True).start()
    cv2.setNumThreads(1)
    capture = _open(**request)
    if str(request["address"]).lower().startswith("http") and 1 < capture.get(cv2.CAP_PROP_FRAME_COUNT) < 1e7:
        os._exit(IS_A_RECORDING)
    try:
        _send_frames(capture, parent)
    finally:
        capture.release()


def _send_frames(capture: cv2.VideoCapture, parent: socket.socket) -> None:
    while capture.grab():
        captured_ns = time.monotonic_ns()
        frame = capture.retrieve()[1]
        if frame is None or frame.dtype != np.uint8:
            break
        if frame.shape[2:] != (3,):
            frame = cv2.cvtColor(frame, cv2.COLOR_BGRA2BGR if frame.shape[2:] == (4,) else cv2.COLOR_GRAY2BGR)
        if is_blank(frame):
            parent.sendall(HEADER.pack(captured_ns, 0, 0, 0))
        else:
            parent.sendall(HEADER.pack(captured_ns, zlib.crc32(frame[::3].tobytes()), *frame.shape[:2]))
            parent.sendall(np.ascontiguousarray(frame).data)


if __name__ == "__main__":
    main()
