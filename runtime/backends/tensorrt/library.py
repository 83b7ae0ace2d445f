"""Whichever TensorRT is installed."""

import collections
import functools
import importlib
import logging
import threading
from typing import Any

from edgecaps.core.errors import BackendError
from edgecaps.runtime.backends.tensorrt.gpu import driver_cuda_major

_MODULES = ("tensorrt", "tensorrt_rtx", "tensorrt_rtx_bindings")
_OLDEST = (10, 3)
_TURING = "sm75"
ANY_RTX_GPU = "ampere-and-later"
"""What TensorRT-RTX builds for when no GPU is named."""


log = logging.getLogger(__name__)


@functools.lru_cache(maxsize=256)
def _warn_once(message: str) -> None:
    log.warning("TensorRT warns: %s", message)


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
                elif int(severity) == int(api.ILogger.Severity.WARNING):
                    _warn_once(message.strip())

        self.logger, self._errors = Logger(), errors
        self.building = threading.Lock()
        """It is held for a build, and for a capture of a CUDA graph, which a build's work on the GPU would spoil."""

    @functools.cached_property
    def builder(self) -> Any:
        """Making it stops all of Python's threads for seconds, so there is only one."""
        return self.create("Builder")

    def create(self, name: str) -> Any:
        """Return a new Builder or Runtime. One that cannot start CUDA raises a TypeError that says nothing."""
        try:
            return getattr(self.api, name)(self.logger)
        except TypeError as error:
            raise self.failure(
                "start", f"It may be built for another CUDA than the driver's. {self._install()}"
            ) from error

    def _install(self) -> str:
        return f"Install the build that fits: {install_command('tensorrt-rtx' if self.is_rtx else 'tensorrt')}"

    def failure(self, what: str, remedy: str = "Run `edgecaps doctor`.") -> BackendError:
        reasons = " ".join(self._errors) or "It logged no reason."
        self._errors.clear()
        return BackendError(f"{self.version} could not {what}. {reasons} {remedy}")

    def check(self, result: Any, what: str) -> Any:
        if result is None or result is False:
            raise self.failure(what)
        return result


def install_command(package: str) -> str:
    """Return the pip command for the driver's CUDA. The plain package is the build for the newest one."""
    if major := driver_cuda_major():
        return f"pip install {package}-cu{major}"
    return f"pip install {package}-cu12 or {package}-cu13, by the CUDA version that nvidia-smi shows"


def check_rtx_target(trt: TensorRT, capability: str) -> None:
    """Raise BackendError if TensorRT-RTX cannot build our graphs for GPUs of that compute capability."""
    if capability == _TURING:
        raise BackendError(
            f"{trt.version} has no FP32 matrix product for Turing GPUs ({_TURING}), and every model needs one. "
            f"Install standard TensorRT on that machine and export there: {install_command('tensorrt')}"
        )
    known = [name.lower() for name in trt.api.ComputeCapability.__members__ if name.startswith("SM")]
    targets = [name for name in known if name != _TURING]
    if capability not in (*targets, ANY_RTX_GPU):
        raise BackendError(
            f"{trt.version} cannot build for {capability}. It knows {', '.join(targets)}. "
            "For a Jetson or a data-centre GPU, install standard TensorRT there and export on it."
        )


@functools.cache
def load_tensorrt() -> TensorRT:
    """Return the same object each time, because TensorRT keeps the first logger that it is given."""
    for name in _MODULES:
        try:
            api = importlib.import_module(name)
        except (ImportError, OSError) as error:
            if isinstance(error, ModuleNotFoundError) and error.name == name:
                continue
            # Some JetPack 6 images leave out a library that TensorRT links to even where there is no DLA.
            lacks_dla = "libnvdla" in str(error)
            remedy = "Run: sudo apt install nvidia-l4t-dla-compiler" if lacks_dla else "Install it again."
            raise BackendError(f"{name} is installed but does not load ({error}). {remedy}") from error
        if name == "tensorrt" and tuple(map(int, api.__version__.split(".")[:2])) < _OLDEST:
            raise BackendError(f"TensorRT {api.__version__} is too old. Install 10.3 or later (JetPack 6.1 or later).")
        return TensorRT(api)
    raise BackendError(
        "TensorRT is not installed. On a Jetson: sudo apt install python3-libnvinfer, and make the virtual environment "
        f"with --system-site-packages. On a desktop: {install_command('tensorrt')}"
    )
