"""The process that reads one camera, and hands each frame to its parent. Its stdin is their socket.

A read can block for ever inside a driver or FFmpeg, and only a process can be killed out of that. It also keeps
their logs, which quote URLs with their passwords, away from ours.
"""

import json
import math
import os
import re
import socket
import sys
import threading
import time
from typing import Any

import av
import cv2
import numpy as np

from edgecaps.core.arrays import Pixels
from edgecaps.core.errors import EdgecapsError, InputError
from edgecaps.core.image.yuv import Image, from_camera, luma_or_bgr
from edgecaps.runtime.sources.video.blank import checksum, is_blank
from edgecaps.runtime.sources.video.decoding import (
    BARE_FORMATS,
    Decoded,
    Decoder,
    Mishap,
    main_video_stream,
    open_container,
)
from edgecaps.runtime.sources.video.messages import GRACE_S, Header, Kind, Outbox, Request
from edgecaps.runtime.sources.video.pictures import Picture
from edgecaps.runtime.sources.video.ros import image_from_message, ros_module, ros_node

_STREAM_OPTIONS = {"rtsp_flags": "prefer_tcp", "analyzeduration": "100000", "fpsprobesize": "0"}
"""Probing is kept short, since the frames that it reads grow old meanwhile. They must not be thrown away, as
`nobuffer` would: the first keyframe is among them."""
_USER_OPTIONS = "OPENCV_FFMPEG_CAPTURE_OPTIONS"
"""The field's usual place for FFmpeg options, as key;value|key;value."""
_PIXELS_PER_THREAD = 1920 * 1080
"""Each decoder thread holds a frame back, so only large frames get more than two."""
_DISCOVERY_POLL_S = 0.05
_LONGEST_RECORDING_S, _LARGEST_RECORDING_BYTES, _MOST_RECORDED_FRAMES = 86_400, 2**40, 10**7
"""Live servers announce no length at all, or an absurd one."""


def _send_picture(parent: Outbox, picture: Picture, header: Header) -> None:
    """Send a picture under a BLANK header that says when it was taken, as a FRAME if it shows anything."""
    pixels = luma_or_bgr(picture.image)
    if is_blank(pixels):
        parent.send(header)
        return
    header = header._replace(kind=Kind.FRAME, pixel_aspect=picture.pixel_aspect, checksum=checksum(pixels))
    parent.send(header, picture.image)


def _read_stream(request: Request, parent: Outbox) -> None:
    own = dict(pair.partition(";")[::2] for pair in os.environ.get(_USER_OPTIONS, "").split("|") if pair)
    with open_container(str(request.address), _STREAM_OPTIONS | own) as container:
        if (stream := main_video_stream(container)) is None:
            return
        name = container.format.name
        if container.size and container.size > 0 and (name == "image2" or name.endswith("_pipe")):
            raise EOFError("It answers with a single picture, as many cameras do while they start.")
        if str(request.address).lower().startswith(("http", "file")) and (
            0 < (container.duration or 0) < _LONGEST_RECORDING_S * av.time_base
            or 1 < stream.frames < _MOST_RECORDED_FRAMES
            or (0 < (container.size or 0) < _LARGEST_RECORDING_BYTES and name not in ("hls", "dash", "mpjpeg"))
        ):
            raise InputError("serves a recording, not a live stream. Download it and run on the file.")
        parent.send(Header(Kind.OPENED))
        threads = min(request.threads, 1 + math.ceil(stream.width * stream.height / _PIXELS_PER_THREAD))
        for item in Decoder(container, stream, threads):
            if isinstance(item, Decoded):
                stream_s = math.nan if name in BARE_FORMATS or item.time_s is None else item.time_s
                _send_picture(parent, item.picture, Header(Kind.BLANK, time.monotonic_ns(), stream_s))
            elif item is Mishap.LOST_FRAME:
                parent.send(Header(Kind.LOST_FRAME))


def _open_device(request: Request) -> cv2.VideoCapture:
    if request.driver == "gstreamer":
        return cv2.VideoCapture(request.address, cv2.CAP_GSTREAMER)
    capture = cv2.VideoCapture(request.address, cv2.CAP_V4L2 if sys.platform == "linux" else cv2.CAP_ANY)
    capture.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))  # USB 2 has no room for raw HD
    capture.set(cv2.CAP_PROP_FRAME_WIDTH, request.size[0])
    capture.set(cv2.CAP_PROP_FRAME_HEIGHT, request.size[1])
    capture.set(cv2.CAP_PROP_FPS, request.fps)  # last, since a driver resets the rate with each change of format
    return capture


def _image_of(pixels: Pixels, request: Request) -> Image:
    """OpenCV hands on a GStreamer pipeline's last format as it is, and does not say which that is."""
    named = re.findall(r"format=(?:\(string\))?(\w+)", str(request.address))[-1:]
    channels = pixels.shape[2:]
    if named == ["NV12"] and not channels:
        return from_camera(pixels, "nv12")
    if named == ["YUY2"] and channels == (2,):
        return from_camera(pixels, "yuyv")
    if channels == (3,):
        return pixels
    if channels == (4,) and named not in (["RGBA"], ["RGBx"]):
        return cv2.cvtColor(pixels, cv2.COLOR_BGRA2BGR)
    if not channels and (named == ["GRAY8"] or request.driver != "gstreamer"):  # planes of YUV look grey too
        return cv2.cvtColor(pixels, cv2.COLOR_GRAY2BGR)
    raise InputError("ends in a format that we cannot read. End it in format=BGR, BGRx, NV12, YUY2 or GRAY8.")


def _read_device(request: Request, parent: Outbox) -> None:
    capture = _open_device(request)
    try:
        if capture.isOpened():
            parent.send(Header(Kind.OPENED, fps=max(capture.get(cv2.CAP_PROP_FPS), 0)))
        while capture.grab():
            captured_ns = time.monotonic_ns()
            driver_s = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000 if request.driver == "v4l2" else 0
            try:
                image = capture.retrieve()[1]
            except cv2.error:
                image = None
            if image is None or image.dtype != np.uint8:  # USB cameras now and then send a broken JPEG
                parent.send(Header(Kind.LOST_FRAME))
                continue
            header = Header(Kind.BLANK, captured_ns, driver_s if driver_s > 0 else math.nan)
            _send_picture(parent, Picture(_image_of(image, request)), header)
    finally:
        capture.release()


def _read_topic(request: Request, parent: Outbox) -> None:
    """Subscribe with a queue of one, so that only the newest image ever waits."""
    sensor_msgs, qos = ros_module("sensor_msgs.msg"), ros_module("rclpy.qos")
    types = {f"sensor_msgs/msg/{name}": getattr(sensor_msgs, name) for name in ("Image", "CompressedImage")}

    def forward(message: Any) -> None:
        captured_ns, stamp = time.monotonic_ns(), message.header.stamp
        if (image := image_from_message(message)) is None:
            parent.send(Header(Kind.LOST_FRAME))
            return
        header = Header(Kind.BLANK, captured_ns, stamp_ns=stamp.sec * 10**9 + stamp.nanosec)
        _send_picture(parent, Picture(image), header._replace(text=message.header.frame_id.encode()))

    with ros_node(f"edgecaps_source_{os.getpid()}") as node:
        while not (publishers := node.get_publishers_info_by_topic(request.address)):
            time.sleep(_DISCOVERY_POLL_S)
        if (kind := publishers[0].topic_type) not in types:
            raise InputError(f"carries {kind}. Give a topic of sensor_msgs/Image or CompressedImage.")
        # A large image comes in many parts, and only a reliable subscription asks again for one that is lost.
        policies = qos.ReliabilityPolicy
        is_reliable = all(publisher.qos_profile.reliability == policies.RELIABLE for publisher in publishers)
        profile = qos.QoSProfile(depth=1, reliability=policies.RELIABLE if is_reliable else policies.BEST_EFFORT)
        node.create_subscription(types[kind], request.address, forward, profile)
        parent.send(Header(Kind.OPENED))
        executor = ros_module("rclpy.executors").SingleThreadedExecutor(context=node.context)
        executor.add_node(node)
        executor.spin()


_READERS = {"network": _read_stream, "v4l2": _read_device, "gstreamer": _read_device, "ros": _read_topic}


def _follow_parent_out(parent: Outbox) -> None:
    try:
        parent.hear_parent()
    finally:
        time.sleep(GRACE_S)
        os._exit(0)


def main() -> None:
    channel = socket.socket(fileno=0)
    memory, fields = json.loads(channel.makefile("rb").readline())
    request = Request(*fields)
    cv2.setNumThreads(1)
    with Outbox(channel, memory) as parent:
        threading.Thread(target=_follow_parent_out, args=(parent,), daemon=True).start()
        try:
            _READERS[request.driver](request, parent)
        except EdgecapsError as error:
            parent.send(Header(Kind.REFUSED, text=str(error).encode()))
