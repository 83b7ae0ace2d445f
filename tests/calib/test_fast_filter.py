import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view
from onnx import TensorProto, helper

from edgecaps.calib.fast_filter import transforms, write_fast_filter
from edgecaps.core.graphs import GraphWriter
from edgecaps.core.sessions import cpu_session

SIDE, CHANNELS, RESULTS = 13, 12, 10


@settings(max_examples=40, derandomize=True, deadline=None)
@given(taps=st.integers(2, 9), outputs=st.integers(2, 24), seed=st.integers(0, 99))
def test_the_transforms_slide_a_kernel_exactly(taps, outputs, seed):
    rng = np.random.default_rng(seed)
    column, kernel = rng.normal(size=outputs + taps - 1), rng.normal(size=taps)
    of_column, of_kernel, back = transforms(len(column), taps)
    result = back @ ((of_column @ column) * (of_kernel @ kernel))
    np.testing.assert_allclose(result, np.correlate(column, kernel), atol=1e-9)
    assert len(of_column) < 1.5 * len(column)


def filtered(maps, weight, bias):
    graph = GraphWriter()
    result = write_fast_filter(graph, "conv", "maps", SIDE, weight, bias)
    model = graph.finish(
        helper.make_tensor_value_info("maps", TensorProto.FLOAT, ["batch", SIDE, SIDE, CHANNELS]),
        helper.make_tensor_value_info(result, TensorProto.FLOAT, None),
    )
    return cpu_session(model.SerializeToString(), 1).run(None, {"maps": maps})[0]


@pytest.mark.parametrize("taps", [5, 6, 7])
def test_each_image_is_convolved_alone_and_to_about_seven_bits(taps):
    rng = np.random.default_rng(taps)
    weight = rng.normal(size=(RESULTS, CHANNELS, taps, taps)).astype(np.float32)
    weight[3] = 0
    bias = rng.normal(size=RESULTS).astype(np.float32)
    brightness = np.array([1, 0.01, 100, 0]).reshape(-1, 1, 1, 1)
    maps = (rng.normal(size=(4, SIDE, SIDE, CHANNELS)).clip(0) * brightness).astype(np.float32)
    expected = np.einsum("byxckl,rckl->byxr", sliding_window_view(maps, (taps, taps), (1, 2)), weight)
    together = filtered(maps, weight, bias)
    for at in range(len(maps)):
        assert np.sqrt(np.mean((together[at] - bias - expected[at]) ** 2)) <= 0.025 * expected[at].std()
        np.testing.assert_array_equal(filtered(maps[at : at + 1], weight, bias)[0], together[at])
