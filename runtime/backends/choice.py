"""The table of backends, and choosing from it. `auto` says what it chose; anything named never falls back."""

import importlib.util
import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, get_args

from edgecaps.core.errors import BackendError, GateError, InputError, require
from edgecaps.core.model.architecture import Outline
from edgecaps.core.model.cards import Card
from edgecaps.core.model.folder import MOUNTING, PRECISIONS, ModelFolder, Precision, Target, graph_name
from edgecaps.core.onnx.sessions import onnxruntime_obstacle
from edgecaps.runtime.backends.base import Backend
from edgecaps.runtime.backends.onnx_runtime import OnnxRuntimeBackend
from edgecaps.runtime.backends.self_check import SelfCheckError, self_check
from edgecaps.runtime.backends.tensorrt.gpu import find_gpu
from edgecaps.runtime.backends.tensorrt.library import check_rtx_target, load_tensorrt

PrecisionChoice = Literal["auto", "fp32", "fp16", "int8"]
MAX_THREADS = 256

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class BackendType:
    name: str
    open: Callable[[ModelFolder[Card], Precision, int | None], Backend]
    """Takes the model, the precision and the thread count, and returns a backend that has passed the self-check."""
    obstacle: Callable[[], str | None]
    """Returns why it cannot run on this machine, if it cannot."""
    precisions: Callable[[ModelFolder[Card]], list[Precision]]
    """Returns those in which it can run the model, the default first."""
    open_graph: Callable[[Outline, Precision, bytes, int | None], Backend] | None = None
    """Opens any ONNX graph, such as a whole frame's, if it can. The caller runs the self-check."""
    is_automatic: bool = True
    """Whether `auto` may choose it."""


def _checked(backend: Backend, folder: ModelFolder[Card], graph: str) -> Backend:
    try:
        self_check(backend, folder, graph)
    except BaseException:
        backend.close()
        raise
    return backend


def _stored(target: Target, *order: Precision) -> Callable[[ModelFolder[Card]], list[Precision]]:
    return lambda folder: [precision for precision in order if folder.has(graph_name(precision, target))]


def _tensorrt_precisions(folder: ModelFolder[Card]) -> list[Precision]:
    """Those that an export was asked for come first, since their engines were built and gated."""
    stored = _stored("tensorrt", "fp16", "int8", "fp32")(folder)
    return sorted(stored, key=lambda precision: precision not in folder.card.exported)


def tensorrt_obstacle() -> str | None:
    """Return why engines cannot run here, if they cannot."""
    try:
        gpu, trt = find_gpu(), load_tensorrt()
        if trt.is_rtx:
            check_rtx_target(trt, gpu.capability)
        else:
            require("cuda.bindings.driver", "gpu", "Capturing CUDA graphs")
    except BackendError as error:
        return str(error)
    return None


def _open_tensorrt(folder: ModelFolder[Card], precision: Precision, threads: int | None) -> Backend:
    from edgecaps.runtime.backends.tensorrt.backend import TensorRtBackend

    name = graph_name(precision, "tensorrt")
    architecture, graph = folder.card.architecture, folder.read(name)
    backend = TensorRtBackend(architecture, precision, graph)
    try:
        return _checked(backend, folder, name)
    except SelfCheckError as error:
        if backend.engine.built_now:
            raise
        log.warning("%s Building the engine again first.", error)
    return _checked(TensorRtBackend(architecture, precision, graph, rebuild=True), folder, name)


def _open_engine(outline: Outline, precision: Precision, graph: bytes, threads: int | None) -> Backend:
    from edgecaps.runtime.backends.tensorrt.backend import TensorRtBackend

    return TensorRtBackend(outline, precision, graph)


def _open_onnxruntime(folder: ModelFolder[Card], precision: Precision, threads: int | None) -> Backend:
    name = graph_name(precision, "cpu")
    return _checked(OnnxRuntimeBackend(folder.card.architecture, precision, folder.read(name), threads), folder, name)


def _open_torch(folder: ModelFolder[Card], precision: Precision, threads: int | None) -> Backend:
    require("torch", "train", "The torch backend")
    from edgecaps.models.weights import network_from_folder
    from edgecaps.runtime.backends.pytorch import TorchBackend

    return _checked(TorchBackend(network_from_folder(folder), precision, threads), folder, graph_name("fp32"))


def _torch_obstacle() -> str | None:
    return None if importlib.util.find_spec("torch") else "PyTorch is not installed."


def _torch_precisions(folder: ModelFolder[Card]) -> list[Precision]:
    if folder.card.architecture.is_imported:
        return []
    return ["fp32", "fp16"] if require("torch", "train", "The torch backend").cuda.is_available() else ["fp32"]


# On a GPU, INT8 may lose to FP16 for so small a network. On a CPU, FP16 is only emulated.
BACKENDS = {
    backend.name: backend
    for backend in (
        BackendType("tensorrt", _open_tensorrt, tensorrt_obstacle, _tensorrt_precisions, _open_engine),
        BackendType(
            "onnxruntime",
            _open_onnxruntime,
            onnxruntime_obstacle,
            _stored("cpu", "int8", "fp32", "fp16"),
            OnnxRuntimeBackend,
        ),
        BackendType("torch", _open_torch, _torch_obstacle, _torch_precisions, is_automatic=False),
    )
}
"""`auto` tries them in this order."""


def open_backend(
    folder: ModelFolder[Card], backend: str = "auto", precision: PrecisionChoice = "auto", threads: int | None = None
) -> Backend:
    """Return a backend that has passed the model's self-check. Raises BackendError if there is none."""
    for value, choices in ((backend, ("auto", *BACKENDS)), (precision, get_args(PrecisionChoice))):
        if value not in choices:
            raise InputError(f"{value!r} is not one of: {', '.join(choices)}.")
    if threads is not None and not 1 <= threads <= MAX_THREADS:
        raise InputError(f"threads is {threads}. Give 1 to {MAX_THREADS}.")

    part = MOUNTING if folder.card.architecture.name == MOUNTING else folder.card.role

    def open_one(kind: BackendType, note: str = "") -> Backend:
        chosen = next(iter(kind.precisions(folder)), PRECISIONS[0]) if precision == "auto" else precision
        opened = kind.open(folder, chosen, threads)
        log.info("%s: %s%s", part.capitalize(), opened, note)
        return opened

    if backend != "auto":
        return open_one(BACKENDS[backend])
    *preferred, last = (kind for kind in BACKENDS.values() if kind.is_automatic)
    for kind in preferred:
        if kind.obstacle() is None:
            try:
                return open_one(kind)
            except (BackendError, GateError) as error:
                log.warning("Going on without %s for the %s: %s", kind.name, part, error)
    passed_over = " and ".join(kind.name for kind in preferred)
    return open_one(last, f" ({passed_over} is not usable here; `edgecaps doctor` says why)")
