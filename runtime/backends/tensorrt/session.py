"""A loaded engine, with one execution context and one CUDA graph for each batch size. It lives on the GPU's thread."""

import logging
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

from edgecaps.core.arrays import Floats, Pixels
from edgecaps.core.errors import BackendError
from edgecaps.core.model.architecture import Outline
from edgecaps.runtime.backends.tensorrt.cache import Engine, read_cached, write_cached
from edgecaps.runtime.backends.tensorrt.library import TensorRT
from edgecaps.runtime.backends.tensorrt.stream import CaptureError, CudaStream

log = logging.getLogger(__name__)


class UnloadableError(BackendError):
    """TensorRT refuses the engine, as it does after an upgrade that kept its version number."""


@dataclass
class _Handles:
    """The only references to TensorRT's objects, which go with their last reference and must go newest first.

    A local name would keep one alive in the traceback of an error.
    """

    runtime: Any = None
    engine: Any = None
    config: Any = None
    kernel_cache: Any = None
    contexts: dict[int, Any] = field(default_factory=dict)
    inspector: Any = None

    def release(self) -> None:
        self.inspector = None
        self.contexts.clear()
        self.config = None
        self.kernel_cache = None
        self.engine = None
        self.runtime = None


class EngineSession:
    def __init__(self, stack: ExitStack, trt: TensorRT, engine: Engine, outline: Outline) -> None:
        """Load the engine. `stack` frees everything, in order."""
        sizes = outline.batch_sizes(on_gpu=True)
        self._trt = trt
        self._input_shape = outline.input_shape()
        self._output_shape = outline.output_shape()
        self.stream = CudaStream(stack, (sizes[-1], *self._input_shape), (sizes[-1], *self._output_shape))
        self._handles = handles = _Handles()
        stack.callback(handles.release)
        handles.runtime = trt.create("Runtime")
        handles.engine = handles.runtime.deserialize_cuda_engine(engine.plan)
        if handles.engine is None:
            raise UnloadableError(trt.failure("load the engine"))
        self._input, self._output = self._tensor_names()
        # The contexts run one at a time, so they share their scratch memory.
        scratch = self.stream.allocate(handles.engine.device_memory_size_v2)
        stack.callback(handles.release)  # again, so that the contexts go before that memory does
        kernels = engine.path.with_suffix(".kernels")
        try:
            known_kernels = self._configure_rtx(read_cached(kernels)) if trt.is_rtx else b""
            self._launches = {size: self._prepare(size, scratch) for size in sizes}
        finally:
            self.stream.wait_at_exit()
        compiled = handles.kernel_cache and bytes(handles.kernel_cache.serialize() or b"")
        if compiled and compiled != known_kernels:
            write_cached(kernels, compiled)
        self.information = self._inspect(sizes[0])

    def run(self, batch: Pixels) -> Floats:
        return self.stream.run(batch, self._launches[min(size for size in self._launches if size >= len(batch))])

    def _tensor_names(self) -> list[str]:
        """Return the input's name and the output's. The buffers fit the model, so the engine must too."""
        api, handles = self._trt.api, self._handles
        names = [handles.engine.get_tensor_name(index) for index in range(handles.engine.num_io_tensors)]
        names.sort(key=lambda name: handles.engine.get_tensor_mode(name) != api.TensorIOMode.INPUT)
        types = [handles.engine.get_tensor_dtype(name) for name in names]
        shapes = [tuple(handles.engine.get_tensor_shape(name))[1:] for name in names]
        wanted = (self._input_shape, self._output_shape)
        if types != [api.DataType.UINT8, api.DataType.FLOAT] or any(map(_contradicts, shapes, wanted)):
            raise UnloadableError(f"The engine's tensors, {types} {shapes}, do not fit the model. Export it again.")
        return names

    def _configure_rtx(self, kernels: bytes) -> bytes:
        """TensorRT-RTX compiles kernels on the target. All contexts share one configuration, and so one cache of them.

        Returns the stored kernels if it took them. It turns down those of another GPU or driver, which does no harm.
        """
        trt, handles = self._trt, self._handles
        handles.config = trt.check(handles.engine.create_runtime_config(), "create a runtime configuration")
        handles.config.set_execution_context_allocation_strategy(
            trt.api.ExecutionContextAllocationStrategy.USER_MANAGED
        )
        handles.config.cuda_graph_strategy = trt.api.CudaGraphStrategy.WHOLE_GRAPH_CAPTURE
        # By default it starts with general kernels and swaps them later, after the self-check has passed.
        eager = trt.api.DynamicShapesKernelSpecializationStrategy.EAGER
        handles.config.dynamic_shapes_kernel_specialization_strategy = eager
        handles.kernel_cache = handles.config.create_runtime_cache()
        if handles.kernel_cache is None:
            return b""
        is_taken = bool(kernels) and handles.kernel_cache.deserialize(kernels)
        handles.config.set_runtime_cache(handles.kernel_cache)
        return kernels if is_taken else b""

    def _prepare(self, size: int, scratch: int) -> Callable[[], None]:
        """Return the call that runs a batch of this size. A captured graph needs its context to keep one shape."""
        trt, stream, handles, contexts = self._trt, self.stream, self._handles, self._handles.contexts
        user_managed = trt.api.ExecutionContextAllocationStrategy.USER_MANAGED
        contexts[size] = handles.engine.create_execution_context(handles.config if trt.is_rtx else user_managed)
        trt.check(contexts[size] is not None, "create an execution context")
        contexts[size].device_memory = scratch
        trt.check(contexts[size].set_input_shape(self._input, (size, *self._input_shape)), f"set a batch of {size}")
        if _contradicts(found := tuple(contexts[size].get_tensor_shape(self._output)), (size, *self._output_shape)):
            raise UnloadableError(f"The engine's output is {found}, which does not fit the model. Export it again.")
        trt.check(contexts[size].set_tensor_address(self._input, stream.input_address), "bind the input")
        trt.check(contexts[size].set_tensor_address(self._output, stream.output_address), "bind the output")

        def enqueue() -> None:
            trt.check(contexts[size].execute_async_v3(stream.handle), "run the engine")

        enqueue()  # the first run may allocate or compile, which a capture forbids
        stream.wait()
        if trt.is_rtx:  # it captures its graphs itself
            return enqueue
        try:
            with trt.building:
                return stream.capture(enqueue)
        except CaptureError as error:
            log.warning("Batches of %d run without a CUDA graph, which is a little slower. %s", size, error)
            return enqueue

    def _inspect(self, size: int) -> str:
        """Return the inspector's JSON, if any. It shows no formats unless it has a context whose shape is set."""
        handles = self._handles
        handles.inspector = handles.engine.create_engine_inspector()
        if handles.inspector is None:
            return ""
        try:
            handles.inspector.execution_context = handles.contexts[size]
            return handles.inspector.get_engine_information(self._trt.api.LayerInformationFormat.JSON) or ""
        except (RuntimeError, TypeError) as error:  # a report that cannot be had says nothing against the engine
            log.debug("The engine inspector failed: %s", error)
            return ""


def _contradicts(reported: Sequence[int], wanted: Sequence[int]) -> bool:
    """A size of -1 is one that TensorRT has not worked out yet, and contradicts nothing."""
    return len(reported) != len(wanted) or any(
        size not in (-1, right) for size, right in zip(reported, wanted, strict=True)
    )
