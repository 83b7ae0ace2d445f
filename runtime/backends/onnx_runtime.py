"""ONNX Runtime on the CPU."""

from edgecaps.core.architecture import Architecture
from edgecaps.core.arrays import Floats, Pixels
from edgecaps.core.folder import Precision
from edgecaps.core.sessions import cpu_session
from edgecaps.runtime.backends.base import Backend


class OnnxRuntimeBackend(Backend):
    name = "onnxruntime"
    device = "the CPU"

    def __init__(
        self, architecture: Architecture, precision: Precision, graph: bytes, threads: int | None = None
    ) -> None:
        super().__init__(architecture, precision)
        self._session = cpu_session(graph, threads)
        self._input, self._outputs = self._session.get_inputs()[0].name, [self._session.get_outputs()[0].name]

    def _run(self, batch_bgr: Pixels) -> Floats:
        result: Floats = self._session.run(self._outputs, {self._input: batch_bgr})[0]
        return result

    def _release(self) -> None:
        self._session = None
