"""Choosing and opening a backend. `auto` says what it chose; anything named never falls back."""

import logging
from typing import Literal, get_args

from edgecaps.core.errors import BackendError, InputError, require
from edgecaps.core.folder import PRECISIONS, ModelFolder, Precision, Target, graph_name
from edgecaps.runtime.backends.base import Backend
from edgecaps.runtime.backends.self_check import SelfCheckError, self_check
from edgecaps.runtime.cuda.gpu import find_gpu
from edgecaps.runtime.trt.library import check_rtx_target, load_tensorrt

BackendChoice = Literal["auto", "tensorrt", "onnxruntime", "torch"]
PrecisionChoice = Literal["auto", "fp32", "fp16", "int8"]
MAX_THREADS = 256

log = logging.getLogger(__name__)


def tensorrt_obstacle() -> str | None:
    """Why engines cannot run here, if they cannot."""
    try:
        gpu, trt = find_gpu(), load_tensorrt()
        if trt.is_rtx:
            check_rtx_target(trt, gpu.capability)
        else:
            require("cuda.bindings.driver", "gpu", "Capturing CUDA graphs")
    except BackendError as error:
        return str(error)
    return None


def open_backend(
    folder: ModelFolder,
    backend: BackendChoice = "auto",
    precision: PrecisionChoice = "auto",
    threads: int | None = None,
) -> Backend:
    """A backend that has passed the model's self-check."""
    for value, choices in ((backend, get_args(BackendChoice)), (precision, get_args(PrecisionChoice))):
        if value not in choices:
            raise InputError(f"{value!r} is not one of: {', '.join(choices)}.")
    if threads is not None and not 1 <= threads <= MAX_THREADS:
        raise InputError(f"threads is {threads}. Give 1 to {MAX_THREADS}.")
    note = ""
    if backend == "auto":
        backend, note = (
            ("onnxruntime", " (TensorRT is not usable here; `edgecaps doctor` says why)")
            if tensorrt_obstacle()
            else ("tensorrt", "")
        )
    target: Target = "tensorrt" if backend == "tensorrt" else "cpu"
    if precision == "auto":
        # On a GPU, INT8 may lose to FP16 for so small a network. On a CPU, FP16 is only emulated.
        preferred: dict[str, tuple[Precision, ...]] = {
            "tensorrt": ("fp16", "int8"),
            "onnxruntime": ("int8",),
            "torch": (),
        }
        precision = next((p for p in preferred[backend] if folder.has(graph_name(p, target))), PRECISIONS[0])
    try:
        opened = _checked(folder, backend, precision, threads)
    except SelfCheckError as error:
        if backend != "tensorrt":
            raise
        log.warning("%s Building the engine again first.", error)
        opened = _checked(folder, backend, precision, threads, rebuild=True)
    log.info("%s: %s%s", "Detector" if folder.card.is_detector else "Classifier", opened, note)
    return opened


def _checked(
    folder: ModelFolder, name: str, precision: Precision, threads: int | None, rebuild: bool = False
) -> Backend:
    architecture, graph = folder.card.architecture, graph_name(precision, "tensorrt" if name == "tensorrt" else "cpu")
    backend: Backend
    if name == "tensorrt":
        from edgecaps.runtime.backends.tensor_rt import TensorRtBackend

        backend = TensorRtBackend(architecture, precision, folder.read(graph), rebuild)
    elif name == "torch":
        require("torch", "train", "The torch backend")
        from edgecaps.models.weights import network_from_folder
        from edgecaps.runtime.backends.pytorch import TorchBackend

        backend, graph = TorchBackend(network_from_folder(folder), precision, threads), graph_name("fp32")
    else:
        from edgecaps.runtime.backends.onnx_runtime import OnnxRuntimeBackend

        backend = OnnxRuntimeBackend(architecture, precision, folder.read(graph), threads)
    try:
        self_check(backend, folder, graph)
    except BaseException:
        backend.close()
        raise
    return backend
