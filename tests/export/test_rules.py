import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from edgecaps.core.errors import GateError
from edgecaps.export.rules import check_rules


def node(model, name):
    return next(node for node in model.graph.node if node.name == name)


def change(model, name, position, how):
    tensor = next(tensor for tensor in model.graph.initializer if tensor.name == node(model, name).input[position])
    tensor.CopyFrom(numpy_helper.from_array(np.asarray(how(numpy_helper.to_array(tensor))), tensor.name))


def set_axis(model, name, *axes):
    del node(model, name).attribute[:]
    node(model, name).attribute.extend(helper.make_attribute("axis", axis) for axis in axes)


BREAKAGES = {
    "opset 21": lambda model: setattr(model.opset_import[0], "version", 21),
    "operator Loop": lambda model: setattr(node(model, "stem"), "op_type", "Loop"),
    "operator Relu": lambda model: setattr(node(model, "stem"), "domain", "com.example"),
    "only Cast": lambda model: setattr(model.graph.node[0], "op_type", "Transpose"),
    "stem/q has a zero point": lambda model: change(model, "stem/q", 2, lambda zero: zero + np.int8(3)),
    "stem/dq has a zero point": lambda model: change(model, "stem/dq", 2, lambda zero: zero.astype(np.uint8)),
    "detail/q has a zero point": lambda model: node(model, "detail/q").input.pop(),
    "stem/q has a scale that is not a positive": lambda model: change(model, "stem/q", 1, np.zeros_like),
    "stem/conv.1/q has a scale that is not a positive": lambda model: change(model, "stem/conv.1/q", 1, np.negative),
    "FP16 scale": lambda model: change(model, "stem/q", 1, lambda scale: scale.astype(np.float16)),
    "activation by channel": lambda model: change(model, "stem/q", 1, lambda scale: np.full(32, scale)),
    "on axis 1": lambda model: set_axis(model, "stem/conv.1/q", 1),
    "on axis None": lambda model: set_axis(model, "stem/conv.1/dq"),
    "bias": lambda model: change(model, "stem/conv", 2, lambda bias: bias.astype(np.int32)),
    "merge/sources has inputs and an output that do not share": lambda model: change(
        model, "fine/dq", 1, lambda scale: scale * 2
    ),
    "do not share one scale": lambda model: change(model, "merge/sources/q", 1, lambda scale: scale * 2),
}


@pytest.mark.parametrize("message", BREAKAGES)
def test_each_rule_catches_a_graph_that_breaks_it(built_in, message):
    model = onnx.load_from_string(built_in.read("int8_tensorrt.onnx"))
    check_rules(model, "the graph")
    BREAKAGES[message](model)
    with pytest.raises(GateError, match=message):
        check_rules(model, "the graph")
