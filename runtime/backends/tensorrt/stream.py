"""A private stream with one input and one output buffer, allocated once. It must stay on the thread that made it."""

import logging
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import numpy as np

from edgecaps.core.arrays import Floats, Pixels
from edgecaps.core.errors import BackendError, require
from edgecaps.runtime.backends.tensorrt.gpu import load_pycuda, primary_context
from edgecaps.runtime.backends.tensorrt.gpu_thread import StuckContextError

_NON_BLOCKING = 1
"""CU_STREAM_NON_BLOCKING. Work on the default stream, such as a host program's, would spoil any other's capture."""

log = logging.getLogger(__name__)


class CaptureError(BackendError):
    """Work that runs could not be recorded as a CUDA graph."""


class CudaStream:
    def __init__(self, stack: ExitStack, input_shape: tuple[int, ...], output_shape: tuple[int, ...]) -> None:
        """Push the primary context, which TensorRT and PyTorch use too. `stack` frees all and pops it last."""
        self._stack, self._driver = stack, load_pycuda()
        self.error: type[Exception] = self._driver.Error
        primary_context().push()
        stack.callback(self._pop_context)
        self._held: dict[str, Any] = {}
        stack.callback(self._held.clear)  # streams and events have no free(); they go with their last reference
        self._held["stream"] = self._driver.Stream(_NON_BLOCKING)
        self._held["events"] = [self._driver.Event() for _ in range(4)]
        self.handle: int = self._held["stream"].handle
        self._host_input, self._host_output = (
            self._pinned(input_shape, np.uint8),
            self._pinned(output_shape, np.float32),
        )
        self.input_address = self.allocate(self._host_input.nbytes)
        self.output_address = self.allocate(self._host_output.nbytes)
        self.last_ms: dict[str, float] = {}

    def _pop_context(self) -> None:
        try:
            primary_context().pop()
        except self.error as error:
            raise StuckContextError(str(error)) from error

    def _at_exit(self, release: Callable[[], object]) -> None:
        """After a device fault every call fails, and the context must still get popped."""

        def guarded() -> None:
            try:
                release()
            except (self.error, BackendError) as error:
                log.warning("While releasing the GPU: %s", error)

        self._stack.callback(guarded)

    def _pinned(self, shape: tuple[int, ...], dtype: type) -> Pixels:
        array = self._driver.pagelocked_empty(shape, dtype)
        self._at_exit(array.base.free)
        array.fill(0)
        return np.asarray(array)

    def allocate(self, size: int) -> int:
        """Return the address of new device memory, aligned to 256 bytes as TensorRT needs."""
        memory = self._driver.mem_alloc(max(size, 1))
        self._at_exit(memory.free)
        return int(memory)

    def wait(self) -> None:
        self._held["stream"].synchronize()

    def wait_at_exit(self) -> None:
        """Call last, so that the stream is idle before anything is freed."""
        self._at_exit(self.wait)

    def capture(self, enqueue: Callable[[], None]) -> Callable[[], None]:
        """Record what `enqueue` puts on the stream as a CUDA graph, and return a call that launches it.

        The stream must be idle. Raises CaptureError if the work cannot be recorded.
        """
        cuda = require("cuda.bindings.driver", "gpu", "Capturing CUDA graphs")  # PyCUDA has no graph calls
        stream = cuda.CUstream(self.handle)

        def checked(result: tuple[Any, ...]) -> Any:
            if result[0] != cuda.CUresult.CUDA_SUCCESS:
                raise BackendError(f"A CUDA graph call failed with {result[0].name}. Run `edgecaps doctor`.")
            return result[-1]

        try:
            # Thread-local, so that another model's thread may go on using the GPU meanwhile.
            checked(cuda.cuStreamBeginCapture(stream, cuda.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_THREAD_LOCAL))
            try:
                enqueue()
            finally:
                ended = cuda.cuStreamEndCapture(stream)
            graph = checked(ended)
            try:
                executable = checked(cuda.cuGraphInstantiate(graph, 0))
            finally:
                checked(cuda.cuGraphDestroy(graph))
        except BackendError as error:
            raise CaptureError(str(error)) from error
        self._at_exit(lambda: checked(cuda.cuGraphExecDestroy(executable)))

        def launch() -> None:
            checked(cuda.cuGraphLaunch(executable, stream))

        return launch

    def run(self, batch: Pixels, launch: Callable[[], None]) -> Floats:
        """Copy in, launch and copy out, each between two events, as trtexec times H2D, GPU Compute and D2H."""
        count, stream = len(batch), self._held["stream"]
        start, copied_in, computed, copied_out = self._held["events"]
        self._host_input[:count] = batch
        start.record(stream)
        self._driver.memcpy_htod_async(self.input_address, self._host_input[:count], stream)
        copied_in.record(stream)
        launch()
        computed.record(stream)
        self._driver.memcpy_dtoh_async(self._host_output[:count], self.output_address, stream)
        copied_out.record(stream)
        stream.synchronize()
        self.last_ms = {
            "copy_in": copied_in.time_since(start),
            "compute": computed.time_since(copied_in),
            "copy_out": copied_out.time_since(computed),
        }
        return self._host_output[:count].copy()
