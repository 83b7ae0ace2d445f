"""One set of ranges, two INT8 graphs.

TensorRT takes only symmetric Q/DQ with float biases, which ONNX Runtime's CPU kernels run slower than FP32. Those
kernels want uint8 activations and int32 biases, which TensorRT refuses.
"""

import functools

import numpy as np
import onnx

from edgecaps.calib.pixel_groups import fits_groups, in_groups
from edgecaps.calib.ranges import Calibration
from edgecaps.calib.trunk import COPYING_OPS, SCALED, UNIT, activated, is_votes, trunk_nodes
from edgecaps.calib.weights import integer_kernel, integer_matrix, rows_that_undo
from edgecaps.core.arrays import Floats
from edgecaps.core.model.architecture import INPUT
from edgecaps.core.onnx.graphs import GraphWriter, attributes_of, shape, with_plain_sums

_LOG_STEP = 2.0**-10
"""On this grid, a channel's logarithms add up exactly in any order. So the batch size changes no rounding."""


def int8_for_tensorrt(fp32: onnx.ModelProto, calibration: Calibration) -> onnx.ModelProto:
    """Return the graph with Q/DQ on the weights and inputs of convolutions, and none before their ReLUs."""
    graph = GraphWriter.rewriting(fp32)
    trunk = trunk_nodes(fp32)
    done = set()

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
        if node.op_type == "Conv" and node.name in trunk:
            # TensorRT would round each weight on its own. These are already on its grid, with the errors spread out.
            kernel, scales = integer_kernel(graph.constants[inputs[1]], np.zeros(1), limit=127)
            graph.constants[inputs[1]] = (kernel.T * scales).T
            inputs[:2] = activation(inputs[0]), pair(inputs[1], scales, axis=0)
        elif node.op_type == "Concat" and node.name in trunk:
            inputs = [activation(name) for name in inputs]
        graph.add_like(node, node.op_type, node.name, *inputs)
    return with_plain_sums(graph.finish(fp32.graph.input[0], fp32.graph.output[0]))


def int8_for_cpu(fp32: onnx.ModelProto, calibration: Calibration) -> onnx.ModelProto:
    """Return the graph with a trunk of integer convolutions."""
    return _CpuLowering(fp32, calibration).lower()


class _CpuLowering:
    """A tensor is quantised when the trunk first reads it, and turned back when anything else first does."""

    def __init__(self, fp32: onnx.ModelProto, calibration: Calibration) -> None:
        self._fp32 = fp32
        self._graph = GraphWriter.rewriting(fp32)
        self._makers = {node.name: node for node in fp32.graph.node}
        self._ranges = calibration.ranges | ({INPUT: (0.0, 1.0)} if SCALED in self._makers else {})
        self._integers: dict[str, str] = {}
        self._floats: dict[str, str] = {}
        self._trunk = trunk_nodes(fp32)

    def lower(self) -> onnx.ModelProto:
        graph = self._graph
        leaving = activated(self._fp32)
        trunk = self._trunk
        for node in self._fp32.graph.node:
            source = node.input[0]
            if node.name in leaving:
                self._integers[leaving[node.name]] = self._convolve(node, leaving[node.name])
            elif node.name in trunk:
                if node.op_type in COPYING_OPS:
                    sources = map(self._as_integers, node.input)
                    self._integers[node.name] = graph.add_like(node, node.op_type, node.name, *sources)
            elif node.op_type == "Transpose" and source in trunk:  # bytes are quicker to move
                moved = graph.add_like(node, "Transpose", f"{node.name}/q", self._integers[source])
                graph.add("DequantizeLinear", node.name, moved, *self._grid(source))
            elif is_votes(node):
                self._vote(node)
            elif node.name == "normalise/log":
                self._look_up_logarithms(node)
            else:
                graph.add_like(node, node.op_type, node.name, *map(self._as_floats, node.input))
        return graph.finish(self._fp32.graph.input[0], self._fp32.graph.output[0])

    def _grid(self, name: str) -> tuple[np.float32, np.uint8]:
        low, high = self._ranges[name]
        scale = (high - low) / 255
        return np.float32(scale), np.uint8(round(-low / scale))

    def _as_floats(self, name: str) -> str:
        if name in self._trunk and name not in self._floats:
            integers = self._integers[name]
            self._floats[name] = self._graph.add("DequantizeLinear", f"{name}/float", integers, *self._grid(name))
        return self._floats.get(name, name)

    def _as_integers(self, name: str) -> str:
        if name not in self._integers:
            if name == INPUT:
                # Before the transpose, which ONNX Runtime then cancels against the one that its own kernels need.
                levels = self._graph.add_like(self._makers[INPUT], "Transpose", f"{INPUT}/levels", self._pixel_levels)
            else:
                levels = self._graph.add("QuantizeLinear", f"{name}/levels", name, *self._grid(name))
            self._integers[name] = levels
        return self._integers[name]

    @functools.cached_property
    def _pixel_levels(self) -> str:
        """The first convolution's integers, with the channels last."""
        normalised = self._makers[INPUT].input[0]
        if normalised == SCALED:
            return str(self._fp32.graph.input[0].name)
        scale, zero = self._grid(INPUT)
        if normalised == UNIT:
            normalised, factor = self._makers[UNIT].input
            scale = np.float32(scale / self._graph.constants[factor])
        return self._graph.add("QuantizeLinear", f"{INPUT}/q", normalised, scale, zero)

    def _convolve(self, node: onnx.NodeProto, result: str) -> str:
        graph = self._graph
        source, weight, bias = node.input[0], graph.constants[node.input[1]], graph.constants[node.input[2]]
        scale, zero = self._grid(source)
        # A nearly dead channel gets a coarser scale, so that its bias still fits in 32 bits.
        kernel, scales = integer_kernel(weight, np.abs(bias) / scale / 2.0**30)
        offsets = np.round(bias / (scales * scale)).astype(np.int32)
        maps = self._as_integers(source)
        geometry = attributes_of(node)
        if source == INPUT and fits_groups(geometry):
            width = self._fp32.graph.input[0].type.tensor_type.shape.dim[2].dim_value
            padding = geometry["pads"][0]
            maps, kernel, geometry = in_groups(graph, result, self._pixel_levels, width, zero, kernel, padding)
        inputs = (maps, scale, zero, kernel, scales, np.zeros(len(scales), np.int8), *self._grid(result), offsets)
        maps = graph.add("QLinearConv", result, *inputs, **geometry)
        # A range that starts at zero does a ReLU's work. One that is shared with negative values does not.
        result_zero = self._grid(result)[1]
        return graph.add("Clip", f"{result}/relu", maps, result_zero) if result != node.name and result_zero else maps

    def _vote(self, node: onnx.NodeProto) -> None:
        graph = self._graph
        source = node.input[0]
        scale, zero = self._grid(source)
        (weight,), (step,) = integer_matrix(graph.constants[node.input[1]][None])
        # ONNX Runtime's kernel for one row, which is twice as fast, takes no zero point. So the weights undo it.
        undoing = rows_that_undo(weight)
        margins = shape(0, 0, 0, 0, 0, 0, 0, undoing.shape[1])
        capsules = graph.add("Pad", f"{node.name}/padded", self._as_integers(source), margins, zero)
        product = graph.add("MatMulInteger", f"{node.name}/q", capsules, np.concatenate([weight, undoing], axis=1))
        # Not DequantizeLinear: ONNX Runtime's default optimiser would move it on, and clip the votes to 8 bits.
        product = graph.add("Cast", f"{node.name}/float", product, to=onnx.TensorProto.FLOAT)
        graph.add("Mul", node.name, product, np.float32(scale * step))

    def _look_up_logarithms(self, node: onnx.NodeProto) -> None:
        """Pixels have only 256 values."""
        graph = self._graph
        pixels = graph.add("Reshape", f"{node.name}/pixels", self._fp32.graph.input[0].name, shape(-1))
        places = graph.add("Cast", f"{node.name}/places", pixels, to=onnx.TensorProto.INT32)
        offset = graph.constants[self._makers[node.input[0]].input[1]]
        logs = np.log(np.arange(256, dtype=np.float32) + offset)
        graph.add("GatherElements", node.name, np.round(logs / _LOG_STEP) * _LOG_STEP, places)
