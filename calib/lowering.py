"""One set of ranges, two INT8 graphs.

TensorRT takes only symmetric Q/DQ with float biases, which ONNX Runtime's CPU kernels run slower than FP32. Those
kernels want uint8 activations and int32 biases, which TensorRT refuses.
"""

import numpy as np
import onnx

from edgecaps.calib.ranges import Calibration
from edgecaps.calib.trunk import VOTES, activated
from edgecaps.core.architecture import INPUT, LOG_OFFSET
from edgecaps.core.arrays import Floats
from edgecaps.core.graphs import GraphWriter

CPU_WEIGHT_LIMIT = 64
"""Without VNNI, x86 adds two uint8 x int8 products in 16 bits. 2 x 255 x 64 is the most that cannot saturate."""
_SMALLEST_WEIGHT = 1e-6


def _weight_scales(weight: Floats, limit: int) -> Floats:
    """One for each output channel, and positive even for a dead one."""
    scales: Floats = np.maximum(np.abs(weight).max((1, 2, 3)), _SMALLEST_WEIGHT) / limit
    return scales.astype(np.float32)


def int8_for_tensorrt(fp32: onnx.ModelProto, calibration: Calibration) -> onnx.ModelProto:
    """Q/DQ on the weights and inputs of convolutions, and none between a convolution and its ReLU."""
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
            inputs[:2] = activation(inputs[0]), pair(inputs[1], _weight_scales(graph.constants[inputs[1]], 127), axis=0)
        elif node.op_type == "Concat":
            inputs = [activation(name) for name in inputs]
        graph.add_like(node, node.op_type, node.name, *inputs)
    return graph.finish(fp32.graph.input[0], fp32.graph.output[0])


def int8_for_cpu(fp32: onnx.ModelProto, calibration: Calibration) -> onnx.ModelProto:
    """The trunk as an unbroken chain of QLinearConv. A range that starts at zero does the ReLU's work."""
    graph, leaving = GraphWriter.rewriting(fp32), activated(fp32)
    transpose = next(node for node in fp32.graph.node if node.name == INPUT)
    integers: dict[str, str] = {}

    def grid(name: str) -> tuple[np.float32, np.uint8]:
        low, high = calibration.ranges[name]
        scale = (high - low) / 255
        return np.float32(scale), np.uint8(round(-low / scale))

    def integer(name: str) -> str:
        if name not in integers:
            # The trunk starts after a transpose. With that on the integer side, ONNX Runtime cancels it against the
            # one that its channels-last kernels need.
            quantised = graph.add("QuantizeLinear", f"{name}/q", transpose.input[0], *grid(name))
            integers[name] = graph.add_like(transpose, "Transpose", name, quantised)
        return integers[name]

    for node in fp32.graph.node:
        source = node.input[0]
        if node.op_type == "Conv":
            weight, bias, result = graph.constants[node.input[1]], graph.constants[node.input[2]], leaving[node.name]
            # A nearly dead channel gets a coarser scale, so that its bias still fits in 32 bits.
            scales = np.maximum(_weight_scales(weight, CPU_WEIGHT_LIMIT), np.abs(bias) / grid(source)[0] / 2.0**30)
            scales = scales.astype(np.float32)
            kernel = np.round(weight / scales[:, None, None, None]).astype(np.int8)
            offsets = np.round(bias / (scales * grid(source)[0])).astype(np.int32)
            inputs = (integer(source), *grid(source), kernel, scales, np.zeros(len(scales), np.int8), *grid(result))
            integers[result] = graph.add_like(node, "QLinearConv", result, *inputs, offsets)
        elif node.op_type in ("Concat", "MaxPool"):
            integers[node.name] = graph.add_like(node, node.op_type, node.name, *map(integer, node.input))
        elif node.op_type == "Transpose" and source in integers:  # where the trunk ends
            moved = graph.add_like(node, "Transpose", f"{node.name}/q", integers[source])
            graph.add("DequantizeLinear", node.name, moved, *grid(source))
        elif node.name == VOTES:
            weight, (scale, zero) = graph.constants[node.input[1]], grid(source)
            step = max(float(np.abs(weight).max()), _SMALLEST_WEIGHT) / CPU_WEIGHT_LIMIT
            quantised = graph.add("QuantizeLinear", f"{source}/q", source, scale, zero)
            product = graph.add("MatMulInteger", f"{VOTES}/q", quantised, np.round(weight / step).astype(np.int8), zero)
            graph.add("Cast", VOTES, product, to=onnx.TensorProto.FLOAT)
            # Routing only ever sums votes, as products with ones, and those can carry the scale for nothing.
            for total in (n for n in fp32.graph.node if n.op_type == "MatMul" and n.name.startswith("routing/")):
                graph.constants[total.input[0]] = graph.constants[total.input[0]] * np.float32(scale * step)
        elif node.op_type == "Log":  # of pixels, which have only 256 values to look up
            pixels = graph.add("Reshape", f"{node.name}/pixels", fp32.graph.input[0].name, np.array([-1], np.int64))
            places = graph.add("Cast", f"{node.name}/places", pixels, to=onnx.TensorProto.INT32)
            graph.add("GatherElements", node.name, np.log(np.arange(256, dtype=np.float32) + LOG_OFFSET), places)
        elif node.op_type != "Relu" and node.name != INPUT:
            graph.add_like(node, node.op_type, node.name, *node.input)
    return graph.finish(fp32.graph.input[0], fp32.graph.output[0])
