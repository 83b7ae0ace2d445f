"""Finding the GPU."""

import ctypes
import importlib
import threading
from dataclasses import dataclass
from typing import Any

from edgecaps.core.errors import BackendError

_contexts: list[Any] = []
_context_lock = threading.Lock()


@dataclass(frozen=True)
class Gpu:
    name: str
    capability: str
    """Its compute capability, written like sm87."""
    multiprocessors: int = 0


def load_pycuda() -> Any:
    """Return `pycuda.driver`, initialised. `pycuda.autoinit` would make a context other than the one TensorRT uses."""
    try:
        driver = importlib.import_module("pycuda.driver")
    except ModuleNotFoundError as error:
        raise BackendError(
            "PyCUDA is not installed. With the CUDA toolkit's nvcc on PATH, run in the edgecaps checkout: "
            "pip install '.[gpu]'"
        ) from error
    except ImportError as error:
        raise BackendError(f"PyCUDA cannot load CUDA ({error}). Install the NVIDIA driver, then reboot.") from error
    try:
        driver.init()
        count = driver.Device.count()
    except driver.Error as error:
        raise BackendError(f"CUDA finds no usable GPU ({error}). Check the driver with nvidia-smi.") from error
    if count == 0:
        raise BackendError("CUDA finds no GPU. Check nvidia-smi and CUDA_VISIBLE_DEVICES.")
    return driver


def find_gpu() -> Gpu:
    """Return the first GPU. CUDA_VISIBLE_DEVICES decides which that is."""
    driver = load_pycuda()
    device = driver.Device(0)
    major, minor = device.compute_capability()
    return Gpu(device.name(), f"sm{major}{minor}", device.get_attribute(driver.device_attribute.MULTIPROCESSOR_COUNT))


def primary_context() -> Any:
    """Return the context that TensorRT and PyTorch use too. PyCUDA would detach it with any object that is dropped."""
    with _context_lock:
        if not _contexts:
            _contexts.append(load_pycuda().Device(0).retain_primary_context())
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(_contexts[0]))  # so not even Python's exit drops it
        return _contexts[0]


def driver_cuda_major() -> int | None:
    """Return the newest major version of CUDA that the driver runs, or None if it cannot be asked."""
    try:
        return int(load_pycuda().get_driver_version()) // 1000  # 12.6 is 12060
    except BackendError:
        return None
