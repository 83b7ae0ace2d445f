"""TensorRT engines, run through PyCUDA."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from edgecaps.core.arrays import Floats, Pixels
from edgecaps.core.errors import BackendError
from edgecaps.core.model.architecture import Outline
from edgecaps.core.model.folder import Precision
from edgecaps.runtime.backends.base import Backend
from edgecaps.runtime.backends.tensorrt.cache import engine_for
from edgecaps.runtime.backends.tensorrt.gpu import find_gpu, load_pycuda
from edgecaps.runtime.backends.tensorrt.gpu_thread import GpuThread
from edgecaps.runtime.backends.tensorrt.inspection import layer_precisions
from edgecaps.runtime.backends.tensorrt.library import load_tensorrt
from edgecaps.runtime.backends.tensorrt.session import EngineSession, UnloadableError

log = logging.getLogger(__name__)


class TensorRtBackend(Backend):
    name = "tensorrt"

    def __init__(self, outline: Outline, precision: Precision, graph: bytes, rebuild: bool = False) -> None:
        super().__init__(outline, precision)
        gpu, trt = find_gpu(), load_tensorrt()  # the GPU first: without one, TensorRT may crash where it should fail
        self.device, self._cuda_error = gpu.name, load_pycuda().Error
        for rebuilding in (rebuild, True):
            self.engine = engine_for(trt, graph, self.max_batch, gpu, rebuilding)
            try:
                with self._cuda_errors():
                    self._thread = GpuThread(lambda stack: EngineSession(stack, trt, self.engine, outline))
                break
            except UnloadableError:
                if self.engine.built_now:
                    raise
                log.warning("The cached engine %s does not load.", self.engine.path)
        try:
            information = self._thread.call(lambda session: session.information)
            self.layer_precisions = layer_precisions(information, outline, precision)
        except BaseException:
            self.close()
            raise

    def prepare_to_build(self) -> None:
        _ = load_tensorrt().builder

    @contextmanager
    def _cuda_errors(self) -> Iterator[None]:
        try:
            yield
        except self._cuda_error as error:
            raise BackendError(
                f"CUDA failed on {self.device}: {error}. Free GPU memory, or restart the process."
            ) from error

    def _run(self, batch_bgr: Pixels) -> Floats:
        with self._cuda_errors():
            result, self.device_ms = self._thread.call(lambda session: (session.run(batch_bgr), session.stream.last_ms))
        return result

    def _release(self) -> None:
        self._thread.close()
