"""ONNX Runtime on the CPU."""

import threading
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from edgecaps.core.arrays import Floats, Pixels
from edgecaps.core.model.architecture import Architecture, BoxHead, Outline
from edgecaps.core.model.folder import Precision
from edgecaps.core.onnx.sessions import cpu_session
from edgecaps.runtime.backends.base import CPU, Backend, on_black

_LARGEST_PICTURE_HW = (576, 1024)
"""It holds the first level of a 1080p frame. Larger maps would only take more memory."""


class OnnxRuntimeBackend(Backend):
    """Its two buffers are bound once for each batch size, so calls from several threads take turns."""

    name = "onnxruntime"
    device = CPU

    def __init__(self, outline: Outline, precision: Precision, graph: bytes, threads: int | None = None) -> None:
        super().__init__(outline, precision)
        self.batch_sizes = outline.batch_sizes(on_gpu=False)
        self.threads = threads
        self._session = cpu_session(graph, threads)
        if isinstance(outline, Architecture) and isinstance(outline.head, BoxHead):
            self.largest_hw = _LARGEST_PICTURE_HW
            if isinstance(self._session.get_inputs()[0].shape[2], int):
                self._session = cpu_session(_opened_to_any_size(graph), threads)
        self._input_name = self._session.get_inputs()[0].name
        self._output_name = self._session.get_outputs()[-1].name
        self._input = np.empty((self.max_batch, *self.input_shape), np.uint8)
        self._output = np.empty((self.max_batch, *self.output_shape), np.float32)
        self._bound: dict[int, tuple[Any, Pixels, Floats]] = {}
        self._lock = threading.Lock()

    def run_pictures(self, pictures_bgr: Sequence[Pixels], stride_px: int) -> Iterable[Floats]:
        if (session := self._session) is None:
            raise self._closed_error()
        for picture in pictures_bgr:
            height, width = picture.shape[:2]
            padded = on_black(picture, height + -height % stride_px, width + -width % stride_px)
            yield session.run([self._output_name], {self._input_name: padded[None]})[0][0]

    def _bind(self, count: int) -> tuple[Any, Pixels, Floats]:
        binding = self._session.io_binding()
        pixels = self._input[:count]
        result = self._output[:count]
        binding.bind_input(self._input_name, "cpu", 0, np.uint8, pixels.shape, pixels.ctypes.data)
        binding.bind_output(self._output_name, "cpu", 0, np.float32, result.shape, result.ctypes.data)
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


def _opened_to_any_size(graph: bytes) -> bytes:
    import onnx  # only here, since a start with a newer detector should not wait for it

    from edgecaps.core.onnx.graphs import with_any_size

    return bytes(with_any_size(onnx.load_from_string(graph)).SerializeToString())
