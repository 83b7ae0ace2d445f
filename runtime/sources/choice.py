"""From what a user typed to a source."""

import logging
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import cv2

from edgecaps.core.cores import thread_count
from edgecaps.core.errors import InputError
from edgecaps.core.files.secrets import looks_like_address, public_url
from edgecaps.core.image.reading import IMAGE_SUFFIXES, is_image, list_images
from edgecaps.runtime.sources.bag.images import BagImages
from edgecaps.runtime.sources.bag.reading import is_bag
from edgecaps.runtime.sources.base import Source
from edgecaps.runtime.sources.cameras.live import Camera, LiveSource
from edgecaps.runtime.sources.recorded import Stills
from edgecaps.runtime.sources.video.messages import Driver, Request
from edgecaps.runtime.sources.video.ros import topic_name

NO_GSTREAMER = (
    "This OpenCV has no GStreamer support; pip's wheels never do. On a Jetson: pip uninstall opencv-python "
    "opencv-python-headless, and make the virtual environment with --system-site-packages to use the board's own."
)
_USUAL_FPS = 30.0
_SINK = "appsink drop=true max-buffers=1 sync=false"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SourceSettings:
    size: tuple[int, int] = (1280, 720)
    fps: float | None = None
    """A USB or CSI camera is asked for this size and this rate. A video that holds no times is played at this rate."""
    wait: bool = False
    """Whether to keep trying a camera that is away at the start."""
    threads: int | None = None
    topic: str | None = None
    """The images to read from a bag."""


def has_gstreamer() -> bool:
    return bool(cv2.videoio_registry.hasBackend(cv2.CAP_GSTREAMER))


def _live(driver: Driver, address: str | int, name: str, remedy: str, settings: SourceSettings) -> Source:
    if driver == "gstreamer" and not has_gstreamer():
        raise InputError(f"Cannot open {name}. {NO_GSTREAMER}")
    request = Request(driver, address, settings.size, settings.fps or _USUAL_FPS, thread_count(settings.threads))
    return LiveSource(Camera(request, name, remedy), settings.wait)


def _device(address: str | int, settings: SourceSettings) -> Source:
    remedy = (
        "Check that it is plugged in, is not in use, and that you are in the video group; `edgecaps doctor` lists "
        "cameras."
    )
    return _live("v4l2", address, f"camera {address}", remedy, settings)


def _csi(text: str, settings: SourceSettings) -> Source:
    sensor, (width, height) = text.removeprefix("csi:").lstrip("/"), settings.size
    pipeline = (
        f"nvarguscamerasrc sensor-id={sensor} ! video/x-raw(memory:NVMM),width={width},height={height},"
        f"framerate={round(settings.fps or _USUAL_FPS)}/1 ! nvvidconv ! video/x-raw,format=BGRx ! {_SINK}"
    )
    remedy = "Check the ribbon cable and that the sensor has this size, then: sudo systemctl restart nvargus-daemon."
    return _live("gstreamer", pipeline, f"CSI camera {sensor}", remedy, settings)


def _stream(url: str, settings: SourceSettings) -> Source:
    remedy = "Check the address, the login and the network, for example with ffplay."
    return _live("network", url, public_url(url), remedy, settings)


def _topic(text: str, settings: SourceSettings) -> Source:
    topic = topic_name(text)
    return _live("ros", topic, f"ros:{topic}", "Check `ros2 topic list` and ROS_DOMAIN_ID.", settings)


def _pipeline(text: str, settings: SourceSettings) -> Source:
    name = f"the GStreamer pipeline from {text.replace('!', ' ').split()[0]}"
    whole = text if "appsink" in text else f"{text} ! videoconvert ! video/x-raw,format=BGR ! {_SINK}"
    return _live("gstreamer", whole, name, "Try it with gst-launch-1.0.", settings)


ADDRESSES: dict[str, Callable[[str, SourceSettings], Source]] = {
    r"/dev/(video|v4l/)": _device,
    r"ros:": _topic,
    r"csi:(//)?\d+$": _csi,
    r"(?i)[a-z][a-z0-9+.-]*://": _stream,
    r"\s*\w+(\s[^!]*)?!": _pipeline,
}
"""For each pattern that an address may start with, the function that opens it. The first that fits is taken."""


def is_on_disk(address: int | str | Path) -> bool:
    # Not Path.exists, which raises on a pipeline that is longer than a file name.
    return not isinstance(address, int) and os.path.exists(address) and not Path(address).is_char_device()  # noqa: PTH110


def is_camera(address: int | str | Path) -> bool:
    if isinstance(address, int):
        return True
    return not is_on_disk(address) and any(re.match(pattern, str(address)) for pattern in ADDRESSES)


def open_source(source: int | str | Path, settings: SourceSettings | None = None) -> Source:
    """Open a camera's index or device, csi:N, ros:/TOPIC, a URL, a GStreamer pipeline, a video, a bag, or images.

    Raises InputError if it is none of these.
    """
    text, settings = str(source), settings or SourceSettings()
    if isinstance(source, int):
        return _device(source, settings)
    if is_on_disk(text):
        return _files(Path(text), settings)
    for pattern, open_address in ADDRESSES.items():
        if re.match(pattern, text):
            return open_address(text, settings)
    if looks_like_address(text):
        raise InputError(
            "The source is no file, and is not shown here since it may hold a password. "
            "If it is a camera's address, start it with its scheme, such as rtsp:// or http://."
        )
    hint = f" For a camera, write --camera {text}." if text.isdecimal() else ""
    raise InputError(f"{text} does not exist. Give a video, an image, a folder or a URL.{hint}")


def images_in(folder: Path) -> list[Path]:
    """Return a folder's images, and name in the log what else it holds. Raises InputError if there are none."""
    others: list[Path] = []
    if not (images := list_images(folder, others=others)):
        raise InputError(f"{folder} holds no images ({', '.join(sorted(IMAGE_SUFFIXES))}). Give another folder.")
    if others:
        log.warning("Skipping the files in %s that are no images: %d, such as %s.", folder, len(others), others[0].name)
    return images


def _files(path: Path, settings: SourceSettings) -> Source:
    if is_bag(path):
        return BagImages(path, settings.topic)
    if path.is_dir():
        return Stills(images_in(path), str(path))
    if is_image(path):
        return Stills([path], str(path))
    from edgecaps.runtime.sources.video_file import Video  # only now, since PyAV takes a while to import

    return Video(path, read_ahead=thread_count(settings.threads) > 1, fps=settings.fps)
