"""One set of ranges, two INT8 graphs.

TensorRT takes only symmetric Q/DQ with float biases, which ONNX Runtime's CPU kernels run slower than FP32. Those
kernels want uint8 activations and int32 biases, which TensorRT refuses.
"""

import numpy as np
import onnx

from edgecaps.calib.pixel_groups import GROUP, in_groups
from edgecaps.calib.ranges import Calibration
from edgecaps.calib.trunk import UNIT, VOTES, activated
from edgecaps.calib.weights import integer_kernel, integer_matrix
from edgecaps.core.architecture import INPUT
from edgecaps.core.arrays import Floats
from edgecaps.core.graphs import GraphWriter, shape

_INPUT_LEVELS = f"{INPUT}/q"


def int8_for_tensorrt(fp32: onnx.ModelProto, calibration: Calibration) -> onnx.ModelProto:
    """Return the graph with Q/DQ on the weights and inputs of convolutions, and none before their ReLUs."""
    graph, done = GraphWriter.rewriting(fp32), set()

    def pair(name: str, scale: Floats | np.float32, **axis: int) -> str:
        if name not in done:
            done.add(name)
            zero = np.zeros(np.shape(scale), np.int8)
            quantised = graph.add("QuantizeLinear", f"{name}/q", name, scale, zero, **axis)
            graph.add("DequantizeLinear", f"{name}/dq", quantised, scale, zero, **axis)
        return f"{name}/dq"

    def activation(name: str) -> str:
        low, high = calibration.ranges[name]
        return pair(name, np.float32(max(-low, high) / 127))

    for node in fp32.graph.node:
        inputs = list(node.input)
        if node.op_type == "Conv":
            # TensorRT would round each weight on its own. These are already on its grid, with the errors spread out.
            kernel, scales = integer_kernel(graph.constants[inputs[1]], np.zeros(1), limit=127)
            graph.constants[inputs[1]] = kernel * scales[:, None, None, None]
            inputs[:2] = activation(inputs[0]), pair(inputs[1], scales, axis=0)
        elif node.op_type == "Concat":
            inputs = [activation(name) for name in inputs]
        graph.add_like(node, node.op_type, node.name, *inputs)
    return graph.finish(fp32.graph.input[0], fp32.graph.output[0])


def int8_for_cpu(fp32: onnx.ModelProto, calibration: Calibration) -> onnx.ModelProto:
    """Return the graph with a trunk of integer convolutions. A range that starts at zero does the ReLU's work."""
    graph, leaving = GraphWriter.rewriting(fp32), activated(fp32)
    integers: dict[str, str] = {}
    sides = {
        value.name: [size.dim_value for size in value.type.tensor_type.shape.dim[2:]]
        for value in onnx.shape_inference.infer_shapes(fp32).graph.value_info
    }

    def grid(name: str) -> tuple[np.float32, np.uint8]:
        low, high = calibration.ranges[name]
        scale = (high - low) / 255
        return np.float32(scale), np.uint8(round(-low / scale))

    def quantise_input(normalised: str) -> str:
        """Quantise before the transpose, which ONNX Runtime then cancels against the one that its own kernels need."""
        scale, zero = grid(INPUT)
        if normalised == UNIT:
            normalised, factor = next(node.input for node in fp32.graph.node if node.name == UNIT)
            scale = np.float32(scale / graph.constants[factor])
        return graph.add("QuantizeLinear", _INPUT_LEVELS, normalised, scale, zero)

    def convolve(node: onnx.NodeProto, result: str) -> str:
        weight, bias = (graph.constants[name] for name in node.input[1:])
        source, geometry = node.input[0], {attribute.name: list(attribute.ints) for attribute in node.attribute}
        # A nearly dead channel gets a coarser scale, so that its bias still fits in 32 bits.
        kernel, scales = integer_kernel(weight, np.abs(bias) / grid(source)[0] / 2.0**30)
        offsets = np.round(bias / (scales * grid(source)[0])).astype(np.int32)
        maps = integers[source]
        if source == INPUT and geometry["strides"] == [GROUP] * 2:
            maps, kernel, geometry = in_groups(
                graph, result, _INPUT_LEVELS, sides[source], grid(source)[1], kernel, geometry["pads"][0]
            )
        inputs = (maps, *grid(source), kernel, scales, np.zeros(len(scales), np.int8), *grid(result), offsets)
        return graph.add("QLinearConv", result, *inputs, **geometry)

    for node in fp32.graph.node:
        source = node.input[0]
        if node.name == INPUT:
            integers[INPUT] = graph.add_like(node, "Transpose", INPUT, quantise_input(source))
        elif node.op_type == "Conv":
            integers[leaving[node.name]] = convolve(node, leaving[node.name])
        elif node.op_type in ("Concat", "MaxPool"):
            integers[node.name] = graph.add_like(
                node, node.op_type, node.name, *(integers[name] for name in node.input)
            )
        elif node.op_type == "Transpose" and source in integers:  # where the trunk ends
            moved = graph.add_like(node, "Transpose", f"{node.name}/q", integers[source])
            graph.add("DequantizeLinear", node.name, moved, *grid(source))
        elif node.name == VOTES:
            weight, (scale, zero) = graph.constants[node.input[1]], grid(source)
            (weight,), (step,) = integer_matrix(weight[None])
            quantised = graph.add("QuantizeLinear", f"{source}/q", source, scale, zero)
            product = graph.add("MatMulInteger", f"{VOTES}/q", quantised, weight, zero)
            # Not DequantizeLinear: ONNX Runtime's default optimiser would move it on, and clip the votes to 8 bits.
            product = graph.add("Cast", f"{VOTES}/float", product, to=onnx.TensorProto.FLOAT)
            graph.add("Mul", VOTES, product, np.float32(scale * step))
        elif node.op_type == "Log":  # of pixels, which have only 256 values to look up
            pixels = graph.add("Reshape", f"{node.name}/pixels", fp32.graph.input[0].name, shape(-1))
            places = graph.add("Cast", f"{node.name}/places", pixels, to=onnx.TensorProto.INT32)
            offset = next(graph.constants[maker.input[1]] for maker in fp32.graph.node if maker.name == source)
            graph.add("GatherElements", node.name, np.log(np.arange(256, dtype=np.float32) + offset), places)
        elif node.op_type != "Relu":
            graph.add_like(node, node.op_type, node.name, *node.input)
    return graph.finish(fp32.graph.input[0], fp32.graph.output[0])
