"""The hardware and versions that a figure depends on."""

import contextlib
import os
import platform
import re
import subprocess
from importlib import metadata
from pathlib import Path

import cv2
import numpy as np
from typing_extensions import NotRequired, TypedDict

import edgecaps
from edgecaps.core.errors import BackendError
from edgecaps.core.onnx.sessions import onnxruntime_version
from edgecaps.runtime.backends.tensorrt.gpu import find_gpu
from edgecaps.runtime.backends.tensorrt.library import load_tensorrt

ROOT = Path("/")
_VECTOR_FEATURES = ("avx2", "avx512_vnni", "avx_vnni", "amx_int8", "avx512_bf16", "asimddp", "i8mm")
_JETPACKS = {"35": "5", "36.2": "6.0", "36.3": "6.0", "36": "6.1 or 6.2", "38": "7.0 or 7.1", "39": "7.2"}


class Machine(TypedDict):
    cpu: str
    cores: int | None
    cpu_features: list[str]
    gpu: str | None
    system: str
    versions: dict[str, str | None]
    board: NotRequired[str]
    jetpack: NotRequired[str | None]
    power_mode: NotRequired[str | None]
    jetson_clocks: NotRequired[bool | None]


def read_system_file(path: Path) -> str:
    """Return the file's text, or nothing if it is missing or, as an offline sensor does, refuses to be read."""
    try:
        return path.read_bytes().decode(errors="replace").strip("\0 \n") if path.exists() else ""
    except (OSError, AttributeError):  # a sensor that is not ready makes read_bytes return None
        return ""


def jetson_board(root: Path = ROOT) -> str | None:
    model = read_system_file(root / "proc/device-tree/model")
    return model if re.search("jetson|orin|thor|xavier|tegra", model, re.IGNORECASE) else None


def jetpack(root: Path = ROOT) -> str | None:
    release = re.search(r"R(\d+).*?REVISION: ((\d+)[\d.]*)", read_system_file(root / "etc/nv_tegra_release"))
    if release is None:
        return None
    name = _JETPACKS.get(f"{release[1]}.{release[3]}") or _JETPACKS.get(release[1], "unknown")
    return f"{name} (L4T {release[1]}.{release[2]})"


def power_mode() -> str | None:
    try:
        answer = subprocess.run(["nvpmodel", "-q"], capture_output=True, text=True, timeout=5, check=False).stdout
    except (OSError, subprocess.TimeoutExpired):
        return None
    mode = re.search(r"Power Mode:\s*(\S+)", answer)
    return mode[1] if mode else None


def gpu_clock_pinned(root: Path = ROOT) -> bool | None:
    """Whether `jetson_clocks` is on: it raises the GPU's lowest frequency to its highest."""
    for device in sorted((root / "sys/class/devfreq").glob("*")):
        if re.search("gpu|ga10b|gv11b", device.name):
            return read_system_file(device / "min_freq") == read_system_file(device / "max_freq")
    return None


def cpu_features() -> list[str]:
    """Return the CPU's vector extensions that bear on our speed."""
    words = read_system_file(ROOT / "proc/cpuinfo").split()
    return [feature for feature in _VECTOR_FEATURES if feature in words]


def describe_machine() -> Machine:
    name = re.search(r"model name\s*: (.*)", read_system_file(ROOT / "proc/cpuinfo"))
    versions = {
        "edgecaps": edgecaps.__version__,
        "python": platform.python_version(),
        "numpy": np.__version__,
        "opencv": cv2.__version__,
        "onnxruntime": onnxruntime_version(),
    }
    for package in ("av", "torch", "pycuda"):
        with contextlib.suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    machine: Machine = {
        "cpu": name[1] if name else platform.processor() or platform.machine(),
        "cores": os.cpu_count(),
        "cpu_features": cpu_features(),
        "gpu": None,
        "system": f"{platform.system()} {platform.machine()}",
        "versions": versions,
    }
    with contextlib.suppress(BackendError):
        machine["gpu"] = find_gpu().name
        versions["tensorrt"] = load_tensorrt().version
    if board := jetson_board():
        machine |= {
            "board": board,
            "jetpack": jetpack(),
            "power_mode": power_mode(),
            "jetson_clocks": gpu_clock_pinned(),
        }
    return machine


def in_words(machine: Machine) -> str:
    details = ", ".join([f"{machine['cores']} cores", *machine["cpu_features"]])
    parts = [f"{machine['cpu']} ({details})"]
    parts += filter(None, (machine["gpu"], machine.get("board"), machine.get("power_mode")))
    return f"{', '.join(parts)}; " + ", ".join(f"{name} {version}" for name, version in machine["versions"].items())
