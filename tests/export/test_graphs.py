import functools

import numpy as np
import onnx
import pytest
import torch

from edgecaps.calib.lowering import int8_for_cpu, int8_for_tensorrt
from edgecaps.calib.ranges import calibrate
from edgecaps.core.model.folder import open_detector
from edgecaps.core.onnx.sessions import cpu_session, stock_session
from edgecaps.export.fp16 import fp16_graph
from edgecaps.export.fp32 import PIXELS, fp32_graph
from edgecaps.export.rules import broken_rules
from edgecaps.models import variants
from edgecaps.models.weights import network_from_folder
from edgecaps.runtime.backends.tensorrt.builder import build_engine
from edgecaps.runtime.backends.tensorrt.library import TensorRT
from tests.support import lively_network, scene

SMALL = {
    **{name: variants.classifier(name, 7, width=0.15) for name in variants.CLASSIFIERS},
    **{f"edge-r{rounds}": variants.classifier("edge", 43, rounds, width=0.5) for rounds in (1, 2, 5)},
    "more-capsules-than-classes": variants.classifier("edge", 3, rounds=4, width=0.5),
    "detector": open_detector().card.architecture,
}


@functools.lru_cache(maxsize=1)
def graphs_of(architecture):
    # Nine layers of random weights would magnify each rounding, so the detector has its trained ones.
    is_trained = architecture == SMALL["detector"]
    network = network_from_folder(open_detector()).eval() if is_trained else lively_network(architecture)
    pixels = np.stack([scene([(n, 2, 2, 24)], architecture.input_hw[::-1]) for n in range(6)])
    fp32 = fp32_graph(architecture, {name: value.numpy() for name, value in network.state_dict().items()})
    ranges = calibrate(fp32, pixels, "drawn")["minmax"]
    graphs = {
        "fp32": fp32,
        "fp16": fp16_graph(fp32),
        "cpu": int8_for_cpu(fp32, ranges),
        "tensorrt": int8_for_tensorrt(fp32, ranges),
    }
    return graphs, pixels, network(torch.from_numpy(pixels)).detach().numpy()


def run(graph, pixels):
    return cpu_session(graph.SerializeToString(), 1).run(None, {PIXELS: pixels})[0]


@pytest.mark.parametrize("name", SMALL)
def test_every_graph_computes_what_the_training_form_does(name):
    graphs, pixels, expected = graphs_of(SMALL[name])
    assert expected.std() > 0.03
    np.testing.assert_allclose(run(graphs["fp32"], pixels), expected, atol=2e-4)
    untuned = stock_session(graphs["cpu"].SerializeToString(), 1).run(None, {PIXELS: pixels})[0]
    np.testing.assert_allclose(untuned, run(graphs["cpu"], pixels), atol=1e-4)
    for form, share in (("fp16", 0.01), ("cpu", 0.15), ("tensorrt", 0.15)):
        assert np.abs(run(graphs[form], pixels) - expected).mean() < share * expected.std(), form


def test_reading_pixels_in_groups_changes_no_bit(monkeypatch):
    graphs, pixels, _ = graphs_of(SMALL["detector"])
    monkeypatch.setattr("edgecaps.calib.pixel_groups.GROUP", 0)
    plain = int8_for_cpu(graphs["fp32"], calibrate(graphs["fp32"], pixels, "drawn")["minmax"])
    assert len(plain.graph.node) < len(graphs["cpu"].graph.node)
    np.testing.assert_array_equal(run(plain, pixels), run(graphs["cpu"], pixels))


@pytest.mark.parametrize("name", SMALL)
def test_graphs_are_standard_and_static_but_for_the_batch_and_a_detector_s_sides(name):
    for form, graph in graphs_of(SMALL[name])[0].items():
        onnx.checker.check_model(graph, full_check=True)
        assert (graph.ir_version, [(entry.domain, entry.version) for entry in graph.opset_import]) == (8, [("", 17)])
        assert not {"Loop", "If", "Scan", "Shape"} & {node.op_type for node in graph.graph.node}
        is_open = [bool(dim.dim_param) for dim in graph.graph.input[0].type.tensor_type.shape.dim]
        assert is_open == [True, name == "detector", name == "detector", False]
        assert bool(list(broken_rules(graph))) == (form == "cpu")


def test_in_fp16_only_the_trunk_is_halved():
    graph = onnx.shape_inference.infer_shapes(graphs_of(SMALL["edge"])[0]["fp16"]).graph
    halves = {value.name for value in graph.value_info if value.type.tensor_type.elem_type == onnx.TensorProto.FLOAT16}
    assert {node.op_type for node in graph.node if node.name in halves} == {"Cast", "Conv", "Relu", "Concat"}
    assert all(node.name in halves for node in graph.node if node.op_type == "Conv")


@pytest.mark.parametrize("name", [*variants.CLASSIFIERS, "detector"])
def test_full_size_graphs_build_with_the_real_parser_and_builder(name):
    trt = TensorRT(pytest.importorskip("tensorrt_rtx_bindings"))
    # At its own width, the detector's engine is nearly all kernels, so its size says nothing of its weights.
    graphs = graphs_of(variants.detector(width=2) if name == "detector" else variants.classifier(name, 43))[0]
    sizes = {
        form: len(build_engine(trt, graphs[form].SerializeToString(), 8, "sm86", b"")[0])
        for form in ("fp32", "fp16", "tensorrt")
    }
    assert 10_000 < sizes["fp16"] < sizes["fp32"]
    assert sizes["tensorrt"] > 10_000
