"""Whichever TensorRT is installed."""

import collections
import functools
import importlib
from typing import Any

from edgecaps.core.errors import BackendError

_MODULES = ("tensorrt", "tensorrt_rtx", "tensorrt_rtx_bindings")
_OLDEST = (10, 3)
ANY_RTX_GPU = "ampere-and-later"
"""What TensorRT-RTX builds for when no GPU is named."""


class TensorRT:
    """`api` is the module. TensorRT reports failures as return values, and their reasons to the logger."""

    def __init__(self, api: Any) -> None:
        self.api, self.is_rtx = api, "rtx" in api.__name__
        self.version = f"{'TensorRT-RTX' if self.is_rtx else 'TensorRT'} {api.__version__}"
        errors: collections.deque[str] = collections.deque(maxlen=3)

        class Logger(api.ILogger):  # type: ignore[misc]
            def log(self, severity: Any, message: str) -> None:
                if int(severity) <= int(api.ILogger.Severity.ERROR):
                    errors.append(message.strip())

        self.logger, self._errors = Logger(), errors

    def failure(self, what: str) -> BackendError:
        reasons = " ".join(self._errors) or "It logged no reason."
        self._errors.clear()
        return BackendError(
            f"{self.version} could not {what}. {reasons} Run `edgecaps doctor`, or use --backend onnxruntime."
        )

    def check(self, result: Any, what: str) -> Any:
        if result is None or result is False:
            raise self.failure(what)
        return result


def check_rtx_target(trt: TensorRT, capability: str) -> None:
    targets = [name.lower() for name in trt.api.ComputeCapability.__members__ if name.startswith("SM")]
    if capability not in (*targets, ANY_RTX_GPU):
        raise BackendError(
            f"{trt.version} cannot build for {capability}. It knows {', '.join(targets)}. "
            "For a Jetson or a data-centre GPU, install standard TensorRT there and export on it."
        )


@functools.cache
def load_tensorrt() -> TensorRT:
    """One for the process, because TensorRT keeps the first logger that it is given."""
    for name in _MODULES:
        try:
            api = importlib.import_module(name)
        except (ImportError, OSError) as error:
            if isinstance(error, ModuleNotFoundError) and error.name == name:
                continue
            raise BackendError(f"{name} is installed but does not load ({error}). Install it again.") from error
        if name == "tensorrt" and tuple(map(int, api.__version__.split(".")[:2])) < _OLDEST:
            raise BackendError(f"TensorRT {api.__version__} is too old. Install 10.3 or later (JetPack 6.1 or later).")
        return TensorRT(api)
    raise BackendError(
        "TensorRT is not installed. On a Jetson: sudo apt install python3-libnvinfer, and make the virtual environment "
        "with --system-site-packages. On a desktop: pip install tensorrt"
    )
