"""From what a user typed to a source."""

import os
import re
import sys
from pathlib import Path

import cv2

from edgecaps.core.errors import InputError
from edgecaps.core.images import IMAGE_SUFFIXES, list_images
from edgecaps.core.secrets import public_url, redact
from edgecaps.runtime.sources.base import Source
from edgecaps.runtime.sources.live import Camera, LiveSource
from edgecaps.runtime.sources.recorded import Stills, Video

CAMERA_SIZE = (1280, 720)
NO_GSTREAMER = (
    "This OpenCV has no GStreamer support; pip's wheels never do. On a Jetson: pip uninstall opencv-python "
    "opencv-python-headless, and make the virtual environment with --system-site-packages to use the board's own."
)
_TO_BGR = "videoconvert ! video/x-raw,format=BGR ! appsink drop=true max-buffers=1 sync=false"


def has_gstreamer() -> bool:
    return bool(cv2.videoio_registry.hasBackend(cv2.CAP_GSTREAMER))


def csi_pipeline(sensor: int, size: tuple[int, int]) -> str:
    return (
        f"nvarguscamerasrc sensor-id={sensor} ! video/x-raw(memory:NVMM),width={size[0]},height={size[1]},"
        f"framerate=30/1 ! nvvidconv ! video/x-raw,format=BGRx ! {_TO_BGR}"
    )


def open_source(source: int | str | Path, size: tuple[int, int] = CAMERA_SIZE, wait: bool = False) -> Source:
    """A camera's index or device, csi:N, a URL, a GStreamer pipeline, a video, an image or a folder of images."""
    if camera := _camera(source, size):
        return LiveSource(camera, wait)
    path = Path(str(source))
    if path.is_dir():
        if images := list_images(path):
            return Stills(images)
        raise InputError(f"{path} holds no images ({', '.join(sorted(IMAGE_SUFFIXES))}). Give another folder.")
    if not path.exists():
        hint = f" For a camera, write --camera {path}." if path.name.isdecimal() else ""
        raise InputError(f"{redact(str(source))} does not exist. Give a video, an image, a folder or a URL.{hint}")
    return Stills([path]) if path.suffix.lower() in IMAGE_SUFFIXES else Video(path)


def _camera(source: int | str | Path, size: tuple[int, int]) -> Camera | None:
    text = str(source)
    if isinstance(source, int) or text.startswith(("/dev/video", "/dev/v4l/")):
        api = cv2.CAP_V4L2 if sys.platform == "linux" else cv2.CAP_ANY
        remedy = (
            "Check that it is plugged in, is not in use, and that you are in the video group; `edgecaps doctor` "
            "lists cameras."
        )
        return Camera(source if isinstance(source, int) else text, api, size, f"camera {source}", remedy)
    if os.path.exists(text):  # noqa: PTH110  (Path.exists raises on a pipeline longer than a file name)
        return None
    if csi := re.fullmatch(r"csi:(?://)?(\d+)", text):
        remedy = (
            "Check the ribbon cable and that the sensor has this size, then: sudo systemctl restart nvargus-daemon."
        )
        return _gstreamer(csi_pipeline(int(csi[1]), size), size, f"CSI camera {csi[1]}", remedy)
    if re.match(r"[a-z][a-z0-9+.-]*://", text, re.IGNORECASE):
        remedy = "Check the address, the login and the network, for example with ffplay."
        return Camera(text, cv2.CAP_FFMPEG, size, public_url(text), remedy)
    if pipeline := re.match(r"\s*(\w+)[^!]*!", text):
        whole = text if "appsink" in text else f"{text} ! {_TO_BGR}"
        return _gstreamer(whole, size, f"the GStreamer pipeline from {pipeline[1]}", "Try it with gst-launch-1.0.")
    return None


def _gstreamer(pipeline: str, size: tuple[int, int], name: str, remedy: str) -> Camera:
    if not has_gstreamer():
        raise InputError(f"Cannot open {name}. {NO_GSTREAMER}")
    return Camera(pipeline, cv2.CAP_GSTREAMER, size, name, remedy)
