"""Power and temperature: a Jetson's from sysfs, a desktop GPU's from NVML."""

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from edgecaps.machine.info import ROOT, read_system_file

_TOTAL_RAILS = (("VDD_IN",), ("VDD_GPU_SOC", "VDD_CPU_CV", "VIN_SYS_5V0"))
"""Orin NX and Nano measure their whole input. AGX Orin has three rails that add up to it."""
_OFFLINE_C = -100


@dataclass(frozen=True)
class Sensors:
    covers: str
    """'board' or 'gpu'."""
    power_w: Callable[[], float | None]
    temperature_c: Callable[[], float | None]


def find_sensors(root: Path = ROOT) -> Sensors | None:
    return _jetson_sensors(root) or _nvml_sensors()


def _number(path: Path) -> float | None:
    text = read_system_file(path)
    return float(text) if text.lstrip("-").isdecimal() else None


def _jetson_sensors(root: Path) -> Sensors | None:
    rails = {
        read_system_file(monitor / f"in{n}_label"): (monitor / f"in{n}_input", monitor / f"curr{n}_input")
        for device in sorted((root / "sys/bus/i2c/devices").glob("*"))
        if "ina3221" in read_system_file(device / "name")
        for monitor in device.glob("hwmon/hwmon*")
        for n in (1, 2, 3)
    }
    names = next((names for names in _TOTAL_RAILS if set(names) <= set(rails)), None)
    if names is None:
        return None

    def power_w() -> float | None:
        total = 0.0
        for millivolts, milliamps in (map(_number, rails[name]) for name in names):
            if millivolts is None or milliamps is None:
                return None
            total += millivolts * milliamps / 1e6
        return total

    def temperature_c() -> float | None:
        zones = map(_number, (root / "sys/devices/virtual/thermal").glob("thermal_zone*/temp"))
        return max((value / 1000 for value in zones if value is not None and value / 1000 > _OFFLINE_C), default=None)

    return Sensors("board", power_w, temperature_c)


def _nvml_sensors() -> Sensors | None:
    try:
        nvml = importlib.import_module("pynvml")
    except ImportError:
        return None
    try:
        nvml.nvmlInit()
        if (
            nvml.nvmlDeviceGetCount() != 1
        ):  # NVML and CUDA number GPUs differently, and a wrong figure is worse than none
            return None
        gpu = nvml.nvmlDeviceGetHandleByIndex(0)
    except nvml.NVMLError:
        return None

    def ask(query: Callable[..., int], *arguments: int, unit: float = 1) -> float | None:
        try:
            return query(gpu, *arguments) * unit
        except nvml.NVMLError:
            return None

    return Sensors(
        "gpu",
        lambda: ask(nvml.nvmlDeviceGetPowerUsage, unit=1e-3),
        lambda: ask(nvml.nvmlDeviceGetTemperature, nvml.NVML_TEMPERATURE_GPU),
    )
