"""A ROS 2 node through the user's own rclpy, and ROS images as BGR."""

import importlib
import importlib.util
import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import cv2
import numpy as np

from edgecaps.core.arrays import Pixels
from edgecaps.core.errors import BackendError, InputError

_ARGUMENTS = "EDGECAPS_ROS_ARGUMENTS"
_ENCODINGS: dict[str, tuple[int, int | None]] = {
    "bgr8": (3, None),
    "8UC3": (3, None),
    "rgb8": (3, cv2.COLOR_RGB2BGR),
    "bgra8": (4, cv2.COLOR_BGRA2BGR),
    "rgba8": (4, cv2.COLOR_RGBA2BGR),
    "mono8": (1, cv2.COLOR_GRAY2BGR),
    "8UC1": (1, cv2.COLOR_GRAY2BGR),
    "yuv422": (2, cv2.COLOR_YUV2BGR_UYVY),
    "uyvy": (2, cv2.COLOR_YUV2BGR_UYVY),
    "yuv422_yuy2": (2, cv2.COLOR_YUV2BGR_YUY2),
    "yuyv": (2, cv2.COLOR_YUV2BGR_YUY2),
    # OpenCV names a Bayer pattern by its second row and column.
    "bayer_rggb8": (1, cv2.COLOR_BayerBG2BGR),
    "bayer_bggr8": (1, cv2.COLOR_BayerRG2BGR),
    "bayer_gbrg8": (1, cv2.COLOR_BayerGR2BGR),
    "bayer_grbg8": (1, cv2.COLOR_BayerGB2BGR),
}
"""For each encoding: its bytes a pixel, and OpenCV's conversion."""


def need_ros() -> None:
    """Raise BackendError with the remedy if rclpy cannot be found."""
    if importlib.util.find_spec("rclpy") is None:
        raise BackendError(
            "ROS 2 needs your installation's rclpy, which cannot be imported. Run: source "
            "/opt/ros/$ROS_DISTRO/setup.bash, and make the virtual environment from the system's Python with "
            "--system-site-packages."
        )


def ros_module(name: str) -> Any:
    need_ros()
    try:
        return importlib.import_module(name)
    except ImportError as error:
        package = name.split(".")[0].replace("_", "-")
        raise BackendError(
            f"{name} cannot be imported ({error}). Run: sudo apt install ros-$ROS_DISTRO-{package}, and use the Python "
            "version that your ROS was built for."
        ) from error


def topic_name(address: str) -> str:
    """Return the topic of an address such as ros:/camera/image_raw. Raises InputError or BackendError."""
    need_ros()
    topic = "/" + address.removeprefix("ros:").lstrip("/")
    if not re.fullmatch(r"(/[A-Za-z_]\w*)+", topic):
        raise InputError(f"{address} does not name a ROS topic. Write it like ros:/camera/image_raw.")
    return topic


def use_ros_arguments(arguments: Sequence[str]) -> None:
    """Give every node that is made from now on, in this process and in its cameras', what followed --ros-args."""
    os.environ[_ARGUMENTS] = json.dumps(["--ros-args", *arguments])


@contextmanager
def ros_node(name: str) -> Iterator[Any]:
    """Yield a node in a context of its own, so that a program's own use of rclpy and its signals are left alone."""
    rclpy = ros_module("rclpy")
    context = rclpy.Context()
    no_handlers = ros_module("rclpy.signals").SignalHandlerOptions.NO
    try:
        rclpy.init(
            args=json.loads(os.environ.get(_ARGUMENTS, "[]")), context=context, signal_handler_options=no_handlers
        )
    except RuntimeError as error:
        raise InputError(f"ROS 2 cannot start ({error}). Check what follows --ros-args.") from error
    try:
        node = rclpy.create_node(name, context=context, start_parameter_services=False)
        yield node
        node.destroy_node()
    finally:
        context.try_shutdown()


def image_from_message(message: Any) -> Pixels | None:
    """Return a message's picture, or None if it is damaged. Raises InputError for an encoding that we lack."""
    data = np.frombuffer(message.data, np.uint8)
    if not hasattr(message, "encoding"):
        return cv2.imdecode(data, cv2.IMREAD_COLOR) if data.size else None
    if message.encoding not in _ENCODINGS:
        raise InputError(
            f"has the encoding {message.encoding[:30]}. Publish bgr8, rgb8, mono8, YUV 4:2:2 or 8-bit Bayer."
        )
    channels, conversion = _ENCODINGS[message.encoding]
    if not 0 < message.width * channels <= message.step or not 0 < message.height * message.step <= data.size:
        return None
    rows = data[: message.height * message.step].reshape(message.height, message.step)
    image = rows[:, : message.width * channels].reshape(message.height, message.width, channels)
    return image if conversion is None else cv2.cvtColor(image, conversion)
