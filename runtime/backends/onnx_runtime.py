"""ONNX Runtime on the CPU."""

import threading
from typing import Any

import numpy as np

from edgecaps.core.architecture import Outline
from edgecaps.core.arrays import Floats, Pixels
from edgecaps.core.folder import Precision
from edgecaps.core.sessions import cpu_session
from edgecaps.runtime.backends.base import CPU, Backend


class OnnxRuntimeBackend(Backend):
    """Its two buffers are bound once for each batch size, so calls from several threads take turns."""

    name = "onnxruntime"
    device = CPU

    def __init__(self, outline: Outline, precision: Precision, graph: bytes, threads: int | None = None) -> None:
        super().__init__(outline, precision)
        self.batch_sizes = outline.batch_sizes(on_gpu=False)
        self._session, self.threads = cpu_session(graph, threads), threads
        self._input = np.empty((self.max_batch, *self.input_shape), np.uint8)
        self._output = np.empty((self.max_batch, *self.output_shape), np.float32)
        self._bound: dict[int, tuple[Any, Pixels, Floats]] = {}
        self._lock = threading.Lock()

    def _bind(self, count: int) -> tuple[Any, Pixels, Floats]:
        binding, pixels, result = self._session.io_binding(), self._input[:count], self._output[:count]
        binding.bind_input(self._session.get_inputs()[0].name, "cpu", 0, np.uint8, pixels.shape, pixels.ctypes.data)
        binding.bind_output(
            self._session.get_outputs()[-1].name, "cpu", 0, np.float32, result.shape, result.ctypes.data
        )
        self._bound[count] = binding, pixels, result
        return self._bound[count]

    def _run(self, batch_bgr: Pixels) -> Floats:
        with self._lock:
            binding, pixels, result = self._bound.get(len(batch_bgr)) or self._bind(len(batch_bgr))
            pixels[:] = batch_bgr
            self._session.run_with_iobinding(binding)
            return result.copy()

    def _release(self) -> None:
        with self._lock:
            self._bound.clear()
            self._session = None
