"""The CUDA layer on a real GPU, or on the stand-in driver. A copy on the device stands in for the network."""

import numpy as np
import pytest

from edgecaps.core.errors import BackendError
from edgecaps.runtime.backends.tensorrt.gpu import load_pycuda
from edgecaps.runtime.backends.tensorrt.gpu_thread import GpuThread
from edgecaps.runtime.backends.tensorrt.stream import CudaStream

pytestmark = pytest.mark.gpu


@pytest.fixture
def driver():
    try:
        return load_pycuda()
    except BackendError as error:
        pytest.skip(str(error))


@pytest.mark.parametrize("captured", [False, True])
def test_data_makes_the_round_trip_and_is_timed(driver, captured):
    cuda = pytest.importorskip("cuda.bindings.driver")

    def create(stack):
        stream = CudaStream(stack, (8, 64), (8, 16))

        def copy():
            assert (
                cuda.cuMemcpyDtoDAsync(
                    stream.output_address, stream.input_address, 8 * 64, cuda.CUstream(stream.handle)
                )[0]
                == 0
            )

        launch = stream.capture(copy) if captured else copy
        stream.wait_at_exit()
        return lambda batch: (stream.run(batch, launch), stream.last_ms)

    thread = GpuThread(create)
    try:
        for count in (8, 1, 5):
            values = np.random.default_rng(count).random((count, 16), np.float32)
            result, spans = thread.call(lambda run, values=values: run(values.view(np.uint8)))
            np.testing.assert_array_equal(result, values)
            assert all(ms > 0 for ms in spans.values())
    finally:
        thread.close()


def test_the_stream_uses_the_primary_context(driver):
    thread = GpuThread(lambda stack: CudaStream(stack, (1, 4), (1, 1)))
    current = thread.call(lambda _: driver.Context.get_current().handle)
    assert current == driver.Device(0).retain_primary_context().handle
    thread.close()
