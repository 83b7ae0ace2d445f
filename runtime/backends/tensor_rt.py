"""TensorRT engines, run through PyCUDA."""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from edgecaps.core.architecture import Architecture
from edgecaps.core.arrays import Floats, Pixels
from edgecaps.core.errors import BackendError
from edgecaps.core.folder import Precision
from edgecaps.runtime.backends.base import Backend, batch_buckets
from edgecaps.runtime.cuda.gpu import find_gpu, load_pycuda
from edgecaps.runtime.cuda.lane import Lane
from edgecaps.runtime.cuda.owner import Owner
from edgecaps.runtime.trt.cache import engine_for
from edgecaps.runtime.trt.inspection import layer_precisions
from edgecaps.runtime.trt.library import TensorRT, load_tensorrt

log = logging.getLogger(__name__)


class _UnloadableError(BackendError):
    """TensorRT refuses the engine, as it does after an upgrade that kept its version number."""


class _Session:
    """An engine with one execution context and one CUDA graph for each batch bucket. Lives on the owner's thread."""

    def __init__(self, stack: ExitStack, trt: TensorRT, plan: bytes, architecture: Architecture) -> None:
        buckets, api = batch_buckets(architecture), trt.api
        self._trt, self._item = trt, (*architecture.input_hw, 3)
        self.lane = Lane(stack, (buckets[-1], *self._item), (buckets[-1], *architecture.output_shape()))
        # TensorRT objects go with their last reference, and must go newest first. So only this list holds them:
        # a local name would live on in the traceback of an error.
        self._objects: list[Any] = []
        stack.callback(self._drop)
        self._objects.append(api.Runtime(trt.logger))
        self._objects.append(self._objects[0].deserialize_cuda_engine(plan))
        if self._engine is None:
            raise _UnloadableError(trt.failure("load the engine"))
        self._input, self._output = self._tensor_names(architecture)
        self.information: str = self._engine.create_engine_inspector().get_engine_information(
            api.LayerInformationFormat.JSON
        )
        # The contexts run one at a time, so they share their scratch memory.
        scratch = self.lane.allocate(self._engine.device_memory_size_v2)
        # Registered again, so that the contexts go before that memory does.
        stack.callback(self._drop)
        try:
            self._launches = {size: self._prepare(size, scratch) for size in buckets}
        finally:
            self.lane.wait_at_exit()

    @property
    def _engine(self) -> Any:
        return self._objects[1]

    def _drop(self) -> None:
        while self._objects:
            self._objects.pop()

    def _tensor_names(self, architecture: Architecture) -> list[str]:
        """The buffers are sized from the architecture, so an engine that differs would write past them."""
        api = self._trt.api
        names = [self._engine.get_tensor_name(index) for index in range(self._engine.num_io_tensors)]
        names.sort(key=lambda name: self._engine.get_tensor_mode(name) != api.TensorIOMode.INPUT)
        found = [
            (self._engine.get_tensor_dtype(name), tuple(self._engine.get_tensor_shape(name))[1:]) for name in names
        ]
        if found != [(api.DataType.UINT8, self._item), (api.DataType.FLOAT, architecture.output_shape())]:
            raise _UnloadableError(f"The engine's tensors are {found}, which do not fit the model. Export it again.")
        return names

    def _prepare(self, size: int, scratch: int) -> Callable[[], None]:
        """A captured graph is only valid while its context keeps the shape, hence a context for each size."""
        trt, lane, objects = self._trt, self.lane, self._objects
        user_managed = trt.api.ExecutionContextAllocationStrategy.USER_MANAGED
        if trt.is_rtx:  # it compiles kernels while it runs, and so must capture its graphs itself
            objects.append(trt.check(self._engine.create_runtime_config(), "create a runtime configuration"))
            objects[-1].set_execution_context_allocation_strategy(user_managed)
            objects[-1].cuda_graph_strategy = trt.api.CudaGraphStrategy.WHOLE_GRAPH_CAPTURE
        objects.append(
            trt.check(
                self._engine.create_execution_context(objects[-1] if trt.is_rtx else user_managed),
                "create an execution context",
            )
        )
        at = len(objects) - 1
        objects[at].device_memory = scratch
        trt.check(objects[at].set_input_shape(self._input, (size, *self._item)), f"set a batch of {size}")
        trt.check(objects[at].set_tensor_address(self._input, lane.input_address), "bind the input")
        trt.check(objects[at].set_tensor_address(self._output, lane.output_address), "bind the output")

        def enqueue() -> None:
            trt.check(objects[at].execute_async_v3(lane.stream_handle), "run the engine")

        if trt.is_rtx:
            enqueue()
            return enqueue
        return lane.capture(enqueue)

    def run(self, batch: Pixels) -> Floats:
        return self.lane.run(batch, self._launches[min(size for size in self._launches if size >= len(batch))])


class TensorRtBackend(Backend):
    name = "tensorrt"

    def __init__(self, architecture: Architecture, precision: Precision, graph: bytes, rebuild: bool = False) -> None:
        super().__init__(architecture, precision)
        gpu, trt = find_gpu(), load_tensorrt()  # the GPU first: without one, TensorRT may crash where it should fail
        self.device, self._cuda_error = gpu.name, load_pycuda().Error
        for rebuilding in (rebuild, True):
            self.engine = engine_for(trt, graph, self.max_batch, gpu, rebuilding)
            try:
                with self._cuda_errors():
                    self._owner = Owner(lambda stack: _Session(stack, trt, self.engine.plan, architecture))
                break
            except _UnloadableError:
                if self.engine.built_now:
                    raise
                log.warning("The cached engine %s does not load.", self.engine.path)
        try:
            self.layer_precisions = layer_precisions(self._owner.call(lambda s: s.information), architecture, precision)
        except BaseException:
            self.close()
            raise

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
            result, self.device_ms = self._owner.call(lambda session: (session.run(batch_bgr), session.lane.last_ms))
        return result

    def _release(self) -> None:
        self._owner.close()
