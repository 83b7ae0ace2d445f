"""The process that reads one camera, and sends each frame to its parent over the socket on stdin.

A read can block for ever inside a driver or FFmpeg, and only a process can be killed out of that. It also keeps
their logs, which quote URLs with their passwords, away from ours.
"""

import json
import math
import os
import socket
import sys
import threading
import time
import zlib

import av
import cv2
import numpy as np

from edgecaps.video.blank import is_blank
from edgecaps.video.decoding import Decoded, Decoder, Mishap, main_video_stream
from edgecaps.video.messages import GRACE_S, Header, Kind, Request, send
from edgecaps.video.pictures import Picture

_STREAM_OPTIONS = {"rtsp_flags": "prefer_tcp", "analyzeduration": "100000", "fpsprobesize": "0"}
"""Probing is kept short, since the frames that it reads grow old meanwhile. They must not be thrown away, as
`nobuffer` would: the first keyframe is among them."""
_USER_OPTIONS = "OPENCV_FFMPEG_CAPTURE_OPTIONS"
"""The field's usual place for FFmpeg options, as key;value|key;value."""
_MADE_UP_TIMESTAMPS = ("mpjpeg", "mjpeg", "jpeg_pipe", "h264", "hevc", "m4v", "mpegvideo")
"""These formats carry no times, and FFmpeg counts their frames at a rate that it assumes."""
_PIXELS_PER_THREAD = 1920 * 1080
"""Each decoder thread holds a frame back, so only large frames get more than two."""
_LONGEST_RECORDING_S, _LARGEST_RECORDING_BYTES, _MOST_RECORDED_FRAMES = 86_400, 2**40, 10**7
"""Live servers announce no length at all, or an absurd one."""


def _send_picture(parent: socket.socket, picture: Picture, captured_ns: int, stream_s: float | None) -> None:
    image = picture.image_bgr
    header = Header(Kind.BLANK, captured_ns, math.nan if stream_s is None else stream_s)
    if is_blank(image):
        send(parent, header)
        return
    height, width = image.shape[:2]
    header = header._replace(kind=Kind.FRAME, height=height, width=width, pixel_aspect=picture.pixel_aspect)
    send(parent, header._replace(checksum=zlib.crc32(image[::3].tobytes())), image)


def _read_stream(request: Request, parent: socket.socket) -> None:
    own = dict(pair.partition(";")[::2] for pair in os.environ.get(_USER_OPTIONS, "").split("|") if pair)
    with av.open(str(request.address), "r", options=_STREAM_OPTIONS | own, metadata_errors="ignore") as container:
        if (stream := main_video_stream(container)) is None:
            return
        name = container.format.name
        if str(request.address).lower().startswith(("http", "file")) and (
            0 < (container.duration or 0) < _LONGEST_RECORDING_S * av.time_base
            or 1 < stream.frames < _MOST_RECORDED_FRAMES
            or (0 < (container.size or 0) < _LARGEST_RECORDING_BYTES and name not in ("hls", "dash", "mpjpeg"))
        ):
            send(parent, Header(Kind.IS_A_RECORDING))
            return
        send(parent, Header(Kind.OPENED))
        threads = min(request.threads, 1 + math.ceil(stream.width * stream.height / _PIXELS_PER_THREAD))
        for item in Decoder(container, stream, threads):
            if isinstance(item, Decoded):
                stream_s = None if name in _MADE_UP_TIMESTAMPS else item.time_s
                _send_picture(parent, item.picture, time.monotonic_ns(), stream_s)
            elif item is Mishap.LOST_FRAME:
                send(parent, Header(Kind.LOST_FRAME))


def _open_device(request: Request) -> cv2.VideoCapture:
    if request.driver == "gstreamer":
        return cv2.VideoCapture(request.address, cv2.CAP_GSTREAMER)
    capture = cv2.VideoCapture(request.address, cv2.CAP_V4L2 if sys.platform == "linux" else cv2.CAP_ANY)
    capture.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))  # USB 2 has no room for raw HD
    capture.set(cv2.CAP_PROP_FRAME_WIDTH, request.size[0])
    capture.set(cv2.CAP_PROP_FRAME_HEIGHT, request.size[1])
    capture.set(cv2.CAP_PROP_FPS, request.fps)  # last, since a driver resets the rate with each change of format
    return capture


def _read_device(request: Request, parent: socket.socket) -> None:
    capture = _open_device(request)
    try:
        if capture.isOpened():
            send(parent, Header(Kind.OPENED, fps=max(capture.get(cv2.CAP_PROP_FPS), 0)))
        while capture.grab():
            captured_ns = time.monotonic_ns()
            driver_s = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000 if request.driver == "v4l2" else 0
            try:
                image = capture.retrieve()[1]
            except cv2.error:
                image = None
            if image is None or image.dtype != np.uint8:  # USB cameras now and then send a broken JPEG
                send(parent, Header(Kind.LOST_FRAME))
                continue
            if image.shape[2:] != (3,):
                image = cv2.cvtColor(image, cv2.COLOR_BGRA2BGR if image.shape[2:] == (4,) else cv2.COLOR_GRAY2BGR)
            _send_picture(parent, Picture(image), captured_ns, driver_s if driver_s > 0 else None)
    finally:
        capture.release()


def _follow_parent_out(parent: socket.socket) -> None:
    try:
        parent.recv(1)
    finally:
        time.sleep(GRACE_S)
        os._exit(0)


def main() -> None:
    parent = socket.socket(fileno=0)
    request = Request(*json.loads(parent.makefile("rb").readline()))
    threading.Thread(target=_follow_parent_out, args=(parent,), daemon=True).start()
    cv2.setNumThreads(1)
    (_read_stream if request.driver == "network" else _read_device)(request, parent)
