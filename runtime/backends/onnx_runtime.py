"""ONNX Runtime on the CPU."""

import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from edgecaps.core.architecture import Outline
from edgecaps.core.arrays import Floats, Pixels
from edgecaps.core.folder import Precision
from edgecaps.core.sessions import cpu_session
from edgecaps.runtime.backends.base import CPU, Backend


class OnnxRuntimeBackend(Backend):
    """Its two buffers are bound once for each shape, so calls from several threads take turns."""

    name = "onnxruntime"
    device = CPU

    def __init__(self, outline: Outline, precision: Precision, graph: bytes, threads: int | None = None) -> None:
        super().__init__(outline, precision)
        self.batch_sizes = outline.batch_sizes(on_gpu=False)
        self._session, self.threads = cpu_session(graph, threads), threads
        self._input = np.empty((self.max_batch, *self.input_shape), np.uint8)
        self._output = np.empty((self.max_batch, *self.output_shape), np.float32)
        self._takes_any_height = isinstance(self._session.get_inputs()[0].shape[1], str)
        self._bound: dict[tuple[int, ...], tuple[Any, Pixels, Floats]] = {}
        self._lock = threading.Lock()

    def run_tops(self, batch_bgr: Pixels, heights: Sequence[int], filler: float) -> Floats:
        if self._closed or not self._takes_any_height:
            return self.run(batch_bgr)
        result = np.full((len(batch_bgr), *self.output_shape), filler, np.float32)
        for tile, height, cells in zip(batch_bgr, heights, result, strict=True):
            top = self._run(tile[None, :height])[0]
            cells[: len(top)] = top
        return result

    def _bind(self, shape: tuple[int, ...]) -> tuple[Any, Pixels, Floats]:
        """Only a batch of one is ever lower than the buffers, so each view of them is contiguous."""
        count, height = shape[:2]
        rows = self.output_shape[0] * height // self.input_shape[0]
        binding, pixels, result = self._session.io_binding(), self._input[:count, :height], self._output[:count, :rows]
        binding.bind_input(self._session.get_inputs()[0].name, "cpu", 0, np.uint8, pixels.shape, pixels.ctypes.data)
        binding.bind_output(
            self._session.get_outputs()[-1].name, "cpu", 0, np.float32, result.shape, result.ctypes.data
        )
        self._bound[shape] = binding, pixels, result
        return self._bound[shape]

    def _run(self, batch_bgr: Pixels) -> Floats:
        with self._lock:
            binding, pixels, result = self._bound.get(batch_bgr.shape) or self._bind(batch_bgr.shape)
            pixels[:] = batch_bgr
            self._session.run_with_iobinding(binding)
            return result.copy()

    def _release(self) -> None:
        with self._lock:
            self._bound.clear()
            self._session = None
