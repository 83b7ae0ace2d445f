"""What this machine has for running edgecaps, and the fix for what it lacks."""

import importlib
import os
import platform
import re
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from edgecaps.core.errors import EdgecapsError, require
from edgecaps.core.onnx.sessions import onnxruntime_obstacle, onnxruntime_version

Status = Literal["ok", "absent", "problem"]


@dataclass(frozen=True)
class Finding:
    name: str
    status: Status
    """Absent is fine on this kind of machine; a problem is not."""
    detail: str


def _probe(name: str, needed: bool, look: Callable[[], str]) -> Finding:
    try:
        return Finding(name, "ok", look())
    except EdgecapsError as error:
        return Finding(name, "problem" if needed else "absent", str(error))


def examine(root: Path = Path("/")) -> Iterator[Finding]:
    yield Finding("Python", "ok", f"{platform.python_version()} on {platform.system()} {platform.machine()}")
    try:
        importlib.import_module("cv2")
    except ImportError as error:  # all that follows needs it
        fix = "On a Jetson: make the virtual environment with --system-site-packages, then pip install 'numpy<2'."
        yield Finding(
            "OpenCV", "problem", f"It cannot be imported ({error}). {fix} Elsewhere: pip install opencv-python-headless"
        )
        return
    yield from _examine_with_opencv(root)


def _examine_with_opencv(root: Path) -> Iterator[Finding]:
    import cv2

    from edgecaps.machine import info
    from edgecaps.runtime import Recogniser
    from edgecaps.runtime.backends.choice import tensorrt_obstacle
    from edgecaps.runtime.backends.tensorrt.gpu import find_gpu
    from edgecaps.runtime.backends.tensorrt.library import load_tensorrt
    from edgecaps.runtime.sources.choice import NO_GSTREAMER, has_gstreamer

    board, jetpack = info.jetson_board(root), info.jetpack(root)
    has_gpu = board is not None or (root / "proc/driver/nvidia/version").exists()
    yield Finding("Board", "ok" if board else "absent", board or "Not a Jetson.")
    if board is None:
        yield Finding("JetPack", "absent", "Only Jetsons have it.")
    elif jetpack is None or jetpack.startswith(("5", "6.0")):
        yield Finding(
            "JetPack", "problem", f"{jetpack or 'Not found'}. Flash JetPack 6.1 or later, which has TensorRT 10.3."
        )
    else:
        yield Finding("JetPack", "ok", jetpack)
    yield _cuda(root, has_gpu, is_jetson=board is not None)
    yield _probe("TensorRT", has_gpu, lambda: load_tensorrt().version)
    yield _probe("PyCUDA", has_gpu, lambda: "{0.name} ({0.capability})".format(find_gpu()))
    yield _probe("CUDA graphs", has_gpu, _cuda_bindings)
    if obstacle := onnxruntime_obstacle():
        yield Finding("ONNX Runtime", "problem", obstacle)
    else:
        yield Finding("ONNX Runtime", "ok", onnxruntime_version() or "Its version is not recorded.")
    yield Finding("OpenCV", "ok", cv2.__version__)
    if has_gstreamer():
        yield Finding("GStreamer", "ok", "OpenCV has it.")
    else:
        lacking = f"CSI cameras and pipelines will not open. {NO_GSTREAMER}"
        yield Finding("GStreamer", "problem" if board else "absent", lacking)
    yield from _cameras(root)
    mode = info.power_mode() if board else None
    if board is None:
        yield Finding("Power mode", "absent", "Only Jetsons have one.")
    elif mode and mode.upper().startswith("MAXN") and info.gpu_clock_pinned(root):
        yield Finding("Power mode", "ok", f"{mode}, with jetson_clocks on")
    else:
        fix = (
            "For the lowest latency: sudo nvpmodel -m N (N is MAXN's ID in /etc/nvpmodel.conf), then sudo "
            "jetson_clocks."
        )
        yield Finding("Power mode", "ok", f"{mode or 'unknown'}. {fix}")

    def self_check() -> str:
        # By name, since `auto` would go on without a TensorRT that fails, and that is the fault to find.
        with Recogniser.load(backend="auto" if tensorrt_obstacle() else "tensorrt") as recogniser:
            return f"passed with {recogniser.classifier.backend}"

    yield _probe("Self-check", True, self_check)


def _cuda_bindings() -> str:
    require("cuda.bindings.driver", "gpu", "The tensorrt backend")
    return "cuda-bindings is installed."


def _cuda(root: Path, needed: bool, is_jetson: bool) -> Finding:
    from edgecaps.machine.info import read_system_file

    toolkit = root / "usr/local/cuda"
    version = re.search(r'"version"\s*:\s*"([\d.]+)"', read_system_file(toolkit / "version.json"))
    name = f"Toolkit {version[1]}" if version else "The toolkit"
    if not needed:
        return Finding(
            "CUDA", "absent", "No NVIDIA driver is loaded. If there is a GPU, install its driver and reboot."
        )
    if shutil.which("nvcc"):
        return Finding("CUDA", "ok", f"{name} is on PATH.")
    if (toolkit / "bin/nvcc").exists():
        return Finding("CUDA", "ok", f"{name} is not on PATH. To build PyCUDA: export PATH=/usr/local/cuda/bin:$PATH")
    fix = "sudo apt install nvidia-jetpack" if is_jetson else "install the CUDA toolkit from NVIDIA"
    return Finding("CUDA", "problem", f"There is a driver but no toolkit, which building PyCUDA needs. Fix: {fix}")


def _cameras(root: Path) -> Iterator[Finding]:
    from edgecaps.machine.info import read_system_file

    devices = sorted((root / "dev").glob("video*"))
    if not devices:
        yield Finding(
            "Camera",
            "absent",
            "No /dev/video device. Plug in a USB camera; for CSI run sudo /opt/nvidia/jetson-io/jetson-io.py.",
        )
    for device in devices:
        name = read_system_file(root / "sys/class/video4linux" / device.name / "name") or "unnamed"
        if not os.access(device, os.R_OK | os.W_OK):
            yield Finding(
                "Camera",
                "problem",
                f"/dev/{device.name} ({name}) is not yours to use. Run sudo usermod -aG video $USER and log in again.",
            )
            continue
        steady = next(
            (link.name for link in (root / "dev/v4l/by-id").glob("*") if link.resolve() == device.resolve()), None
        )
        number = device.name.removeprefix("video")
        address = f"csi:{number}" if name.startswith("vi-output") else f"/dev/v4l/by-id/{steady}" if steady else number
        yield Finding("Camera", "ok", f"{name}: --camera {address}")
