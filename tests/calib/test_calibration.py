import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper

from edgecaps.calib.lowering import int8_for_cpu, int8_for_tensorrt
from edgecaps.calib.ranges import calibrate, kept_bins
from edgecaps.calib.weights import CPU_WEIGHT_LIMIT, integer_kernel
from edgecaps.core.onnx.sessions import cpu_session, session_options
from edgecaps.export.rules import broken_rules
from edgecaps.synthetic.photograph import drawn_crops


def test_percentile_and_entropy_clip_an_outlier_and_minmax_keeps_it():
    values = np.abs(np.append(np.random.default_rng(0).normal(size=300_000), 40))
    histogram = np.histogram(values, 2048, (0, 40))[0].astype(float)
    limits = {method: kept_bins(histogram, method) * 40 / 2048 for method in ("minmax", "percentile", "entropy")}
    assert limits["minmax"] == 40
    assert limits["percentile"] == pytest.approx(3.89, abs=0.15)
    assert 2.5 < limits["entropy"] < 8


def test_entropy_keeps_a_distribution_that_has_no_tail():
    assert kept_bins(np.full(2048, 50.0), "entropy") == 2048


@pytest.mark.parametrize("taps", [1, 3, 6])
def test_rounding_keeps_each_windows_sum_and_stays_in_range(taps):
    weight = np.random.default_rng(taps).normal(size=(40, 30, taps, taps)).astype(np.float32)
    kernel, scales = integer_kernel(weight, np.zeros(40))
    errors = kernel - weight / scales[:, None, None, None]
    assert np.abs(errors.sum((2, 3))).max() <= 0.501
    assert np.abs(errors).max() < 1 and errors.std() < 0.33
    assert np.abs(kernel).max() == CPU_WEIGHT_LIMIT


def test_a_dead_layer_still_gets_usable_scales(built_in):
    model, crops = onnx.load_from_string(built_in.read("fp32.onnx")), drawn_crops(1, 40)[0][:8]
    for tensor in model.graph.initializer:
        if tensor.name.startswith("detail/conv"):
            tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor) * 0, tensor.name))
    for ranges in calibrate(model, crops, "drawn").values():
        assert not list(broken_rules(int8_for_tensorrt(model, ranges)))
        session = cpu_session(int8_for_cpu(model, ranges).SerializeToString())
        assert np.isfinite(session.run(None, {"pixels_bgr": crops})[0]).all()


def test_the_cpu_graph_cannot_saturate_without_vnni(built_in):
    graph = onnx.load_from_string(built_in.read("int8_cpu.onnx")).graph
    kernels = {node.input[3] for node in graph.node if node.op_type == "QLinearConv"}
    kernels |= {node.input[1] for node in graph.node if node.op_type == "MatMulInteger"}
    peaks = [np.abs(numpy_helper.to_array(t).astype(int)).max() for t in graph.initializer if t.name in kernels]
    assert len(peaks) == 8
    assert 2 * 255 * max(peaks) < 2**15


def test_onnx_runtime_runs_the_cpu_trunk_in_integers_with_no_layout_change(built_in, tmp_path):
    options = session_options()
    options.optimized_model_filepath = str(tmp_path / "optimised.onnx")
    onnxruntime.InferenceSession(built_in.read("int8_cpu.onnx"), options, providers=["CPUExecutionProvider"])
    ops = [node.op_type for node in onnx.load(tmp_path / "optimised.onnx").graph.node]
    trunk = ops[ops.index("QuantizeLinear") + 1 : len(ops) - ops[::-1].index("QLinearConv")]
    assert sorted(trunk) == ["Concat"] + ["QLinearConv"] * 7
